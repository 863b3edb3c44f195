package logs

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Config is what a Store works with.
type Config struct {
	Dir                 string
	ContainerLimitBytes int64 // half for each stream
	TotalLimitBytes     int64
	Retention           time.Duration // counted from an application's end
}

// Store is a node's logs. Container ids given to it must be well-formed.
type Store struct{ config Config }

// finishedMark is in the folder of an application that has ended, and holds the folder's size.
const finishedMark = "finished"

// Open makes the folder if need be.
func Open(config Config) (*Store, error) { return &Store{config}, os.MkdirAll(config.Dir, 0o700) }

// StreamLimitBytes is how much of one stream is kept.
func (s *Store) StreamLimitBytes() int64 { return s.config.ContainerLimitBytes / 2 }

// Dir is the folder of a container's logs.
func (s *Store) Dir(container string) string {
	id, _ := api.ParseContainerID(container)
	return filepath.Join(s.applicationDir(id.Attempt.Application.String()), container)
}

func (s *Store) applicationDir(application string) string {
	return filepath.Join(s.config.Dir, application)
}

// Claim makes a container's folder.
func (s *Store) Claim(container string) error {
	if s.finished(filepath.Dir(s.Dir(container))) {
		return nil
	}
	return os.MkdirAll(s.Dir(container), 0o700)
}

// Claimed reports whether the container has had its turn, or its application has ended.
func (s *Store) Claimed(container string) bool {
	dir := s.Dir(container)
	return exists(dir) || s.finished(filepath.Dir(dir))
}

func (s *Store) finished(applicationDir string) bool {
	return exists(filepath.Join(applicationDir, finishedMark))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Containers lists, in order, those of an application's containers that have a folder.
func (s *Store) Containers(application string) ([]string, error) {
	return folders(s.applicationDir(application))
}

// Unfinished lists the applications that have logs here and are not known to have ended.
func (s *Store) Unfinished() (applications []string) {
	all, _ := folders(s.config.Dir)
	for _, application := range all {
		if !s.finished(s.applicationDir(application)) {
			applications = append(applications, application)
		}
	}
	return applications
}

func folders(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
