package slurm_test

import (
	"fmt"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	_ "github.com/bobbin-cluster/bobbin/clustermanager/slurm"
)

// Importing the package registers its manager. Package appmaster does so for every program.
func Example() {
	name, manager, _ := cm.Default.Find("slurm://batch")
	fmt.Println(name, manager.Forms())
	// Output: slurm [slurm://[partition]]
}
