package provider

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func tuned(maxTokens int, temperature float64) plait.ModelRequest {
	request := question
	request.MaxTokens, request.Temperature = maxTokens, &temperature
	return request
}

var (
	noMaxTokens   = answer{status: 400, body: `{"error":{"code":"unsupported_parameter","param":"max_tokens"}}`}
	noTemperature = answer{status: 400, body: `{"error":{"code":"unsupported_value","param":"temperature"}}`}
)

func TestARejectedOptionIsDroppedAndRemembered(t *testing.T) {
	for _, c := range []struct {
		name, api     string
		maxTokens     int
		refusal       answer
		gone, instead string
	}{
		{"max_tokens", apiOpenAI, 9, noMaxTokens, `"max_tokens"`, `"max_completion_tokens":9`},
		{"max_tokens in words", apiOpenAI, 9, answer{status: 400, body: `{"error":{"message":"'max_tokens' is not supported with this model"}}`},
			`"max_tokens"`, `"max_completion_tokens":9`},
		{"temperature", apiOpenAI, 9, noTemperature, "temperature", `"max_tokens":9`},
		{"stream_options", apiOpenAI, 9, answer{status: 422, body: `{"message":{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"]}]}}`},
			"stream_options", `"stream":true`},
		{"stream_options in plain text", apiOpenAI, 9, answer{status: 400, body: `unknown field stream_options`}, "stream_options", `"stream":true`},
		{"inside a 200", apiOpenAI, 9, answer{body: data(`{"error":{"code":400,"metadata":{"raw":"no temperature"}}}`)}, "temperature", ""},
		{"stream", apiOpenAI, 9, answer{status: 400, body: `{"error":{"code":"unsupported_value","param":"stream"}}`}, "stream", ""},
		{"temperature", apiAnthropic, 9, answer{status: 400, body: `{"error":{"type":"invalid_request_error","message":"temperature is deprecated"}}`},
			"temperature", "cache_control"},
		{"cache_control", apiAnthropic, 9, answer{status: 400, body: `{"error":{"message":"system.0.cache_control: Extra inputs are not permitted"}}`},
			"cache_control", "Be brief."},
		{"our default max_tokens", apiAnthropic, 0, answer{status: 400, body: `{"error":{"message":"max_tokens: 16384 > 4096"}}`}, "16384", `"max_tokens":4096`},
	} {
		t.Run(c.api+"/"+c.name, func(t *testing.T) {
			server := serve(t, c.refusal, answer{body: script(c.api).whole("a")})
			model, request := server.model(c.api), tuned(c.maxTokens, 0.2)
			other := request
			other.Model = "other"
			for _, r := range []plait.ModelRequest{request, request, other} {
				require.Nil(t, call(t, model, r).Failure)
			}
			sent := server.seen()
			require.Len(t, sent, 4)
			assert.Contains(t, sent[0].body, c.gone)
			assert.NotContains(t, sent[1].body, c.gone)
			assert.Contains(t, sent[1].body, c.instead)
			assert.Equal(t, sent[1].body, sent[2].body, "remembered")
			assert.Contains(t, sent[3].body, c.gone, "for that model only")
		})
	}
}

func TestOtherErrorsAreNotResent(t *testing.T) {
	for name, a := range map[string]answer{
		"the cap is too high":  {status: 400, body: `{"error":{"code":"invalid_value","param":"max_tokens","message":"max_tokens is too large"}}`},
		"another field":        {status: 400, body: `{"error":{"param":"messages","message":"cannot talk of temperature"}}`},
		"the request is shown": {status: 422, body: `{"detail":[{"msg":"bad role","input":{"stream_options":{},"temperature":0.2}}]}`},
		"stream in prose":      {status: 400, body: `{"error":{"message":"upstream said no"}}`},
		"a server error":       {status: 500, body: `{"error":{"param":"temperature"}}`},
		"text has gone out":    {body: script(apiOpenAI).text("a") + data(`{"error":{"code":400,"param":"temperature"}}`)},
	} {
		server := serve(t, a)
		assert.NotNil(t, call(t, server.model(apiOpenAI), tuned(9, 0.2)).Failure, name)
		assert.Len(t, server.seen(), 1, name)
	}
}

func TestEachOptionIsDroppedOnce(t *testing.T) {
	server := serve(t, noMaxTokens, noTemperature, noTemperature, answer{body: script(apiOpenAI).whole("a")})
	model := server.model(apiOpenAI)
	assert.Equal(t, plait.ReasonPermanent, call(t, model, tuned(9, 0.2)).Reason)
	require.Len(t, server.seen(), 3)

	call(t, model, tuned(9, 0.2))
	assert.Equal(t, server.seen()[0].body, server.seen()[3].body, "what did not help is forgotten")
}

func TestARejectionOutlivesATransientFailure(t *testing.T) {
	server := serve(t, noTemperature, answer{status: 503}, answer{body: script(apiOpenAI).whole("a")})
	model := server.model(apiOpenAI)
	assert.Equal(t, plait.ReasonTransient, call(t, model, tuned(9, 7)).Reason)
	call(t, model, tuned(9, 7))
	call(t, model, tuned(9, 1))
	assert.NotContains(t, server.seen()[2].body, "temperature")
	assert.Contains(t, server.seen()[3].body, `"temperature":1`, "another value may be fine")
}

func TestOneLongPromptDoesNotLowerTheDefaultCap(t *testing.T) {
	server := serve(t, answer{status: 400, body: `{"error":{"message":"input length and max_tokens exceed context limit"}}`},
		answer{body: script(apiAnthropic).whole("a")})
	model := server.model(apiAnthropic)
	assert.Nil(t, call(t, model, question).Failure)
	call(t, model, question)
	assert.Contains(t, server.seen()[1].body, `"max_tokens":4096`)
	assert.Contains(t, server.seen()[2].body, `"max_tokens":16384`)
}

func TestCreditForAShorterReplyIsUsed(t *testing.T) {
	short := func(words string) answer {
		return answer{status: 402, body: `{"error":{"code":402,"message":"This request requires more credits, or fewer max_tokens.` + words + `"}}`}
	}
	for words, want := range map[string]string{" It can only afford 3000.": "3000", " It can only afford 90000.": "16384", "": "4096"} {
		server := serve(t, short(words), fine)
		require.Nil(t, call(t, server.model(apiOpenAI), question).Failure)
		assert.Equal(t, want, string(fieldsOf(t, server.seen()[1])["max_tokens"]))
	}
	for _, c := range []struct {
		words               string
		maxTokens, requests int
	}{{" It can only afford 12.", 0, 1}, {" It can only afford 3000.", 9000, 1}, {"", 0, 2}} {
		server := serve(t, short(c.words))
		assert.Contains(t, call(t, server.model(apiOpenAI), tuned(c.maxTokens, 0)).Failure.SafeMessage, "lower max_tokens")
		assert.Len(t, server.seen(), c.requests)
	}
}
