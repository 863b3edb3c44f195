package clustermanager

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/bobbin-cluster/bobbin/internal/suggest"
)

// DeployMode says where the driver runs.
type DeployMode string

// The driver stays with the submitter in client mode, and runs on a node in cluster mode.
const (
	ClientMode  DeployMode = "client"
	ClusterMode DeployMode = "cluster"
)

// Config describes an application. Start from [NewConfig].
type Config struct {
	Master     string
	DeployMode DeployMode
	// Profile is the path of the cluster's profile, or empty for the usual places.
	Profile  string
	Name     string
	Queue    string
	Priority int
	// Detach makes a cluster-mode submit return as soon as it is acknowledged.
	Detach bool

	// Program and Args start the driver and every executor.
	Program string
	Args    []string `json:"-"`
	// WorkDir is the submitter's directory.
	WorkDir         string
	Files, Archives []string
	// FilesDir is where the driver has them, by base name. It sets this before Start.
	FilesDir string
	// Manifest is for the driver alone, and is kept for a retry. It may be large, and hold secrets.
	Manifest []byte `json:"-"`
	// Env is set on the driver and every executor.
	Env map[string]string
	// User holds the settings of the program and of cluster managers that it links.
	User map[string]string

	Driver    DriverConfig
	Executor  ExecutorConfig
	Dynamic   DynamicConfig
	Tasks     TaskConfig
	Speculate SpeculationConfig
	Exclude   ExclusionConfig
}

// DriverConfig holds the driver.* settings.
type DriverConfig struct {
	MemoryBytes int64
	// Host is where executors reach a client-mode driver; empty means work it out.
	Host           string
	MaxAttempts    int
	MaxResultBytes int64
	// MetricsAddress, if set, serves the driver's /metrics.
	MetricsAddress string
	EventLog       bool
}

// ExecutorConfig holds the executor.* settings.
type ExecutorConfig struct {
	// Count is fixed, unless it is zero: then it follows the work.
	Count       int
	Cores       int
	MemoryBytes int64
	Resources   map[string]int
	// SubGroups asks nodes to let executors make cgroups within their own.
	SubGroups bool
	// Timeout is how long an executor may be silent.
	Timeout time.Duration
}

// DynamicConfig holds the dynamic.* settings, which apply when no count is fixed.
type DynamicConfig struct {
	Min, Initial, Max           int
	BacklogTimeout, IdleTimeout time.Duration
}

// TaskConfig holds the task.* and scheduler.* settings.
type TaskConfig struct {
	// MaxFailures is how often one task may fail. Zero means the manager's default.
	MaxFailures  int
	LocalityWait time.Duration
	// UnschedulableTimeout is how long a task may wait when no executor can take it.
	UnschedulableTimeout time.Duration
	Fair                 bool
	Pools                []PoolConfig
}

// SpeculationConfig holds the speculation.* settings.
type SpeculationConfig struct {
	Enabled              bool
	Multiplier, Quantile float64
	MinRunTime           time.Duration
}

// ExclusionConfig holds the exclude.* settings.
type ExclusionConfig struct {
	Enabled bool
	Timeout time.Duration
}

// NewConfig returns the defaults.
func NewConfig() *Config {
	return &Config{
		DeployMode: ClientMode,
		Env:        map[string]string{},
		User:       map[string]string{},
		Driver:     DriverConfig{MemoryBytes: 512 << 20, MaxAttempts: 2, MaxResultBytes: 1 << 30, EventLog: true},
		Executor:   ExecutorConfig{Cores: 1, MemoryBytes: 1 << 30, Resources: map[string]int{}, Timeout: 15 * time.Second},
		Dynamic:    DynamicConfig{Initial: 2, Max: 1000, BacklogTimeout: 100 * time.Millisecond, IdleTimeout: 30 * time.Second},
		Tasks:      TaskConfig{LocalityWait: time.Second, UnschedulableTimeout: 2 * time.Minute},
		Speculate:  SpeculationConfig{Multiplier: 3, Quantile: 0.9, MinRunTime: 100 * time.Millisecond},
		Exclude:    ExclusionConfig{Timeout: time.Hour},
	}
}

// minMemory is the least in which a Go process can be expected to do any work.
const minMemory = 32 << 20

// Validate reports the first setting that cannot work.
func (c *Config) Validate() error {
	switch {
	case c.DeployMode != ClientMode && c.DeployMode != ClusterMode:
		return suggest.Unknown("deploy mode", string(c.DeployMode), []string{string(ClientMode), string(ClusterMode)})
	case c.Detach && c.DeployMode != ClusterMode:
		return errors.New("--detach needs --deploy-mode cluster: a client-mode driver ends with its submitter")
	case c.Executor.Count < 0:
		return fmt.Errorf("the number of executors is %d; it cannot be negative", c.Executor.Count)
	case c.Executor.Cores < 1:
		return fmt.Errorf("an executor needs at least 1 core, not %d", c.Executor.Cores)
	case c.Executor.MemoryBytes < minMemory:
		return fmt.Errorf("an executor needs at least 32m of memory, not %d bytes", c.Executor.MemoryBytes)
	case c.Driver.MemoryBytes < minMemory:
		return fmt.Errorf("a driver needs at least 32m of memory, not %d bytes", c.Driver.MemoryBytes)
	case c.Dynamic.Min > c.Dynamic.Max:
		return fmt.Errorf("dynamic.min (%d) is above dynamic.max (%d)", c.Dynamic.Min, c.Dynamic.Max)
	case c.Speculate.Quantile > 1:
		return fmt.Errorf("speculation.quantile is %g; it cannot be above 1", c.Speculate.Quantile)
	}
	for _, text := range slices.Concat([]string{c.Name, c.Queue}, slices.Collect(maps.Values(c.Env)), slices.Collect(maps.Values(c.User))) {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%q is not UTF-8, which a name or a setting must be", text)
		}
	}
	return nil
}
