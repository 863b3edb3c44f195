// Package keytable numbers distinct keys, in the order in which it first sees them.
//
// It is a hash table made for batches: it hashes a whole batch, touches the slots so that
// their cache misses overlap, and only then probes. It holds no pointers for the garbage
// collector to follow, and a short key is compared without leaving its slot.
package keytable

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

// Missing is the number of a key that is not in the table.
const Missing = ^uint32(0)

// MaxBytes is the size at which a table must stop growing, as its offsets have 32 bits.
const MaxBytes = 2 << 30

// tag is a key of up to 11 bytes with its length, or a longer key's hash.
type tag struct {
	word uint64
	rest uint32
	// number is, in a slot, the key's number plus one; in a probe, the low bits of its hash.
	number uint32
}

const (
	slotSize = 16
	longKey  = 0xff << 24
	// cachedSlots is how many slots stay in the processor's nearer caches.
	cachedSlots = 1 << 14
)

// The seeds only decide where keys lie, which nothing outside can see.
var (
	longSeed           = maphash.MakeSeed()
	wordSeed, restSeed = rand.Uint64(), rand.Uint64()
)

// Table is a set of keys. The zero value is empty. Lookups may run concurrently.
type Table struct {
	slots []tag
	text  []byte   // the keys, end to end; only ever appended to
	ends  []uint32 // where each key ends in text
}

// Probe is the scratch space of one goroutine. The zero value is ready.
type Probe struct {
	tags    []tag
	numbers []uint32
	touched uint32
}

// Len returns the number of keys.
func (t *Table) Len() int { return len(t.ends) }

// Key returns the key with a number. The string stays valid after a Reset.
func (t *Table) Key(number int) string {
	start := uint32(0)
	if number > 0 {
		start = t.ends[number-1]
	}
	return codec.String(t.text[start:t.ends[number]])
}

// Bytes estimates the table's size once it has made room for so many more keys.
func (t *Table) Bytes(more int) int64 {
	return int64(max(slotsFor(t.Len()+more), len(t.slots)))*slotSize + 2*int64(len(t.text)+4*t.Len())
}

// Reset empties the table.
func (t *Table) Reset() { *t = Table{} }

// slotsFor keeps a table at most 5/8 full.
func slotsFor(keys int) int { return 1 << bits.Len(uint(keys+keys*3/5)) }

// Intern returns the number of each key, adding those that are new. The result is valid
// until the probe's next use.
func (t *Table) Intern(p *Probe, keys []string) []uint32 {
	if size := slotsFor(t.Len() + len(keys)); size > len(t.slots) {
		t.grow(size)
	}
	return t.find(p, keys, true)
}

// Lookup is like Intern, but gives [Missing] for a key that is not there.
func (t *Table) Lookup(p *Probe, keys []string) []uint32 { return t.find(p, keys, false) }

var noSlots = make([]tag, 1)

func (t *Table) find(p *Probe, keys []string, add bool) []uint32 {
	slots := t.slots
	if slots == nil {
		slots = noSlots
	}
	mask := uint32(len(slots) - 1)
	tags, numbers := p.prepare(keys)
	if len(slots) > cachedSlots {
		var touched uint32
		for i := range tags {
			touched += slots[tags[i].number&mask].number
		}
		p.touched = touched // so that the loads are not optimized away
	}
	for i, want := range tags {
		for at := want.number; ; at++ {
			slot := &slots[at&mask]
			if slot.word == want.word && slot.rest == want.rest && (want.rest != longKey || t.Key(int(slot.number-1)) == keys[i]) {
				numbers[i] = slot.number - 1
				break
			}
			if slot.number == 0 {
				if add {
					*slot = tag{want.word, want.rest, t.store(keys[i])}
				}
				numbers[i] = slot.number - 1
				break
			}
		}
	}
	return numbers
}

// Touch brings the values of the probe's last batch of keys into the cache, all at once.
func Touch[T any](p *Probe, values []T) {
	if size := int(unsafe.Sizeof(*new(T))); len(values)*size > cachedSlots*slotSize {
		var touched byte
		for _, n := range p.numbers {
			if int64(n) < int64(len(values)) {
				touched += *(*byte)(unsafe.Pointer(&values[n]))
			}
		}
		p.touched = uint32(touched)
	}
}

// prepare makes each key's tag. Its rest is never zero, so it matches no empty slot.
func (p *Probe) prepare(keys []string) ([]tag, []uint32) {
	if len(p.tags) < len(keys) {
		p.tags, p.numbers = make([]tag, len(keys)), make([]uint32, len(keys))
	}
	tags := p.tags[:len(keys)]
	le := binary.LittleEndian
	for i, key := range keys {
		b, n := codec.Bytes(key), len(key)
		word, rest := uint64(0), uint32(n+1)<<24
		switch {
		case uint(n-4) <= 4:
			word = uint64(le.Uint32(b)) | uint64(le.Uint32(b[n-4:]))<<32
		case n > 11:
			word, rest = maphash.String(longSeed, key), longKey
		case n > 8:
			word, rest = le.Uint64(b), rest|le.Uint32(b[n-4:])>>8
		case n > 0:
			word = uint64(b[0]) | uint64(b[n/2])<<8 | uint64(b[n-1])<<16
		}
		tags[i] = tag{word, rest, hash(word, rest)}
	}
	p.numbers = p.numbers[:len(keys)]
	return tags, p.numbers
}

func hash(word uint64, rest uint32) uint32 {
	hi, lo := bits.Mul64(word^wordSeed, uint64(rest)^restSeed)
	return uint32((hi ^ lo) * 0x9e3779b97f4a7c15 >> 32)
}

// store returns the new key's number plus one.
func (t *Table) store(key string) uint32 {
	t.text = append(Reserve(t.text, len(key)), key...)
	t.ends = append(Reserve(t.ends, 1), uint32(len(t.text)))
	return uint32(len(t.ends))
}

func (t *Table) grow(size int) {
	slots, mask := make([]tag, size), uint32(size-1)
	for _, slot := range t.slots {
		if slot.number != 0 {
			at := hash(slot.word, slot.rest)
			for slots[at&mask].number != 0 {
				at++
			}
			slots[at&mask] = slot
		}
	}
	t.slots = slots
}

// Reserve makes room for n more elements by doubling. Append grows a large slice by a
// quarter, which would leave five times its size as garbage.
func Reserve[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(slices.Grow([]T(nil), max(2*len(s), len(s)+n)), s...)
}
