package shuffle

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/apptls"
	"github.com/bobbin-cluster/bobbin/internal/blocks"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/internal/tree"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
)

const (
	recordVersion = 1
	// maxTenantsPerApplication bounds the secrets that one application can make the node keep.
	maxTenantsPerApplication = 256
	folderPrefix             = "shuffle-"
)

// Service is a node's shuffle service.
type Service struct {
	dir   string
	disks *disk.Set

	mu      sync.RWMutex
	tenants map[string]*tenant // by TLS server name
}

// tenant is one application attempt. Its record is a file named like its TLS server name,
// and it may have a folder of that name on each disk.
type tenant struct {
	Application string        `json:"application"`
	Secret      apptls.Secret `json:"secret"`
	UID         int           `json:"uid"`

	identity *apptls.Identity
}

// Open takes over the records in dir. Map outputs go on the disks.
func Open(dir string, disks *disk.Set) (*Service, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	records, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &Service{dir: dir, disks: disks, tenants: map[string]*tenant{}}
	for _, record := range records {
		if err := s.load(filepath.Join(dir, record.Name())); err != nil {
			return nil, err
		}
	}
	s.removeStrayFolders()
	return s, nil
}

func (s *Service) load(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	t, err := ondisk.Decode[*tenant](path, recordVersion, content)
	if ondisk.IsNewer(err) {
		return err
	} else if err != nil {
		return os.Remove(path) // Torn by a power cut, like the outputs that it stood for.
	}
	if t.identity, err = apptls.NewIdentity(t.Secret); err == nil {
		s.tenants[t.identity.Name()] = t
	}
	return err
}

// removeStrayFolders leaves a broken disk for the health check to report: the node must start all the same.
func (s *Service) removeStrayFolders() {
	for _, dir := range s.disks.Dirs() {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if name, ours := strings.CutPrefix(entry.Name(), folderPrefix); ours && s.tenants[name] == nil {
				_ = tree.Remove(filepath.Join(dir, entry.Name()))
			}
		}
	}
}

// Admit starts serving the holders of a secret, and returns the folder for their files on one of the disks.
func (s *Service) Admit(application string, secret apptls.Secret, owner account.Account, onDisk string) (string, error) {
	identity, err := apptls.NewIdentity(secret)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tenants[identity.Name()]
	if t == nil {
		t = &tenant{application, secret, owner.UID, identity}
		if err := s.add(t); err != nil {
			return "", err
		}
	} else if t.Application != application {
		return "", errors.New("its shuffle secret belongs to another application")
	}
	dir := t.folder(onDisk)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return dir, owner.Give(dir)
}

func (s *Service) add(t *tenant) error {
	if len(s.tenantsOf(t.Application)) >= maxTenantsPerApplication {
		return fmt.Errorf("its application has more than %d shuffle secrets", maxTenantsPerApplication)
	}
	record, err := ondisk.Encode(recordVersion, t)
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.recordPath(t), record, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(s.recordPath(t)))
	}
	s.tenants[t.identity.Name()] = t
	return nil
}

func (s *Service) recordPath(t *tenant) string { return filepath.Join(s.dir, t.identity.Name()) }

func (t *tenant) folder(onDisk string) string {
	return filepath.Join(onDisk, folderPrefix+t.identity.Name())
}

func (s *Service) tenantsOf(application string) map[string]*tenant {
	found := map[string]*tenant{}
	for name, t := range s.tenants {
		if t.Application == application {
			found[name] = t
		}
	}
	return found
}

// Applications lists those that are served, with repeats.
func (s *Service) Applications() (applications []string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, t := range s.tenants {
		applications = append(applications, t.Application)
	}
	return applications
}

// Remove stops serving an application, and deletes its files.
func (s *Service) Remove(application string) (err error) {
	s.mu.Lock()
	leaving := s.tenantsOf(application)
	for name := range leaving {
		delete(s.tenants, name)
	}
	s.mu.Unlock()
	for _, t := range leaving {
		for _, dir := range s.disks.Dirs() {
			err = errors.Join(err, tree.Remove(t.folder(dir)))
		}
		err = errors.Join(err, os.RemoveAll(s.recordPath(t)))
	}
	return err
}

// Serve answers fetches until ctx ends.
func (s *Service) Serve(ctx context.Context, listener net.Listener) {
	blocks.Serve(ctx, listener, func(name string) (blocks.Application, bool) {
		s.mu.RLock()
		defer s.mu.RUnlock()
		t := s.tenants[name]
		if t == nil {
			return blocks.Application{}, false
		}
		open := func(executor, name string) (*os.File, error) { return s.open(t, filepath.Join(executor, name)) }
		return blocks.Application{Identity: t.identity, Open: open}, true
	})
}

// open looks on every disk, bad ones too, since a full disk can still be read.
func (s *Service) open(t *tenant, path string) (_ *os.File, err error) {
	for _, dir := range s.disks.Dirs() {
		found, failure := openOwned(t.folder(dir), path, t.UID)
		if failure == nil {
			return found, nil
		} else if err == nil || errors.Is(err, os.ErrNotExist) {
			err = failure
		}
	}
	return nil, err
}

// openOwned treats the folder as hostile, since the tenant's account owns it: no link leads out of
// it, a pipe cannot block us, and a hard link to someone else's file is refused.
func openOwned(dir, path string, uid int) (*os.File, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && info.Mode().IsRegular() && int(stat.Uid) == uid {
			return file, nil
		}
		err = fmt.Errorf("%s is not a plain file of the application's account", path)
	}
	return nil, errors.Join(err, file.Close())
}
