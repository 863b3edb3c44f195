package rest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/gorilla/mux"

	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/resourcemanager/rest"
)

// Unlike YARN, the API never believes a claimed user name.
func ExampleMount() {
	router := mux.NewRouter()
	rest.Mount(router, rest.Config{Pool: new(gateway.Pool), Credential: gateway.FromHeader})
	answer := httptest.NewRecorder()
	router.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, rest.Root+"/apps?user.name=admin", nil))
	fmt.Println(answer.Code)
	// Output: 401
}
