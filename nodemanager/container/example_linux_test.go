package container_test

import (
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/bobbin-cluster/bobbin/nodemanager/container"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
	"github.com/bobbin-cluster/bobbin/nodemanager/localize"
	"github.com/bobbin-cluster/bobbin/nodemanager/logs"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

type exits chan *api.Exit

func (exits) Changed(*api.ContainerStatus)     {}
func (exits) Launched(time.Duration)           {}
func (e exits) Ended(_ string, exit *api.Exit) { e <- exit }

func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	files, _ := localize.Open(localize.Config{Dir: dir + "/cache"})
	store, _ := logs.Open(logs.Config{Dir: dir + "/logs", ContainerLimitBytes: 1 << 20})
	self, ended := account.Current(), make(exits, 1)
	manager, _ := container.Open(container.Config{
		Node: "n2", Dir: dir + "/journals", Disks: disk.NewSet([]string{dir + "/work"}, 0),
		Accounts: account.Policy{Self: self, Mapped: map[string]string{"ann": self.Name}},
		Files:    files, Logs: store, Observer: ended, Log: slog.Default(),
	})
	defer manager.Close()

	claims := &api.TokenClaims{ApplicationId: "application_1_0001", ContainerId: "container_e01_1_0001_01_000001", User: "ann"}
	manager.Start(claims, &api.LaunchSpec{Argv: []string{"./x"}})
	fmt.Println((<-ended).GetDiagnostics())
	// Output: not found: ./x on node n2
}
