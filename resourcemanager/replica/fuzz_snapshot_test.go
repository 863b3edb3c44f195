package replica

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
)

func FuzzSnapshotHeader(f *testing.F) {
	f.Add(fmt.Sprintf(snapshotHeader, formatVersion, 7, 2))
	f.Add(fmt.Sprintf(snapshotHeader, formatVersion+1, 0, -1))
	f.Fuzz(func(t *testing.T, text string) {
		if index, machines, err := readSnapshotHeader(bufio.NewReader(strings.NewReader(text))); err == nil {
			written := fmt.Sprintf(snapshotHeader, formatVersion, index, machines)
			if i, m, err := readSnapshotHeader(bufio.NewReader(strings.NewReader(written))); err != nil || i != index || m != machines {
				t.Errorf("%q came back as %d and %d, %v", written, i, m, err)
			}
		}
	})
}
