package leader_test

import (
	"fmt"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

func Example() {
	machine := state.NewMachine()
	config := leader.Config{Secret: []byte("secret"), MasterEnv: func(string, string) map[string]string { return nil }}
	l, _ := leader.New(config, machine.Fork(), time.UnixMilli(1798866343000))

	_ = l.NodeConnected("a", 1, &api.NodeReport{Registration: &api.NodeInfo{Id: "a", Capacity: api.NewResources(4, 8<<30)}})
	master := &api.ContainerTemplate{Size: api.NewResources(1, 512<<20), Launch: &api.LaunchSpec{Argv: []string{"./job"}}}
	_, _ = l.Submit(auth.Principal{Role: auth.RoleUser, Name: "alice"}, &api.SubmitRequest{RequestId: "1", Spec: &api.ApplicationSpec{Master: master}})
	round, _ := l.Flush()

	// First the log, then the node.
	_ = machine.Apply(1, round.Entries[0])
	orders := round.Orders[0].Value
	claims, _ := api.TokenKey(orders.Registered.TokenKey).Verify(orders.Starts[0].Token)
	fmt.Println(claims.ContainerId, orders.Starts[0].Spec.Argv)
	// Output: container_e01_1798866343000_0001_01_000001 [./job]
}
