// Package artifacts keeps users' programs and files, by hash and outside the log. The log
// says which exist and who owns them; each manager makes its own disk agree with that.
package artifacts

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
)

// trustFor is how long a file is served without being hashed again.
const trustFor = 5 * time.Minute

// ErrMismatch means that content does not have the hash that names it.
var ErrMismatch = errors.New("the content does not match its hash")

var hashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

func checkHash(hash string) error {
	if !hashPattern.MatchString(hash) {
		return fmt.Errorf("%.70q is not a SHA-256 in lower-case hex", hash)
	}
	return nil
}

// Store is one manager's files.
type Store struct {
	dir string

	mu       sync.Mutex // Also keeps Sweep from removing a file that Keep has just vouched for.
	verified map[string]time.Time
}

// OpenStore makes the folder if need be.
func OpenStore(dir string) (*Store, error) {
	return &Store{dir: dir, verified: map[string]time.Time{}}, os.MkdirAll(dir, 0o700)
}

// Tidy clears away what interrupted writes left. No write may be under way.
func (s *Store) Tidy() error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if entry.Name()[0] == '.' {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, entry.Name())))
		}
	}
	return err
}

// Put durably stores what fill writes, if that has the given hash.
func (s *Store) Put(hash string, fill func(io.Writer) error) error {
	if err := checkHash(hash); err != nil {
		return err
	}
	err := atomicfile.Fill(filepath.Join(s.dir, hash), func(w io.Writer) error {
		return verify(hash, func(sum io.Writer) error { return fill(io.MultiWriter(w, sum)) })
	})
	if err == nil {
		s.trust(hash)
	}
	return err
}

func verify(hash string, fill func(io.Writer) error) error {
	sum := sha256.New()
	if err := fill(sum); err != nil {
		return err
	}
	if want, _ := hex.DecodeString(hash); !bytes.Equal(sum.Sum(nil), want) {
		return ErrMismatch
	}
	return nil
}

func (s *Store) trust(hash string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.verified[hash] = time.Now()
}

// Has reports whether there is a file for a hash.
func (s *Store) Has(hash string) bool {
	if checkHash(hash) != nil {
		return false
	}
	info, err := os.Stat(filepath.Join(s.dir, hash))
	return err == nil && info.Mode().IsRegular()
}

// Keep reports whether there is a sound file for a hash, and makes it new in Sweep's eyes.
func (s *Store) Keep(hash string) bool {
	file, err := s.Open(hash)
	if err != nil {
		return false
	}
	file.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	return os.Chtimes(file.Name(), time.Time{}, time.Now()) == nil
}

// Open returns a file whose content has been checked lately. A damaged one is removed, so
// that it gets fetched again.
func (s *Store) Open(hash string) (*os.File, error) {
	if err := checkHash(hash); err != nil {
		return nil, err
	}
	file, err := os.Open(filepath.Join(s.dir, hash))
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	trusted := time.Since(s.verified[hash]) < trustFor
	s.mu.Unlock()
	if trusted {
		return file, nil
	}
	err = verify(hash, func(sum io.Writer) error {
		_, err := io.Copy(sum, io.NewSectionReader(file, 0, 1<<62))
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", file.Name(), err), file.Close(), os.Remove(file.Name()))
	}
	s.trust(hash)
	return file, nil
}

// Sweep removes the files that are not wanted and were last written or kept before a time.
func (s *Store) Sweep(wanted func(hash string) bool, before time.Time) error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if hash := entry.Name(); checkHash(hash) == nil && !wanted(hash) {
			err = errors.Join(err, s.removeIfOlder(hash, before))
		}
	}
	return err
}

func (s *Store) removeIfOlder(hash string, before time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := filepath.Join(s.dir, hash)
	info, err := os.Stat(path)
	if err == nil && info.ModTime().Before(before) {
		delete(s.verified, hash)
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
