package rpc

import (
	"time"

	"google.golang.org/grpc/metadata"
)

const (
	managersKey = "bobbin-managers"
	leaderKey   = "bobbin-leader"
	servingKey  = "bobbin-serving"
	quietKey    = "bobbin-quiet"
)

// View is what a manager tells its callers of the cluster, in headers and trailers.
type View struct {
	Managers []string // Their addresses.
	Leader   string   // Its address, if known.
	Serving  bool     // Whether the sender leads, and took the call.
	// Quiet is how long a caller should bear the leader's silence before it pings. Zero leaves that to the caller.
	Quiet time.Duration
}

// Metadata encodes the view.
func (v View) Metadata() metadata.MD {
	md := metadata.MD{managersKey: v.Managers, leaderKey: {v.Leader}}
	if v.Serving {
		md[servingKey] = []string{"1"}
	}
	if v.Quiet > 0 {
		md[quietKey] = []string{v.Quiet.String()}
	}
	return md
}

// ReadView decodes a view. It lists no managers if md holds none.
func ReadView(md metadata.MD) View {
	v := View{Managers: md[managersKey], Serving: len(md[servingKey]) > 0}
	if leader := md[leaderKey]; len(leader) > 0 {
		v.Leader = leader[0]
	}
	if quiet := md[quietKey]; len(quiet) > 0 {
		v.Quiet, _ = time.ParseDuration(quiet[0])
	}
	return v
}
