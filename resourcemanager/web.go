package resourcemanager

import (
	"context"
	"net"
	"strconv"
	"sync"

	"github.com/gorilla/mux"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/internal/httpd"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
	"github.com/bobbin-cluster/bobbin/resourcemanager/internal/proxy"
	"github.com/bobbin-cluster/bobbin/resourcemanager/rest"
	"github.com/bobbin-cluster/bobbin/resourcemanager/ui"
)

// web is the manager's HTTP side: metrics and health, the REST API, the UI and the proxy.
type web struct {
	router  *mux.Router
	pool    *gateway.Pool
	history rest.History
	proxy   proxy.Config
}

func (d *daemon) newWeb(main, proxied *net.TCPAddr) *web {
	w := &web{router: httpd.NewRouter(d.registry, d.ready), pool: &gateway.Pool{
		Cluster: func() client.Config {
			return client.Config{Addresses: d.addresses(), Authority: d.folder.identity.Authority.Certificate}
		},
		Check: func(token string) error {
			_, err := d.gate.checkSignature(token)
			return err
		},
	}}
	httpd.ServeTargets(w.router, func(name string) prometheus.Gatherer { return d.service.DriverMetrics(name) })
	sessions := &ui.Sessions{Name: strconv.Itoa(main.Port)}
	w.proxy = proxy.Config{Pool: w.pool, Credential: sessions.ForPages, Port: proxied.Port, MainPort: main.Port, Loopback: main.IP.IsLoopback()}
	rest.Mount(w.router, rest.Config{Pool: w.pool, Credential: sessions.ForAPI, Manager: d.config.Name, History: &w.history})
	ui.Mount(w.router, w.pool, sessions)
	proxy.Mount(w.router, w.proxy)
	return w
}

// serveWeb serves on the listener, and on the proxy's port beside it, until stop is called.
func (d *daemon) serveWeb(ctx context.Context, listener net.Listener) (server *httpd.Server, stop func(), err error) {
	host, _, _ := net.SplitHostPort(d.config.HTTP)
	proxyListener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(d.config.ProxyPort)))
	if err != nil {
		return nil, nil, err
	}
	own, err := client.New(client.Config{Addresses: []string{d.config.Address()}, TLS: d.folder.identity.ClientConfig(auth.RoleManager)})
	if err != nil {
		_ = proxyListener.Close()
		return nil, nil, err
	}
	main, _ := listener.Addr().(*net.TCPAddr)
	proxied, _ := proxyListener.Addr().(*net.TCPAddr)
	w := d.newWeb(main, proxied)
	server = httpd.Serve(listener, w.router, d.folder.identity.ServerConfig(), d.log)
	proxyServer := httpd.Serve(proxyListener, proxy.New(w.proxy), d.folder.identity.ServerConfig(), d.log)
	ctx, cancel := context.WithCancel(ctx)
	var recording sync.WaitGroup
	recording.Go(func() { w.history.Record(ctx, own.Queues) })
	return server, func() {
		cancel()
		recording.Wait()
		_, _, _ = server.Close(), proxyServer.Close(), own.Close()
		w.pool.Close()
	}, nil
}
