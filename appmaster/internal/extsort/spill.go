package extsort

import (
	"fmt"
	"io"
	"os"

	"github.com/bobbin-cluster/bobbin/internal/blocks"
)

// spillBlock is small, as a merge holds a block or two of every run.
const spillBlock = 32 << 10

// run is a sorted stretch of the spill file.
type run struct{ start, end int64 }

// spillFile holds all of a sorter's runs. It has no name, so no crash leaves it behind.
type spillFile struct {
	dir     string
	written *int64

	file    *os.File
	size    int64
	largest int // block
	encoder blocks.Encoder
	decoder blocks.Decoder
}

// writeRun stores the records that each visits.
func (f *spillFile) writeRun(each func(visit func(key, value string) error) error) (r run, err error) {
	if f.file == nil {
		if f.file, err = os.CreateTemp(f.dir, "spill-"); err == nil {
			err = os.Remove(f.file.Name())
		}
		if err != nil {
			return run{}, fmt.Errorf("spilling to disk: %w", err)
		}
	}
	r.start = f.size
	var block, frame []byte
	flush := func() (err error) {
		if frame, err = f.encoder.Append(frame[:0], block, 0); err != nil {
			return err
		}
		if _, err := f.file.Write(frame); err != nil {
			return fmt.Errorf("spilling to disk: %w", err)
		}
		f.size += int64(len(frame))
		*f.written += int64(len(frame))
		f.largest, block = max(f.largest, len(block)), block[:0]
		return nil
	}
	err = each(func(key, value string) error {
		if block = appendRecord(block, key, value); len(block) >= spillBlock {
			return flush()
		}
		return nil
	})
	if err == nil && len(block) > 0 {
		err = flush()
	}
	r.end = f.size
	return r, err
}

// readBlock takes the first block off a run.
func (f *spillFile) readBlock(r *run) (string, error) {
	section := io.NewSectionReader(f.file, r.start, r.end-r.start)
	block, err := f.decoder.Read(section)
	if err != nil {
		return "", fmt.Errorf("reading a spill file: %w", err)
	}
	read, err := section.Seek(0, io.SeekCurrent)
	r.start += read
	return block.Data, err
}

func (f *spillFile) close() {
	if f.file != nil {
		_ = f.file.Close() // nothing in it is needed any more
		f.file = nil
	}
}
