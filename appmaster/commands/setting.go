package commands

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bobbin-cluster/bobbin/appmaster/commands/internal/process"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/join"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// The variables that tell a task what it is.
const (
	envIndex = "BOBBIN_INDEX"
	envItem  = "BOBBIN_ITEM"
	envStep  = "BOBBIN_STEP"
	envTry   = "BOBBIN_TRY"
	envCores = "BOBBIN_CORES"
)

// withheld are the submitter's variables that a task does not get: credentials, and what
// describes the submitter's own container or task.
var withheld = []string{
	client.EnvToken, client.EnvManagers, client.EnvAuthority, join.EnvToken, profile.Env,
	cm.EnvRole, cm.EnvConfig, cm.EnvBinary, cgroup.Env,
	api.EnvApplicationID, api.EnvAttempt, api.EnvContainerID, api.EnvContainerDir, api.EnvNode, api.EnvHost, api.EnvRack,
	api.EnvShuffleAddress, api.EnvShuffleDir, envIndex, envItem, envStep, envTry, envCores,
}

// setting is what every command of an application runs in.
type setting struct {
	Env map[string]string
	// Dir is empty for the folder that holds the application's files.
	Dir string
}

func captureSetting(config *cm.Config) setting {
	s := setting{Env: map[string]string{}}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); !slices.Contains(withheld, name) {
			s.Env[name] = value
		}
	}
	maps.Copy(s.Env, config.Env)
	if len(config.Files)+len(config.Archives) == 0 {
		s.Dir = config.WorkDir
	}
	return s
}

// place is a setting as one executor provides it.
type place struct {
	setting
	application string

	once sync.Once
	// env lacks the variables that differ between tasks.
	env []string
	// gpus is what a task that was given none may see.
	gpus []string
}

func (p *place) settle(worker *graph.Worker) {
	if p.Dir == "" {
		p.Dir = worker.FilesDir
	}
	env := map[string]string{}
	maps.Copy(env, p.Env)
	env["PWD"], env[api.EnvApplicationID], env[api.EnvNode] = p.Dir, p.application, worker.Node
	if gpus, set := env[api.EnvGPUs]; set {
		p.gpus = []string{api.EnvGPUs + "=" + gpus}
	}
	if _, managed := os.LookupEnv(api.EnvGPUs); managed && inContainer() {
		p.gpus = []string{api.EnvGPUs + "="}
	}
	delete(env, api.EnvGPUs)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		p.env = append(p.env, name+"="+env[name])
	}
}

// executorBytes is what an executor keeps for itself, of its container's memory.
const executorBytes = 48 << 20

// run runs a task's command, whose Env holds only the variables that are its own.
func (p *place) run(t *graph.Task, command process.Command) error {
	p.once.Do(func() { p.settle(t.Worker) })
	runner, err := sharedRunner()
	if err != nil {
		return err
	}
	own := append(slices.Clip(command.Env), envTry+"="+strconv.Itoa(t.Attempt+1), envCores+"="+strconv.Itoa(max(command.Limits.Cores, 1)))
	for kind, ids := range t.Resources {
		for name, value := range api.DeviceVariables(kind, ids) {
			own = append(own, name+"="+value)
		}
	}
	if t.Resources["gpu"] == nil {
		own = append(own, p.gpus...)
	}
	command.Env, command.Dir = slices.Concat(p.env, own), p.Dir
	// Left to the container's limit, one greedy command would take the executor down too.
	if command.Limits.MemoryBytes == 0 && inContainer() {
		command.Limits.MemoryBytes = max(t.Worker.MemoryBytes-executorBytes, minMemory)
	}
	err = runner.Run(t.Context, command)
	if missing, ok := errors.AsType[*process.FolderError](err); ok {
		return &graph.PermanentError{Cause: fmt.Errorf(
			"node %s cannot use the working folder %s (%w); submit from a folder that the nodes share, or send what the command needs with --files",
			t.Worker.Node, p.Dir, missing.Cause)}
	}
	return err
}

// inContainer reports whether a node manager started this process.
var inContainer = sync.OnceValue(func() bool { return os.Getenv(api.EnvContainerDir) != "" })

// runners holds the one runner of this process, which all steps share for its slots.
var runners struct {
	sync.Mutex
	current *process.Runner
}

func sharedRunner() (runner *process.Runner, err error) {
	runners.Lock()
	defer runners.Unlock()
	if runners.current != nil {
		return runners.current, nil
	}
	if inContainer() {
		var group cgroup.Group
		if group, err = cgroup.Delegated(); err == nil {
			runner, err = process.InContainer(group)
		}
	} else {
		runner, err = process.Guarded(true)
	}
	if err == nil {
		runners.current = runner
	}
	return runner, err
}

func closeRunner() error {
	runners.Lock()
	defer runners.Unlock()
	runner := runners.current
	if runners.current = nil; runner == nil {
		return nil
	}
	return runner.Close()
}
