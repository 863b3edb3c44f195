package keytable

import (
	"math/rand/v2"
	"testing"
)

// Keys of two letters and every length differ in single bytes, wherever a tag may miss one.
func TestAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var table Table
	var probe Probe
	known := map[string]uint32{}
	for range 400 {
		keys := make([]string, random.IntN(500))
		for i := range keys {
			key := make([]byte, random.IntN(20))
			for j := range key {
				key[j] = byte(random.IntN(2))
			}
			keys[i] = string(key)
		}
		for i, got := range table.Lookup(&probe, keys) {
			if want, ok := known[keys[i]]; ok && got != want || !ok && got != Missing {
				t.Fatalf("looking up %q gave %d", keys[i], got)
			}
		}
		for i, got := range table.Intern(&probe, keys) {
			if _, ok := known[keys[i]]; !ok {
				known[keys[i]] = uint32(len(known))
			}
			if got != known[keys[i]] || table.Key(int(got)) != keys[i] {
				t.Fatalf("%q is number %d, want %d", keys[i], got, known[keys[i]])
			}
		}
	}
	if table.Len() != len(known) || len(table.slots) <= cachedSlots {
		t.Errorf("%d keys in %d slots, want %d in a large table", table.Len(), len(table.slots), len(known))
	}
}
