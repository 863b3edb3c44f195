package s3

import (
	"bytes"
	"context"
	"crypto/md5" //nolint:gosec // S3's checksum against damage in transit
	"encoding/base64"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

const (
	// An upload has at most 10,000 parts, so they grow by this much every thousand.
	partSize     = 8 << 20
	abortTimeout = 10 * time.Second
)

// writer uploads an object of unknown size, holding one part in memory.
type writer struct {
	ctx    context.Context
	bucket *bucket
	key    string

	buffer []byte
	upload string // empty until there is more than one part
	parts  []minio.CompletePart
}

func (b *bucket) Create(ctx context.Context, name string) (storage.Writer, error) {
	return &writer{ctx: ctx, bucket: b, key: keyOf(name)}, nil
}

func (w *writer) Write(data []byte) (int, error) {
	for written := 0; written < len(data); {
		full := partSize * (1 + len(w.parts)/1000)
		if len(w.buffer) == full {
			if err := w.sendPart(); err != nil {
				return written, w.bucket.explain(err)
			}
		}
		n := min(len(data)-written, full-len(w.buffer))
		w.buffer = append(w.buffer, data[written:written+n]...)
		written += n
	}
	return len(data), nil
}

func (w *writer) checksum() string {
	sum := md5.Sum(w.buffer) //nolint:gosec // as above
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (w *writer) sendPart() (err error) {
	core, bucket := w.bucket.core, w.bucket.name
	if w.upload == "" {
		if w.upload, err = core.NewMultipartUpload(w.ctx, bucket, w.key, minio.PutObjectOptions{}); err != nil {
			return err
		}
	}
	options := minio.PutObjectPartOptions{Md5Base64: w.checksum(), DisableContentSha256: true}
	part, err := core.PutObjectPart(w.ctx, bucket, w.key, w.upload, len(w.parts)+1, bytes.NewReader(w.buffer), int64(len(w.buffer)), options)
	if err != nil {
		return err
	}
	w.parts, w.buffer = append(w.parts, minio.CompletePart{PartNumber: part.PartNumber, ETag: part.ETag}), w.buffer[:0]
	return nil
}

func (w *writer) Close() (err error) {
	core, bucket := w.bucket.core, w.bucket.name
	if w.upload == "" {
		options := minio.PutObjectOptions{DisableContentSha256: true}
		_, err = core.PutObject(w.ctx, bucket, w.key, bytes.NewReader(w.buffer), int64(len(w.buffer)), w.checksum(), "", options)
	} else if err = w.sendPart(); err == nil {
		if _, err = core.CompleteMultipartUpload(w.ctx, bucket, w.key, w.upload, w.parts, minio.PutObjectOptions{}); err == nil {
			w.upload = ""
		}
	}
	return w.bucket.explain(err)
}

func (w *writer) Abort() {
	if w.upload != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), abortTimeout)
		defer cancel()
		_ = w.bucket.core.AbortMultipartUpload(ctx, w.bucket.name, w.key, w.upload)
		w.upload = ""
	}
}
