package logs_test

import (
	"fmt"
	"os"

	"github.com/bobbin-cluster/bobbin/internal/segments"
	"github.com/bobbin-cluster/bobbin/nodemanager/logs"
)

func ExampleStore_StderrTail() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	store, _ := logs.Open(logs.Config{Dir: dir, ContainerLimitBytes: 16})
	const container = "container_e01_1_0001_01_000001"
	_ = store.Claim(container)

	stderr := segments.NewWriter(store.Dir(container), segments.Stderr, store.StreamLimitBytes())
	defer stderr.Close()
	fmt.Fprint(stderr, "the oldest part is dropped")
	fmt.Printf("%q\n", store.StderrTail(container, 100))
	// Output: " dropped"
}
