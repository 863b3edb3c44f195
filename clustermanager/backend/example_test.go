package backend_test

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
)

// A backend listens where its executors can reach it: at the address that leads to them.
func ExampleLocalAddress() {
	fmt.Println(backend.LocalAddress("127.0.0.1:8030"))
	// Output: 127.0.0.1 <nil>
}
