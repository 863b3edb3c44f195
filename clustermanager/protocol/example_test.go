package protocol_test

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// The commonest report is the smallest: a success says only which task it was.
func ExampleReport() {
	fmt.Println((&protocol.Report{Task: 7}).Kind)
	// Output: SUCCEEDED
}
