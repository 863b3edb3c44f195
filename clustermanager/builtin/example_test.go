package builtin_test

import (
	"fmt"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	_ "github.com/bobbin-cluster/bobbin/clustermanager/builtin"
)

// Importing the package registers its manager. Package appmaster does so for every program.
func Example() {
	name, manager, _ := cm.Default.Find("local-cluster[2,1,1024]")
	fmt.Println(name, manager.Forms())
	// Output: local-cluster [local-cluster[N,cores,MiB]]
}
