package local_test

import (
	"fmt"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	_ "github.com/bobbin-cluster/bobbin/clustermanager/local"
)

// Importing the package registers its manager. Package appmaster does so for every program.
func Example() {
	name, manager, _ := cm.Default.Find("local[4]")
	fmt.Println(name, manager.Forms())
	// Output: local [local local[N] local[*] local[N,F]]
}
