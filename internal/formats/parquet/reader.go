package parquet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"reflect"
	"unsafe"

	pq "github.com/parquet-go/parquet-go"

	"github.com/bobbin-cluster/bobbin/internal/formats/split"
	"github.com/bobbin-cluster/bobbin/internal/storage"
)

const (
	// readAhead is shared among the columns being read. On a remote store each read is a request.
	readAhead = 4 << 20
	minBuffer = 16 << 10
)

// batchBytes bounds a batch of large records, such as images.
const batchBytes = 4 << 20

// Reader reads files into records of type T. It may be used by many tasks at once.
type Reader[T any] struct{ record *field }

// NewReader fails if Parquet cannot hold a T.
func NewReader[T any]() (*Reader[T], error) {
	record, err := recordOf(reflect.TypeFor[T]())
	return &Reader[T]{record}, err
}

// watchedFile keeps the store's own failure, which unlike damage is worth a retry.
type watchedFile struct {
	file   io.ReaderAt
	failed error
}

func (w *watchedFile) ReadAt(buffer []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, io.ErrUnexpectedEOF
	}
	n, err := w.file.ReadAt(buffer, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failed = err
	}
	return n, err
}

// guard makes an error of the panic that a damaged file can cause in the decoders.
func guard(decode func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the file is damaged: %v", cause)
		}
	}()
	return decode()
}

// Read emits the records of the row groups that belong to a piece, reusing batch.
func (r *Reader[T]) Read(ctx context.Context, piece split.Piece, batch []T, emit func([]T) error) error {
	raw, err := piece.Open(ctx)
	if err != nil {
		return err
	}
	defer raw.Close()
	watched := &watchedFile{file: raw}
	explain := func(place string, err error) error {
		if watched.failed != nil {
			return fmt.Errorf("cannot read %s: %w", storage.Quote(piece.Path), storage.Cause(watched.failed))
		}
		return &split.ContentError{Path: piece.Path, Place: place, Cause: err}
	}

	var file *pq.File
	var b binder
	err = guard(func() (err error) {
		// The library keeps a pool for each size of buffer, so there must be few sizes.
		buffer := 1 << bits.Len64(uint64(max(min(piece.FileSize, int64(readAhead/len(r.record.children))), minBuffer)-1))
		file, err = pq.OpenFile(watched, piece.FileSize, pq.SkipPageIndex(true), pq.SkipBloomFilters(true), pq.ReadBufferSize(buffer))
		if err != nil {
			return fmt.Errorf("this is not a whole Parquet file: %w", err)
		}
		return b.bindFields(r.record, file.Root(), nil)
	})
	if err != nil {
		return explain("", err)
	}

	var first int64
	groups := file.RowGroups()
	for i, group := range groups {
		// Each group is given a place by its index, so that no offset in the footer, right or
		// wrong, can leave one to no piece or to two.
		if place := int64((float64(i) + 0.5) / float64(len(groups)) * float64(piece.FileSize)); place >= piece.Start && place < piece.End {
			fault := func(row int64, err error) error { return explain(fmt.Sprintf("row %d", first+row+1), err) }
			rowBytes := max(file.Metadata().RowGroups[i].TotalByteSize/max(group.NumRows(), 1), 1)
			room := min(int64(len(batch)), batchBytes/rowBytes+1)
			if err := r.readGroup(group, b.leaves, batch[:room], emit, fault); err != nil {
				return err
			}
		}
		first += group.NumRows()
	}
	return nil
}

func (r *Reader[T]) readGroup(group pq.RowGroup, leaves []leaf, batch []T, emit func([]T) error, fault func(int64, error) error) error {
	cursors := make([]*cursor, len(leaves))
	for i, l := range leaves {
		if err := guard(func() error { cursors[i] = newCursor(l, group.ColumnChunks()[l.column]); return nil }); err != nil {
			return fault(0, err)
		}
		defer cursors[i].close()
	}
	hasMaps := r.record.hasMaps()
	for done := int64(0); done < group.NumRows(); {
		records := batch[:min(int64(len(batch)), group.NumRows()-done)]
		clear(records)
		for _, c := range cursors {
			var row int
			err := guard(func() (err error) {
				row, err = c.fill(unsafe.Pointer(&records[0]), unsafe.Sizeof(records[0]), len(records))
				return err
			})
			if err != nil {
				clear(records) // some may hold a list in a map's place
				return fault(done+int64(row), err)
			}
		}
		for i := 0; hasMaps && i < len(records); i++ {
			finishMaps(r.record, unsafe.Pointer(&records[i]))
		}
		if err := emit(records); err != nil {
			return err
		}
		done += int64(len(records))
	}
	return nil
}
