package ui_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/gorilla/mux"

	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/resourcemanager/ui"
)

func ExampleMount() {
	router := mux.NewRouter()
	ui.Mount(router, new(gateway.Pool), new(ui.Sessions))
	answer := httptest.NewRecorder()
	router.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/ui/", nil))
	fmt.Print(answer.Body)
	// Output: Bobbin: you are not signed in. Run "bobbin ui", and open the link that it prints.
}
