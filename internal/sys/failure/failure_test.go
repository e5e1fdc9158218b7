package failure

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

func TestFromModel(t *testing.T) {
	for _, c := range []struct {
		name   string
		err    plait.ModelError
		reason plait.Reason
		want   plait.Failure
	}{
		{"classified",
			plait.ModelError{Reason: plait.ReasonRateLimit, Message: "slow\ndown", StatusCode: 429, ProviderCode: "rate_limit_error", Envelope: "words"},
			plait.ReasonRateLimit,
			plait.Failure{Kind: plait.KindHTTPStatus, Retryable: true, SafeMessage: "slow down", StatusCode: 429, ProviderErrorCode: "rate_limit_error", EnvelopeSHA256: jsonx.SHA256("words")}},
		{"invalid output",
			plait.ModelError{Reason: plait.ReasonOutputInvalid, Message: "m", OutputMode: plait.OutputEmpty},
			plait.ReasonOutputInvalid,
			plait.Failure{Kind: plait.KindOutputInvalid, Retryable: true, SafeMessage: "m", OutputFailureMode: plait.OutputEmpty}},
		{"unfamiliar words",
			plait.ModelError{Reason: plait.ReasonPermanent, Kind: "canary", ProviderCode: "canary", OutputMode: "canary"},
			plait.ReasonPermanent,
			plait.Failure{Kind: plait.KindProviderError, SafeMessage: "the model call failed: permanent"}},
		{"unknown reason", plait.ModelError{Reason: "canary", Kind: plait.KindProtocol, Message: "m"}, plait.ReasonInternal, plait.Failure{Kind: plait.KindProtocol, SafeMessage: "m"}},
		{"no reason", plait.ModelError{Message: "m"}, plait.ReasonInternal, plait.Failure{Kind: plait.KindUnknown, SafeMessage: "m"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			reason, got := FromModel(errors.Join(io.EOF, fmt.Errorf("canary: %w", &c.err)))
			assert.Equal(t, c.reason, reason)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestMessagesAreBounded(t *testing.T) {
	_, got := FromModel(&plait.ModelError{Message: strings.Repeat("é\x1b", 900)})
	assert.LessOrEqual(t, len(got.SafeMessage), 512)
	assert.True(t, utf8.ValidString(got.SafeMessage))
	assert.NotContains(t, got.SafeMessage, "\x1b")
}

type loop struct{ next error }

func (*loop) Error() string   { return "canary" }
func (l *loop) Unwrap() error { return l.next }

// brood cannot be compared, and contains itself.
type brood []error

func (brood) Error() string     { return "canary" }
func (b brood) Unwrap() []error { return []error{b, nil, b} }

func TestUnknownErrorsKeepOnlyTheirShape(t *testing.T) {
	ring := &loop{}
	ring.next = &loop{ring}
	for _, c := range []struct {
		err   error
		nodes int
	}{{errors.New("canary"), 1}, {ring, 2}, {brood{}, 16}, {(*loop)(nil), 1}, {(*plait.ModelError)(nil), 1}, {nil, 0}} {
		reason, got := FromModel(c.err)
		assert.Equal(t, plait.ReasonInternal, reason)
		assert.Equal(t, plait.KindUnknown, got.Kind)
		assert.Len(t, got.Provenance, c.nodes)
		assert.NotContains(t, string(jsonx.Must(got)), "canary")
	}
}

func TestProvenance(t *testing.T) {
	dial := &net.OpError{Err: os.NewSyscallError("connect", syscall.EINVAL)}
	nodes := Provenance(errors.Join(dial, context.DeadlineExceeded, io.EOF, &json.SyntaxError{}, x509.UnknownAuthorityError{}))
	var outline []string
	for _, node := range nodes {
		outline = append(outline, fmt.Sprint(node.Parent, " ", node.Link, " ", node.Family))
	}
	require.Equal(t, []string{
		"-1 root other", "0 join network", "0 join context", "0 join io", "0 join json", "0 join tls", "1 unwrap syscall", "6 unwrap syscall",
	}, outline)
	assert.Equal(t, jsonx.SHA256("*net.OpError"), nodes[1].TypeSHA256)
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, c := range []struct {
		millis, value string
		want          time.Duration
	}{
		{"", "", 0},
		{"", " 2 ", 2 * time.Second},
		{"", "1.5", 1500 * time.Millisecond},
		{"250", "9", 250 * time.Millisecond},
		{"soon", "9", 9 * time.Second},
		{"-1", "9", 9 * time.Second},
		{"", "Wed, 02 Jan 2030 03:04:35 GMT", 30 * time.Second},
		{"", "Wednesday, 02-Jan-30 03:04:35 GMT", 30 * time.Second},
		{"", "Wed Jan  2 03:04:35 2030", 30 * time.Second},
		{"", "Wed, 02 Jan 2030 04:04:35 +0100", 30 * time.Second},
		{"", "2030-01-02T03:04:35Z", 30 * time.Second},
		{"", "Wed, 02 Jan 2030 03:00:00 GMT", 0},
		{"", "-3", 0},
		{"NaN", "NaN", 0},
		{"", "Inf", 0},
		{"", "soon", 0},
		{"", "1e300", longestWait},
		{"", "Fri, 31 Dec 9999 23:59:59 GMT", longestWait},
	} {
		header := http.Header{"Retry-After-Ms": {c.millis}, "Retry-After": {c.value}}
		assert.Equal(t, c.want, RetryAfter(header, now), "%v", header)
	}
}
