package devcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/profile"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

const (
	// NoNodes is the Options.Nodes of a cluster with none.
	NoNodes = -1
	// MaxNodes is about as many as one machine has ports and patience for.
	MaxNodes = 256

	defaultManagers   = 3
	defaultNodes      = 2
	leastDefaultCores = 4 // A master and two executors fit, on any machine.
	defaultMemory     = 8 * units.GiB

	// The kernel gives outgoing connections higher ports, so none takes that of a dead daemon.
	firstPort, ports = 20000, 12000

	upTimeout = time.Minute
)

// Options describes a cluster. A zero field keeps what the cluster had, or takes the default.
type Options struct {
	// Dir defaults to a folder of the user's.
	Dir string
	// Binary is the bobbin program.
	Binary string
	// Attached is for a throwaway cluster in a new folder. If this process dies before it
	// calls Down, the daemons and containers are stopped and the folder is deleted.
	Attached bool

	Managers        int
	Nodes           int
	NodeCores       int
	NodeMemoryBytes int64
	// Host is the loopback address to use.
	Host string
	// ManagerArgs and NodeArgs are more flags for the daemons.
	ManagerArgs, NodeArgs []string
}

// Up makes the cluster if need be, starts the daemons that are not running, and returns when
// all are ready. If it fails, it stops those that it started; any cluster returned then is good for Down.
func Up(ctx context.Context, options Options) (*Cluster, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("the daemons run on Linux only; here, use --master local[*] or a remote cluster")
	}
	dir, err := resolve(options.Dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	c := &Cluster{Binary: options.Binary}
	if c.Dir, err = resolve(dir); err != nil {
		return nil, err
	}
	if options.Attached {
		if err := c.postGuard(); err != nil {
			return nil, err
		}
	}
	return c, c.change(func(r *record) error {
		managerArgs, nodeArgs := r.ManagerArgs, r.NodeArgs
		if err := c.plan(r, options); err != nil {
			return err
		}
		err := c.bringUp(ctx, r, r.Daemons)
		if err != nil { // The new flags may be the cause, and must not spoil the next try.
			r.ManagerArgs, r.NodeArgs = managerArgs, nodeArgs
			return errors.Join(err, c.write(r))
		}
		return nil
	})
}

func (c *Cluster) plan(r *record, options Options) error {
	if len(r.Daemons) == 0 {
		options.Managers, options.Nodes = cmp.Or(options.Managers, defaultManagers), cmp.Or(options.Nodes, defaultNodes)
	}
	r.Host = cmp.Or(r.Host, options.Host, "127.0.0.1")
	r.NodeCores = cmp.Or(options.NodeCores, r.NodeCores, max(runtime.NumCPU(), leastDefaultCores))
	r.NodeMemoryBytes = cmp.Or(options.NodeMemoryBytes, r.NodeMemoryBytes, defaultMemory)
	if options.ManagerArgs != nil {
		r.ManagerArgs = options.ManagerArgs
	}
	if options.NodeArgs != nil {
		r.NodeArgs = options.NodeArgs
	}
	if err := c.grow(r, Manager, options.Managers); err != nil {
		return err
	}
	return c.grow(r, Node, options.Nodes)
}

func (c *Cluster) grow(r *record, role Role, count int) error {
	have := len(r.withRole(role))
	if count != 0 && max(count, 0) < have {
		return fmt.Errorf("the cluster in %s has %d %ss and cannot shrink: pass another --dir, or stop it and delete the folder", c.Dir, have, role)
	}
	for range count - have {
		if _, err := c.newDaemon(r, role); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) newDaemon(r *record, role Role) (*Daemon, error) {
	d := &Daemon{Role: role}
	prefix, addresses := "rm", []*string{&d.RPC, &d.HTTP, &d.Hadoop}
	if role == Node {
		prefix, addresses = "node", append(addresses, &d.Shuffle)
	}
	for number := 1; d.Name == ""; number++ {
		name := prefix + strconv.Itoa(number)
		_, errRecord := r.named(name)
		if _, errFolder := os.Stat(c.DaemonDir(name)); errRecord != nil && errFolder != nil {
			d.Name = name
		}
	}
	r.Daemons = append(r.Daemons, d)
	for _, address := range addresses {
		var err error
		if *address, err = r.freeAddress(); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (r *record) freeAddress() (address string, err error) {
	for range 100 {
		address = net.JoinHostPort(r.Host, strconv.Itoa(firstPort+rand.N(ports)))
		if slices.ContainsFunc(r.Daemons, func(d *Daemon) bool { return slices.Contains([]string{d.RPC, d.HTTP, d.Shuffle, d.Hadoop}, address) }) {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", fmt.Errorf("found no free port: %w", err)
}

// Add joins one more daemon to a running cluster, and returns its name once it is ready.
func (c *Cluster) Add(ctx context.Context, role Role, args ...string) (name string, err error) {
	err = c.change(func(r *record) error {
		d, err := c.newDaemon(r, role)
		if err != nil {
			return err
		}
		name, d.Args = d.Name, args
		return c.bringUp(ctx, r, []*Daemon{d})
	})
	return name, err
}

// Start starts the named daemons, if they are dead, and returns when they are ready.
func (c *Cluster) Start(ctx context.Context, names ...string) error {
	return c.change(func(r *record) (err error) {
		daemons := make([]*Daemon, len(names))
		for i, name := range names {
			if daemons[i], err = r.named(name); err != nil {
				return err
			}
		}
		return c.bringUp(ctx, r, daemons)
	})
}

func (c *Cluster) bringUp(ctx context.Context, r *record, daemons []*Daemon) (err error) {
	ctx, cancel := context.WithTimeout(ctx, upTimeout)
	defer cancel()
	if first := r.Daemons[0]; !first.Joined {
		if err := c.run(ctx, slices.Concat([]string{"init", "--profile", c.Profile()}, c.placeArgs(first))...); err != nil {
			return err
		}
		first.Joined = true
	}
	l := &launch{Cluster: c, record: r, exits: map[*Daemon]chan error{}}
	defer func() {
		if err != nil {
			err = errors.Join(err, l.undo())
		}
		err = errors.Join(err, c.write(r))
	}()
	daemons = slices.Clone(daemons)
	for _, d := range daemons {
		if d.Joined {
			if err := l.start(d, ""); err != nil {
				return err
			}
		}
	}
	if err := l.startJoiners(ctx, daemons); err != nil {
		return err
	}
	for _, d := range daemons {
		if err := l.awaitReady(ctx, d); err != nil {
			return err
		}
	}
	return c.updateProfile(r)
}

func (l *launch) startJoiners(ctx context.Context, daemons []*Daemon) error {
	daemons = slices.DeleteFunc(slices.Clone(daemons), func(d *Daemon) bool { return d.Joined })
	if len(daemons) == 0 {
		return nil
	}
	for _, d := range l.record.withRole(Manager) {
		if l.exits[d] != nil {
			if err := l.awaitReady(ctx, d); err != nil {
				return err
			}
		}
	}
	c, err := client.Connect(client.Options{Profile: l.Profile()})
	if err != nil {
		return err
	}
	defer c.Close()
	for _, d := range daemons {
		token, err := c.JoinToken(ctx, map[Role]string{Manager: "manager", Node: "node"}[d.Role], 2*upTimeout)
		if err != nil {
			return err
		}
		if err := l.start(d, token.GetToken()); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) updateProfile(r *record) error {
	p, err := profile.Load(c.Profile())
	if err != nil {
		return err
	}
	p.Addresses = nil
	for _, d := range r.withRole(Manager) {
		p.Addresses = append(p.Addresses, d.RPC)
	}
	return p.Save(c.Profile())
}
