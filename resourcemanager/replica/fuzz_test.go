package replica

import (
	"bytes"
	"testing"
)

func FuzzDecodeEntry(f *testing.F) {
	f.Add(encodeEntry("applications", 300, []byte("command")))
	f.Fuzz(func(t *testing.T, entry []byte) {
		if _, _, command, err := decodeEntry(entry); err == nil && !bytes.HasSuffix(entry, command) {
			t.Errorf("the command is %q", command)
		}
	})
}
