package output

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

func TestNoLineHoldsTwoTasks(t *testing.T) {
	for mode, want := range map[Mode]string{Whole: "b1\nb2\na1\na2", Lines: "b1\na1\nb2\na2"} {
		var out strings.Builder
		p, a, b := New(&out, io.Discard), &Task{}, &Task{}
		for _, err := range []error{
			p.Add(a, mode, []byte("a"), nil), p.Add(b, mode, []byte("b1\nb"), nil), p.Add(a, mode, []byte("1\na2"), nil),
			p.Add(b, mode, []byte("2"), nil), p.Print(b), p.Print(a),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		if out.String() != want {
			t.Errorf("mode %d printed %q", mode, out.String())
		}
	}
}

func TestMuchOutputWaitsOnDiskAndIsLetGo(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	var out, want bytes.Buffer
	p, kept, dropped := New(&out, io.Discard), &Task{}, &Task{}
	for i := range 12 {
		piece := bytes.Repeat([]byte{byte('a' + i)}, memoryBytes/16)
		want.Write(piece)
		if p.Add(kept, Whole, piece, nil) != nil || p.Add(dropped, Whole, nil, piece) != nil {
			t.Fatal("the output was not held")
		}
	}
	if p.spool.inMemory > memoryBytes || p.spool.current == nil {
		t.Fatalf("%d bytes are in memory", p.spool.inMemory)
	}
	p.Drop(dropped)
	if err := p.Print(kept); err != nil || !bytes.Equal(out.Bytes(), want.Bytes()) || p.spool != (spool{}) {
		t.Errorf("%v, %d bytes printed, %+v left", err, out.Len(), p.spool)
	}
}
