package simulation

import (
	"bytes"
	"testing"

	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

func FuzzSnapshot(f *testing.F) {
	log, _ := simulate(1, nil)
	machine := state.NewMachine()
	for index, entry := range log[:len(log)/2] {
		_ = machine.Apply(uint64(index), entry)
	}
	var saved bytes.Buffer
	_ = machine.Snapshot()(&saved)
	f.Add(saved.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if cluster, err := state.Load(bytes.NewReader(data)); err == nil {
			var again bytes.Buffer
			if err := cluster.Save(&again); err != nil {
				t.Error(err)
			}
		}
	})
}
