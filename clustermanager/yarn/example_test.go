package yarn_test

import (
	"fmt"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	_ "github.com/bobbin-cluster/bobbin/clustermanager/yarn"
)

// Importing the package registers its manager. Package appmaster does so for every program.
func Example() {
	name, manager, _ := cm.Default.Find("yarn")
	fmt.Println(name, manager.Forms())
	// Output: yarn [yarn yarn://h1:p,h2:p]
}
