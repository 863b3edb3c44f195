package nodemanager

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const maxDevices = 4096

// machine returns the cores and memory that this process may use, its cgroup's limits considered.
func machine() (cores, memoryBytes int64) {
	var info syscall.Sysinfo_t
	_ = syscall.Sysinfo(&info) // It fails only for a bad pointer.
	cores, memoryBytes = int64(runtime.NumCPU()), int64(info.Totalram)*int64(info.Unit)
	bounds := cgroup.Own().Bounds()
	if bounds.CPUQuota > 0 {
		cores = min(cores, bounds.CPUQuota)
	}
	if bounds.MemoryBytes > 0 {
		memoryBytes = min(memoryBytes, bounds.MemoryBytes)
	}
	return cores, memoryBytes
}

// capacity returns what the node offers, and the ids of its devices.
func (c *Config) capacity() (*api.Resources, map[string][]string, error) {
	cores, memoryBytes := machine()
	memoryBytes -= min(memoryBytes/10, 4*units.GiB) // for the system and the daemon
	capacity := &api.Resources{Cores: cores, MemoryBytes: memoryBytes / units.MiB * units.MiB, Named: map[string]int64{}}
	if c.Cores > 0 {
		capacity.Cores = c.Cores
	}
	if c.Memory > 0 {
		capacity.MemoryBytes = int64(c.Memory)
	}
	devices := map[string][]string{}
	for _, resource := range c.Resources {
		name, text, _ := strings.Cut(resource, "=")
		count, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, nil, fmt.Errorf("--resource takes NAME=COUNT, not %q", resource)
		}
		capacity.Named[name] = int64(count)
	}
	for index := range min(capacity.GetNamed()["gpu"], maxDevices) {
		devices["gpu"] = append(devices["gpu"], strconv.FormatInt(index, 10))
	}
	for _, device := range c.Devices {
		name, list, _ := strings.Cut(device, "=")
		ids := strings.Split(list, ",")
		if distinct := slices.Compact(slices.Sorted(slices.Values(ids))); len(distinct) < len(ids) || distinct[0] == "" {
			return nil, nil, fmt.Errorf("--device takes NAME=ID,ID,... with each id once, not %q", device)
		}
		devices[name] = ids
	}
	for name, ids := range devices {
		capacity.Named[name] = int64(len(ids))
	}
	return capacity, devices, capacity.Validate()
}
