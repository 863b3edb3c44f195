package devcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/join"
)

const (
	pollPeriod  = 5 * time.Millisecond
	maxLogBytes = 16 << 20 // A longer log is set aside at the daemon's next start.
)

// launch is one round of starting daemons.
type launch struct {
	*Cluster
	record *record
	// exits has an entry for each daemon that this round started.
	exits map[*Daemon]chan error
}

func (c *Cluster) placeArgs(d *Daemon) []string {
	host, _, _ := net.SplitHostPort(d.RPC)
	return []string{"--dir", c.DaemonDir(d.Name), "--name", d.Name, "--host", host, "--listen", d.RPC, "--http", d.HTTP}
}

func (l *launch) args(d *Daemon) []string {
	args := slices.Concat([]string{string(d.Role)}, l.placeArgs(d), []string{"--hadoop-listen", d.Hadoop})
	if d.Role == Manager {
		// Nodes must still start after the cluster has been down for months.
		return slices.Concat(args, []string{"--certificate-lifetime", "87600h"}, l.record.ManagerArgs, d.Args)
	}
	args = append(args, "--shuffle-listen", d.Shuffle, "--env", "SPARK_LOCAL_IP="+l.record.Host, "--trust", "*",
		"--cores", strconv.Itoa(l.record.NodeCores), "--memory", strconv.FormatInt(l.record.NodeMemoryBytes, 10)+"b")
	if caller, err := user.Current(); err == nil {
		args = append(args, "--map-user", "admin="+caller.Username)
	}
	return slices.Concat(args, l.record.NodeArgs, d.Args)
}

func (l *launch) start(d *Daemon, joinToken string) error {
	if l.alive(d) {
		return nil
	}
	path := l.LogPath(d.Name)
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogBytes {
		if err := os.Rename(path, path+".old"); err != nil {
			return err
		}
	}
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	awaitRelease(d)
	command := exec.Command(l.Binary, l.args(d)...)
	command.Dir, command.Stdout, command.Stderr, command.SysProcAttr = l.Dir, log, log, ownSession()
	command.Env = append(os.Environ(), join.EnvToken+"="+joinToken)
	if err := command.Start(); err != nil {
		return err
	}
	exit := make(chan error, 1)
	go func() {
		exit <- command.Wait()
		close(exit)
	}()
	d.Pid, l.exits[d] = command.Process.Pid, exit
	return l.write(l.record)
}

func (l *launch) awaitReady(ctx context.Context, d *Daemon) error {
	for reason := "no answer"; ; {
		select {
		case err := <-l.exits[d]:
			if exit, ok := errors.AsType[*exec.ExitError](err); ok && d.Role == Manager && exit.ExitCode() == join.ExitRemoved {
				l.record.Daemons = slices.DeleteFunc(l.record.Daemons, func(other *Daemon) bool { return other == d })
				return nil
			}
			if !slices.Contains(l.record.Daemons, d) {
				return nil
			}
			log, _ := os.ReadFile(l.LogPath(d.Name))
			return fmt.Errorf("%s stopped: %s (see %s)", d.Name, lastLine(log), l.LogPath(d.Name))
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %s (see %s): %w", d.Name, reason, l.LogPath(d.Name), ctx.Err())
		case <-time.After(pollPeriod):
		}
		body, ok := get(ctx, d, "/readyz")
		if ok {
			d.Joined = true
			return nil
		}
		if body != "" {
			reason = strings.TrimSpace(body)
		}
	}
}

// undo stops what this round started.
func (l *launch) undo() error {
	var errs []error
	for d := range l.exits {
		errs = append(errs, l.stop(d))
	}
	return errors.Join(errs...)
}

// run runs a bobbin command, whose own last line is the error.
func (c *Cluster) run(ctx context.Context, args ...string) error {
	output, err := exec.CommandContext(ctx, c.Binary, args...).CombinedOutput()
	if errors.As(err, new(*exec.ExitError)) && ctx.Err() == nil {
		return errors.New(lastLine(output))
	}
	return err
}

func lastLine(output []byte) string {
	output = bytes.TrimSpace(output)
	return strings.TrimPrefix(string(output[bytes.LastIndexByte(output, '\n')+1:]), "bobbin: ")
}
