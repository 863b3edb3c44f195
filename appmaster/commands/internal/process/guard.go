package process

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
)

// envGuard makes this program a guard, and holds the cgroup that it is to remove.
const envGuard = "BOBBIN_GUARD"

const entryBytes = 4

// guard is a second process that sleeps until its input closes, as it does however this
// one ends. Only then does it read the table, which has each slot's process group.
// A nil one does nothing.
type guard struct {
	process  *exec.Cmd
	lifeline io.Closer
	table    *os.File
}

// A guard never reaches main, so any program that runs commands can be one.
func init() {
	if group, isGuard := os.LookupEnv(envGuard); isGuard {
		if standGuard(group) != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func standGuard(encodedGroup string) error {
	_, _ = io.Copy(io.Discard, os.Stdin)
	table, err := io.ReadAll(os.NewFile(3, "table"))
	for entry := range slices.Chunk(table, entryBytes) {
		if pid := int(binary.LittleEndian.Uint32(entry)); pid > 1 {
			strays := descendants(pid)
			_ = syscall.Kill(-pid, syscall.SIGKILL)
			for _, s := range strays {
				s.Signal(syscall.SIGKILL)
			}
		}
	}
	var group cgroup.Group
	err = errors.Join(err, json.Unmarshal([]byte(encodedGroup), &group))
	empty(group, func() bool { return len(group.Processes()) > 0 })
	// A dying process leaves the list a moment before it lets go of the group.
	for began := time.Now(); group.Remove() != nil; time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > time.Second {
			return errors.Join(err, group.Remove())
		}
	}
	return err
}

func startGuard(group cgroup.Group) (g *guard, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	g = &guard{process: exec.Command(self)}
	if g.table, err = os.CreateTemp("", "bobbin-guard-"); err != nil {
		return nil, err
	}
	defer os.Remove(g.table.Name())
	g.process.Args = []string{"bobbin-guard"}
	g.process.Dir, g.process.Env, g.process.ExtraFiles = "/", []string{envGuard + "=" + group.String()}, []*os.File{g.table}
	g.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if g.lifeline, err = g.process.StdinPipe(); err == nil {
		err = g.process.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the commands' guard: %w", err), g.table.Close())
	}
	return g, nil
}

// note records a slot's process group, or with 0 that it has none.
func (g *guard) note(slot, pid int) {
	if g != nil {
		_, _ = g.table.WriteAt(binary.LittleEndian.AppendUint32(nil, uint32(pid)), int64(slot*entryBytes)) // A full disk should fail no task.
	}
}

func (g *guard) dismiss() error {
	if g == nil {
		return nil
	}
	_ = g.lifeline.Close()
	if err := errors.Join(g.process.Wait(), g.table.Close()); err != nil {
		return fmt.Errorf("cleaning up after the commands: %w", err)
	}
	return nil
}
