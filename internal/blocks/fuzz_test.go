package blocks

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzReadRequest(f *testing.F) {
	f.Add(Request{"e", 7, 1, 2, []int64{9, 10}, 3}.encode())
	f.Add(Request{Executor: "../e"}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := readRequest(bytes.NewReader(data))
		if err == nil && (!bytes.HasPrefix(data, r.encode()) || r.Executor == ".." || strings.Contains(r.Executor, "/")) {
			t.Errorf("accepted %+v", r)
		}
	})
}

func FuzzADamagedFrameIsNeverMisread(f *testing.F) {
	f.Add("short", uint(3), byte(1))
	f.Add(strings.Repeat("compressible", 100), uint(25), byte(0))
	f.Fuzz(func(t *testing.T, data string, at uint, damage byte) {
		frame, _ := new(Encoder).Append(nil, []byte(data), 1)
		frame[at%uint(len(frame))] ^= damage
		block, err := new(Decoder).Read(bytes.NewReader(frame))
		if (err == nil) != (damage == 0) || err == nil && block.Data != data {
			t.Errorf("read %q, %v", block.Data, err)
		}
	})
}
