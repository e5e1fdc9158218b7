package buckets

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"github.com/plait-run/plait/internal/store/home"
)

func init() {
	home.Register(s3blob.Scheme, home.Driver{Open: openS3, Credentials: home.Credentials{
		Secrets: []string{"AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"},
		Files:   []string{"AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"},
		Others:  []string{"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_PROFILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"},
	}})
}

func openS3(ctx context.Context, u *url.URL) (home.Service, error) {
	query := u.Query()
	if query.Has("endpoint") {
		if endpoint := query.Get("endpoint"); !strings.HasPrefix(endpoint, "http://") && !strings.HasPrefix(endpoint, "https://") {
			return nil, errors.New("its endpoint must begin with http:// or https://")
		}
		if !query.Has("use_path_style") { // few servers but Amazon's have a host name for each bucket
			query.Set("use_path_style", "true")
		}
	}
	u.RawQuery = query.Encode()
	return open(ctx, u, amazon{}, "region", "endpoint", "use_path_style", "profile", "ssetype", "kmskeyid", "fips", "dualstack")
}

type amazon struct{}

func codeOf(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

func (amazon) missing(err error) bool { return codeOf(err) == "NoSuchKey" }

func (amazon) conflict(err error) bool {
	return codeOf(err) == "PreconditionFailed" || codeOf(err) == "ConditionalRequestConflict"
}

func (amazon) version(r *blob.Reader) string {
	var output s3.GetObjectOutput
	r.As(&output)
	return aws.ToString(output.ETag)
}

func (amazon) match(as func(any) bool, version string) error {
	var input *transfermanager.UploadObjectInput
	if !as(&input) || version == "" {
		return errors.New("it gives no ETag to write against")
	}
	input.IfMatch = &version
	return nil
}
