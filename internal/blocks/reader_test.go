package blocks

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func folderAt(dir string) Folder {
	return Folder{[2]string{dir}, func(file string) (*os.File, error) { return os.Open(filepath.Join(dir, file)) }}
}

// scatter writes blocks of up to size bytes to random partitions, and returns what each got.
func scatter(t *testing.T, dir string, random *rand.Rand, partitions, size int) [][]byte {
	t.Helper()
	w, err := Create(dir, Name{}, partitions)
	want := make([][]byte, partitions)
	for i := 0; i < 2*partitions && err == nil; i++ {
		partition, data := random.IntN(partitions), make([]byte, random.IntN(size))
		for j := range data {
			data[j] = byte(random.Uint32())
		}
		want[partition], err = append(want[partition], data...), w.Write(partition, data, 1)
	}
	if err == nil {
		_, err = w.Finish()
	}
	if err != nil {
		t.Fatal(err)
	}
	return want
}

func readRun(r *Reader, folder Folder, first, end int) (data []byte, err error) {
	section, err := r.Open(folder, Name{}, first, end)
	if err != nil {
		return nil, err
	}
	defer section.Close()
	for decoder := new(Decoder); ; {
		block, err := decoder.Read(section)
		if errors.Is(err, io.EOF) {
			return data, nil
		} else if err != nil {
			return nil, err
		}
		data = append(data, block.Data...)
	}
}

func TestReadingAheadChangesNoAnswer(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		partitions, r := 1+random.IntN(200), NewReader(random.IntN(100_000))
		dirs, wants := []string{t.TempDir(), t.TempDir()}, [][][]byte{}
		for _, dir := range dirs {
			wants = append(wants, scatter(t, dir, random, partitions, 1+random.IntN(400)))
		}
		for range 300 {
			which, first := random.IntN(2), random.IntN(partitions)
			end := min(first+1+random.IntN(4)/3*random.IntN(40), partitions)
			got, err := readRun(r, folderAt(dirs[which]), first, end)
			if err != nil || !bytes.Equal(got, bytes.Join(wants[which][first:end], nil)) {
				t.Fatalf("seed %d: partitions %d to %d of %d are wrong: %v", seed, first, end, partitions, err)
			}
		}
		if _, err := readRun(r, folderAt(dirs[0]), partitions, partitions+1); err == nil {
			t.Fatalf("seed %d: a partition past the last was read", seed)
		}
	}
}

func TestTinyPartitionsShareTheOpeningOfFiles(t *testing.T) {
	const partitions = 20 * neighbours
	dir, opened, r := t.TempDir(), 0, NewReader(1<<20)
	scatter(t, dir, rand.New(rand.NewPCG(1, 0)), partitions, 10)
	counting := Folder{Open: func(file string) (*os.File, error) {
		opened++
		return folderAt(dir).Open(file)
	}}
	for partition := range partitions {
		if _, err := readRun(r, counting, partition, partition+1); err != nil {
			t.Fatal(fmt.Errorf("partition %d: %w", partition, err))
		}
	}
	if want := 2 * partitions / neighbours; opened != want {
		t.Errorf("%d files were opened, want %d", opened, want)
	}
}
