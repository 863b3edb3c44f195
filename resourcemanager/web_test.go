package resourcemanager

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gorilla/mux"
	"go.yaml.in/yaml/v3"

	"github.com/bobbin-cluster/bobbin/internal/httpd"
	"github.com/bobbin-cluster/bobbin/resourcemanager/rest"
)

// eachRoute visits every method and path that a manager serves.
func eachRoute(t *testing.T, visit func(router *mux.Router, method, path string)) {
	t.Helper()
	router := (&daemon{registry: httpd.NewRegistry()}).newWeb(new(net.TCPAddr), new(net.TCPAddr)).router
	if err := router.Walk(func(route *mux.Route, _ *mux.Router, _ []*mux.Route) error {
		methods, err := route.GetMethods()
		if err != nil {
			methods = []string{http.MethodGet, http.MethodPost}
		}
		for _, method := range methods {
			if path, err := route.GetPathTemplate(); err == nil {
				visit(router, method, path)
			}
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
}

func TestEveryRouteButMetricsAndHealthNeedsACredential(t *testing.T) {
	tried := 0
	eachRoute(t, func(router *mux.Router, method, path string) {
		if slices.Contains([]string{"/metrics", "/healthz", "/readyz"}, path) {
			return
		}
		answer := httptest.NewRecorder()
		router.ServeHTTP(answer, httptest.NewRequest(method, regexp.MustCompile(`\{.*?\}`).ReplaceAllString(path, "application_1_0001"), nil))
		if tried++; answer.Code != http.StatusUnauthorized {
			t.Errorf("%s %s answered %d", method, path, answer.Code)
		}
	})
	if tried < 30 {
		t.Errorf("only %d routes were found", tried)
	}
}

func TestTheOpenAPIFileDescribesEveryRoute(t *testing.T) {
	text, err := os.ReadFile("../docs/openapi.yaml")
	var spec struct {
		Paths map[string]map[string]yaml.Node
	}
	if err != nil || yaml.Unmarshal(text, &spec) != nil {
		t.Fatal("the file cannot be read", err)
	}
	eachRoute(t, func(_ *mux.Router, method, path string) {
		if _, described := spec.Paths[path][strings.ToLower(method)]; !described && strings.HasPrefix(path, rest.Root+"/") && !strings.HasSuffix(path, "/") {
			t.Errorf("%s %s is not described", method, path)
		}
	})
}
