package standalone_test

import (
	"fmt"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	_ "github.com/bobbin-cluster/bobbin/clustermanager/standalone"
)

// Importing the package registers its manager. Package appmaster does so for every program.
func Example() {
	name, manager, _ := cm.Default.Find("standalone://rm1:8030")
	fmt.Println(name, manager.Forms())
	// Output: standalone [standalone://h1:p,h2:p]
}
