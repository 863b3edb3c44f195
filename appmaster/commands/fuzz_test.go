package commands

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func FuzzDecodeManifest(f *testing.F) {
	_, data := storedManifest(f)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := decodeManifest(data); err == nil && m.Work == nil && m.Stream == nil {
			t.Error("a manifest with no work was accepted")
		}
	})
}

func FuzzReadItems(f *testing.F) {
	for _, seed := range []string{"a\r\n\nb\rc", "\xef\xbb\xbfa\n", "\xff\xfea\x00\n\x00", "a\x00b"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		items, err := readItems(bytes.NewReader(data))
		if err == nil && slices.ContainsFunc(items, func(item string) bool { return item == "" || strings.ContainsAny(item, "\n\x00") }) {
			t.Errorf("the items are %q", items)
		}
	})
}

func FuzzParseCounterAndTask(f *testing.F) {
	for _, seed := range []string{"reporter:counter:group,name,3", "work.17", "17"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, _, ok := parseCounter([]byte(text)); ok && len(name) > len(text) {
			t.Errorf("the counter is %q", name)
		}
		_, _ = ParseTask(text)
	})
}
