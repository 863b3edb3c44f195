package nodemanager

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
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
	Trusted []string          // users who may share an account, for want of their own; "*" for all
	Env     []string          // NAME=VALUE for every container, or NAME to pass on the daemon's value

	Cgroups      bool // use them if there are the rights to
	CPUBurst     bool // let containers use idle cores beyond their own
	MaxProcesses int64
	KillGrace    time.Duration

	CacheSize units.Size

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

func (c *Config) accounts() account.Policy {
	return account.Policy{Self: account.Current(), Mapped: c.Users, Trusted: c.Trusted}
}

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
