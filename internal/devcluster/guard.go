package devcluster

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// guardScript waits for a line on a pipe that only the cluster's owner holds. If the pipe
// closes instead, the owner has died, however suddenly.
const guardScript = `read -r line || { "$0" dev down --dir "$1"; chmod -R u+w "$1"; rm -rf "$1"; }`

// guard is a process that takes a throwaway cluster down after its owner.
type guard struct {
	command *exec.Cmd
	pipe    io.WriteCloser
}

func (c *Cluster) postGuard() (err error) {
	if entries, _ := os.ReadDir(c.Dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and an attached cluster's folder may get deleted", c.Dir)
	}
	g := &guard{command: exec.Command("/bin/sh", "-c", guardScript, c.Binary, c.Dir)}
	g.command.SysProcAttr = ownSession()
	if g.pipe, err = g.command.StdinPipe(); err != nil {
		return err
	}
	if err := g.command.Start(); err != nil {
		return err
	}
	c.guard = g
	return nil
}

func (c *Cluster) dismissGuard() error {
	g := c.guard
	if g == nil {
		return nil
	}
	c.guard = nil
	_, err := io.WriteString(g.pipe, "\n")
	return errors.Join(err, g.command.Wait())
}

// ownSession keeps a process out of reach of the terminal's Ctrl-C.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
