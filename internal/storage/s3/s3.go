// Package s3 registers s3:// and s3a:// with package storage.
//
// Keys come from the environment alone. No metadata service or file is ever asked for them.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

func init() {
	storage.Register("s3", connect)
	storage.Register("s3a", connect)
}

const (
	// retries gives up on a dead endpoint within about three seconds.
	retries = 6
	// maxCopy is the most that S3 copies in one request.
	maxCopy = 5 << 30
)

type bucket struct {
	client    *minio.Client
	core      minio.Core
	transport *http.Transport
	name      string
	keys      keys
}

func connect(name string, getenv func(string) string) (storage.Store, error) {
	if name == "" {
		return nil, errors.New("the URL names no bucket, as s3://bucket/key does")
	}
	address := cmp.Or(getenv("AWS_ENDPOINT_URL_S3"), getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com")
	endpoint, err := url.Parse(address)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must have the form https://host:port")
	}
	secure := endpoint.Scheme == "https"
	b := &bucket{name: name, keys: getenv}
	if b.transport, err = minio.DefaultTransport(secure); err != nil {
		return nil, err
	}
	b.client, err = minio.New(endpoint.Host, &minio.Options{
		Creds:      credentials.New(b.keys),
		Secure:     secure,
		Transport:  b.transport,
		Region:     cmp.Or(getenv("AWS_REGION"), getenv("AWS_DEFAULT_REGION")),
		MaxRetries: retries,
	})
	b.core = minio.Core{Client: b.client}
	return b, err
}

// keys reads the environment for each request, because a long job's keys are renewed.
type keys func(string) string

func (k keys) IsExpired() bool { return true }

func (k keys) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return k.Retrieve()
}

func (k keys) Retrieve() (credentials.Value, error) {
	value := credentials.Value{
		AccessKeyID:     k("AWS_ACCESS_KEY_ID"),
		SecretAccessKey: k("AWS_SECRET_ACCESS_KEY"),
		SessionToken:    k("AWS_SESSION_TOKEN"),
		SignerType:      credentials.SignatureV4,
	}
	if value.AccessKeyID == "" {
		value.SignerType = credentials.SignatureAnonymous
	}
	return value, nil
}

func keyOf(name string) string { return name[1:] }

func prefixOf(dir string) string { return strings.TrimLeft(dir+"/", "/") }

var errNoKey = fmt.Errorf("no such key: %w", fs.ErrNotExist)

func (b *bucket) explain(err error) error {
	response, ok := errors.AsType[minio.ErrorResponse](err)
	switch {
	case !ok:
		if request, ok := errors.AsType[*url.Error](err); ok {
			return fmt.Errorf("%s: %w", b.client.EndpointURL(), request.Err)
		}
		return err
	case response.Code == minio.NoSuchBucket:
		return fmt.Errorf("there is no bucket %s", b.name)
	case response.StatusCode == http.StatusNotFound:
		return errNoKey
	case response.StatusCode == http.StatusPreconditionFailed:
		return errors.New("it was replaced while it was being read")
	case response.StatusCode == http.StatusForbidden && b.keys("AWS_ACCESS_KEY_ID") == "":
		return fmt.Errorf("%w: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", fs.ErrPermission)
	case response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%w for the key in AWS_ACCESS_KEY_ID: %w", fs.ErrPermission, err)
	}
	return err
}

func (b *bucket) Stat(ctx context.Context, name string) (storage.Info, error) {
	if name != "/" {
		object, err := b.client.StatObject(ctx, b.name, keyOf(name), minio.StatObjectOptions{})
		if err == nil {
			return storage.Info{Name: path.Base(name), Size: object.Size, Modified: object.LastModified}, nil
		}
		if err = b.explain(err); !errors.Is(err, fs.ErrNotExist) {
			return storage.Info{}, err
		}
	}
	found := name == "/"
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefixOf(name), Recursive: true, MaxKeys: 1}) {
		if object.Err != nil {
			return storage.Info{}, b.explain(object.Err)
		}
		found = true
		break
	}
	if !found {
		return storage.Info{}, cmp.Or(ctx.Err(), errNoKey)
	}
	return storage.Info{Name: path.Base(name), Kind: storage.Folder}, nil
}

func (b *bucket) List(ctx context.Context, dir string) ([]storage.Info, error) {
	var children []storage.Info
	prefix := prefixOf(dir)
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix}) {
		if object.Err != nil {
			return nil, b.explain(object.Err)
		}
		if object.Key == prefix { // a marker that other tools leave for an empty folder
			continue
		}
		name, folder := strings.CutSuffix(strings.TrimPrefix(object.Key, prefix), "/")
		if name == "" || name == "." || name == ".." {
			return nil, fmt.Errorf("the key %q cannot be named by a path", object.Key)
		}
		child := storage.Info{Name: name, Size: object.Size, Modified: object.LastModified}
		if folder {
			child.Kind = storage.Folder
		}
		children = append(children, child)
	}
	return children, ctx.Err() // a cancelled listing just ends early
}

func (b *bucket) Blocks(context.Context, string) ([]storage.Block, error) { return nil, nil }

func (b *bucket) MkdirAll(context.Context, string) error { return nil }

// Rename copies on the server, then deletes.
func (b *bucket) Rename(ctx context.Context, from, to string) error {
	source := minio.CopySrcOptions{Bucket: b.name, Object: keyOf(from)}
	target := minio.CopyDestOptions{Bucket: b.name, Object: keyOf(to)}
	object, err := b.client.StatObject(ctx, b.name, source.Object, minio.StatObjectOptions{})
	if err == nil && object.Size <= maxCopy {
		_, err = b.client.CopyObject(ctx, target, source)
	} else if err == nil {
		_, err = b.client.ComposeObject(ctx, target, source)
	}
	if err == nil {
		err = b.client.RemoveObject(ctx, b.name, source.Object, minio.RemoveObjectOptions{})
	}
	return b.explain(err)
}

func (b *bucket) RemoveAll(ctx context.Context, name string) error {
	// The uploads of killed writers are in no listing of objects, yet are paid for. Not
	// every key may list them.
	for upload := range b.client.ListIncompleteUploads(ctx, b.name, prefixOf(name), true) {
		if upload.Err == nil {
			_ = b.core.AbortMultipartUpload(ctx, b.name, upload.Key, upload.UploadID)
		}
	}
	var listing error
	objects := func(yield func(minio.ObjectInfo) bool) {
		for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefixOf(name), Recursive: true}) {
			if listing = object.Err; listing != nil || !yield(object) {
				return
			}
		}
		if name != "/" {
			yield(minio.ObjectInfo{Key: keyOf(name)})
		}
	}
	results, err := b.client.RemoveObjectsWithIter(ctx, b.name, objects, minio.RemoveObjectsOptions{})
	if err != nil {
		return b.explain(err)
	}
	for result := range results {
		err = cmp.Or(err, result.Err)
	}
	return b.explain(cmp.Or(listing, err, ctx.Err()))
}

func (b *bucket) HasFolders() bool { return false }

func (b *bucket) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}
