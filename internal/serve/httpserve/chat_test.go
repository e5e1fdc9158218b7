package httpserve

import (
	"encoding/json"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/starter"
)

func TestAChatBecomesARequest(t *testing.T) {
	_, got, err := parseChat(request("POST /", `{"model": "a", "temperature": 0, "n": 1, "tools": [], "response_format": {"type": "text"}, "stream": true, "messages": [
		{"role": "developer", "content": "Be brief."}, {"role": "user", "name": "ada", "content": "Hi"}, {"role": "assistant", "content": "Hello", "refusal": null},
		{"role": "user", "content": [{"type": "text", "text": "one"}, {"type": "text", "text": "two"}]}]}`, `Plait-Context: {"id": 9223372036854775807}`))
	require.NoError(t, err)
	assert.Equal(t, plait.Request{
		Agent: "a", Input: "one\ntwo", Stream: true, Context: &plait.Context{"id": json.Number("9223372036854775807")},
		Messages: &plait.Messages{{Role: "system", Content: "Be brief."}, {Role: "user", Content: "Hi"}, {Role: "assistant", Content: "Hello"}},
	}, got)
}

func TestWhatAChatCannotMeanIsRefused(t *testing.T) {
	const plain = `{"model": "a", "messages": [{"role": "user", "content": "q"}]`
	for fields, says := range map[string]string{
		`"model": ""`:    "/v1/models",
		`"messages": []`: "must end with",
		`"messages": [{"role": "assistant", "content": "x"}]`:                "must end with",
		`"messages": [{"role": "tool"}, {"role": "user", "content": "q"}]`:   "messages[0]: the role",
		`"messages": [{"role": "user", "content": [{"type": "image_url"}]}]`: "only text",
		`"messages": [{"role": "user", "content": 7}]`:                       "must be a string",
		`"messages": [{"role": "user", "content": " "}]`:                     "the last message is empty",
		`"tools": [{"type": "function"}]`:                                    "its own tools",
		`"stream": "true"`:                                                   `in "stream", expected`,
		`"n": 2`:                                                             "one answer",
		`"n": {}`:                                                            "one answer",
		`"response_format": {"type": "json_object"}`:                         "output_schema",
		`"context": {}`:                                                      "Plait-Context",
		`"approval": "deny"`:                                                 "POST /v1/runs",
		`"controls": {"read_only": true}`:                                    "POST /v1/runs",
	} {
		_, _, err := parseChat(request("POST /", plain+", "+fields+"}"))
		assert.ErrorContains(t, err, says, fields)
	}
	for _, headers := range [][]string{{"Plait-Context: id=7"}, {"Plait-Context: {\"id\": \"Zo\xeb\"}"}, {"Plait-Context: {}", `Plait-Context: {"id": 7}`}} {
		_, _, err := parseChat(request("POST /", plain+"}", headers...))
		assert.ErrorContains(t, err, "one JSON object")
	}
}

func TestAnIdempotencyKeyIsItsTokensOwn(t *testing.T) {
	ids := map[string]bool{}
	for _, sent := range [][2]string{{"shop", "1"}, {"shop", "1"}, {"shop", "2"}, {"desk", "1"}, {"sho", "p1"}} {
		id, err := completionID(request("POST /", "", "Idempotency-Key: "+sent[1]), sent[0])
		require.NoError(t, err)
		ids[id] = true
	}
	assert.Len(t, ids, 4)
}

func TestChunksAddUpToTheAnswerOrEndInAnError(t *testing.T) {
	for _, tc := range []struct{ deltas, answer, text, failure string }{
		{"It |ships", "It ships", "It ships", ""},
		{"It sh|!|It| ships| today", "It ships today", "It ships today", ""},
		{"It is lost|!|It ships", "It ships", "It is lost", "Its answer is: It ships"},
		{"It ships today|!|It ships", "It ships", "It ships today", "Its answer is: It ships"},
		{"It|!", "", "It", "failed"},
	} {
		w := httptest.NewRecorder()
		c := newChunker(w, completion{}, true)
		for delta := range strings.SplitSeq(tc.deltas, "|") {
			c.take(starter.Event{Type: map[bool]starter.EventType{false: starter.EventAnswerDelta, true: starter.EventAnswerReset}[delta == "!"], Text: delta}, access.Anyone())
		}
		status := map[bool]plait.Status{false: plait.StatusOK, true: plait.StatusError}[tc.answer == ""]
		c.take(starter.Event{Type: starter.EventResult, Result: &plait.Result{Status: status, FinalAnswer: tc.answer}}, access.Anyone())

		var text, failure string
		for line := range strings.Lines(w.Body.String()) {
			var chunk struct {
				Choices []choice
				Error   problem
			}
			_ = json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &chunk)
			for _, choice := range chunk.Choices {
				text += choice.Delta.Content
			}
			failure += chunk.Error.Message
		}
		assert.Equal(t, tc.text, text)
		assert.Contains(t, failure, tc.failure)
		for _, end := range []string{`"finish_reason":"stop"`, `"usage"`, "[DONE]"} {
			assert.Equal(t, tc.failure == "", strings.Contains(w.Body.String(), end), "%s in %s", end, w.Body)
		}
	}
}
