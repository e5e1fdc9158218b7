package httpserve

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/starter"
)

// chatRequest is the part of OpenAI's request that has a meaning here. The
// agent's file settles sampling, so fields such as temperature are passed over.
type chatRequest struct {
	Model         string        `json:"model"`
	Messages      []chatMessage `json:"messages"`
	Stream        bool          `json:"stream,omitempty"`
	StreamOptions streamOptions `json:"stream_options,omitzero"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage,omitempty"`
}

type chatMessage struct {
	Role string `json:"role"`
	// Content is a string, or a list of parts.
	Content json.RawMessage `json:"content"`
}

// parseChat turns a chat completion's body and headers into a request.
func parseChat(r *http.Request) (chat chatRequest, request plait.Request, err error) {
	body, err := object(r)
	if err != nil {
		return chat, request, err
	}
	if err := jsonx.Lenient(body, &chat); err != nil {
		return chat, request, malformed(err)
	}
	if err := checkMeaning(body); err != nil {
		return chat, request, err
	}
	if chat.Model == "" {
		return chat, request, invalid(`"model" must be an agent's name; /v1/models lists them`)
	}
	if len(chat.Messages) == 0 || chat.Messages[len(chat.Messages)-1].Role != "user" {
		return chat, request, invalid(`"messages" must end with one whose role is "user"`)
	}
	var messages plait.Messages
	for i, given := range chat.Messages {
		message, err := given.plain()
		if err != nil {
			return chat, request, invalid("messages[%d]: %v", i, err)
		}
		messages = append(messages, message)
	}
	last := len(messages) - 1
	request = plait.Request{Agent: chat.Model, Input: messages[last].Content, Stream: chat.Stream}
	if last > 0 {
		request.Messages = new(messages[:last])
	}
	values, err := headerContext(r)
	if err != nil {
		return chat, request, err
	} else if len(values) > 0 {
		request.Context = &values
	}
	if err := spec.CheckRequest(request); err != nil {
		return chat, request, invalid("%s", strings.Replace(spec.Coded(err, "").Message, `"input"`, "the last message", 1))
	}
	return chat, request, nil
}

// checkMeaning refuses the fields whose sender would be misled if they were passed over.
func checkMeaning(body []byte) error {
	var fields map[string]any
	_ = json.Unmarshal(body, &fields) // it has been decoded once
	tools, _ := fields["tools"].([]any)
	functions, _ := fields["functions"].([]any)
	format, _ := fields["response_format"].(map[string]any)
	switch {
	case len(tools)+len(functions) > 0:
		return invalid(`an agent calls its own tools, and never the client's; leave "tools" and "functions" out`)
	case fields["n"] != nil && fields["n"] != 1.0:
		return invalid(`a run has one answer; leave "n" out`)
	case format != nil && format["type"] != "text":
		return invalid(`the agent's output_schema gives the answer its form; leave "response_format" out`)
	case fields["context"] != nil:
		return invalid(`give "context" in the header %s, as a JSON object`, contextHeader)
	case fields["id"] != nil:
		return invalid(`in place of "id", send the header %s`, idempotencyHeader)
	}
	for field := range reflect.TypeFor[plait.Request]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if fields[name] != nil && name != "model" && name != "messages" && name != "stream" {
			return invalid("%q is a field of POST /v1/runs, and not of a chat completion", name)
		}
	}
	return nil
}

func (m chatMessage) plain() (plait.Message, error) {
	message := plait.Message{Role: m.Role}
	switch m.Role {
	case "developer":
		message.Role = "system"
	case "system", "user", "assistant":
	default:
		return message, errors.New("the role must be system, developer, user or assistant")
	}
	if len(m.Content) == 0 || json.Unmarshal(m.Content, &message.Content) == nil {
		return message, nil
	}
	var parts []struct{ Type, Text string }
	if json.Unmarshal(m.Content, &parts) != nil {
		return message, errors.New("the content must be a string, or a list of text parts")
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		if texts[i] = part.Text; part.Type != "text" {
			return message, errors.New("an agent takes only text, and no image, sound or file")
		}
	}
	message.Content = strings.Join(texts, "\n")
	return message, nil
}

const idempotencyHeader = "Idempotency-Key"

// completionID chooses the run's id. OpenAI's clients send a request again when its
// connection drops, and the first try's run may be writing. So a try that says it is
// a retry needs a key by which to find that run.
func completionID(r *http.Request, caller string) (string, error) {
	if key := r.Header.Get(idempotencyHeader); key != "" {
		return "chat-" + jsonx.SHA256(strconv.Quote(caller) + key)[:32], nil
	}
	if retries, _ := strconv.Atoi(r.Header.Get("X-Stainless-Retry-Count")); retries > 0 {
		return "", problemf(http.StatusConflict, "retry_refused", "this is the client's automatic retry, and the first try may have started a run, which goes on; "+
			"look for it before you ask again, and send the header %s, with a new value for each question, so that a retry gets the same run", idempotencyHeader)
	}
	return starter.NewID(), nil
}
