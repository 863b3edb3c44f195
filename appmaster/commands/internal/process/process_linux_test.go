package process

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

// withAndWithoutCgroups runs a test on both kinds of runner.
func withAndWithoutCgroups(t *testing.T, test func(*testing.T, *Runner)) {
	t.Parallel()
	for name, cgroups := range map[string]bool{"cgroups": true, "polling": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, err := Guarded(cgroups)
			if err != nil {
				t.Fatal(err)
			}
			defer func() {
				if err := r.Close(); err != nil {
					t.Error(err)
				}
				if _, err := os.Stat(r.root.Unified + r.root.Memory); err == nil {
					t.Error("its cgroup is left")
				}
			}()
			if cgroups && r.root.IsZero() {
				t.Skip("this user may make no cgroups")
			}
			test(t, r)
		})
	}
}

func script(text string, stdout io.Writer) Command {
	return Command{Argv: []string{"sh", "-c", text}, Stdout: stdout, Stderr: io.Discard}
}

func wantFailure(t *testing.T, err error, code int, words string) {
	t.Helper()
	if failure, ok := errors.AsType[*ExitError](err); !ok || failure.Code != code || !strings.Contains(failure.Reason, words) {
		t.Errorf("the error is %#v; want code %d and %q", err, code, words)
	}
}

func awaitDeath(t *testing.T, pids string) {
	t.Helper()
	if len(strings.Fields(pids)) == 0 {
		t.Fatal("the command named no process")
	}
	for _, field := range strings.Fields(pids) {
		pid, _ := strconv.Atoi(field)
		testcluster.Eventually(t, "the end of process "+field, func() bool {
			p, err := proc.Find(pid)
			return err != nil || p.Zombie
		})
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

func TestHowCommandsFail(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, r *Runner) {
		wantFailure(t, r.Run(t.Context(), script("exit 3", io.Discard)), 3, "exit code 3")
		wantFailure(t, r.Run(t.Context(), script("kill -USR1 $$", io.Discard)), 138, "SIGUSR1")
		wantFailure(t, r.Run(t.Context(), Command{Argv: []string{"no-such-program"}}), 127, "not found")
		wantFailure(t, r.Run(t.Context(), Command{Argv: []string{os.DevNull}}), 126, "permission denied")
		slow := script("exec >&- 2>&-; sleep 600", io.Discard)
		slow.Limits.Time = 50 * time.Millisecond
		wantFailure(t, r.Run(t.Context(), slow), 124, "timed out after 50ms")
		slow.Dir = t.TempDir() + "/absent"
		if _, ok := errors.AsType[*FolderError](r.Run(t.Context(), slow)); !ok {
			t.Error("a missing folder is blamed on the command")
		}
		if r.slots != 1 {
			t.Errorf("one command at a time took %d slots", r.slots)
		}
	})
}

func TestAChildOverTheMemoryLimitFailsItsCommandAlone(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, r *Runner) {
		greedy := script("(head -c 80000000 /dev/zero; test $0 = cgroups || sleep 600) | tail -c 80000000; true", io.Discard)
		if greedy.Limits.MemoryBytes = 16 << 20; !r.root.IsZero() {
			greedy.Argv = append(greedy.Argv, "cgroups")
		}
		wantFailure(t, r.Run(t.Context(), greedy), 137, "16 MiB")
		greedy.Argv = []string{"true"}
		if err := r.Run(t.Context(), greedy); err != nil {
			t.Errorf("the next command in the slot: %v", err)
		}
	})
}

func TestWhatACommandLeavesBehindIsKilled(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, r *Runner) {
		var pids bytes.Buffer
		if err := r.Run(t.Context(), script("sleep 600 & echo $!", &pids)); err != nil {
			t.Fatal(err)
		}
		awaitDeath(t, pids.String())
	})
}

// stubborn prints the ids of two processes that ignore TERM, one in a session of its own.
const stubborn = `trap "" TERM; setsid sh -c "echo $$ \$\$; exec sleep 600" & wait`

func TestCancellingKillsTheWholeTree(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, r *Runner) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		pids := ""
		if err := r.Run(ctx, script(stubborn, writerFunc(func(data []byte) { pids = string(data); cancel() }))); !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
		awaitDeath(t, pids)
	})
}

func TestTheGuardKillsWhatADeadRunnerRan(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, r *Runner) {
		pids := ""
		err := r.Run(t.Context(), script(stubborn, writerFunc(func(data []byte) { pids, _ = string(data), r.guard.lifeline.Close() })))
		wantFailure(t, err, 137, "SIGKILL")
		awaitDeath(t, pids)
	})
}

func TestASlowReaderLosesNothing(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, r *Runner) {
		total := 0
		err := r.Run(t.Context(), script("head -c 60000 /dev/zero; sleep 0.05; echo", writerFunc(func(data []byte) {
			if total == 0 {
				time.Sleep(leftoverWait + 300*time.Millisecond)
			}
			total += len(data)
		})))
		if err != nil || total != 60001 {
			t.Errorf("%d bytes, %v", total, err)
		}
	})
}

func TestInput(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, r *Runner) {
		var out bytes.Buffer
		command := script("head -c 3", &out)
		command.Stdin = func(w io.Writer) error {
			_, err := w.Write(bytes.Repeat([]byte("a"), 4<<20))
			return err
		}
		if err := r.Run(t.Context(), command); err != nil || out.String() != "aaa" {
			t.Errorf("a command that stops reading: %q, %v", &out, err)
		}
		command.Stdin = func(io.Writer) error { return io.ErrUnexpectedEOF }
		if err := r.Run(t.Context(), command); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("input that breaks off: %v", err)
		}
	})
}
