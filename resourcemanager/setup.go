package resourcemanager

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/join"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
	"github.com/bobbin-cluster/bobbin/resourcemanager/internal/admin"
)

// firstAdmin is the name of the user that a new cluster has.
const firstAdmin = "admin"

// Init makes a new cluster: its certificate authority, and its first manager's folder. It
// passes the first admin's access to keep, and undoes everything if that fails.
func Init(dir string, place Place, keep func(client.Config) error) error {
	authority, err := auth.NewAuthority()
	if err != nil {
		return err
	}
	return initUnder(authority, dir, place, keep)
}

// InitWithAuthority is Init for an operator's own certificate authority, given as PEM files.
func InitWithAuthority(certificateFile, keyFile, dir string, place Place, keep func(client.Config) error) error {
	certificates, errCertificates := os.ReadFile(certificateFile)
	key, errKey := os.ReadFile(keyFile)
	if err := cmp.Or(errCertificates, errKey); err != nil {
		return err
	}
	authority, err := auth.ImportAuthority(certificates, key)
	if err != nil {
		return fmt.Errorf("cannot use %s and %s: %w", certificateFile, keyFile, err)
	}
	return initUnder(authority, dir, place, keep)
}

func initUnder(authority auth.Authority, dir string, place Place, keep func(client.Config) error) error {
	return makeFolder(dir, place, func(f *folder) error {
		d, err := f.beginLineage(authority)
		if err != nil {
			return err
		}
		token, err := admin.Seed(d.ledger, firstAdmin, rand.Text())
		if err != nil {
			return err
		}
		if err := d.replica.Found(); err != nil {
			return err
		}
		return keep(client.Config{Addresses: []string{f.Place.Address()}, Authority: authority.Certificate, Token: token})
	})
}

// Restored describes a manager made from a backup.
type Restored struct {
	Address   string
	Taken     time.Time
	Artifacts int
}

// Restore makes the first manager of a cluster from a backup. The old cluster's profiles
// and nodes are good for it, and the old managers cannot disturb it.
func Restore(backup, dir string, place Place) (restored Restored, err error) {
	file, err := os.Open(backup)
	if err != nil {
		return restored, err
	}
	defer file.Close()
	err = makeFolder(dir, place, func(f *folder) error {
		if restored, err = f.restore(bufio.NewReader(file)); err != nil {
			return fmt.Errorf("cannot restore %s: %w", backup, err)
		}
		return nil
	})
	return restored, err
}

func (f *folder) restore(backup io.Reader) (Restored, error) {
	reader, err := admin.ReadBackup(backup)
	if err != nil {
		return Restored{}, err
	}
	d, err := f.beginLineage(reader.Authority)
	if err != nil {
		return Restored{}, err
	}
	err = reader.Unpack(d.replica.Import, d.artifacts.Store)
	count, _ := d.ledger.ArtifactTotals()
	return Restored{f.Place.Address(), reader.Taken, count}, err
}

// beginLineage makes the folder that of a group's only member, and returns its daemon, unstarted.
func (f *folder) beginLineage(authority auth.Authority) (d *daemon, err error) {
	f.Lineage, f.Standing = rand.Text(), member
	if f.identity, err = authority.NewIdentity(auth.Principal{Role: auth.RoleManager, Name: f.Place.Name}, f.Place.Host); err != nil {
		return nil, err
	}
	if err := join.Remember(f.dir, []string{f.Place.Address()}); err != nil {
		return nil, err
	}
	return f.offline()
}

func (f *folder) offline() (*daemon, error) {
	return assemble(Config{Dir: f.dir, Place: f.Place, Log: slog.New(slog.DiscardHandler)}.withDefaults(), f)
}

// Recovered describes a manager that has been made a cluster by itself.
type Recovered struct {
	Address          string
	AppliedIndex     uint64
	MissingArtifacts int
}

// Recover makes a stopped manager the only member of its cluster, for when a quorum is gone
// for good. What only the lost managers had is lost; should they return, they are ignored.
func Recover(dir string) (Recovered, error) {
	f, err := openFolder(dir)
	if err != nil {
		return Recovered{}, err
	}
	d, err := f.offline()
	if err != nil {
		return Recovered{}, err
	}
	// The new lineage is saved first: alone under the old one, this manager could be led by another.
	err = d.replica.Recover(func() error {
		f.Lineage = rand.Text()
		return errors.Join(f.setStanding(member), join.Remember(dir, []string{f.Place.Address()}))
	})
	return Recovered{f.Place.Address(), d.replica.Applied(), len(d.artifacts.Missing())}, err
}

// joinCluster makes the folder of a manager that is to join a running cluster.
func joinCluster(ctx context.Context, config Config) error {
	if config.Join == "" && os.Getenv(join.EnvToken) == "" {
		return fmt.Errorf("%s holds no resource manager: run `bobbin init` for a new cluster, or pass --join with the token from `bobbin cluster add manager`", config.Dir)
	}
	return makeFolder(config.Dir, config.Place, func(f *folder) (err error) {
		options := join.Options{Dir: f.dir, Name: f.Place.Name, Host: f.Place.Host, Token: config.Join}
		if f.identity, f.Lineage, err = join.Request(ctx, options, auth.RoleManager); err != nil {
			return err
		}
		f.Standing = joining
		d, err := f.offline()
		if err != nil {
			return err
		}
		return d.replica.Create()
	})
}

// Connect returns a client that holds the certificate in a manager's folder, which is good
// for managing users and members.
func Connect(dir string) (*client.Client, error) {
	f, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	return f.connect()
}

func (f *folder) connect() (*client.Client, error) {
	return join.Connect(f.identity, join.Options{Dir: f.dir, Addresses: []string{f.Place.Address()}})
}
