//go:build realmodel

package realmodel

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

func serverURL(t *testing.T) string {
	url := os.Getenv("LLAMACPP_BASE_URL")
	require.NotEmpty(t, url, "run .ci/real-model, or set LLAMACPP_BASE_URL to a server's address, ending in /v1")
	return url
}

func get(t *testing.T, url string) []byte {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return body
}

// modelName is that of the first model that the server lists.
func modelName(t *testing.T) string {
	var listed struct{ Data []struct{ ID string } }
	require.NoError(t, json.Unmarshal(get(t, serverURL(t)+"/models"), &listed))
	require.NotEmpty(t, listed.Data)
	return listed.Data[0].ID
}

// uncached counts the prompt tokens that the server has had to read so far.
func uncached(t *testing.T) int {
	metrics := get(t, strings.TrimSuffix(serverURL(t), "/v1")+"/metrics")
	found := regexp.MustCompile(`(?m)^llamacpp:prompt_tokens_total (\S+)`).FindSubmatch(metrics)
	require.NotNil(t, found, "start the server with --metrics")
	count, err := strconv.ParseFloat(string(found[1]), 64)
	require.NoError(t, err)
	return int(count)
}

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	CallID  string `json:"tool_call_id,omitempty"`
	Calls   []struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls,omitempty"`
}

// chat makes one request with the server's own tool calling. called is whether the reply ended in whole calls.
func chat(t *testing.T, messages []chatMessage, functions []bfclFunction, choice string) (_ chatMessage, called bool, _ plait.Tokens) {
	type tool struct {
		Type     string       `json:"type"`
		Function bfclFunction `json:"function"`
	}
	request := struct {
		Model       string        `json:"model"`
		Messages    []chatMessage `json:"messages"`
		Tools       []tool        `json:"tools"`
		Choice      string        `json:"tool_choice"`
		Parallel    bool          `json:"parallel_tool_calls"`
		Temperature float64       `json:"temperature"`
		MaxTokens   int           `json:"max_tokens"`
	}{Model: modelName(t), Messages: messages, Choice: choice, Parallel: true, MaxTokens: replyTokens}
	for _, f := range functions {
		request.Tools = append(request.Tools, tool{"function", f})
	}
	response, err := http.Post(serverURL(t)+"/chat/completions", "application/json", bytes.NewReader(jsonx.Must(request)))
	require.NoError(t, err)
	defer response.Body.Close()
	var reply struct {
		Choices []struct {
			Finish  string `json:"finish_reason"`
			Message chatMessage
		}
		Usage struct {
			Input  int `json:"prompt_tokens"`
			Output int `json:"completion_tokens"`
		}
		Error json.RawMessage
	}
	require.NoError(t, json.NewDecoder(response.Body).Decode(&reply))
	tokens := plait.Tokens{Input: reply.Usage.Input, Output: reply.Usage.Output}
	if len(reply.Choices) == 0 { // the server could not parse its model's reply
		t.Logf("the server answered %s", reply.Error)
		return chatMessage{}, false, tokens
	}
	t.Logf("the model wrote %+v", reply.Choices[0].Message)
	return reply.Choices[0].Message, reply.Choices[0].Finish == "tool_calls", tokens
}
