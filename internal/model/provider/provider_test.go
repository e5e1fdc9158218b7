package provider

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func TestRequests(t *testing.T) {
	repair := plait.ModelRequest{Model: "m", Messages: []plait.Message{{Role: "assistant", Content: " "}}}
	turns := plait.ModelRequest{Model: "m", Prefix: 1, Messages: []plait.Message{{Role: "user", Content: "a"}, {Role: "assistant", Content: "b"}}}
	const user = `{"role":"user","content":"Hi <you>"}`
	const chat = `"model":"m","stream":true,"stream_options":{"include_usage":true},"messages":`
	const system = `"model":"m","stream":true,"system":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}]`
	for _, c := range []struct {
		api     string
		request plait.ModelRequest
		want    string
	}{
		{apiOpenAI, question, `{` + chat + `[{"role":"system","content":"Be brief."},` + user + `]}`},
		{apiOpenAI, tuned(9, 0), `{` + chat + `[{"role":"system","content":"Be brief."},` + user + `],"max_tokens":9,"temperature":0}`},
		{apiAnthropic, turns, `{"model":"m","stream":true,"max_tokens":16384,"messages":[
			{"role":"user","content":[{"type":"text","text":"a","cache_control":{"type":"ephemeral"}}]},{"role":"assistant","content":"b"}]}`},
		{apiOpenAI, repair, `{` + chat + `[{"role":"assistant","content":"(empty)"}]}`},
		{apiAnthropic, question, `{` + system + `,"messages":[` + user + `],"max_tokens":16384}`},
		{apiAnthropic, tuned(9, 0), `{` + system + `,"messages":[` + user + `],"max_tokens":9,"temperature":0}`},
		{apiAnthropic, repair, `{"model":"m","stream":true,"messages":[{"role":"assistant","content":"(empty)"}],"max_tokens":16384}`},
	} {
		server := serve(t, answer{})
		call(t, server.model(c.api), c.request)
		assert.JSONEq(t, c.want, server.seen()[0].body)
	}
}

func TestAddressesAndKeys(t *testing.T) {
	for _, c := range []struct{ api, base, key, uri, bearer, apiKey string }{
		{"", "/v1", " k\n", "/v1/chat/completions", "Bearer k", ""},
		{apiOpenAI, "/v1/?api-version=1", "", "/v1/chat/completions?api-version=1", "", ""},
		{apiOpenAI, "/v1/chat/completions", "k", "/v1/chat/completions", "Bearer k", ""},
		{apiAnthropic, "/v1/", "k", "/v1/messages", "", "k"},
	} {
		server := serve(t, answer{})
		call(t, New(Config{API: c.api, BaseURL: server.URL + c.base, APIKey: c.key}), question)
		got := server.seen()[0]
		assert.Equal(t, []string{c.uri, c.bearer, c.apiKey}, []string{got.uri, got.header.Get("Authorization"), got.header.Get("X-Api-Key")})
		assert.Equal(t, c.api == apiAnthropic, got.header.Get("Anthropic-Version") != "")
	}
}

func TestBadSettingsFailForGood(t *testing.T) {
	server := serve(t, answer{})
	for _, c := range []struct {
		config Config
		want   string
	}{
		{Config{API: "grpc", BaseURL: server.URL}, "anthropic or openai"},
		{Config{}, "base URL"},
		{Config{BaseURL: "model.test:80/v1"}, "base URL"},
		{Config{BaseURL: "http://me:canary@model test/v1"}, "base URL"},
		{Config{BaseURL: server.URL, APIKey: "canary\nX: y"}, "line break"},
		{Config{BaseURL: server.URL}, "temperature"},
	} {
		result := call(t, New(c.config), tuned(0, math.NaN()))
		require.Equal(t, plait.ReasonPermanent, result.Reason)
		assert.Contains(t, result.Failure.SafeMessage, c.want)
		assert.NotContains(t, result.Failure.SafeMessage+result.Envelope, "canary")
	}
	assert.Empty(t, server.seen())
}
