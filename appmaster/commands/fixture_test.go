package commands

import (
	"reflect"
	"slices"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/fixture"
)

func TestVersion1OfACheckpointOpensWhole(t *testing.T) {
	want := newLedger(1000)
	for task := range 900 {
		want.settle(task, []string{"", "", "exit code 1", "", "timed out"}[task%5])
	}
	got, err := decodeLedger(fixture.Bytes(t, "checkpoint-v1", want.encode), 1000)
	if err != nil || !slices.Equal(got.states, want.states) || !slices.Equal(got.reasons, want.reasons) {
		t.Errorf("%+v, %v", got, err)
	}
}

func storedManifest(t testing.TB) (*manifest, []byte) {
	m := &manifest{
		Work: &Work{Steps: []Step{
			{Name: "a", Argv: []string{"gzip", "{}"}, Each: true, Items: []string{"one", "two"}},
			{Name: "b", Argv: []string{"true"}, Items: []string{"three"}},
		}},
		Setting: setting{Env: map[string]string{"A": "b"}, Dir: "/d"}, Inherited: []byte("checkpoint"), ItemCounts: []int{2, 1},
	}
	return m, fixture.Bytes(t, "manifest-v1", func() []byte {
		data, _ := m.encode()
		return data
	})
}

func TestVersion1OfAManifestOpensWhole(t *testing.T) {
	want, data := storedManifest(t)
	if got, err := decodeManifest(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v, %v", got, err)
	}
}
