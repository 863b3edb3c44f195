package text

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	gzipMagic = "\x1f\x8b\x08"
	zstdMagic = "\x28\xb5\x2f\xfd"
	utf8Mark  = "\xef\xbb\xbf"

	tarMagicAt = 257

	headSize = 4 << 10
	// lineEndSearch is how far a file may go without a line feed before its carriage
	// returns are taken for its line ends.
	lineEndSearch = 1 << 20
	maxZstdWindow = 128 << 20
)

// foreignKind knows, by their first bytes, the files that would otherwise be read as nonsense.
func foreignKind(head []byte) string {
	switch {
	case hasPrefix(head, "PK\x03\x04"):
		return "a zip archive or a workbook"
	case hasPrefix(head, "\xfd7zXZ\x00"):
		return "an xz archive"
	case hasPrefix(head, "BZh") && len(head) > 4 && hasPrefix(head[4:], "1AY&SY"):
		return "a bzip2 archive"
	case hasPrefix(head, "\x04\x22\x4d\x18"):
		return "an lz4 archive"
	case hasPrefix(head, "PAR1\x15"):
		return "a Parquet file"
	case hasPrefix(head, "\xff\xfe\x00\x00"):
		return "UTF-32"
	case len(head) > tarMagicAt && hasPrefix(head[tarMagicAt:], "ustar") && bytes.IndexByte(head[:tarMagicAt], 0) >= 0:
		return "a tar archive"
	}
	return ""
}

// Compressed reports whether a file's name says that it is an archive.
func Compressed(name string) bool { return magicByName(name) != "" }

func magicByName(name string) string {
	switch strings.ToLower(path.Ext(name)) {
	case ".gz":
		return gzipMagic
	case ".zst", ".zstd":
		return zstdMagic
	}
	return ""
}

// rewind stacks the decoders that the file's first bytes call for, at offset 0.
func (f *File) rewind() error {
	f.release()
	f.release, f.decoded, f.next, f.First = func() {}, false, 0, 0
	if _, err := f.raw.Seek(0, io.SeekStart); err != nil {
		return f.explain(err)
	}
	text := bufio.NewReaderSize(&rawReader{f.raw, f.piece.FileSize}, headSize)
	head, err := peek(text, headSize)
	if err != nil {
		return f.explain(err)
	}
	decode := func(decoder io.Reader) {
		f.decoded = true
		text = bufio.NewReaderSize(decoder, headSize)
		head, err = peek(text, headSize)
	}

	named := magicByName(f.piece.Path)
	switch {
	case named != "" && len(head) < len(zstdMagic):
		return f.Invalid(errors.New("the archive is truncated"))
	case hasPrefix(head, gzipMagic) || named == gzipMagic && !hasPrefix(head, zstdMagic):
		f.decoded = true
		archive, err := gzip.NewReader(bufio.NewReaderSize(text, chunkSize))
		if err != nil {
			return f.explain(err)
		}
		decode(archive)
	case hasPrefix(head, zstdMagic) || named == zstdMagic:
		archive, err := zstd.NewReader(text, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return err
		}
		f.release = archive.Close
		decode(archive)
	}
	if kind := foreignKind(head); kind != "" {
		return f.Invalid(fmt.Errorf("this is %s, not text that is plain or compressed with gzip or zstd", kind))
	}
	if hasPrefix(head, utf8Mark) {
		f.First = int64(len(utf8Mark))
	} else if err == nil && (hasPrefix(head, "\xff\xfe") || hasPrefix(head, "\xfe\xff")) {
		decode(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	}
	if len(head) == headSize && bytes.IndexByte(head, '\n') < 0 {
		text = bufio.NewReaderSize(text, lineEndSearch)
		head, err = peek(text, lineEndSearch)
	}
	if err == nil && bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0 {
		decode(returnsToFeeds{text})
	}
	f.text = text
	return f.explain(err)
}

func peek(r *bufio.Reader, n int) ([]byte, error) {
	head, err := r.Peek(n)
	if err == io.EOF { //nolint:errorlint // readers return it bare
		err = nil
	}
	return head, err
}

func hasPrefix(head []byte, prefix string) bool { return bytes.HasPrefix(head, []byte(prefix)) }

// returnsToFeeds reads a file whose lines end in a carriage return alone.
type returnsToFeeds struct{ io.Reader }

func (r returnsToFeeds) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	for i, c := range buffer[:n] {
		if c == '\r' {
			buffer[i] = '\n'
		}
	}
	return n, err
}
