package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
)

const (
	idPrefix       = "slurm-"
	commandTimeout = time.Minute
	// The program and its arguments are the script's arguments, so none is read as shell text.
	script = "#!/bin/sh\n" +
		"export " + backend.EnvExecutorID + "=" + idPrefix + `"$SLURM_JOB_ID" ` + backend.EnvNode + `="$SLURMD_NODENAME"` + "\n" +
		`exec "$@"` + "\n"
)

// commands runs Slurm's commands for one application.
type commands struct {
	dir     string
	options []string
	program []string
	// env reaches the job through sbatch's environment, where other users cannot read it.
	env []string
}

var tracksMemory = regexp.MustCompile(`(?im)^SelectTypeParameters\s*=.*MEMORY`)

func newCommands(ctx context.Context, config *cm.Config, dir string, env map[string]string) (*commands, error) {
	path := filepath.Join(dir, "executor.sh")
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		return nil, err
	}
	c := &commands{dir: dir, program: append([]string{path, config.Program}, config.Args...), env: os.Environ()}
	for name, value := range env {
		c.env = append(c.env, name+"="+value)
	}
	c.options = []string{
		"--parsable", "--no-requeue", "--export=ALL", "--ntasks=1", "--job-name=" + config.Name, "--chdir=" + dir, "--output=%j.log",
		"--cpus-per-task=" + strconv.Itoa(config.Executor.Cores),
	}
	if partition := cmp.Or(strings.TrimPrefix(config.Master, scheme), config.Queue); partition != "" {
		c.options = append(c.options, "--partition="+partition)
	}
	var resources []string
	for _, name := range slices.Sorted(maps.Keys(config.Executor.Resources)) {
		resources = append(resources, fmt.Sprintf("%s:%d", name, config.Executor.Resources[name]))
	}
	if resources != nil {
		c.options = append(c.options, "--gres="+strings.Join(resources, ","))
	}
	// Where Slurm does not schedule memory its nodes often declare none, and it would refuse the job.
	settings, err := c.run(ctx, "scontrol", "show", "config")
	if tracksMemory.MatchString(settings) {
		c.options = append(c.options, fmt.Sprintf("--mem=%dM", config.Executor.MemoryBytes>>20))
	}
	return c, err
}

// run does not end with ctx: an sbatch that was cut short might leave a job that nobody knows of.
func (c *commands) run(ctx context.Context, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commandTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, name, args...)
	command.Env = c.env
	out, err := command.Output()
	if failed := (*exec.ExitError)(nil); errors.As(err, &failed) && len(failed.Stderr) > 0 {
		return "", errors.New(strings.Join(strings.Split(strings.TrimSpace(string(failed.Stderr)), "\n"), "; "))
	} else if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return string(out), nil
}

// submit returns the id of a new executor's job.
func (c *commands) submit(ctx context.Context, excludedNodes []string) (string, error) {
	options := c.options
	if len(excludedNodes) > 0 {
		options = append(slices.Clip(options), "--exclude="+strings.Join(excludedNodes, ","))
	}
	out, err := c.run(ctx, "sbatch", slices.Concat(options, c.program)...)
	id, _, _ := strings.Cut(strings.TrimSpace(out), ";")
	return id, err
}

func (c *commands) cancel(ctx context.Context, jobs []string) error {
	if len(jobs) == 0 {
		return nil
	}
	_, err := c.run(ctx, "scancel", append([]string{"--quiet"}, jobs...)...)
	return err
}

type jobStatus struct{ state, reason string }

// status describes the user's jobs. Slurm forgets one some minutes after its end.
func (c *commands) status(ctx context.Context) (map[string]jobStatus, error) {
	out, err := c.run(ctx, "squeue", "--noheader", "--me", "--all", "--states=all", "--format=%i|%T|%r")
	jobs := map[string]jobStatus{}
	for line := range strings.Lines(out) {
		if fields := strings.SplitN(strings.TrimSpace(line), "|", 3); len(fields) == 3 {
			jobs[fields[0]] = jobStatus{fields[1], fields[2]}
		}
	}
	return jobs, err
}

// lastWords returns the last line of a job's output.
func (c *commands) lastWords(job string) string {
	file, err := os.Open(filepath.Join(c.dir, job+".log"))
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-1024, io.SeekEnd) // A shorter file is read from its start.
	tail, _ := io.ReadAll(file)
	tail = bytes.TrimSpace(tail)
	return string(tail[bytes.LastIndexByte(tail, '\n')+1:])
}
