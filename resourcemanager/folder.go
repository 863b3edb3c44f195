package resourcemanager

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/join"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
)

// What a manager's folder holds, besides the files of packages auth and join. The version
// also covers the layout of the artifacts.
const (
	folderVersion   = 1
	recordFile      = "manager.json"
	raftFolder      = "raft"
	artifactsFolder = "artifacts"
)

type standing string

const (
	joining standing = "joining" // It has a certificate, and has yet to be added.
	member  standing = "member"
	removed standing = "removed"
)

type record struct {
	Place    Place    `json:"place"`
	Lineage  string   `json:"lineage"`
	Standing standing `json:"standing"`
}

// folder is a manager's folder. The record is written last, so a folder without one is unmade.
type folder struct {
	dir      string
	identity *auth.Identity
	record
}

func (f *folder) saveRecord() error {
	return ondisk.Write(filepath.Join(f.dir, recordFile), folderVersion, f.record)
}

func (f *folder) setStanding(s standing) error {
	f.Standing = s
	return f.saveRecord()
}

func isMade(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, recordFile))
	return !errors.Is(err, fs.ErrNotExist)
}

func openFolder(dir string) (*folder, error) {
	if !isMade(dir) {
		return nil, fmt.Errorf("%s is not a resource manager's folder", dir)
	}
	r, err := ondisk.Read[record](filepath.Join(dir, recordFile), folderVersion)
	if err != nil {
		return nil, err
	}
	identity, err := join.Load(join.Options{Dir: dir}, auth.RoleManager)
	return &folder{dir, identity, r}, err
}

// makeFolder has fill put a new manager into a folder that is missing or empty. If fill
// fails, the folder is left as it was found.
func makeFolder(dir string, place Place, fill func(*folder) error) (err error) {
	f := &folder{dir: dir}
	if f.Place, err = place.complete(); err != nil {
		return err
	}
	if isMade(dir) {
		return fmt.Errorf("%s holds a resource manager already: start it with `bobbin resourcemanager --dir %[1]s`", dir)
	}
	entries, errRead := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			return fmt.Errorf("%s is not empty (it has %s): a new manager needs a folder of its own", dir, entry.Name())
		}
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o755); err != nil { // Nodes' folders may be beside it.
		return err
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = errors.Join(f.identity.Save(dir), f.saveRecord())
	}
	if err != nil {
		return errors.Join(err, unmake(dir, errRead != nil))
	}
	return nil
}

func unmake(dir string, wasMissing bool) error {
	if wasMissing {
		return os.RemoveAll(dir)
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// settle returns the place to run in, given what was asked for this time.
func (f *folder) settle(asked Place) (Place, error) {
	place, err := asked.or(f.Place).complete()
	switch {
	case err != nil:
		return place, err
	case f.Standing == removed:
		return place, fmt.Errorf("%w: to join again, delete %s and pass --join", ErrRemoved, f.dir)
	case place.Name != f.Place.Name || f.Standing == member && place.Address() != f.Place.Address():
		return place, fmt.Errorf("%s belongs to %s at %s: to rename or move a manager, remove it and join a new one", f.dir, f.Place.Name, f.Place.Address())
	}
	f.Place = place
	return place, nil
}
