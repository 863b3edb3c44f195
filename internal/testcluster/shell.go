package testcluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/internal/tree"
)

// Patience bounds every wait. It is long because tests also run on loaded machines.
const Patience = 2 * time.Minute

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; !condition(); pause = min(pause*3/2, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// Shell runs bobbin commands as a user whose home and config folders are empty.
type Shell struct {
	t testing.TB
	// Dir is the working directory, a scratch folder at first.
	Dir string
	Env []string
}

// NewShell returns a shell with no profile.
func NewShell(t testing.TB) *Shell {
	t.Helper()
	dir, err := sharedTempDir("bobbin-test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Remove(dir) })
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "BOBBIN_") })
	env = append(env, "XDG_CONFIG_HOME="+filepath.Join(dir, ".config"), "XDG_STATE_HOME="+filepath.Join(dir, ".state"))
	return &Shell{t: t, Dir: dir, Env: env}
}

// With returns a shell that has more variables, each NAME=VALUE.
func (s *Shell) With(env ...string) *Shell { return &Shell{s.t, s.Dir, slices.Concat(s.Env, env)} }

// WithProfile returns a shell that uses a profile.
func (s *Shell) WithProfile(path string) *Shell { return s.With(profile.Env + "=" + path) }

// In returns a shell whose failures are those of another test, such as a subtest.
func (s *Shell) In(t testing.TB) *Shell { return &Shell{t, s.Dir, s.Env} }

// WriteFile makes a file under the working directory, and returns its path.
func (s *Shell) WriteFile(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		s.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// Result is how a command went.
type Result struct {
	Stdout, Stderr string
	// Code is -1 after a signal.
	Code int
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\n--- stdout\n%s--- stderr\n%s", r.Code, r.Stdout, r.Stderr)
}

// Run runs bobbin to its end.
func (s *Shell) Run(args ...string) Result {
	s.t.Helper()
	return s.Spawn(args...).Wait()
}

// MustRun returns the output of a command that has to succeed.
func (s *Shell) MustRun(args ...string) string {
	s.t.Helper()
	result := s.Run(args...)
	if result.Code != 0 {
		s.t.Fatalf("bobbin %s: %s", strings.Join(args, " "), result)
	}
	return result.Stdout
}

// MustFail checks that a command fails with one line that contains want, and returns the result.
func (s *Shell) MustFail(want string, args ...string) Result {
	s.t.Helper()
	result := s.Run(args...)
	if result.Code == 0 || !strings.Contains(result.Stderr, want) || strings.Count(result.Stderr, "\n") != 1 {
		s.t.Fatalf("bobbin %s: want a failure in one line with %q, got %s", strings.Join(args, " "), want, result)
	}
	return result
}

// JSON runs a command with -o json, and decodes its output into value.
func (s *Shell) JSON(value any, args ...string) {
	s.t.Helper()
	output := s.MustRun(slices.Concat(args, []string{"-o", "json"})...)
	if err := json.Unmarshal([]byte(output), value); err != nil {
		s.t.Fatalf("bobbin %s: %v in\n%s", strings.Join(args, " "), err, output)
	}
}

// Process is a command that is running. It is killed when the test ends.
type Process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr lockedBuffer
	done           chan struct{}
}

// Spawn starts bobbin.
func (s *Shell) Spawn(args ...string) *Process {
	s.t.Helper()
	return s.SpawnProgram(Bobbin(s.t), args...)
}

// SpawnProgram starts any program, in a process group of its own.
func (s *Shell) SpawnProgram(program string, args ...string) *Process {
	s.t.Helper()
	p := &Process{t: s.t, command: exec.Command(program, args...), done: make(chan struct{})}
	p.command.Dir, p.command.Env, p.command.Stdout, p.command.Stderr = s.Dir, s.Env, &p.stdout, &p.stderr
	p.command.SysProcAttr, p.command.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 10*time.Second
	if err := p.command.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		defer close(p.done)
		_ = p.command.Wait() // Wait reports the exit code.
	}()
	s.t.Cleanup(func() {
		if !p.Exited() {
			_ = syscall.Kill(-p.Pid(), syscall.SIGKILL) // It may have just ended.
			<-p.done
		}
	})
	return p
}

// Pid is also the id of the process's group.
func (p *Process) Pid() int { return p.command.Process.Pid }

// Signal signals the process alone.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.command.Process.Signal(signal); err != nil {
		p.t.Fatalf("%v: %v\n%s", p.command.Args, err, p.Stderr())
	}
}

// Stdout is the output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is the error output so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%v does not end\n--- stdout\n%s--- stderr\n%s", p.command.Args, p.Stdout(), p.Stderr())
	}
	return Result{p.Stdout(), p.Stderr(), p.command.ProcessState.ExitCode()}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
