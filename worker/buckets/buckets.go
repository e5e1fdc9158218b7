// Package buckets lets a worker's store be an s3:// or gs:// URL. Import it for that effect:
//
//	import _ "github.com/plait-run/plait/worker/buckets"
//
// It is apart from package worker because it links Amazon's and Google's SDKs.
package buckets

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/internal/store/object"
)

// dialect is what the Go CDK leaves to each service. The CDK's own NotFound will not
// do, as it is also given for a missing bucket, a redirect or a refusal.
type dialect interface {
	missing(err error) bool
	conflict(err error) bool
	version(r *blob.Reader) string
	// match has a write go through only at a version. as is that of [blob.WriterOptions.BeforeWrite].
	match(as func(any) bool, version string) error
}

// service implements [home.Service].
type service struct {
	bucket *blob.Bucket
	dialect
}

// open refuses a parameter that is not known by its name alone, where the CDK would print its value.
func open(ctx context.Context, u *url.URL, d dialect, known ...string) (home.Service, error) {
	for name := range u.Query() {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("its URL has the parameter %.40q, and takes only %s; a prefix goes in the path, and credentials in the environment",
				name, strings.Join(known, ", "))
		}
	}
	bucket, err := blob.OpenBucket(context.WithoutCancel(ctx), (&url.URL{Scheme: u.Scheme, Host: u.Host, RawQuery: u.RawQuery}).String())
	if err != nil {
		return nil, err
	}
	return service{blob.PrefixedBucket(bucket, u.Path), d}, nil
}

func (s service) Read(ctx context.Context, key string) (object.Body, error) {
	r, err := s.bucket.NewReader(ctx, key, nil)
	if err == nil {
		return object.Body{ReadCloser: r, Size: r.Size(), Version: s.version(r)}, nil
	} else if s.missing(err) {
		err = object.ErrNotFound
	}
	return object.Body{}, err
}

func (s service) Write(ctx context.Context, key string, data []byte, version string) error {
	options := &blob.WriterOptions{ContentType: "application/octet-stream", IfNotExist: version == object.Absent}
	if version != object.Absent && version != object.Any {
		options.BeforeWrite = func(as func(any) bool) error { return s.match(as, version) }
	}
	err := s.bucket.Upload(ctx, key, bytes.NewReader(data), options)
	if err != nil && version != object.Any && (s.conflict(err) || s.missing(err)) {
		return object.ErrConflict
	}
	return err
}

func (s service) List(ctx context.Context, prefix string, token []byte) (entries []object.Entry, next []byte, _ error) {
	if token == nil {
		token = blob.FirstPageToken
	}
	page, next, err := s.bucket.ListPage(ctx, token, 1000, &blob.ListOptions{Prefix: prefix})
	for _, listed := range page {
		entries = append(entries, object.Entry{Key: listed.Key, Size: listed.Size})
	}
	if len(next) == 0 {
		next = nil
	}
	return entries, next, err
}

func (s service) Delete(ctx context.Context, key string) error {
	if err := s.bucket.Delete(ctx, key); gcerrors.Code(err) != gcerrors.NotFound { // at worst the next prune finds it again
		return err
	}
	return nil
}

func (s service) Close() error { return s.bucket.Close() }
