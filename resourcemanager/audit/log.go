// Package audit records who submitted, killed or changed what. A manager keeps the calls that
// it served as leader in its own folder, one JSON object a line.
package audit

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const (
	formatVersion = 1
	fileName      = "audit.log"
	keptFiles     = 4 // With the one in use.
	fileBytes     = 32 << 20
)

// Entry is an [api.AuditEntry] in JSON.
type Entry struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Manager string    `json:"manager"`
	Caller  string    `json:"caller"`
	Role    string    `json:"role"`
	Action  string    `json:"action"`
	Object  string    `json:"object,omitempty"`
	Detail  string    `json:"detail,omitempty"`
	Outcome string    `json:"outcome"`
	Error   string    `json:"error,omitempty"`
}

// NewEntry converts an entry.
func NewEntry(e *api.AuditEntry) Entry {
	return Entry{formatVersion, e.GetTime().AsTime(), e.GetManager(), e.GetCaller(), e.GetRole(), e.GetAction(), e.GetObject(), e.GetDetail(), e.GetOutcome(), e.GetError()}
}

func (e Entry) message() *api.AuditEntry {
	return &api.AuditEntry{
		Time: timestamppb.New(e.Time), Manager: e.Manager, Caller: e.Caller, Role: e.Role,
		Action: e.Action, Object: e.Object, Detail: e.Detail, Outcome: e.Outcome, Error: e.Error,
	}
}

// Log is one manager's audit log. A nil one records nothing.
type Log struct {
	dir, manager string
	fileBytes    int64
	log          *slog.Logger
	failures     prometheus.Counter

	mu   sync.Mutex
	file *os.File
	size int64
}

// New returns the log in a manager's folder, which it opens on first use.
func New(dir, manager string, log *slog.Logger, metrics prometheus.Registerer) *Log {
	return &Log{dir: dir, manager: manager, fileBytes: fileBytes, log: log, failures: promauto.With(metrics).NewCounter(prometheus.CounterOpts{
		Name: "bobbin_audit_failures_total", Help: "Entries that could not be written to the audit log, and went to the daemon's own.",
	})}
}

// Close closes the file.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeFile()
}

func (l *Log) closeFile() {
	_ = l.file.Close() // Nothing is buffered, and a nil file only says so.
	l.file = nil
}

// path names the file that has been set aside that many times.
func (l *Log) path(age int) string {
	if age == 0 {
		return filepath.Join(l.dir, fileName)
	}
	return fmt.Sprintf("%s.%d", l.path(0), age)
}

func (l *Log) append(entry Entry) {
	entry.Version, entry.Time, entry.Manager = formatVersion, time.Now().UTC(), l.manager
	line, _ := json.Marshal(entry) // Strings and the present time always encode.
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.write(append(line, '\n')); err != nil {
		l.closeFile()
		l.failures.Inc()
		l.log.Error("cannot write to the audit log", "error", err, "entry", string(line))
	}
}

func (l *Log) write(line []byte) error {
	if l.file != nil && l.size+int64(len(line)) > l.fileBytes {
		l.closeFile()
		for age := keptFiles - 1; age > 0; age-- {
			if err := os.Rename(l.path(age-1), l.path(age)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	if l.file == nil {
		torn, err := l.open()
		if err != nil {
			return err
		}
		if torn {
			line = append([]byte{'\n'}, line...)
		}
	}
	n, err := l.file.Write(line)
	l.size += int64(n)
	return err
}

// open reports whether a crash or a full disk has cut the last line short.
func (l *Log) open() (torn bool, err error) {
	if l.file, err = os.OpenFile(l.path(0), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return false, err
	}
	info, err := l.file.Stat()
	if err != nil {
		return false, err
	}
	last := []byte{'\n'}
	if l.size = info.Size(); l.size > 0 {
		_, err = l.file.ReadAt(last, l.size-1)
	}
	return last[0] != '\n', err
}

// Read returns the latest entries that pass the request's filters, oldest first.
func (l *Log) Read(request *api.AuditRequest) ([]*api.AuditEntry, error) {
	files, err := l.openAll()
	for _, file := range files {
		defer file.Close()
	}
	var found []*api.AuditEntry
	for i := 0; err == nil && i < len(files) && len(found) < int(request.GetLimit()); i++ {
		var older []*api.AuditEntry
		older, err = readLast(files[i], request, int(request.GetLimit())-len(found))
		found = slices.Concat(older, found)
	}
	return found, err
}

// openAll returns the files as they are at one moment, newest first.
func (l *Log) openAll() (files []*os.File, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for age := range keptFiles {
		if file, err := os.Open(l.path(age)); err == nil {
			files = append(files, file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return files, err
		}
	}
	return files, nil
}

func readLast(file *os.File, filter *api.AuditRequest, count int) (found []*api.AuditEntry, err error) {
	passes := func(want, have string) bool { return want == "" || want == have }
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, fileBytes) // A power cut can leave a long run of zeros.
	for lines.Scan() {
		var e Entry
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			continue // It was cut short.
		}
		if e.Version > formatVersion {
			return nil, fmt.Errorf("%s has version %d, from a newer Bobbin", file.Name(), e.Version)
		}
		if passes(filter.GetCaller(), e.Caller) && passes(filter.GetAction(), e.Action) && passes(filter.GetObject(), e.Object) {
			found = append(found[max(0, len(found)+1-count):], e.message())
		}
	}
	return found, lines.Err()
}
