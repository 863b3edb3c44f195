package container

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/lifecycle"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/supervisor"
	"github.com/bobbin-cluster/bobbin/nodemanager/localize"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// nodeError is a failure that nothing in the launch can have caused, such as a disk that has gone bad.
type nodeError struct{ error }

// prepare makes all that the program needs, and posts how that went.
func (c *container) prepare() {
	switch err := c.assembleLaunch(); {
	case err == nil:
		c.post(lifecycle.Prepared{})
	case supervisor.Exhausted(err) || errors.As(err, new(nodeError)):
		c.post(lifecycle.Failed{Exit: c.m.fault(err.Error())})
	default:
		c.post(lifecycle.Failed{Exit: &api.Exit{Code: lifecycle.NoCode, Cause: api.ExitCause_EXIT_CAUSE_LAUNCH_FAILED, Diagnostics: c.m.here(err.Error())}})
	}
}

func (c *container) assembleLaunch() error {
	if err := validate(c.Spec); err != nil {
		return err
	}
	owner, err := c.m.Accounts.Resolve(c.Claims.GetUser())
	if err != nil {
		return err
	}
	if err := c.m.Logs.SetOwner(c.Claims.GetApplicationId(), owner); err != nil {
		return nodeError{err}
	}
	env, err := c.environment(owner)
	if err != nil {
		return err
	}
	if err := c.makeFolder(owner, assignments(env)); err != nil {
		return err
	}
	leaf, err := c.makeGroup(owner, env)
	if err != nil {
		return nodeError{fmt.Errorf("cannot make its cgroup: %w", err)}
	}
	c.launch = &supervisor.Launch{
		Env: assignments(env), Dir: c.Dir, Credential: owner.Credential(), Group: c.Group, Leaf: leaf, Grace: c.m.Grace,
		Journal: c.journalPath(), LogDir: c.m.Logs.Dir(c.id), LogLimitBytes: c.m.Logs.StreamLimitBytes(),
	}
	if dir := c.Spec.GetWorkingDir(); dir != "" {
		c.launch.Dir = dir
	}
	for _, arg := range c.Spec.GetArgv() {
		c.launch.Argv = append(c.launch.Argv, c.expand(arg))
	}
	return nil
}

func validate(spec *api.LaunchSpec) error {
	hasNUL := func(text string) bool { return strings.ContainsRune(text, 0) }
	if argv := spec.GetArgv(); len(argv) == 0 || argv[0] == "" {
		return errors.New("the launch names no program")
	} else if slices.ContainsFunc(argv, hasNUL) {
		return errors.New("an argument holds a NUL byte")
	}
	if dir := spec.GetWorkingDir(); dir != "" && !filepath.IsAbs(dir) {
		return fmt.Errorf("the working directory %.200q is not absolute", dir)
	}
	for name, value := range spec.GetEnv() {
		if name == "" || strings.Contains(name, "=") || hasNUL(name) || hasNUL(value) {
			name, _, _ = strings.Cut(name, "=") // What follows may be a secret.
			return fmt.Errorf("the variable %.200q is malformed", name)
		}
	}
	return nil
}

func (c *container) expand(text string) string {
	return strings.ReplaceAll(text, api.ContainerDirPlaceholder, c.Dir)
}

// environment lays the launch's variables over the node's, and the cluster's own over both.
func (c *container) environment(owner account.Account) (map[string]string, error) {
	env := map[string]string{"HOME": owner.Home, "USER": owner.Name, "LOGNAME": owner.Name}
	maps.Copy(env, c.m.Env)
	for name, value := range c.Spec.GetEnv() {
		env[name] = c.expand(value)
	}
	for _, name := range []string{cgroup.Env, api.EnvShuffleAddress, api.EnvShuffleDir} {
		delete(env, name) // A submitter that runs in a container may pass on its own.
	}
	for _, name := range []string{api.EnvNode, api.EnvHost, api.EnvRack} {
		env[name] = c.m.Env[name]
	}
	env[api.EnvApplicationID] = c.Claims.GetApplicationId()
	env[api.EnvAttempt] = strconv.Itoa(int(c.Claims.GetAttempt()))
	env[api.EnvContainerID] = c.id
	env[api.EnvContainerDir] = c.Dir
	for name := range c.m.Devices {
		maps.Copy(env, api.DeviceVariables(name, c.Devices[name]))
	}
	if len(c.Spec.GetServiceData()) == 0 {
		return env, nil
	}
	services, err := c.m.Services(c.Claims, c.Spec, owner, filepath.Dir(c.Dir))
	if errors.As(err, new(*os.PathError)) {
		return nil, nodeError{err}
	}
	maps.Copy(env, services)
	return env, err
}

func assignments(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

// makeFolder fills the folder before it gives it away, so its owner cannot redirect the work.
func (c *container) makeFolder(owner account.Account, env []string) (err error) {
	if err := os.Mkdir(c.Dir, 0o700); err != nil {
		return nodeError{err}
	}
	requester := localize.Requester{User: c.Claims.GetUser(), Account: owner, Env: env}
	if c.files, err = c.m.Files.Link(c.preparation, requester, c.Spec.GetFiles(), c.Dir); err != nil {
		return err
	}
	if err := owner.Give(c.Dir); err != nil {
		return nodeError{err}
	}
	return nil
}

// makeGroup returns the cgroup in which the program starts.
func (c *container) makeGroup(owner account.Account, env map[string]string) (cgroup.Group, error) {
	size := c.Claims.GetSize()
	limits := cgroup.Limits{MemoryBytes: size.GetMemoryBytes(), Processes: c.m.MaxProcesses, CPUWeight: max(size.GetCores(), 1)}
	if limits.CPUWeight < c.m.QuotaBelowCores {
		limits.CPUQuota = limits.CPUWeight
	}
	if err := c.Group.Create(limits); err != nil || c.Group.IsZero() || !c.Spec.GetSubGroups() {
		return c.Group, err
	}
	env[cgroup.Env] = c.Group.String()
	return c.Group.Delegate(owner.UID, owner.GID)
}
