package blocks

import (
	"os"
	"path/filepath"
	"testing"
)

func FuzzAnIndexNamesNoMoreThanItHolds(f *testing.F) {
	header := append([]byte(indexMagic), indexVersion)
	list := le.AppendUint64(le.AppendUint64(nil, 0), 9)
	start := uint32(indexHeader + entrySize)
	f.Add(append(le.AppendUint32(le.AppendUint32(le.AppendUint32(header, start), start+extentSize), listChecksum(0, list)), list...), uint8(0), uint8(1))
	path := filepath.Join(f.TempDir(), "index")
	f.Fuzz(func(t *testing.T, data []byte, first, end uint8) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		open := func(string) (*os.File, error) { return os.Open(path) }
		section, err := NewReader(1<<20).Open(Folder{Open: open}, Name{}, int(first), int(end))
		if err != nil {
			return
		}
		defer section.Close()
		if first > end || len(section.extents)*extentSize > len(data) {
			t.Errorf("%d extents for partitions %d to %d", len(section.extents), first, end)
		}
	})
}
