package blocks

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/bobbin-cluster/bobbin/internal/apptls"
)

const (
	maxConnections   = 4096
	readAheadBytes   = 16 << 20
	handshakeTimeout = 10 * time.Second
	// A client that is dropped for being idle or slow reconnects and resumes.
	idleTimeout = 5 * time.Minute
)

// Application is one whose map outputs a server offers.
type Application struct {
	Identity *apptls.Identity
	// Open opens a file of one executor. Each name is a single, local path element.
	Open func(executor, file string) (*os.File, error)
}

// Serve answers requests until ctx ends or the listener is closed, then closes every
// connection and returns. It finds a client's application by the TLS server name, which
// is [apptls.Identity.Name], and asks again for every request.
func Serve(ctx context.Context, listener net.Listener, find func(name string) (Application, bool)) {
	ctx, cancel := context.WithCancel(ctx)
	var handlers sync.WaitGroup
	defer handlers.Wait()
	defer cancel()
	listener = netutil.LimitListener(listener, maxConnections)
	context.AfterFunc(ctx, func() { _ = listener.Close() })

	config := &tls.Config{
		MinVersion: tls.VersionTLS13,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			app, ok := find(hello.ServerName)
			if !ok {
				return nil, errUnknownApplication
			}
			config := app.Identity.Config()
			config.DynamicRecordSizingDisabled = true
			return config, nil
		},
	}
	reader := NewReader(readAheadBytes)
	var open atomic.Int64
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, which passes
			time.Sleep(50 * time.Millisecond)
			continue
		}
		handlers.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			open.Add(1)
			handle(tls.Server(conn, config), reader, find)
			if open.Add(-1) == 0 {
				reader.Forget()
			}
		})
	}
}

var errUnknownApplication = errors.New("this server does not work for the application")

func handle(conn *tls.Conn, reader *Reader, find func(string) (Application, bool)) {
	if conn.SetDeadline(time.Now().Add(handshakeTimeout)) != nil || conn.Handshake() != nil {
		return
	}
	name := conn.ConnectionState().ServerName
	timed := timedConn{conn, idleTimeout}
	out := bufio.NewWriterSize(timed, TargetSize)
	for {
		request, err := readRequest(timed)
		if err != nil {
			refuse(out, err)
			return
		}
		app, ok := find(name)
		if !ok {
			refuse(out, errUnknownApplication)
			return
		}
		folder := Folder{[2]string{name, request.Executor}, func(file string) (*os.File, error) { return app.Open(request.Executor, file) }}
		if !answer(out, reader, folder, request) {
			return
		}
	}
}

// answer reports whether the connection can take another request.
func answer(out *bufio.Writer, reader *Reader, folder Folder, request Request) bool {
	for _, task := range request.Tasks {
		section, err := reader.Open(folder, Name{request.Shuffle, task}, request.First, request.End)
		if err != nil {
			refuse(out, err)
			return false
		}
		section.skip(request.skip)
		request.skip = 0
		writeHeader(out, statusFrames, section.Len())
		_, err = io.Copy(out, section)
		if errors.Join(err, section.Close()) != nil {
			return false
		}
	}
	return out.Flush() == nil
}

func writeHeader(out *bufio.Writer, status byte, length int64) {
	_, _ = out.Write(le.AppendUint64(append(out.AvailableBuffer(), status), uint64(length))) // Flush reports the error
}

func refuse(out *bufio.Writer, cause error) {
	writeHeader(out, statusRefused, int64(len(cause.Error())))
	_, _ = out.WriteString(cause.Error()) // the client may be gone already
	_ = out.Flush()
}

// timedConn fails a read or write that makes no progress.
type timedConn struct {
	net.Conn
	timeout time.Duration
}

func (c timedConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c timedConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
