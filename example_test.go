package bobbin_test

import (
	"fmt"
	"strings"

	"github.com/bobbin-cluster/bobbin"
)

func Example() {
	module, err := bobbin.Source.ReadFile("go.mod")
	first, _, _ := strings.Cut(string(module), "\n")
	fmt.Println(first, err)
	// Output: module github.com/bobbin-cluster/bobbin <nil>
}
