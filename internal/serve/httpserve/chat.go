package httpserve

import (
	"context"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/starter"
)

// completion is OpenAI's answer, or one chunk of it.
type completion struct {
	ID      string     `json:"id"`
	Object  string     `json:"object"`
	Created int64      `json:"created"`
	Model   string     `json:"model"`
	Choices []choice   `json:"choices"`
	Usage   *chatUsage `json:"usage,omitempty"`
}

type choice struct {
	Index        int     `json:"index"`
	Message      *speech `json:"message,omitempty"`
	Delta        *speech `json:"delta,omitempty"`
	FinishReason *string `json:"finish_reason"`
}

type speech struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

type chatUsage struct {
	PromptTokens     int            `json:"prompt_tokens"`
	CompletionTokens int            `json:"completion_tokens"`
	TotalTokens      int            `json:"total_tokens"`
	Prompt           map[string]int `json:"prompt_tokens_details"`
	Completion       map[string]int `json:"completion_tokens_details"`
}

func usageOf(u plait.Usage) *chatUsage {
	return &chatUsage{
		u.InputTokens, u.OutputTokens, u.InputTokens + u.OutputTokens,
		map[string]int{"cached_tokens": u.CachedTokens}, map[string]int{"reasoning_tokens": u.ReasoningTokens},
	}
}

// complete answers a chat completion. Once a run may exist, no error has a status that
// clients retry on their own (408, 409, 429 and 5xx), since a second run would write again.
func (s *server) complete(w http.ResponseWriter, r *http.Request, runs access.Runs) error {
	w.Header().Set("X-Should-Retry", "false")
	chat, request, err := parseChat(r)
	if err != nil {
		return err
	}
	if err := runs.MayStart(request); err != nil {
		return err
	}
	id, err := completionID(r, runs.Name)
	if err != nil {
		return err
	}
	w.Header().Set(idHeader, id)
	lost := func(err error) *problem {
		p := s.explain(r, err)
		return problemf(http.StatusFailedDependency, p.Code, "run %s may have started, so look at it before you ask again: %s", id, p.Message)
	}
	started, err := runs.Start(r.Context(), id, request)
	if err != nil {
		return lost(err)
	}
	if started.Status == plait.StatusRejected {
		return failureOf(started.Result)
	}
	answer := completion{ID: id, Object: "chat.completion", Created: time.Now().Unix(), Model: chat.Model}
	follower := started.Follower.Showing(starter.Detail{Answer: starter.All})
	if chat.Stream {
		c := newChunker(w, answer, chat.StreamOptions.IncludeUsage)
		follow := func(ctx context.Context) iter.Seq2[starter.Event, error] { return follower.Events(ctx, id, 0) }
		if err := c.out.relay(r.Context(), follow, func(event starter.Event) { c.take(event, runs.Caller) }); err != nil {
			c.send(errorBody{lost(err)})
		}
		return nil
	}
	result, err := follower.Wait(r.Context(), id)
	if err != nil {
		return lost(err)
	}
	if result.Status != plait.StatusOK {
		return failureOf(runs.Veil(result))
	}
	answer.Choices, answer.Usage = []choice{{Message: &speech{"assistant", result.FinalAnswer}, FinishReason: new("stop")}}, usageOf(result.Usage)
	reply(w, http.StatusOK, answer)
	return nil
}

func failureOf(result plait.Result) *problem {
	if result.Status == plait.StatusRejected {
		return problemf(rejectionStatus(result.FailureCode), result.FailureCode, "%s", result.Message)
	}
	return problemf(http.StatusUnprocessableEntity, result.FailureCode, "run %s failed, and may have made writes first: %s", result.RequestID, result.Message)
}

// chunker turns a run's events into OpenAI's chunks. Those cannot be taken back, so after
// a reset it is silent until the new answer has passed what was sent.
type chunker struct {
	out        *stream
	chunk      completion
	withUsage  bool
	sent, text string
}

func newChunker(w http.ResponseWriter, head completion, withUsage bool) *chunker {
	head.Object = "chat.completion.chunk"
	c := &chunker{out: &stream{w: w}, chunk: head, withUsage: withUsage}
	c.say(speech{Role: "assistant"}, nil)
	return c
}

func (c *chunker) send(data any) { c.out.printf("data: %s\n\n", jsonx.Must(data)) }

func (c *chunker) say(delta speech, finish *string) {
	c.chunk.Choices = []choice{{Delta: &delta, FinishReason: finish}}
	c.send(c.chunk)
}

func (c *chunker) take(event starter.Event, caller access.Caller) {
	switch event.Type {
	case starter.EventAnswerReset:
		c.text = ""
	case starter.EventAnswerDelta:
		c.advance(c.text + event.Text)
	case starter.EventResult:
		c.finish(caller.Veil(*event.Result))
	default:
	}
}

func (c *chunker) advance(text string) {
	c.text = text
	if rest, extends := strings.CutPrefix(text, c.sent); extends && rest != "" {
		c.sent = text
		c.say(speech{Content: rest}, nil)
	}
}

func (c *chunker) finish(result plait.Result) {
	if result.Status != plait.StatusOK {
		c.send(errorBody{failureOf(result)})
		return
	}
	if c.advance(result.FinalAnswer); c.sent != result.FinalAnswer {
		c.send(errorBody{problemf(0, "answer_reset", "the text so far was taken back. Run %s succeeded, so do not ask again. Its answer is: %s", result.RequestID, result.FinalAnswer)})
		return
	}
	c.say(speech{}, new("stop"))
	if c.withUsage {
		c.chunk.Choices, c.chunk.Usage = []choice{}, usageOf(result.Usage)
		c.send(c.chunk)
	}
	c.out.printf("data: [DONE]\n\n")
}
