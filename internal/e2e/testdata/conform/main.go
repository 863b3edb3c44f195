// Conform runs the cluster manager conformance checks in whatever mode it is submitted in.
package main

import (
	"github.com/bobbin-cluster/bobbin/appmaster"
	"github.com/bobbin-cluster/bobbin/appmaster/conformance"
)

func main() { appmaster.Main(conformance.Check) }
