package replica

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
)

// stoppedMember has a snapshot, and entries after it.
func stoppedMember(t *testing.T) (m *testMember, entries []string) {
	g := startGroup(t, 1)
	for i := range 60 {
		entries = append(entries, fmt.Sprintf("command %d %s", i, strings.Repeat("z", 300)))
		if m = g.commit(entries[i]); i == 9 {
			m.snapshot()
		}
	}
	m.stop()
	return m, entries
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(data), 0o600))
}

func TestADamagedStoreIsNamed(t *testing.T) {
	t.Parallel()
	m, _ := stoppedMember(t)
	inLog := func(change func([]byte) []byte) func(string) {
		return func(dir string) { rewrite(t, filepath.Join(dir, logFile), change) }
	}
	for name, test := range map[string]struct {
		damage func(dir string)
		path   string
	}{
		"missing":         {func(dir string) { must(t, os.Remove(filepath.Join(dir, logFile))) }, logFile},
		"emptied":         {inLog(func([]byte) []byte { return nil }), logFile},
		"cut short":       {inLog(func(data []byte) []byte { return data[:3*os.Getpagesize()] }), logFile},
		"zeroed":          {inLog(func(data []byte) []byte { return make([]byte, len(data)) }), logFile},
		"a changed entry": {inLog(func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("command 30"), []byte("command 03")) }), logFile},
		"no snapshots":    {func(dir string) { must(t, os.RemoveAll(filepath.Join(dir, "snapshots"))) }, "snapshots"},
		"a changed snapshot": {func(dir string) {
			paths, _ := filepath.Glob(filepath.Join(dir, "snapshots", "*", "state.bin"))
			for _, path := range paths {
				rewrite(t, path, bytes.ToUpper)
			}
		}, "snapshots"},
	} {
		config := m.config
		config.Dir = t.TempDir()
		must(t, os.CopyFS(config.Dir, os.DirFS(m.config.Dir)))
		test.damage(config.Dir)
		err := New(config).Open()
		if damaged, ok := errors.AsType[*DamagedError](err); !ok || damaged.Path != filepath.Join(config.Dir, test.path) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRandomDamageIsNamedOrHarmless(t *testing.T) {
	t.Parallel()
	m, entries := stoppedMember(t)
	named := 0
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		config := m.config
		config.Dir = t.TempDir()
		must(t, os.CopyFS(config.Dir, os.DirFS(m.config.Dir)))
		rewrite(t, filepath.Join(config.Dir, logFile), func(data []byte) []byte {
			// Past the two root pages: bolt answers a damaged one by going back one write,
			// which is also how it survives a torn write. Whole words, mostly near a page's header.
			page := os.Getpagesize()
			at := (2+random.IntN(len(bytes.TrimRight(data, "\x00"))/page-1))*page + 8*random.IntN(1<<random.IntN(9))
			for i := range 8 << random.IntN(5) {
				data[at+i] = byte(random.Uint32())
			}
			return data
		})
		r, restored := New(config), &journal{}
		Attach(r, "journal", restored)
		err := r.Recover(func() error { return nil })
		if errors.As(err, new(*DamagedError)) {
			named++
		} else if err != nil || fmt.Sprint(restored.read()) != fmt.Sprint(entries) {
			t.Errorf("seed %d: %d of %d entries, and %v", seed, len(restored.read()), len(entries), err)
		}
	}
	if named == 0 {
		t.Error("no damage was ever found")
	}
}

func TestANewerStoreIsRefusedByName(t *testing.T) {
	t.Parallel()
	m, _ := stoppedMember(t)
	s, err := openStore(m.config)
	must(t, err)
	must(t, errors.Join(s.SetUint64(versionKey, formatVersion+1), s.Close()))
	if err := New(m.config).Open(); !ondisk.IsNewer(err) || !strings.Contains(err.Error(), logFile) {
		t.Fatal(err)
	}
}
