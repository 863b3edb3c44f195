package userstate

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
	"github.com/bobbin-cluster/bobbin/internal/segments"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

const (
	logBytes = 64 * units.MiB
	// keptBytes bounds the folders of ended applications together.
	keptBytes = units.GiB
)

// The files of an application's folder. Its driver holds a lock on the record.
const (
	recordFile     = "record"
	manifestFile   = "manifest"
	checkpointFile = "checkpoint"
	successFile    = "succeeded"
)

// Application is the folder of one application.
type Application struct {
	dir  string
	lock *os.File
	logs map[string]*segments.Writer
}

// CreateApplication makes a running application's folder, and drops the oldest to make room.
func CreateApplication(id string, record, manifest []byte) (*Application, error) {
	parent, err := folder("applications")
	if err != nil {
		return nil, err
	}
	pruneApplications(parent)
	a := &Application{dir: filepath.Join(parent, filepath.Base(id)), logs: map[string]*segments.Writer{}}
	for _, stream := range []string{segments.Stdout, segments.Stderr} {
		a.logs[stream] = segments.NewWriter(a.dir, stream, logBytes)
	}
	if err := os.Mkdir(a.dir, 0o700); err != nil {
		return nil, err
	}
	if a.lock, err = os.OpenFile(a.path(recordFile), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	_ = syscall.Flock(int(a.lock.Fd()), syscall.LOCK_EX) // Some network mounts have no locks.
	if _, err = a.lock.Write(record); err == nil && manifest != nil {
		err = os.WriteFile(a.path(manifestFile), manifest, 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, a.lock.Close(), os.RemoveAll(a.dir))
	}
	return a, nil
}

// FindApplication returns nil if there is no such folder here.
func FindApplication(id string) *Application {
	parent, err := Locate("applications")
	a := &Application{dir: filepath.Join(parent, filepath.Base(id))}
	if err != nil || !a.has(recordFile) {
		return nil
	}
	return a
}

func (a *Application) path(name string) string { return filepath.Join(a.dir, name) }

func (a *Application) has(name string) bool {
	_, err := os.Stat(a.path(name))
	return err == nil
}

func (a *Application) read(name string) ([]byte, error) {
	data, err := os.ReadFile(a.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Record returns what the application was created with.
func (a *Application) Record() (record, manifest []byte, err error) {
	if record, err = a.read(recordFile); err == nil {
		manifest, err = a.read(manifestFile)
	}
	return record, manifest, err
}

// Checkpoint returns what was last stored, or nothing.
func (a *Application) Checkpoint(context.Context) ([]byte, error) { return a.read(checkpointFile) }

// SetCheckpoint replaces the checkpoint, durably.
func (a *Application) SetCheckpoint(_ context.Context, data []byte) error {
	return atomicfile.Write(a.path(checkpointFile), data)
}

// Log returns the writer of one of a running application's streams.
func (a *Application) Log(stream string) io.Writer { return a.logs[stream] }

// ReadLog copies a stream from an offset on, and returns its end and how much of it is gone.
func (a *Application) ReadLog(stream string, offset int64, to io.Writer) (end, dropped int64, err error) {
	entries, err := os.ReadDir(a.dir)
	var starts []int64
	for _, entry := range entries {
		if name, start, ok := segments.Parse(entry.Name()); ok && name == stream {
			starts = append(starts, start)
		}
	}
	slices.Sort(starts)
	for _, start := range starts {
		file, err := os.Open(a.path(segments.Name(stream, start)))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return offset, dropped, err
		}
		if start > offset {
			dropped, offset = dropped+start-offset, start
		}
		n, err := io.Copy(to, io.NewSectionReader(file, offset-start, logBytes))
		if offset += n; errors.Join(err, file.Close()) != nil {
			return offset, dropped, err
		}
	}
	return offset, dropped, err
}

// Running reports whether the application's driver is alive.
func (a *Application) Running() bool {
	file, err := os.Open(a.path(recordFile))
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// Succeeded reports whether the application ended well.
func (a *Application) Succeeded() bool { return a.has(successFile) }

// Close ends a running application. After a success, only its logs are of any use.
func (a *Application) Close(succeeded bool) (err error) {
	if succeeded {
		err = errors.Join(os.WriteFile(a.path(successFile), nil, 0o600), os.RemoveAll(a.path(manifestFile)), a.lock.Truncate(0))
	}
	for _, log := range a.logs {
		err = errors.Join(err, log.Close())
	}
	return errors.Join(err, a.lock.Close())
}

func pruneApplications(parent string) {
	var bytes int64
	for rank, info := range newestFirst(parent) {
		a := &Application{dir: filepath.Join(parent, info.Name())}
		for _, file := range newestFirst(a.dir) {
			bytes += file.Size()
		}
		if (rank >= kept-1 || rank > 0 && bytes > keptBytes) && !a.Running() {
			_ = os.RemoveAll(a.dir)
		}
	}
}
