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

// tenant is one application attempt. Its record is a file named like its TLS server name.
type tenant struct {
	Application string        `json:"application"`
	Secret      apptls.Secret `json:"secret"`
	Dir         string        `json:"dir"`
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

// Admit starts serving the holders of a secret, and returns the folder for their files.
func (s *Service) Admit(application string, secret apptls.Secret, owner account.Account) (string, error) {
	identity, err := apptls.NewIdentity(secret)
	if err != nil {
		return "", err
	}
	name := identity.Name()
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tenants[name]; t != nil && t.Application == application {
		return t.Dir, nil
	} else if t != nil {
		return "", errors.New("its shuffle secret belongs to another application")
	} else if len(s.tenantsOf(application)) >= maxTenantsPerApplication {
		return "", fmt.Errorf("its application has more than %d shuffle secrets", maxTenantsPerApplication)
	}
	t := &tenant{application, secret, filepath.Join(s.disks.Pick(), folderPrefix+name), owner.UID, identity}
	record, err := ondisk.Encode(recordVersion, t)
	if err == nil {
		err = os.MkdirAll(t.Dir, 0o700)
	}
	if err == nil {
		err = errors.Join(owner.Give(t.Dir), os.WriteFile(filepath.Join(s.dir, name), record, 0o600))
	}
	if err != nil {
		return "", errors.Join(err, s.erase(name, t))
	}
	s.tenants[name] = t
	return t.Dir, nil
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
	for name, t := range leaving {
		err = errors.Join(err, s.erase(name, t))
	}
	return err
}

func (s *Service) erase(name string, t *tenant) error {
	return errors.Join(tree.Remove(t.Dir), os.RemoveAll(filepath.Join(s.dir, name)))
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
		return blocks.Application{Identity: t.identity, Open: t.open}, true
	})
}

// open treats the folder as hostile, since the tenant's account owns it: no link leads out of
// it, a pipe cannot block us, and a hard link to someone else's file is refused.
func (t *tenant) open(executor, name string) (*os.File, error) {
	root, err := os.OpenRoot(t.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(filepath.Join(executor, name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && info.Mode().IsRegular() && int(stat.Uid) == t.UID {
			return file, nil
		}
		err = fmt.Errorf("%s is not a plain file of the application's account", name)
	}
	return nil, errors.Join(err, file.Close())
}
