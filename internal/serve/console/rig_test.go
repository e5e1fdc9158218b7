package console

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/internal/view/sample"
	"github.com/plait-run/plait/starter"
)

const runPath = "/console/run?id=r"

// rig is a console in front of one run, which takes any decision on an open ask.
type rig struct {
	*testing.T
	http.Handler
	cookie *http.Cookie

	mu     sync.Mutex
	result plait.Result
	page   starter.Page
	filter starter.Filter
	sent   []string
	// preview is that of any fork, and forked the last to be started.
	preview plait.ForkPreview
	forked  plait.Result
	// broken fails every read. meanwhile runs as a decision arrives, and may refuse it.
	broken    error
	meanwhile func() error
}

func newRig(t *testing.T, asks ...plait.Ask) *rig {
	r := &rig{T: t, result: plait.Result{RequestID: "r", Agent: "support", Input: "Refund my kettle", Status: plait.StatusRunning, Waiting: asks}}
	r.page.Runs = []starter.Listing{{RequestID: "r", Agent: "support", Input: r.result.Input, Status: plait.StatusRunning, Waiting: true, StartedAt: sample.Now.Add(-time.Hour)}}
	return r.with(nil)
}

func (r *rig) with(tokens *access.Tokens) *rig {
	r.Handler = (&console{tokens, func(access.Caller) runs { return r }, func() time.Time { return sample.Now }}).handler()
	return r
}

// guarded has the tokens lead, viewer and shop, each of which is secret(name).
func (r *rig) guarded() *rig {
	tokens, err := access.ParseTokens([]byte(`
- {name: lead, token_env: LEAD, can: [read, approve]}
- {name: viewer, token_env: VIEWER, can: [read]}
- {name: shop, token_env: SHOP, can: [run]}`), secret)
	require.NoError(r, err)
	return r.with(tokens)
}

func secret(name string) string { return strings.ToLower(name) + "-0123456789abcdef" }

func (r *rig) Find(_ context.Context, filter starter.Filter) (starter.Page, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.filter = filter
	return r.page, r.broken
}

func (r *rig) Look(_ context.Context, id string, _ starter.Detail) (plait.Result, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id != "" && id == r.forked.RequestID {
		return r.forked, nil
	} else if id != r.result.RequestID {
		return plait.Result{}, starter.ErrNotFound
	}
	return r.result, r.broken
}

func (r *rig) Answer(_ context.Context, _ string, signal plait.AnswerSignal) error {
	return r.take(signal.Step, signal)
}

func (r *rig) Retry(_ context.Context, _ string, signal plait.RetrySignal) error {
	return r.take(signal.Step, signal)
}

func (r *rig) take(step string, signal any) error {
	if r.meanwhile != nil {
		return r.meanwhile()
	}
	data, err := json.Marshal(signal)
	r.change(func() { r.sent = append(r.sent, string(data)) })
	r.settle(step, "you")
	return err
}

func (r *rig) change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *rig) settle(step, by string) {
	r.change(func() {
		r.result.Waiting = slices.DeleteFunc(slices.Clone(r.result.Waiting), func(ask plait.Ask) bool { return ask.Step == step })
		r.result.Decisions = append(r.result.Decisions, plait.Decision{Step: step, Kind: plait.AskApproval, Proceed: true, By: by})
	})
}

type reply struct {
	*httptest.ResponseRecorder
	html string
}

func (r *rig) do(method, path string, form url.Values, headers ...string) reply {
	request := httptest.NewRequest(method, path, strings.NewReader(form.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	if r.cookie != nil {
		request.AddCookie(r.cookie)
	}
	w := httptest.NewRecorder()
	r.ServeHTTP(w, request)
	if cookies := w.Result().Cookies(); len(cookies) > 0 {
		r.cookie = cookies[0]
	}
	return reply{w, w.Body.String()}
}

func (r *rig) get(path string, headers ...string) reply { return r.do("GET", path, nil, headers...) }

var controls = regexp.MustCompile(`(?s)<input type="hidden" name="(\w+)" value="([^"]*)"|<input type="checkbox" name="(drop)" value="([^"]*)" checked|<textarea name="([^"]+)"[^>]*>\n(.*?)</textarea>`)

// press posts a page's one form as a browser would, with some controls changed.
func (r *rig) press(page reply, button string, changes ...string) reply {
	return r.do("POST", runPath, page.form(append(changes, "do", button)...))
}

func (p reply) form(changes ...string) url.Values {
	form := url.Values{}
	for _, m := range controls.FindAllStringSubmatch(p.html, -1) {
		form.Add(m[1]+m[3]+m[5], strings.ReplaceAll(html.UnescapeString(m[2]+m[4]+m[6]), "\n", "\r\n"))
	}
	for pair := range slices.Chunk(changes, 2) {
		form.Set(pair[0], pair[1])
	}
	return form
}

func approval(arguments string, bound ...string) plait.Ask {
	return plait.Ask{Step: "task-1", AskID: "ask-1", Kind: plait.AskApproval, Prompt: "Call refund?", Tool: "refund", Arguments: json.RawMessage(arguments), Bound: bound}
}

func review() plait.Ask {
	ask := plait.Ask{Step: "review-1", AskID: "ask-1", Kind: plait.AskChanges}
	for i, tool := range []string{"book", "refund", "notify"} {
		ask.Changes = append(ask.Changes, plait.Change{Step: fmt.Sprint("task-", i+1), Tool: tool, Arguments: json.RawMessage(`{"n":1}`)})
	}
	ask.Changes[2].Needs, ask.Changes[2].References, ask.Changes[2].Arguments = []string{"task-1"}, []string{"n"}, json.RawMessage(`{"n":"$1.id"}`)
	return ask
}

// hostile has markup and controls wherever a user, a model or a tool can put text.
func hostile(t *testing.T) *rig {
	const attack = sample.Attack
	arguments, err := json.Marshal(map[string]any{attack: attack, "html": "</textarea><img src=x>", "long": strings.Repeat("w", 500)})
	require.NoError(t, err)
	r := newRig(t)
	r.result = sample.Hostile()
	r.result.RequestID, r.result.Status, r.result.Waiting = "r", plait.StatusRunning, []plait.Ask{
		{Step: "task-1", Kind: plait.AskApproval, Prompt: attack, Tool: attack, Arguments: arguments, Diff: "+" + attack},
		{Step: "task-2", Kind: plait.AskQuestion, Prompt: attack, Choices: []string{attack}},
		{Step: "review-1", Kind: plait.AskChanges, Changes: []plait.Change{{Step: "task-3", Tool: attack, Arguments: arguments, Why: attack, Undo: attack}}},
	}
	r.preview.Steps = []plait.ForkStep{{Step: attack, Tool: attack, Action: plait.ForkSend, Why: attack, Arguments: arguments, Sends: []json.RawMessage{arguments}}}
	r.page.Runs = append(r.page.Runs, starter.Listing{RequestID: `"><img src=x>`, Agent: attack, Session: attack, Input: attack, Status: plait.StatusError})
	return r
}
