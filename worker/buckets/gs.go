package buckets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"

	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/internal/store/object"
)

func init() {
	home.Register("gs", home.Driver{Open: openGS, Credentials: home.Credentials{Files: []string{"GOOGLE_APPLICATION_CREDENTIALS"}}})
}

const googleLogin = "set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`"

// google implements [home.Service]. An object's version is its generation.
type google struct {
	*storage.Client
	bucket *storage.BucketHandle
	prefix string
}

func openGS(ctx context.Context, u *url.URL) (home.Service, error) {
	if err := checkParameters(u); err != nil {
		return nil, err
	}
	client, err := storage.NewClient(context.WithoutCancel(ctx)) // tokens are refreshed under it
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, googleLogin)
	}
	// By default it would try for ever, and so never say what is wrong.
	client.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(3))
	return google{client, client.Bucket(u.Host), u.Path}, nil
}

func (s google) Read(ctx context.Context, key string) (object.Body, error) {
	r, err := s.bucket.Object(s.prefix + key).NewReader(ctx)
	if err != nil {
		return object.Body{}, s.explain(err)
	}
	return object.Body{ReadCloser: r, Size: r.Attrs.Size, Version: strconv.FormatInt(r.Attrs.Generation, 10)}, nil
}

func (s google) Write(ctx context.Context, key string, data []byte, version string) error {
	handle := s.bucket.Object(s.prefix + key)
	if version != object.Any {
		generation, _ := strconv.ParseInt(version, 10, 64) // 0 for object.Absent
		handle = handle.If(storage.Conditions{GenerationMatch: generation, DoesNotExist: version == object.Absent})
	}
	w := handle.NewWriter(ctx)
	w.ContentType, w.ChunkSize = "application/octet-stream", len(data)+1 // one request, and no 16 MiB buffer
	_, err := w.Write(data)
	return s.explain(cmp.Or(err, w.Close()))
}

func (s google) List(ctx context.Context, prefix, token string) (entries []object.Entry, next string, err error) {
	var page []*storage.ObjectAttrs
	next, err = iterator.NewPager(s.bucket.Objects(ctx, &storage.Query{Prefix: s.prefix + prefix}), pageSize, token).NextPage(&page)
	for _, listed := range page {
		entries = append(entries, object.Entry{Key: strings.TrimPrefix(listed.Name, s.prefix), Size: listed.Size})
	}
	return entries, next, s.explain(err)
}

func (s google) Delete(ctx context.Context, key string) error {
	return s.explain(s.bucket.Object(s.prefix + key).Delete(ctx))
}

func (google) explain(err error) error {
	answer, answered := errors.AsType[*googleapi.Error](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, storage.ErrObjectNotExist):
		return object.ErrNotFound
	case errors.Is(err, storage.ErrBucketNotExist) || answered && answer.Code == http.StatusNotFound:
		return errNoBucket
	case !answered:
		return unanswered(err)
	case answer.Code == http.StatusPreconditionFailed:
		return object.ErrConflict
	case answer.Code == http.StatusUnauthorized:
		return errors.New("it does not accept the credentials; " + googleLogin)
	case answer.Code == http.StatusForbidden:
		return errors.New("it denies access; check the bucket's name, and that the account has roles/storage.objectUser on it")
	default:
		return fmt.Errorf("it answered %d (%.200q)", answer.Code, cmp.Or(answer.Message, http.StatusText(answer.Code)))
	}
}
