package s3

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/minio/minio-go/v7"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// reader reads one version of an object. A stream that breaks, as servers do with one that a
// slow task leaves idle, is taken up where it stopped.
type reader struct {
	ctx    context.Context
	bucket *bucket
	object minio.ObjectInfo

	offset int64
	stream io.ReadCloser // at offset, or nil
	// fresh says that the stream has yielded nothing, so opening it again would not help.
	fresh bool
}

func (b *bucket) Open(ctx context.Context, name string) (storage.File, error) {
	object, err := b.client.StatObject(ctx, b.name, keyOf(name), minio.StatObjectOptions{})
	if err != nil {
		return nil, b.explain(err)
	}
	return &reader{ctx: ctx, bucket: b, object: object}, nil
}

func (r *reader) get(start, end int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if err := errors.Join(options.SetMatchETag(r.object.ETag), options.SetRange(start, end-1)); err != nil {
		return nil, err
	}
	body, _, _, err := r.bucket.core.GetObject(r.ctx, r.bucket.name, r.object.Key, options)
	return body, r.bucket.explain(err)
}

func (r *reader) Read(buffer []byte) (n int, err error) {
	for n == 0 && len(buffer) > 0 {
		if r.offset >= r.object.Size {
			return 0, io.EOF
		}
		if r.stream == nil {
			if r.stream, err = r.get(r.offset, r.object.Size); err != nil {
				return 0, err
			}
			r.fresh = true
		}
		n, err = r.stream.Read(buffer)
		r.offset, r.fresh = r.offset+int64(n), r.fresh && n == 0
		if err != nil {
			r.Close()
			if r.fresh {
				return 0, errors.New("the server broke off the download: " + err.Error())
			}
		}
	}
	return n, nil
}

func (r *reader) ReadAt(buffer []byte, offset int64) (int, error) {
	end := min(offset+int64(len(buffer)), r.object.Size)
	n := 0
	if offset < end {
		body, err := r.get(offset, end)
		if err != nil {
			return 0, err
		}
		defer body.Close()
		if n, err = io.ReadFull(body, buffer[:end-offset]); err != nil {
			return n, err
		}
	}
	if n < len(buffer) {
		return n, io.EOF
	}
	return n, nil
}

func (r *reader) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += r.offset
	case io.SeekEnd:
		offset += r.object.Size
	}
	if offset < 0 {
		return r.offset, fs.ErrInvalid
	}
	if offset != r.offset {
		r.Close()
		r.offset = offset
	}
	return offset, nil
}

func (r *reader) Close() error {
	if r.stream != nil {
		r.stream.Close()
		r.stream = nil
	}
	return nil
}
