// Package builtin registers the cluster managers that come with Bobbin.
package builtin

import (
	// Each registers itself.
	_ "github.com/bobbin-cluster/bobbin/clustermanager/local"
	_ "github.com/bobbin-cluster/bobbin/clustermanager/slurm"
	_ "github.com/bobbin-cluster/bobbin/clustermanager/standalone"
	_ "github.com/bobbin-cluster/bobbin/clustermanager/yarn"
)
