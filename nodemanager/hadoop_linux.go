package nodemanager

import (
	"context"
	"net"
	"slices"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/nodemanager/hadoop"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// openHadoop opens the Hadoop port, if there is to be one, and adds it to what the node says
// of itself. The function that it returns serves the port until its context ends.
func (n *node) openHadoop(ctx context.Context) (serve func(context.Context), err error) {
	serve = func(context.Context) {}
	if address := n.config.HadoopListen; address != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		n.info.HadoopAddress = n.advertised(listener)
		n.info.Labels = slices.Concat(n.info.Labels, []string{yarnpb.Service})
		serve = func(ctx context.Context) { hadoop.Door{Node: hadoopNode{n}, Log: n.log}.Serve(ctx, listener) }
	}
	n.hadoop = hadoop.NewLauncher(n.info, n.config.environment(n.info.GetId()))
	return serve, nil
}

// launch starts a container, whose spec may be a Hadoop application's.
func (n *node) launch(claims *api.TokenClaims, spec *api.LaunchSpec) error {
	spec, err := n.hadoop.Translate(claims, spec)
	if err == nil {
		n.containers.Start(claims, spec)
	}
	return err
}

// hadoopNode is a hadoop.Node.
type hadoopNode struct{ *node }

func (n hadoopNode) Key(ctx context.Context) (api.TokenKey, error) {
	if err := n.awaitKey(ctx); err != nil {
		return nil, err
	}
	return *n.tokenKey.Load(), nil
}

func (n hadoopNode) Start(start *api.ContainerStart) error {
	return n.start([]*api.ContainerStart{start})[0].refusal
}

func (n hadoopNode) Stop(id string) {
	n.containers.Stop(id, api.ExitCause_EXIT_CAUSE_RELEASED, yarnpb.StoppedByMaster)
}

func (n hadoopNode) Find(id string) *api.ContainerStatus {
	for _, status := range n.containers.Statuses() {
		if status.GetContainerId() == id {
			return status
		}
	}
	if !n.logs.Claimed(id) {
		return nil
	}
	// The node forgets an exit as soon as the resource manager has it.
	forgotten := &api.Exit{Cause: api.ExitCause_EXIT_CAUSE_LAUNCH_FAILED, Diagnostics: "it has ended, and only the resource manager knows how"}
	return &api.ContainerStatus{ContainerId: id, Exit: forgotten}
}
