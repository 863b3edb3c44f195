package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"testing"
	"time"
)

func TestANodeWhoseManagersAreAllGoneSaysWhereItLooked(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close() // It never answers.
	address := listener.Addr().String()
	c, err := New(Config{Addresses: []string{address}, TLS: new(tls.Config)})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var outage error
	tracker := c.NewNodeTracker(nil)
	tracker.OnOutage = func(err error) {
		outage = err
		stop()
	}
	if err := tracker.Run(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("the tracker gave up: %v", err)
	}
	if !errors.Is(outage, ErrUnavailable) || !strings.Contains(outage.Error(), address) {
		t.Errorf("it reported %v", outage)
	}
}
