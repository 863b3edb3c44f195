package resourcemanager

import (
	"context"
	"net"

	"google.golang.org/grpc/metadata"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/hadoop"
)

// newHadoopDoor puts Hadoop's calls through the same gate as native ones.
func (d *daemon) newHadoopDoor() *hadoop.Door {
	return hadoop.New(hadoop.Config{
		Service: d.service, Key: d.signingKey, AttemptToken: d.attemptToken, Log: d.log, Audit: d.audit,
		Enter: func(ctx context.Context, bearer string, call func(context.Context) error) error {
			return d.gate.route(metadata.NewIncomingContext(ctx, metadata.Pairs("authorization", bearer)), "hadoop", call)
		},
		Managers: func(ctx context.Context) ([]*api.Manager, error) {
			listed, err := d.admin.ListManagers(ctx, nil)
			return listed.GetManagers(), err
		},
		ProxyURL: func(application string) string { return d.httpURL + "/proxy/" + application + "/" },
	})
}

// openHadoop opens the Hadoop port, if there is to be one. The function that it returns serves
// the port until ctx ends.
func (d *daemon) openHadoop(ctx context.Context) (serve func(), err error) {
	if d.config.HadoopListen == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", d.config.HadoopListen)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { listener.Close() }) // In case it is never served.
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	d.admin.Hadoop = net.JoinHostPort(d.config.Host, port)
	return func() { d.hadoop.Serve(ctx, listener) }, nil
}
