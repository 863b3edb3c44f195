package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func (j *job) start(stdout, stderr *os.File) (pid int, err error) {
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer stdin.Close()
	attr := &syscall.ProcAttr{
		Dir:   j.Dir,
		Env:   j.Env,
		Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Credential: j.Credential},
	}
	var path string
	if err := j.withAccountsRights(func() { path = j.programPath() }); err != nil {
		return 0, err
	}
	for tries := 0; ; tries++ {
		err = j.Leaf.Start(attr.Sys, func() (err error) {
			pid, err = syscall.ForkExec(path, j.Argv, attr)
			return err
		})
		// A file that was just fetched stays busy while any half-started child of the node
		// manager still holds the descriptor that wrote it.
		if !errors.Is(err, syscall.ETXTBSY) || tries == 100 {
			return pid, err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// withAccountsRights calls look on a thread that reaches only the files that the container's
// account can. The thread ends with the call, so no other work inherits those rights.
func (j *job) withAccountsRights(look func()) error {
	if j.Credential == nil {
		look()
		return nil
	}
	groups := make([]int, len(j.Credential.Groups))
	for i, id := range j.Credential.Groups {
		groups[i] = int(id)
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		// Unlike their namesakes in package syscall, these three change one thread.
		err := errors.Join(unix.Setgroups(groups), unix.Setfsgid(int(j.Credential.Gid)), unix.Setfsuid(int(j.Credential.Uid)))
		if err == nil {
			look()
		}
		done <- err
	}()
	return <-done
}

// programPath resolves argv[0] against the container's own PATH and directory. It is empty if nothing matches.
// It needs the account's rights.
func (j *job) programPath() string {
	inDir := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return j.Dir + "/" + path
	}
	name := j.Argv[0]
	if strings.Contains(name, "/") {
		return inDir(name)
	}
	for _, variable := range j.Env {
		if list, found := strings.CutPrefix(variable, "PATH="); found {
			for _, dir := range filepath.SplitList(list) {
				path := inDir(filepath.Join(dir, name))
				if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
					return path
				}
			}
		}
	}
	return ""
}
