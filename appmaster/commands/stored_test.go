package commands

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestACheckpointRestoresEveryTask(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		outcomes := rapid.SliceOf(rapid.SampledFrom([]string{"unfinished", "", "exit code 1", "timed out"})).Draw(t, "outcomes")
		l := newLedger(len(outcomes))
		for task, outcome := range outcomes {
			if outcome != "unfinished" {
				l.settle(task, outcome)
			}
		}
		got, err := decodeLedger(l.encode(), len(outcomes))
		if err != nil || !slices.Equal(got.states, l.states) || !slices.Equal(got.reasons, l.reasons) {
			t.Fatalf("%+v, %v; want %+v", got, err, l)
		}
	})
}

func TestTheWorstCheckpointFits(t *testing.T) {
	l, random := newLedger(MaxTasks), rand.New(rand.NewPCG(1, 2))
	for task := range l.states {
		if running := task > MaxTasks-10_000 && random.IntN(2) == 0; !running {
			l.states[task] = []state{succeeded, succeeded, failed + 1, failed + 2}[random.IntN(4)]
		}
	}
	data := l.encode()
	got, err := decodeLedger(data, MaxTasks)
	if err != nil || len(data) > api.MaxCheckpointBytes {
		t.Fatalf("%d bytes, %v", len(data), err)
	}
	if !slices.EqualFunc(got.states, l.states, func(a, b state) bool { return a == min(b, failed) }) {
		t.Error("more than the reasons was lost")
	}
}

func TestAManifestKeepsEveryByte(t *testing.T) {
	m := &manifest{
		Work:    &Work{Steps: []Step{{Name: "a", Argv: []string{"x", "\xff"}, Each: true, Items: []string{"caf\xe9", "a\nb"}}, {Name: "b", Items: []string{"c"}}}},
		Setting: setting{Env: map[string]string{"A": "\xfe"}, Dir: "/d"},
	}
	data, err := m.encode()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := decodeManifest(data); err != nil || !reflect.DeepEqual(got.Work, m.Work) || !reflect.DeepEqual(got.Setting, m.Setting) {
		t.Errorf("%+v, %v", got, err)
	}
	for end := range data {
		if _, err := decodeManifest(data[:end]); err == nil {
			t.Errorf("its first %d bytes pass for a manifest", end)
		}
	}
}

func TestNewerFormatsAreRefused(t *testing.T) {
	_, manifestErr := decodeManifest([]byte{manifestFormat + 1})
	_, checkpointErr := decodeLedger([]byte{checkpointFormat + 1}, 1)
	if !ondisk.IsNewer(manifestErr) || !ondisk.IsNewer(checkpointErr) {
		t.Error(manifestErr, checkpointErr)
	}
}

func FuzzDecodeLedger(f *testing.F) {
	l := newLedger(9)
	l.settle(3, "exit code 1")
	f.Add(l.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if l, err := decodeLedger(data, 9); err == nil {
			if again, err := decodeLedger(l.encode(), 9); err != nil || len(again.states) != 9 {
				t.Error(err)
			}
		}
	})
}
