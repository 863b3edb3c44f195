// Package logarchive is the form in which logs outlive a node: URL/APPLICATION/NODE.tar.gz,
// which holds CONTAINER/STREAM.OFFSET.
package logarchive

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"

	"github.com/bobbin-cluster/bobbin/internal/segments"
	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// format is in the comment of the gzip header.
const format = "bobbin logs 1"

// Locate returns the path of one node's archive for an application.
func Locate(url, application, node string) (storage.Path, error) {
	root, err := storage.Process.Resolve(url, "/")
	if err != nil {
		return root, err
	}
	return root.Join(application).Join(node + ".tar.gz"), nil
}

// Write packs log files, which are named CONTAINER/STREAM.OFFSET within dir, in order.
func Write(to io.Writer, dir fs.FS, files iter.Seq[string]) error {
	zipped := gzip.NewWriter(to)
	zipped.Comment = format
	archive := tar.NewWriter(zipped)
	for name := range files {
		if err := add(archive, dir, name); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func add(archive *tar.Writer, dir fs.FS, name string) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o600, ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

// Read passes on the output in an archive, as a node would send it.
func Read(ctx context.Context, from storage.Path, send func(container string, chunk *api.LogChunk) error) error {
	file, err := from.Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	zipped, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("%s: %w", from.Quoted(), err)
	} else if zipped.Comment != format {
		return fmt.Errorf("%s has the format %.40q, and this version reads %q", from.Quoted(), zipped.Comment, format)
	}
	for archive := tar.NewReader(zipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The checksum comes last, after any padding.
			if _, err = io.Copy(io.Discard, io.LimitReader(zipped, 1<<20)); err == nil {
				return nil
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", from.Quoted(), err)
		}
		name, offset, ok := segments.Parse(path.Base(header.Name))
		if !ok {
			return fmt.Errorf("%s holds %.200q: %w", from.Quoted(), header.Name, os.ErrInvalid)
		}
		chunk := &api.LogChunk{Offset: offset}
		if name == segments.Stderr {
			chunk.Stream = api.LogStream_LOG_STREAM_STDERR
		}
		for left := header.Size; ; {
			chunk.Data = make([]byte, min(left, 256<<10))
			if _, err := io.ReadFull(archive, chunk.Data); err != nil {
				return fmt.Errorf("%s: %w", from.Quoted(), err)
			}
			if err := send(path.Dir(header.Name), chunk); err != nil {
				return err
			}
			chunk.Offset += int64(len(chunk.Data))
			if left -= int64(len(chunk.Data)); left == 0 {
				break
			}
		}
	}
}
