package conformance_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/conformance"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestMain(m *testing.M) {
	appmaster.Init()
	testcluster.Main(m)
}

func TestLocal(t *testing.T) { conformance.Run(t, appmaster.Options{Master: "local[2]"}) }

// Cluster mode is tested with the built binary, in internal/e2e.
func TestClientModes(t *testing.T) {
	if testing.Short() {
		t.Skip("starts clusters")
	}
	t.Setenv(cm.EnvBinary, testcluster.Bobbin(t))
	cluster := testcluster.Start(t, testcluster.Options{})
	for _, master := range []string{"yarn", "standalone://" + cluster.Daemon("rm1").RPC, "local-cluster[2,1,1024]"} {
		name, _, _ := strings.Cut(master, ":")
		t.Run(name, func(t *testing.T) {
			config := cm.NewConfig()
			config.Profile, config.Driver.EventLog = cluster.Profile(), false
			conformance.Run(t, appmaster.Options{Config: config, Master: master})
		})
	}
}

func ExampleCheck() {
	c, err := appmaster.NewContext(context.Background(), appmaster.Options{Master: "local[2,4]"})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	fmt.Println(conformance.Check(c))
	// Output: <nil>
}
