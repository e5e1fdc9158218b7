package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

type chatRequest struct {
	Model    string
	Stream   bool
	Messages []struct{ Content json.RawMessage }
}

func (r chatRequest) prompt() string {
	var texts []string
	for _, message := range r.Messages {
		var text string
		if json.Unmarshal(message.Content, &text) != nil {
			text = string(message.Content)
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, "\n")
}

type completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitempty"`
}

type choice struct {
	Index        int      `json:"index"`
	Delta        *message `json:"delta,omitempty"`
	Message      *message `json:"message,omitempty"`
	FinishReason string   `json:"finish_reason,omitempty"`
}

type message struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

type usage struct {
	Input  int `json:"prompt_tokens"`
	Output int `json:"completion_tokens"`
	Total  int `json:"total_tokens"`
}

func used(tokens int) *usage { return &usage{InputTokens, tokens, InputTokens + tokens} }

func (s *Server) complete(w http.ResponseWriter, r *http.Request) {
	var request chatRequest
	body, err := io.ReadAll(r.Body)
	if err = cmp.Or(err, json.Unmarshal(body, &request)); err != nil {
		Refusal(http.StatusBadRequest, "invalid_request", err.Error()).send(w)
		return
	}
	call := Call{Name: request.Model, Body: body, Header: r.Header, Prompt: request.prompt(), Start: time.Now()}
	end := s.begin(r.Context(), &s.modelCalls, call)
	defer end()
	respond := Stream.sendWhole
	if request.Stream {
		respond = Stream.sendEvents
	}
	switch reply := s.nextReply(call).(type) {
	case Raw:
		reply.send(w)
	case Text:
		respond(Say(reply), r.Context(), w, call, end)
	case Stream:
		respond(reply, r.Context(), w, call, end)
	}
}

// sendEvents logs the end before the end marker, on which a client may hang up.
func (s Stream) sendEvents(ctx context.Context, w http.ResponseWriter, call Call, end func()) {
	w.Header().Set("Content-Type", "text/event-stream")
	event := func(total *usage, choices ...choice) {
		fmt.Fprintf(w, "data: %s\n\n", encode(completion{"rig", "chat.completion.chunk", call.Name, append([]choice{}, choices...), total}))
	}
	tokens, err := s.pace(ctx, call.Start, w.(http.Flusher).Flush, func(token string) {
		event(nil, choice{Delta: &message{Content: token}})
	})
	if end(); err != nil || s.Cut {
		return
	}
	event(nil, choice{Delta: &message{}, FinishReason: cmp.Or(s.FinishReason, "stop")})
	event(used(tokens))
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func (s Stream) sendWhole(ctx context.Context, w http.ResponseWriter, call Call, end func()) {
	var text strings.Builder
	tokens, err := s.pace(ctx, call.Start, func() {}, func(token string) { text.WriteString(token) })
	if end(); err != nil || s.Cut {
		panic(http.ErrAbortHandler)
	}
	whole := choice{Message: &message{"assistant", text.String()}, FinishReason: cmp.Or(s.FinishReason, "stop")}
	Raw{Status: http.StatusOK, Body: encode(completion{"rig", "chat.completion", call.Name, []choice{whole}, used(tokens)})}.send(w)
}

// pace emits each token when it is due, and flushes before every wait.
func (s Stream) pace(ctx context.Context, start time.Time, flush func(), emit func(string)) (tokens int, err error) {
	due := start.Add(s.FirstToken)
	wait := func(d time.Duration) error {
		if due = due.Add(d); time.Until(due) > 0 {
			flush()
		}
		return Sleep(ctx, time.Until(due))
	}
	for _, part := range s.Parts {
		switch part := part.(type) {
		case Text:
			for token := range slices.Chunk([]rune(string(part)), RunesPerToken) {
				if err := wait(s.PerToken); err != nil {
					return tokens, err
				}
				emit(string(token))
				tokens++
			}
		case Pause:
			err = wait(time.Duration(part))
		case *Gate:
			flush()
			err = part.Wait(ctx)
			due = time.Now()
		}
		if err != nil {
			break
		}
	}
	return tokens, err
}
