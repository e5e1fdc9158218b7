package provider

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/model/wire"
)

func fieldsOf(t *testing.T, request seen) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(request.body), &fields))
	return fields
}

func TestSettingsGoInEachAPIsOwnField(t *testing.T) {
	const grammar, sent = `root ::= "root ::= x"`, `"root ::= \"root ::= x\""`
	const off, on = `{"enable_thinking":false}`, `{"enable_thinking":true}`
	type fields map[string]string // an empty value must be absent
	for name, c := range map[string]struct {
		config  Config
		request plait.ModelRequest
		want    fields
	}{
		"openai": {Config{}, plait.ModelRequest{Effort: "low", Seed: new(0), Grammar: grammar},
			fields{"reasoning_effort": `"low"`, "seed": "0", "grammar": "", "chat_template_kwargs": ""}},
		"anthropic": {Config{API: apiAnthropic}, plait.ModelRequest{Effort: "low", Seed: new(7)},
			fields{"output_config": `{"effort":"low"}`, "seed": "", "reasoning_effort": "", "thinking": ""}},
		"anthropic, no effort": {Config{API: apiAnthropic}, plait.ModelRequest{Effort: "none"},
			fields{"output_config": "", "thinking": `{"type":"disabled"}`}},
		"llama.cpp": {Config{Grammar: wire.GrammarLlamaCpp}, plait.ModelRequest{Grammar: grammar},
			fields{"grammar": sent, "chat_template_kwargs": off, "structured_outputs": ""}},
		"llama.cpp, free text": {Config{Grammar: wire.GrammarLlamaCpp}, plait.ModelRequest{}, fields{"grammar": "", "chat_template_kwargs": ""}},
		"llama.cpp, no effort": {Config{Grammar: wire.GrammarNone}, plait.ModelRequest{Effort: "none", Grammar: grammar},
			fields{"grammar": "", "chat_template_kwargs": off}},
		"llama.cpp, thinking": {Config{Grammar: wire.GrammarLlamaCpp}, plait.ModelRequest{Effort: "high"}, fields{"chat_template_kwargs": on}},
		"vLLM": {Config{Grammar: wire.GrammarVLLM}, plait.ModelRequest{Grammar: grammar},
			fields{"structured_outputs": `{"grammar":` + sent + `}`, "chat_template_kwargs": off, "grammar": ""}},
		"extra_body wins, merges and removes": {Config{Grammar: wire.GrammarLlamaCpp}, plait.ModelRequest{Grammar: grammar, Seed: new(1),
			ExtraBody: []byte(`{"seed":9007199254740993,"stream_options":null,"chat_template_kwargs":{"x":[1]}}`)},
			fields{"seed": "9007199254740993", "stream_options": "", "chat_template_kwargs": `{"enable_thinking":false,"x":[1]}`, "stream": "true"}},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, answer{body: script(c.config.API).whole("a")})
			c.config.BaseURL, c.request.Messages = server.URL, question.Messages
			require.Nil(t, call(t, New(c.config), c.request).Failure)
			got := fieldsOf(t, server.seen()[0])
			for field, want := range c.want {
				assert.Equal(t, want, string(got[field]), field)
			}
		})
	}
}

func TestEffortOpensTheGrammarToThinking(t *testing.T) {
	server := serve(t, answer{body: script(apiOpenAI).whole("a")})
	request := question
	request.Effort, request.Grammar = "low", "root-step ::= \"root ::=\"\nroot ::= root-step+\n"
	call(t, New(Config{BaseURL: server.URL, Grammar: wire.GrammarLlamaCpp}), request)
	var grammar string
	require.NoError(t, json.Unmarshal(fieldsOf(t, server.seen()[0])["grammar"], &grammar))
	assert.Regexp(t, `^root ::= thinking-block\? after-thinking\nthinking-block ::= "<think>" .*\nroot-step ::= "root ::="\nafter-thinking ::= root-step\+\n$`, grammar)
}

func TestAGrammarThatDoesNotParseCostsOnlyItself(t *testing.T) {
	server := serve(t, answer{status: 400, body: `{"error":{"code":400,"message":"Failed to parse grammar"}}`}, answer{body: script(apiOpenAI).whole("a")})
	model, request := New(Config{BaseURL: server.URL, Grammar: wire.GrammarLlamaCpp}), question
	for _, request.Grammar = range []string{"root ::= (", `root ::= "a"`} {
		require.Nil(t, call(t, model, request).Failure)
	}
	assert.NotContains(t, server.seen()[1].body, "grammar")
	assert.Contains(t, server.seen()[2].body, "grammar")
}

func TestHeadersWinOverOurs(t *testing.T) {
	server := serve(t, answer{body: script(apiOpenAI).whole("a")})
	call(t, New(Config{BaseURL: server.URL, APIKey: testKey, Headers: map[string]string{"x-team": " blue\n", "authorization": "Basic eA=="}}), question)
	assert.Equal(t, "blue", server.seen()[0].header.Get("X-Team"))
	assert.Equal(t, []string{"Basic eA=="}, server.seen()[0].header.Values("Authorization"))

	result := call(t, New(Config{BaseURL: server.URL, Headers: map[string]string{"X-Team": "a\r\nX-Admin: 1"}}), question)
	assert.Equal(t, plait.ReasonPermanent, result.Reason)
	assert.Contains(t, result.Failure.SafeMessage, "X-Team")
}
