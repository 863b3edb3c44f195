package replica

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func TestAPageThatPointsAtItselfIsNamed(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), logFile)
	bolt, err := openBolt(path, false)
	check(err)
	var entries []*raft.Log
	for index := range uint64(200) {
		entries = append(entries, &raft.Log{Index: index + 1, Data: make([]byte, 1000)})
	}
	check(bolt.StoreLogs(entries))
	check(bolt.Close())
	check(checkTrees(path))

	content, err := os.ReadFile(path)
	check(err)
	for at := 0; at < len(content); at += os.Getpagesize() {
		if page := content[at:]; binary.NativeEndian.Uint16(page[8:]) == branchPage {
			copy(page[24:32], page[:8]) // Its first child becomes its own id.
		}
	}
	check(os.WriteFile(path, content, 0o600))
	if err := new(store).copyFrom(path); err == nil || !strings.Contains(err.Error(), "is reached twice") {
		t.Errorf("got %v", err)
	}
}
