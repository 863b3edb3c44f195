package nodemanager_test

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/nodemanager"
)

func ExampleConfig_Validate() {
	config := nodemanager.DefaultConfig()
	config.Dir = "/var/lib/bobbin/node"
	config.Devices = []string{"gpu=0,1,1"}
	fmt.Println(config.Validate())
	// Output: --device takes NAME=ID,ID,... with each id once, not "gpu=0,1,1"
}
