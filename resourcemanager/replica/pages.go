package replica

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"go.etcd.io/bbolt"
)

// pageHeader and branchElement are as bolt lays them out, in the machine's byte order.
type pageHeader struct {
	ID           uint64
	Flags, Count uint16
	Overflow     uint32
}

type branchElement struct {
	KeyOffset, KeySize uint32
	Child              uint64
}

const branchPage = 0x01

// checkTrees fails if damage has made a page its own descendant. Bolt would follow it until the memory ran out.
func checkTrees(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	db, err := bbolt.Open(path, 0, &bbolt.Options{Timeout: lockWait, ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	w := pageWalk{file, int64(db.Info().PageSize), map[uint64]bool{0: true}}
	return db.View(func(tx *bbolt.Tx) error {
		if err := w.visit(uint64(tx.Cursor().Bucket().Root())); err != nil {
			return err
		}
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			if bucket.Root() == 0 { // It is small, and lies within its parent.
				return nil
			}
			return w.visit(uint64(bucket.Root()))
		})
	})
}

type pageWalk struct {
	file      *os.File
	pageBytes int64
	seen      map[uint64]bool
}

func (w pageWalk) visit(id uint64) error {
	if w.seen[id] {
		return fmt.Errorf("page %d is reached twice", id)
	}
	w.seen[id] = true
	page := io.NewSectionReader(w.file, int64(id)*w.pageBytes, 1<<30)
	var header pageHeader
	if err := binary.Read(page, binary.NativeEndian, &header); err != nil || header.Flags != branchPage {
		return err
	}
	elements := make([]branchElement, max(header.Count, 1)) // Bolt follows the first even of none.
	if err := binary.Read(page, binary.NativeEndian, elements); err != nil {
		return err
	}
	for _, element := range elements {
		if err := w.visit(element.Child); err != nil {
			return err
		}
	}
	return nil
}
