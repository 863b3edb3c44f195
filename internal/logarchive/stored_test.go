package logarchive

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bobbin-cluster/bobbin/internal/fixture"
	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func sample() []byte {
	files := fstest.MapFS{"c1/stdout.0": {Data: []byte("one")}, "c1/stderr.4096": {Data: []byte("two")}, "c2/stdout.7": {}}
	var packed bytes.Buffer
	_ = Write(&packed, files, slices.Values([]string{"c1/stdout.0", "c1/stderr.4096", "c2/stdout.7"}))
	return packed.Bytes()
}

func read(t *testing.T, packed []byte) (chunks []string, err error) {
	name := t.TempDir() + "/node.tar.gz"
	if err := os.WriteFile(name, packed, 0o600); err != nil {
		t.Fatal(err)
	}
	path, err := storage.Process.Resolve(name, "/")
	if err != nil {
		t.Fatal(err)
	}
	err = Read(t.Context(), path, func(container string, chunk *api.LogChunk) error {
		chunks = append(chunks, fmt.Sprintf("%s %s %d %.20q", container, chunk.Stream, chunk.Offset, chunk.Data))
		return nil
	})
	return chunks, err
}

func TestVersion1OfALogArchiveOpensWhole(t *testing.T) {
	packed := fixture.Bytes(t, "logs-v1", sample)
	want := []string{`c1 LOG_STREAM_STDOUT 0 "one"`, `c1 LOG_STREAM_STDERR 4096 "two"`, `c2 LOG_STREAM_STDOUT 7 ""`}
	if chunks, err := read(t, packed); err != nil || !slices.Equal(chunks, want) {
		t.Error(chunks, err)
	}
	if _, err := read(t, bytes.Replace(packed, []byte("logs 1"), []byte("logs 9"), 1)); err == nil || !strings.Contains(err.Error(), "bobbin logs 9") {
		t.Errorf("a newer version: %v", err)
	}
}

func FuzzADamagedArchiveIsNeverMisread(f *testing.F) {
	f.Add(uint(40), byte(1))
	f.Add(uint(0), byte(0))
	f.Fuzz(func(t *testing.T, at uint, damage byte) {
		packed := sample()
		want, _ := read(t, packed)
		packed[at%uint(len(packed))] ^= damage
		if chunks, err := read(t, packed); err == nil && !slices.Equal(chunks, want) || err != nil && damage == 0 {
			t.Error(chunks, err)
		}
	})
}
