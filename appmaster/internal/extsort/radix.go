package extsort

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

const (
	// An entry's digits are 7 bytes of its key, then how many the key has there: 8 if more.
	digitBytes = 7
	unfinished = digitBytes + 1

	insertionLimit = 24
	// maxRounds bounds recursion on keys that keep sharing a little more.
	maxRounds = 16
)

// sortFrom sorts entries whose keys agree on their first depth bytes. It orders them by
// their next digits, without looking at the records, and goes deeper only among ties.
func (s *Sorter) sortFrom(entries, spare []entry, depth, round int) {
	if len(entries) < 2 {
		return
	}
	if round == maxRounds {
		slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(s.key(a)[depth:], s.key(b)[depth:]) })
		return
	}
	depth += s.commonPrefix(entries, depth)
	for i := range entries {
		entries[i].digits = digits(s.key(entries[i])[depth:])
	}
	sortDigits(entries, spare)
	for start, end := 0, 1; start < len(entries); start, end = end, end+1 {
		for end < len(entries) && entries[end].digits == entries[start].digits {
			end++
		}
		if end-start > 1 && byte(entries[start].digits) == unfinished {
			s.sortFrom(entries[start:end], spare, depth+digitBytes, round+1)
		}
	}
}

func (s *Sorter) key(e entry) string {
	key, _ := s.record(e)
	return key
}

func (s *Sorter) commonPrefix(entries []entry, depth int) int {
	common := s.key(entries[0])[depth:]
	for i := 1; i < len(entries) && common != ""; i++ {
		if key := s.key(entries[i])[depth:]; !strings.HasPrefix(key, common) {
			n := 0
			for n < len(key) && key[n] == common[n] {
				n++
			}
			common = common[:n]
		}
	}
	return len(common)
}

func digits(key string) uint64 { return Prefix(key)&^0xff | uint64(min(len(key), unfinished)) }

// Prefix returns a key's first 8 bytes, padded with zeros. Keys whose prefixes differ
// compare as their prefixes do.
func Prefix(key string) (prefix uint64) {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(codec.Bytes(key))
	}
	for i := range len(key) {
		prefix |= uint64(key[i]) << (56 - 8*i)
	}
	return prefix
}

// sortDigits is a stable radix sort that starts from the highest bit that varies.
func sortDigits(entries, spare []entry) {
	if len(entries) <= insertionLimit {
		for i := 1; i < len(entries); i++ {
			e, j := entries[i], i
			for ; j > 0 && entries[j-1].digits > e.digits; j-- {
				entries[j] = entries[j-1]
			}
			entries[j] = e
		}
		return
	}
	var varying uint64
	for _, e := range entries {
		varying |= e.digits ^ entries[0].digits
	}
	if varying == 0 {
		return
	}
	shift := uint(max(bits.Len64(varying)-8, 0)) & 63
	var next [256]int
	for _, e := range entries {
		next[byte(e.digits>>shift)]++
	}
	total := 0
	for bucket, count := range &next {
		next[bucket] = total
		total += count
	}
	for _, e := range entries {
		bucket := byte(e.digits >> shift)
		spare[next[bucket]] = e
		next[bucket]++
	}
	copy(entries, spare)
	start := 0
	for _, end := range &next {
		if end-start > 1 {
			sortDigits(entries[start:end], spare)
		}
		start = end
	}
}
