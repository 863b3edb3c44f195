package localize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin-cluster/bobbin/internal/tree"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
)

// Config is what a Cache works with.
type Config struct {
	Dir string
	// LimitBytes bounds the entries that no container uses, and the size of any one entry.
	LimitBytes int64
	// Download fetches one of a user's artifacts. It fails for another user's.
	Download func(ctx context.Context, user, sha256 string, to io.Writer) error
}

// Requester is whom a file is fetched for.
type Requester struct {
	User    string
	Account account.Account
	Env     []string // the container's, which holds any credentials for storage
}

// Cache holds fetched files. An entry is a folder that only its user's account can enter, with
// read-only content that belongs to the node manager. It is built aside and appears by a rename.
type Cache struct {
	config Config

	mu      sync.Mutex
	entries map[string]*entry
	clock   int64
	stats   Stats
}

// Stats counts what a Cache has done and holds.
type Stats struct{ Hits, Fetches, Bytes int64 }

type entry struct {
	users    int
	lastUsed int64
	bytes    int64
	filled   chan struct{} // closed when err is set
	err      error
}

const scratchPrefix = "scratch-"

// errAbandoned tells those who wait for an entry that its fetcher was stopped, and one of them should take over.
var errAbandoned = errors.New("the fetch was abandoned")

// Open takes over the entries in the folder.
func Open(config Config) (*Cache, error) {
	if err := disk.MakePassable(config.Dir); err != nil {
		return nil, err
	}
	found, err := os.ReadDir(config.Dir)
	if err != nil {
		return nil, err
	}
	c := &Cache{config: config, entries: map[string]*entry{}}
	filled := make(chan struct{})
	close(filled)
	for _, folder := range found {
		path := c.path(folder.Name())
		if strings.HasPrefix(folder.Name(), scratchPrefix) {
			err = errors.Join(err, tree.Remove(path))
			continue
		}
		e := &entry{bytes: disk.TreeBytes(path), filled: filled}
		c.entries[folder.Name()] = e
		c.stats.Bytes += e.bytes
	}
	return c, err
}

func (c *Cache) path(key string) string { return filepath.Join(c.config.Dir, key) }

// Stats returns the counters.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

// Retain marks entries as used by a container that was adopted, and returns those that exist.
func (c *Cache) Retain(keys []string) (held []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range keys {
		if e := c.entries[key]; e != nil {
			e.users++
			held = append(held, key)
		}
	}
	return held
}

// Release undoes Link or Retain.
func (c *Cache) Release(keys []string) {
	if len(keys) == 0 {
		return
	}
	c.mu.Lock()
	for _, key := range keys {
		c.clock++
		c.entries[key].users--
		c.entries[key].lastUsed = c.clock
	}
	c.mu.Unlock()
	c.shrink(c.config.LimitBytes)
}

// Purge drops every entry that no container uses.
func (c *Cache) Purge() { c.shrink(0) }

// shrink drops the unused entries that were used longest ago, until the cache fits.
func (c *Cache) shrink(limitBytes int64) {
	var doomed []string
	c.mu.Lock()
	if c.stats.Bytes > limitBytes {
		byAge := func(a, b string) int { return cmp.Compare(c.entries[a].lastUsed, c.entries[b].lastUsed) }
		for _, key := range slices.SortedFunc(maps.Keys(c.entries), byAge) {
			if e := c.entries[key]; e.users == 0 && c.stats.Bytes > limitBytes {
				c.clock++
				aside := c.path(fmt.Sprint(scratchPrefix, "evicted-", c.clock))
				if err := os.Rename(c.path(key), aside); err == nil || errors.Is(err, os.ErrNotExist) {
					doomed = append(doomed, aside)
					c.stats.Bytes -= e.bytes
					delete(c.entries, key)
				}
			}
		}
	}
	c.mu.Unlock()
	for _, path := range doomed {
		_ = tree.Remove(path) // The next Open tries again.
	}
}

// acquire holds the entry for a key. If there is none, fill makes its content in a given folder.
func (c *Cache) acquire(ctx context.Context, key string, owner account.Account, fill func(dir string) error) error {
	for {
		c.mu.Lock()
		e, exists := c.entries[key]
		if exists {
			c.stats.Hits++
		} else {
			c.stats.Fetches++
			e = &entry{filled: make(chan struct{})}
			c.entries[key] = e
		}
		e.users++
		c.mu.Unlock()
		if !exists {
			c.settle(ctx, key, e, c.build(key, owner, fill))
		}
		select {
		case <-e.filled:
		case <-ctx.Done():
			c.mu.Lock()
			e.users--
			c.mu.Unlock()
			return ctx.Err()
		}
		if !errors.Is(e.err, errAbandoned) {
			return e.err
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (c *Cache) build(key string, owner account.Account, fill func(dir string) error) error {
	scratch, err := os.MkdirTemp(c.config.Dir, scratchPrefix)
	if err != nil {
		return err
	}
	if err = fill(scratch); err == nil {
		if err = owner.Give(scratch); err == nil {
			err = os.Rename(scratch, c.path(key))
		}
	}
	if err != nil {
		_ = tree.Remove(scratch) // The next Open tries again.
	}
	return err
}

// settle publishes the result of a fetch. A failure is not remembered.
func (c *Cache) settle(ctx context.Context, key string, e *entry, err error) {
	bytes := disk.TreeBytes(c.path(key))
	if err != nil && ctx.Err() != nil {
		err = errAbandoned
	}
	c.mu.Lock()
	if e.err = err; err == nil {
		e.bytes = bytes
		c.stats.Bytes += bytes
	} else {
		delete(c.entries, key)
	}
	close(e.filled)
	c.mu.Unlock()
	c.shrink(c.config.LimitBytes)
}
