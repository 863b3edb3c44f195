package devcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/profile"
)

const stopTimeout = 10 * time.Second

// web never goes through a proxy, as the default client may.
var web = &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Status describes a daemon as it is now.
type Status struct {
	Name   string `json:"name"`
	Role   Role   `json:"role"`
	Pid    int    `json:"pid"`
	Alive  bool   `json:"alive"`
	Leader bool   `json:"leader"`
	// HTTP is a base URL, and RPC is host:port.
	HTTP string `json:"http"`
	RPC  string `json:"rpc"`
}

// Status lists the daemons, the managers first.
func (c *Cluster) Status(ctx context.Context) []Status {
	r, err := c.read()
	if err != nil {
		return nil
	}
	var list []Status
	for _, d := range slices.Concat(r.withRole(Manager), r.withRole(Node)) {
		s := Status{Name: d.Name, Role: d.Role, Pid: d.Pid, Alive: c.alive(d), HTTP: "http://" + d.HTTP, RPC: d.RPC}
		if s.Alive && d.Role == Manager {
			metrics, _ := get(ctx, d, "/metrics")
			s.Leader = strings.Contains(metrics, "\nbobbin_raft_leader 1\n")
		}
		list = append(list, s)
	}
	return list
}

func get(ctx context.Context, d *Daemon, path string) (body string, ok bool) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+d.HTTP+path, nil)
	if err != nil {
		return "", false
	}
	response, err := web.Do(request)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return string(data), err == nil && response.StatusCode == http.StatusOK
}

// alive looks at the command line too, since the pid may have passed to another process.
func (c *Cluster) alive(d *Daemon) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", d.Pid))
	return strings.Contains(string(line), "\x00"+string(d.Role)+"\x00--dir\x00"+c.DaemonDir(d.Name)+"\x00")
}

// awaitRelease waits for a dying daemon's port, which it holds a little longer than its
// command line. A stranger on the port is left for the daemon to report.
func awaitRelease(d *Daemon) {
	waitUntil(stopTimeout, func() bool {
		conn, err := net.DialTimeout("tcp", d.RPC, time.Second)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
}

func waitUntil(timeout time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(pollPeriod) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (c *Cluster) stop(d *Daemon) error {
	if c.end(d, syscall.SIGTERM) == nil {
		return nil
	}
	return c.end(d, syscall.SIGKILL)
}

func (c *Cluster) end(d *Daemon, signal syscall.Signal) error {
	if !c.alive(d) {
		return nil
	}
	// A daemon that was paused would not see a TERM.
	if err := errors.Join(syscall.Kill(d.Pid, signal), syscall.Kill(d.Pid, syscall.SIGCONT)); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("stopping %s: %w", d.Name, err)
	}
	if !waitUntil(stopTimeout, func() bool { return !c.alive(d) }) {
		return fmt.Errorf("%s (pid %d) does not stop", d.Name, d.Pid)
	}
	awaitRelease(d)
	return nil
}

// End sends a daemon a signal that ends it, and waits for that. A node's containers run on.
func (c *Cluster) End(name string, signal syscall.Signal) error {
	return c.change(func(r *record) error {
		d, err := r.named(name)
		if err != nil {
			return err
		}
		return c.end(d, signal)
	})
}

// KillContainers ends what runs on a node whose daemon is stopped.
func (c *Cluster) KillContainers(ctx context.Context, node string) error {
	if _, err := os.Stat(c.DaemonDir(node)); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return c.run(ctx, string(Node), "clean", "--dir", c.DaemonDir(node))
}

// Down stops the daemons and their containers. The state stays.
func (c *Cluster) Down(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx) // It is most needed after an interrupt.
	return c.change(func(r *record) error {
		var group errgroup.Group
		for _, d := range r.Daemons {
			group.Go(func() error { return c.stop(d) })
		}
		errStop := group.Wait()
		// Only now: a manager that saw the containers die would start others.
		for _, d := range r.withRole(Node) {
			group.Go(func() error { return c.KillContainers(ctx, d.Name) })
		}
		if path, err := profile.DefaultPath(); err == nil && c.isDefault(path) {
			group.Go(func() error { return os.Remove(path) })
		}
		return errors.Join(cmp.Or(errStop, group.Wait()), c.dismissGuard())
	})
}
