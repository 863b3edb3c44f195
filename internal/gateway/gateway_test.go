package gateway

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// oneCaller is a listener that has one connection to give.
type oneCaller struct{ conn net.Conn }

func (l *oneCaller) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (*oneCaller) Close() error   { return nil }
func (*oneCaller) Addr() net.Addr { return &net.TCPAddr{} }

func TestAStreamThatHasLongBeenQuietEndsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := &Pool{
			Cluster: func() client.Config { return client.Config{Addresses: []string{"127.0.0.1:1"}, TLS: new(tls.Config)} },
			Check:   func(string) error { return nil },
		}
		defer pool.Close()
		near, far := net.Pipe()
		defer near.Close()
		server := http.Server{ReadHeaderTimeout: time.Second, Handler: pool.Serve(FromHeader, func(c *Call) error {
			_, err := io.WriteString(c.Stream("text/plain"), "the only line")
			time.Sleep(2 * writeTimeout)
			return err
		})}
		_ = server.Serve(&oneCaller{far}) // It returns with the connection still being served.

		if _, err := io.WriteString(near, "GET / HTTP/1.1\r\nHost: manager\r\nAuthorization: Bearer token\r\n\r\n"); err != nil {
			t.Fatal(err)
		}
		response, err := http.ReadResponse(bufio.NewReader(near), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body, err := io.ReadAll(response.Body); err != nil || string(body) != "the only line" {
			t.Errorf("read %q, %v", body, err)
		}
	})
}
