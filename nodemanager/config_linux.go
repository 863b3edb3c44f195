package nodemanager

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Config is an operator's settings for one node. Start from DefaultConfig.
type Config struct {
	Dir    string   // for the node's state, logs and cache
	Disks  []string // where containers work; none means within Dir
	Host   string   // how other machines reach this one
	Rack   string
	Labels []string

	// Addresses to listen on. They must stay the same across restarts.
	Listen, HTTP, ShuffleListen string
	HadoopListen                string // none keeps YARN's applications off the node

	// What the node offers. Zero is detected.
	Cores  int64
	Memory units.Size
	// Resources holds NAME=COUNT. Devices holds NAME=ID,ID,... for those that containers get by id.
	Resources, Devices []string

	Users   map[string]string // Bobbin user to OS account, or to UID:GID
	Trusted []string          // users whose work a node that is not root accepts; "*" for all
	Env     []string          // NAME=VALUE for every container, or NAME to pass on the daemon's value

	Cgroups      bool // use them if there are the rights to
	CPUBurst     bool // let containers use idle cores beyond their own
	MaxProcesses int64
	KillGrace    time.Duration

	CacheSize units.Size
	// FetchCommand is the arguments that make this binary call localize.WriteURL on a further one.
	FetchCommand []string

	LogSize, LogTotalSize units.Size
	LogRetention          time.Duration
	LogArchive            string // a storage URL

	DiskReserve    units.Size // zero is 5% of each disk, up to 2 GiB
	HealthScript   string
	HealthInterval time.Duration
}

// DefaultConfig returns the settings that need no knowledge of the machine.
func DefaultConfig() Config {
	return Config{
		Dir:    "/var/lib/bobbin/node",
		Rack:   "/default-rack",
		Listen: ":7720", HTTP: ":7721", ShuffleListen: ":7722",
		Cgroups: true, MaxProcesses: 8192, KillGrace: 5 * time.Second,
		CacheSize: 10 * units.GiB,
		LogSize:   128 * units.MiB, LogTotalSize: 10 * units.GiB, LogRetention: 7 * 24 * time.Hour,
		HealthInterval: 10 * time.Second,
	}
}

// Validate names the first setting that cannot work.
func (c *Config) Validate() error {
	switch {
	case c.Dir == "":
		return errors.New("--dir is required")
	case c.Cores < 0 || c.MaxProcesses < 0 || c.KillGrace < 0 || c.LogRetention < 0:
		return errors.New("--cores, --max-processes, --kill-grace and --log-retention cannot be negative")
	case c.LogSize < 8*units.KiB:
		return errors.New("--log-size must be at least 8k")
	case c.CacheSize <= 0 || c.HealthInterval <= 0:
		return errors.New("--cache-size and --health-interval must be above zero")
	case slices.ContainsFunc(c.Env, func(v string) bool { return v == "" || v[0] == '=' }):
		return errors.New("--env takes NAME=VALUE or NAME")
	}
	for flag, address := range map[string]string{"listen": c.Listen, "http": c.HTTP, "shuffle-listen": c.ShuffleListen, "hadoop-listen": cmp.Or(c.HadoopListen, ":0")} {
		if _, port, err := net.SplitHostPort(address); err != nil || !isPort(port) {
			return fmt.Errorf("--%s %q must be host:port or :port", flag, address)
		}
	}
	if _, _, err := c.capacity(); err != nil {
		return err
	}
	return c.accounts().Validate()
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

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

const maxDevices = 4096

// inherited lists the daemon's variables that reach containers, besides those of the locale.
var inherited = []string{"PATH", "JAVA_HOME", "LANG", "LANGUAGE", "TZ", "HADOOP_HOME", "HADOOP_CONF_DIR", "SSL_CERT_FILE", "SSL_CERT_DIR"}

// environment returns the variables that every container starts from.
func (c *Config) environment(node string) map[string]string {
	env := map[string]string{"PATH": "/usr/local/bin:/usr/bin:/bin"}
	for _, assignment := range os.Environ() {
		name, value, _ := strings.Cut(assignment, "=")
		if slices.Contains(inherited, name) || strings.HasPrefix(name, "LC_") || slices.Contains(c.Env, name) {
			env[name] = value
		}
	}
	for _, assignment := range c.Env {
		if name, value, found := strings.Cut(assignment, "="); found {
			env[name] = value
		}
	}
	env[api.EnvNode], env[api.EnvHost], env[api.EnvRack] = node, c.Host, c.Rack
	return env
}
