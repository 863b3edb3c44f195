package rpc

import "google.golang.org/grpc/metadata"

const (
	managersKey = "bobbin-managers"
	leaderKey   = "bobbin-leader"
	servingKey  = "bobbin-serving"
)

// View is what a manager tells its callers of the cluster, in headers and trailers.
type View struct {
	Managers []string // Their addresses.
	Leader   string   // Its address, if known.
	Serving  bool     // Whether the sender leads, and took the call.
}

// Metadata encodes the view.
func (v View) Metadata() metadata.MD {
	md := metadata.MD{managersKey: v.Managers, leaderKey: {v.Leader}}
	if v.Serving {
		md[servingKey] = []string{"1"}
	}
	return md
}

// ReadView decodes a view. It lists no managers if md holds none.
func ReadView(md metadata.MD) View {
	v := View{Managers: md[managersKey], Serving: len(md[servingKey]) > 0}
	if leader := md[leaderKey]; len(leader) > 0 {
		v.Leader = leader[0]
	}
	return v
}
