// Package devcluster runs a whole cluster on one machine: the real daemons, each a process
// of the bobbin binary, set up by the commands that an operator would use.
package devcluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/internal/userstate"
)

const (
	recordFile    = "cluster.json"
	recordVersion = 1
)

// Role is the bobbin command that a daemon runs.
type Role string

// The roles.
const (
	Manager Role = "resourcemanager"
	Node    Role = "nodemanager"
)

// Daemon is one process of the cluster, running or not.
type Daemon struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	Pid  int    `json:"pid"`
	// These are host:port. Only a node has Shuffle.
	RPC     string `json:"rpc"`
	HTTP    string `json:"http"`
	Shuffle string `json:"shuffle,omitempty"`
	Hadoop  string `json:"hadoop"`
	// Args follow those that all daemons of the role get.
	Args []string `json:"args,omitempty"`
	// Joined is set once it has been ready.
	Joined bool `json:"joined"`
}

type record struct {
	Host            string    `json:"host"`
	NodeCores       int       `json:"nodeCores"`
	NodeMemoryBytes int64     `json:"nodeMemoryBytes"`
	ManagerArgs     []string  `json:"managerArgs"`
	NodeArgs        []string  `json:"nodeArgs"`
	Daemons         []*Daemon `json:"daemons"`
}

// Cluster is a cluster's folder. Each method reads it afresh, so that several processes can share it.
type Cluster struct {
	Dir string
	// Binary is the bobbin program.
	Binary string

	guard *guard
}

// Open returns the cluster in a folder. An empty dir is the default one.
func Open(dir string) (*Cluster, error) {
	dir, err := resolve(dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir}
	if _, err = c.read(); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no cluster: start one with `bobbin dev up`", dir)
	}
	return c, err
}

// resolve gives a folder one name, by which its daemons are recognised.
func resolve(dir string) (_ string, err error) {
	if dir == "" {
		if dir, err = userstate.Locate("dev"); err != nil {
			return "", fmt.Errorf("%w: pass --dir", err)
		}
	}
	dir, err = filepath.Abs(dir)
	if real, errLinks := filepath.EvalSymlinks(dir); errLinks == nil {
		dir = real
	}
	return dir, err
}

// Profile is the path of the admin's profile.
func (c *Cluster) Profile() string { return filepath.Join(c.Dir, "profile.yaml") }

// DaemonDir is a daemon's own folder.
func (c *Cluster) DaemonDir(name string) string { return filepath.Join(c.Dir, name) }

// LogPath is where a daemon's output goes.
func (c *Cluster) LogPath(name string) string { return filepath.Join(c.Dir, name+".log") }

// BecomeDefault links the user's default profile to this cluster's, unless there is one
// already, and reports whether this cluster is what commands will now find. Down undoes it.
func (c *Cluster) BecomeDefault() bool {
	path, err := profile.DefaultPath()
	if err != nil {
		return false
	}
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // The result shows any failure.
	_ = os.Symlink(c.Profile(), path)
	return c.isDefault(path) && os.Getenv(profile.Env) == ""
}

func (c *Cluster) isDefault(path string) bool {
	target, _ := os.Readlink(path)
	return target == c.Profile()
}

func (c *Cluster) read() (*record, error) {
	return ondisk.Read[*record](filepath.Join(c.Dir, recordFile), recordVersion)
}

func (c *Cluster) write(r *record) error {
	return ondisk.Write(filepath.Join(c.Dir, recordFile), recordVersion, r)
}

// change runs f on the record, with other processes locked out.
func (c *Cluster) change(f func(*record) error) error {
	folder, err := os.Open(c.Dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	r, err := c.read()
	if errors.Is(err, fs.ErrNotExist) {
		r, err = &record{}, nil
	}
	if err != nil {
		return err
	}
	return f(r)
}

func (r *record) withRole(role Role) []*Daemon {
	return slices.DeleteFunc(slices.Clone(r.Daemons), func(d *Daemon) bool { return d.Role != role })
}

func (r *record) named(name string) (*Daemon, error) {
	if i := slices.IndexFunc(r.Daemons, func(d *Daemon) bool { return d.Name == name }); i >= 0 {
		return r.Daemons[i], nil
	}
	return nil, fmt.Errorf("the cluster has no daemon named %s", name)
}
