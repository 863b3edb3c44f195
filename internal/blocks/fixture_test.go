package blocks

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/fixture"
)

// A node manager that has been upgraded serves what running executors wrote, in the protocol that they speak.
func TestVersion1OfMapOutputsAndRequestsOpenWhole(t *testing.T) {
	records, name := []string{"short", strings.Repeat("compressible", 100)}, Name{Shuffle: 7, Task: 9}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := fixture.Open(t, "output-v1", func(dir string) {
		output, err := Create(dir, name, len(records))
		check(err)
		for partition, record := range records {
			check(output.Write(partition, []byte(record), 1))
		}
		_, err = output.Finish()
		check(err)
	})
	for partition, record := range records {
		section, err := NewReader(1<<20).Open(folderAt(dir), name, partition, partition+1)
		check(err)
		defer section.Close()
		if block, err := new(Decoder).Read(section); block != (Block{record, 1}) {
			t.Errorf("partition %d is %+v, %v", partition, block, err)
		}
	}
	want := Request{"e", 7, 1, 2, []int64{9, 10}, 3}
	if got, err := readRequest(bytes.NewReader(fixture.Bytes(t, "request-v1", want.encode))); !reflect.DeepEqual(got, want) {
		t.Errorf("the request is %+v, %v", got, err)
	}
}
