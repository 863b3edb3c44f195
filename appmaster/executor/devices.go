package executor

import (
	"os"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// devices holds the free units of each named resource, by id.
type devices map[string][]string

// findDevices numbers each resource's units from 0, but for those that the node has named.
func findDevices(amounts map[string]int) devices {
	found := devices{}
	for name, amount := range amounts {
		variable := api.DevicesVariable(name)
		if name == "gpu" {
			variable = api.EnvGPUs // Slurm sets it too.
		}
		if ids := strings.Split(os.Getenv(variable), ","); ids[0] != "" && len(ids) >= amount {
			found[name] = ids[:amount]
			continue
		}
		for i := range amount {
			found[name] = append(found[name], strconv.Itoa(i))
		}
	}
	return found
}

func (d devices) has(needs map[string]int32) bool {
	for name, need := range needs {
		if len(d[name]) < int(need) {
			return false
		}
	}
	return true
}

func (d devices) take(needs map[string]int32) (taken map[string][]string) {
	for name, need := range needs {
		if taken == nil {
			taken = map[string][]string{}
		}
		taken[name], d[name] = d[name][:need:need], d[name][need:]
	}
	return taken
}

func (d devices) give(taken map[string][]string) {
	for name, ids := range taken {
		d[name] = append(d[name], ids...)
	}
}
