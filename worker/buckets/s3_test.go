package buckets

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/internal/store/statedir"
)

// The conformance suite runs on a real S3 server, in testsuite/interop.

const secret = "hunter2"

func open(t *testing.T, url string) (*home.Home, error) {
	state, err := statedir.Open(t.TempDir())
	require.NoError(t, err)
	h, err := home.Open(t.Context(), state, url)
	if err == nil {
		t.Cleanup(h.Close)
	}
	return h, err
}

func refused(t *testing.T, url, want string) {
	t.Helper()
	_, err := open(t, url)
	require.ErrorContains(t, err, want)
	assert.NotContains(t, err.Error(), secret)
}

// serveS3 starts a server, and keeps the SDK from any other and from the user's own settings.
func serveS3(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server, none := httptest.NewServer(handler), filepath.Join(t.TempDir(), "none")
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": secret, "SESSION_TOKEN": secret, "EC2_METADATA_DISABLED": "true", "MAX_ATTEMPTS": "1",
		"ENDPOINT_URL": server.URL, "ENDPOINT_URL_S3": "", "CONFIG_FILE": none, "SHARED_CREDENTIALS_FILE": none, "PROFILE": "", "REGION": "", "DEFAULT_REGION": "",
	} {
		t.Setenv("AWS_"+name, value)
	}
	return server
}

func TestS3NamesTheCauseAndTheFix(t *testing.T) {
	for _, tc := range []struct {
		status     int
		code, want string
	}{
		{404, "NoSuchBucket", "the bucket does not exist; create it"},
		{403, "InvalidAccessKeyId", "check AWS_ACCESS_KEY_ID"},
		{400, "ExpiredToken", "does not accept the credentials (ExpiredToken)"},
		{403, "AccessDenied", "that the credentials may list it"},
		{301, "PermanentRedirect", "name that with ?region="},
		{503, "SlowDown", `it answered SlowDown ("Why\n")`},
		{404, "", "it answered NotFound"}, // a proxy's, which must not pass for a missing key
	} {
		serveS3(t, func(w http.ResponseWriter, _ *http.Request) {
			if w.WriteHeader(tc.status); tc.code != "" {
				fmt.Fprintf(w, "<Error><Code>%s</Code><Message>Why\n</Message><Token-0>%s</Token-0></Error>", tc.code, secret)
			}
		})
		refused(t, "s3://bucket", tc.want)
	}
	serveS3(t, nil).Close()
	refused(t, "s3://bucket", "check its address and the network")
	assert.NotContains(t, amazon{}.explain(&processcreds.ProviderError{Err: errors.New(secret)}).Error(), secret)
}

func TestAnS3URL(t *testing.T) {
	asked := make(chan *http.Request, 1)
	server := serveS3(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r
		w.WriteHeader(http.StatusForbidden)
	})
	for query, region := range map[string]string{"": "us-east-1", "?region=far&endpoint=" + server.URL + "/": "far"} {
		refused(t, "s3://bucket/a prefix"+query, "it answered Forbidden")
		r := <-asked
		assert.Regexp(t, "^/bucket/a prefix/probes/", r.URL.Path)
		assert.Contains(t, r.Header.Get("Authorization"), "/"+region+"/s3/")
	}
	for query, want := range map[string]string{
		"secret=" + secret: `the parameter "secret", and takes only region, endpoint`,
		"endpoint=" + server.Listener.Addr().String():   "written as http://HOST:PORT",
		"endpoint=" + server.URL + "%3Ftoken=" + secret: "written as http://HOST:PORT",
		"use_path_style=" + secret:                      "must be true or false",
	} {
		refused(t, "s3://bucket?"+query, want)
	}
}
