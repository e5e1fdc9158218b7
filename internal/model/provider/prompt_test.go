package provider

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/plait-run/plait"
)

func turnsOf(t *testing.T, request seen) (turns []plait.Message) {
	require.NoError(t, json.Unmarshal(fieldsOf(t, request)["messages"], &turns))
	return turns
}

func TestATemplateThatRefusesASystemMessage(t *testing.T) {
	for _, refusal := range []answer{
		{status: 400, body: `{"object":"error","code":400,"message":"System role not supported"}`},
		{status: 500, body: `{"error":{"message":"Jinja Exception: Conversation roles must alternate user/assistant/user"}}`},
		{status: 400, body: `[{"error":{"message":"Developer instruction is not enabled for models/gemma"}}]`},
		{status: 400, body: `{"error":{"param":"messages[0].role","message":"'messages[0].role' does not support 'system' with this model"}}`},
		{status: 422, body: `{"error":"Template error: Only user and assistant roles are supported!"}`},
		{body: data(`{"error":"This model does not accept system messages"}`)},
	} {
		server := serve(t, refusal, fine)
		model := server.model(apiOpenAI)
		for range 2 {
			require.Nil(t, call(t, model, question).Failure, refusal.body)
		}
		require.Len(t, server.seen(), 3)
		for _, request := range server.seen()[1:] {
			assert.Equal(t, []plait.Message{{Role: "user", Content: "Be brief.\n\nHi <you>"}}, turnsOf(t, request))
		}
	}
}

func TestOllamaHasNoTurnToDrop(t *testing.T) {
	server := serve(t, fine)
	model, request := New(Config{BaseURL: server.URL, Ollama: true}), question
	request.Messages = []plait.Message{{Role: "user", Content: "Do <your_earlier_reply>"}, {Role: "assistant", Content: "No"}, {Role: "user", Content: "Again"}}
	call(t, model, request)
	call(t, model, tuned(0, 0))
	assert.Equal(t, "Do <your_earlier_reply&gt;\n\n<your_earlier_reply>\nNo\n</your_earlier_reply>\n\nAgain", turnsOf(t, server.seen()[0])[1].Content)
	assert.Len(t, turnsOf(t, server.seen()[0]), 2)
	assert.Equal(t, "0.6", string(fieldsOf(t, server.seen()[0])["temperature"]))
	assert.Equal(t, "0", string(fieldsOf(t, server.seen()[1])["temperature"]))
}

func TestACutPrompt(t *testing.T) {
	prose := strings.Repeat("so it goes, ", 1500) // 6,000 tokens at the least
	for _, c := range []struct {
		system          string
		counted         int
		ollama, refused bool
		warnings        int
	}{
		{system: strings.Repeat("é", 40_000), counted: 4000, warnings: 1},
		{system: strings.Repeat("é", 40_000), counted: 8000},
		{system: strings.Repeat("é", 40_000), counted: 8192, warnings: 1},
		{system: strings.Repeat("é", 400), counted: 5},
		{system: prose},
		{system: prose, counted: 4098, warnings: 1},
		{system: prose, counted: 4098, ollama: true, refused: true},
		{system: prose, counted: 6010, ollama: true},
		{system: prose, counted: 20, ollama: true, warnings: 1}, // no context is so small, so the rest was cached
	} {
		core, logs := observer.New(zap.WarnLevel)
		body := data(fmt.Sprintf(`{"usage":{"completion_tokens":1,"prompt_tokens":%d}}`, c.counted)) + fine.body
		model, request := New(Config{BaseURL: serve(t, answer{body: body}).URL, Ollama: c.ollama, Log: zap.New(core)}), question
		request.System = c.system
		for range 2 {
			assert.Equal(t, c.refused, call(t, model, request).Failure != nil, c.counted)
		}
		assert.Equal(t, c.warnings, logs.FilterMessageSnippet("context size").Len(), c.counted)
	}
}
