package buckets

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/internal/store/object"
)

func init() {
	home.Register("s3", home.Driver{Open: openS3, Credentials: home.Credentials{
		Secrets: []string{"AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"},
		Files:   []string{"AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"},
		Others:  []string{"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_PROFILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"},
	}})
}

// amazon implements [home.Service]. An object's version is its ETag.
type amazon struct {
	client         *s3.Client
	bucket, prefix string
}

func openS3(ctx context.Context, u *url.URL) (home.Service, error) {
	if err := checkParameters(u, "region", "endpoint", "use_path_style"); err != nil {
		return nil, err
	}
	query := u.Query()
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(query.Get("region")), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("%w; check the AWS_ variables and the files in ~/.aws", err)
	}
	if query.Has("endpoint") {
		endpoint, err := url.Parse(query.Get("endpoint"))
		if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.RawQuery != "" {
			return nil, errors.New("its endpoint must be written as http://HOST:PORT or https://HOST")
		}
		settings.BaseEndpoint = new(endpoint.String())
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		// Few servers but Amazon's have regions, a host name for each bucket, or its newer checksums.
		if o.UsePathStyle = o.BaseEndpoint != nil; o.UsePathStyle {
			o.Region, o.RequestChecksumCalculation = cmp.Or(o.Region, "us-east-1"), aws.RequestChecksumCalculationWhenRequired
		}
		if query.Has("use_path_style") {
			o.UsePathStyle, err = strconv.ParseBool(query.Get("use_path_style"))
		}
	})
	if err != nil {
		return nil, errors.New("its use_path_style must be true or false")
	} else if client.Options().Region == "" {
		return nil, errors.New("it has no region; add ?region= to its URL, or set AWS_REGION")
	}
	return amazon{client, u.Host, u.Path}, nil
}

func (s amazon) Read(ctx context.Context, key string) (object.Body, error) {
	got, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: new(s.prefix + key)})
	if err != nil {
		return object.Body{}, s.explain(err)
	}
	return object.Body{ReadCloser: got.Body, Size: aws.ToInt64(got.ContentLength), Version: aws.ToString(got.ETag)}, nil
}

func (s amazon) Write(ctx context.Context, key string, data []byte, version string) error {
	put := &s3.PutObjectInput{Bucket: &s.bucket, Key: new(s.prefix + key), Body: bytes.NewReader(data)}
	if version == object.Absent {
		put.IfNoneMatch = new("*")
	} else if version != object.Any {
		put.IfMatch = &version
	}
	_, err := s.client.PutObject(ctx, put)
	if err = s.explain(err); put.IfMatch != nil && errors.Is(err, object.ErrNotFound) {
		return object.ErrConflict
	}
	return err
}

func (s amazon) List(ctx context.Context, prefix, token string) (entries []object.Entry, next string, _ error) {
	list := &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: new(s.prefix + prefix), MaxKeys: aws.Int32(pageSize)}
	if token != "" {
		list.ContinuationToken = &token
	}
	page, err := s.client.ListObjectsV2(ctx, list)
	if err != nil {
		return nil, "", s.explain(err)
	}
	for _, listed := range page.Contents {
		entries = append(entries, object.Entry{Key: strings.TrimPrefix(aws.ToString(listed.Key), s.prefix), Size: aws.ToInt64(listed.Size)})
	}
	if aws.ToBool(page.IsTruncated) {
		next = aws.ToString(page.NextContinuationToken)
	}
	return entries, next, nil
}

func (s amazon) Delete(ctx context.Context, key string) error {
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: new(s.prefix + key)})
	return s.explain(err)
}

func (amazon) Close() error { return nil }

// explain goes by an answer's code, as a missing bucket or a proxy gives 404 too.
func (amazon) explain(err error) error {
	answer, answered := errors.AsType[smithy.APIError](err)
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*processcreds.ProviderError)): // its text has what the process printed
		return errors.New("the AWS profile's credential_process gave no credentials; run it to see why")
	case !answered:
		return unanswered(err)
	}
	switch code := answer.ErrorCode(); code {
	case "NoSuchKey":
		return object.ErrNotFound
	case "PreconditionFailed", "ConditionalRequestConflict":
		return object.ErrConflict
	case "NoSuchBucket":
		return errNoBucket
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken":
		return fmt.Errorf("it does not accept the credentials (%s); check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile or role", code)
	case "AccessDenied":
		return errors.New("it denies access; check the bucket's name, and that the credentials may list it and get, put and delete its objects")
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException":
		return fmt.Errorf("the bucket is in another region (%s); name that with ?region= in the URL", code)
	default:
		return fmt.Errorf("it answered %s (%.200q); check its address and its log", code, answer.ErrorMessage())
	}
}
