package buckets

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"google.golang.org/api/googleapi"

	"github.com/plait-run/plait/internal/store/home"
)

func init() {
	home.Register(gcsblob.Scheme, home.Driver{
		Open: func(ctx context.Context, u *url.URL) (home.Service, error) {
			return open(ctx, u, google{}, "universe_domain")
		},
		Credentials: home.Credentials{Files: []string{"GOOGLE_APPLICATION_CREDENTIALS"}},
	})
}

type google struct{}

func (google) missing(err error) bool { return errors.Is(err, storage.ErrObjectNotExist) }

func (google) conflict(err error) bool {
	answer, ok := errors.AsType[*googleapi.Error](err)
	return ok && answer.Code == http.StatusPreconditionFailed
}

func (google) version(r *blob.Reader) string {
	var reader *storage.Reader
	if !r.As(&reader) {
		return ""
	}
	return strconv.FormatInt(reader.Attrs.Generation, 10)
}

func (google) match(as func(any) bool, version string) error {
	var handle **storage.ObjectHandle
	generation, err := strconv.ParseInt(version, 10, 64)
	if err != nil || !as(&handle) {
		return errors.New("it gives no generation to write against")
	}
	*handle = (*handle).If(storage.Conditions{GenerationMatch: generation})
	return nil
}
