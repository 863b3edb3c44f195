//go:build compat

package compat_test

import (
	"io"
	"net"
	"net/http"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// checkSparkUI starts at a URL, from an address that is no manager's. It must come to the proxy,
// and there to the pages, their assets and their data.
func (c *cluster) checkSparkUI(app *api.Application, home string) {
	elsewhere := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
	sign := func(request *http.Request, _ []*http.Request) error {
		request.Header.Set("Authorization", "Bearer "+c.bobbinREST().token)
		return nil
	}
	browser := &http.Client{Transport: &http.Transport{DialContext: elsewhere.DialContext}, CheckRedirect: sign}
	base := "/proxy/" + app.GetId()
	for path, want := range map[string]string{"/": `href="` + base + "/stages/", "/static/webui.css": "navbar", "/api/v1/applications": app.GetId()} {
		request := must(http.NewRequestWithContext(c.t.Context(), http.MethodGet, home+path, nil))(c.t)
		_ = sign(request, nil)
		response := must(browser.Do(request))(c.t)
		page := must(io.ReadAll(response.Body))(c.t)
		response.Body.Close()
		contains(c.t, response.Request.URL.Path, base)
		contains(c.t, string(page), want)
	}
}
