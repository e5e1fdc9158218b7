package provider

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

func TestErrorStatuses(t *testing.T) {
	cases := []struct {
		name   string
		status int
		body   string
		want   class
		code   string
	}{
		{"no quota by code", 429, `{"error":{"code":"insufficient_quota"}}`, noCredit, "insufficient_quota"},
		{"no quota by type", 429, `{"error":{"code":"rate_limit_exceeded","type":"insufficient_quota"}}`, noCredit, "rate_limit_exceeded"},
		{"Gemini's billing wording", 429, `[{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","message":"canary: check your plan and billing"}}]`, rateLimited, ""},
		{"spend limit", 429, `{"type":"error","error":{"type":"rate_limit_error","message":"canary monthly spend limit"}}`, noCredit, "rate_limit_error"},
		{"rate limit", 429, `{"type":"error","error":{"type":"rate_limit_error","message":"canary"}}`, rateLimited, "rate_limit_error"},
		{"no credit as a 400", 400, `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, noCredit, "invalid_request_error"},
		{"billing_error", 402, `{"error":{"type":"billing_error"}}`, noCredit, "billing_error"},
		{"bare 402", 402, ``, noCredit, ""},
		{"too large for the limit", 413, `{"error":{"type":"tokens","code":"rate_limit_exceeded"}}`, tooLarge, "rate_limit_exceeded"},
		{"over the limit for now", 429, `{"error":{"type":"tokens","code":"rate_limit_exceeded"}}`, rateLimited, "rate_limit_exceeded"},
		{"too large, as a 429", 429, `{"error":{"code":"rate_limit_exceeded","message":"Request too large for canary"}}`, tooLarge, "rate_limit_exceeded"},
		{"more than the whole limit", 429, `{"error":{"message":"Limit 6000, Used 0, Requested 9000"}}`, tooLarge, ""},
		{"less than the whole limit", 429, `{"error":{"message":"Limit 6000, Used 5000, Requested 2000"}}`, rateLimited, ""},
		{"no quota at all", 429, `[{"error":{"status":"RESOURCE_EXHAUSTED","message":"free_tier_requests, limit: 0, model: canary"}}]`, noQuota, ""},
		{"a small quota", 429, `{"error":{"message":"limit: 0.5 a second, limit: 10"}}`, rateLimited, ""},
		{"a spent budget", 429, `{"error":{"type":"budget_exceeded","code":"429"}}`, noCredit, "budget_exceeded"},
		{"a spent budget as a 400", 400, `{"error":{"type":"budget_exceeded","code":"400"}}`, noCredit, "budget_exceeded"},
		{"a spent budget in words", 429, `{"error":{"message":"Budget has been exceeded! canary"}}`, noCredit, ""},
		{"upstream limit", 429, `{"error":{"code":429,"message":"generic","metadata":{"raw":"canary"}}}`, rateLimited, ""},
		{"typed metadata", 400, `{"error":{"code":400,"metadata":{"error_type":"context_length_exceeded"}}}`, overflow, "context_length_exceeded"},
		{"408", 408, ``, timedOut, ""},
		{"409", 409, ``, serverFailed, ""},
		{"504", 504, ``, serverFailed, ""},
		{"timeout_error", 504, `{"error":{"type":"timeout_error"}}`, timedOut, "timeout_error"},
		{"overloaded", 529, `{"type":"error","error":{"type":"overloaded_error"}}`, overloaded, "overloaded_error"},
		{"loading", 503, `{"error":{"code":503,"type":"unavailable_error"}}`, overloaded, ""},
		{"string error", 503, `{"error":"canary"}`, overloaded, ""},
		{"overflow as a 400", 400, `{"error":{"type":"exceed_context_size_error","n_prompt_tokens":900,"n_ctx":512}}`, overflow, ""},
		{"overflow as a 500", 500, `{"error":{"code":500,"type":"exceed_context_size_error"}}`, overflow, ""},
		{"overflow in words", 400, `{"error":{"message":"prompt is too long"}}`, overflow, ""},
		{"cache contention", 500, `{"error":{"type":"server_error","message":"Context size has been exceeded"}}`, serverFailed, "server_error"},
		{"CDN page", 403, `<html>canary</html>`, forbidden, ""},
		{"proxy page", 502, `<html>canary</html>`, serverFailed, ""},
		{"content filter", 400, `{"error":{"code":"content_filter","type":null}}`, filtered, "content_filter"},
		{"a parameter that was not sent", 400, `{"error":{"code":"unsupported_parameter","param":"stop"}}`, badRequest, "unsupported_parameter"},
		{"temperature that was not sent", 400, `{"error":{"code":"unsupported_value","param":"temperature"}}`, badRequest, "unsupported_value"},
		{"bad key", 401, `{"error":{"type":"invalid_request_error","code":"invalid_api_key"}}`, badKey, "invalid_api_key"},
		{"bad key as a 400", 400, `[{"error":{"code":400,"message":"API key not valid","status":"INVALID_ARGUMENT"}}]`, badKey, ""},
		{"no such model", 404, `{"error":{"code":"model_not_found"}}`, notFound, "model_not_found"},
		{"unfamiliar code", 401, `{"error":{"code":"canary","type":"authentication_error"}}`, badKey, "authentication_error"},
		{"a code outranks the status", 500, `{"error":{"type":"rate_limit_error"}}`, rateLimited, "rate_limit_error"},
		{"a vague code does not", 429, `{"error":{"type":"invalid_request_error"}}`, rateLimited, "invalid_request_error"},
		{"wording does not", 500, `{"error":{"message":"insufficient_quota, spend limit, api key"}}`, serverFailed, ""},
		{"a vendor's number", 429, `{"error":{"code":"1302"}}`, rateLimited, ""},
		{"odd types", 429, `{"error":{"code":null,"loc":7,"param":{},"message":{"a":1},"type":"insufficient_quota"}}`, noCredit, "insufficient_quota"},
		{"framed as an event", 429, "data: {\"error\":{\"code\":\"insufficient_quota\"}}\n\n", noCredit, "insufficient_quota"},
		{"cut JSON", 500, `{"error":{"co`, serverFailed, ""},
	}
	eachAPI(t, func(t *testing.T, api string, _ script) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				server := serve(t, answer{status: c.status, body: c.body})
				result := call(t, server.model(api), question)
				require.Equal(t, c.want.reason, result.Reason)
				assert.Contains(t, result.Failure.SafeMessage, c.want.message)
				assert.Equal(t, plait.KindHTTPStatus, result.Failure.Kind)
				assert.Equal(t, c.status, result.Failure.StatusCode)
				assert.Equal(t, c.code, result.Failure.ProviderErrorCode)
				assert.Equal(t, c.body, result.Envelope)
				assert.NotContains(t, string(jsonx.Must(result.Failure)), "canary")
				assert.Len(t, server.seen(), 1)
			})
		}
	})
}

func TestShouldRetryHeader(t *testing.T) {
	for _, c := range []struct {
		status       int
		body, header string
		want         plait.Reason
	}{
		{529, `{"error":{"type":"overloaded_error"}}`, "true", plait.ReasonTransient},
		{400, ``, "true", plait.ReasonTransient},
		{429, ``, "true", plait.ReasonRateLimit},
		{500, ``, "false", plait.ReasonPermanent},
		{429, `{"error":{"code":"insufficient_quota"}}`, "true", plait.ReasonPermanent},
	} {
		server := serve(t, answer{c.status, c.body, map[string]string{"X-Should-Retry": c.header}})
		assert.Equal(t, c.want, call(t, server.model(apiAnthropic), question).Reason, "%v", c)
	}
}

func TestRetryDelays(t *testing.T) {
	const retryInfo = `{"error":{"status":"RESOURCE_EXHAUSTED","details":[{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"7.5s"}]}}`
	eachAPI(t, func(t *testing.T, api string, _ script) {
		for want, a := range map[time.Duration]answer{
			0:                       {429, "", map[string]string{"Retry-After": "NaN"}},
			250 * time.Millisecond:  {429, "", map[string]string{"Retry-After-Ms": "250", "Retry-After": "9"}},
			1500 * time.Millisecond: {503, "", map[string]string{"Retry-After": "1.5"}},
			2 * time.Second:         {200, `{"error":{"code":429}}`, map[string]string{"Retry-After": "2"}},
			24 * time.Hour:          {429, "", map[string]string{"Retry-After": "86400"}},
			7500 * time.Millisecond: {429, retryInfo, nil},
		} {
			assert.Equal(t, want, call(t, serve(t, a).model(api), question).RetryAfter)
		}
	})
}

func TestEnvelopesAreBoundedAndHoldNoCredentials(t *testing.T) {
	padding := strings.Repeat("x", maxEnvelopeBytes-60)
	server := serve(t, answer{status: http.StatusUnauthorized, body: "hunter22 key=abcdef " + padding + strings.Repeat(testKey, 9999)})
	base := strings.Replace(server.URL, "://", "://me:hunter22@", 1) + "/v1?key=abcdef"
	result := call(t, New(Config{BaseURL: base, APIKey: testKey}), question)

	assert.LessOrEqual(t, len(result.Envelope), maxEnvelopeBytes)
	assert.NotRegexp(t, "sk-|hunter|abcdef", result.Envelope+result.Failure.SafeMessage+result.Err.Error())
	assert.Equal(t, jsonx.SHA256(result.Envelope), result.Failure.EnvelopeSHA256)
}
