package httpserve

import (
	"net/http"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/starter"
)

// route is one operation. The handler and /openapi.json are both made from these.
type route struct {
	method, path, name, about string
	serve                     handler
	params                    []param
	// body and the replies are values of the types that are sent. Any other status has an errorBody.
	body    any
	replies map[int][]any
}

type param struct{ in, name, kind, about string }

// eventStream stands for a text/event-stream among a route's replies.
type eventStream struct{}

var (
	idParam   = param{"path", "id", "string", "The run's id, percent-encoded."}
	result    = []any{plait.Result{}}
	rejection = []any{plait.Result{}, errorBody{}}
	taken     = map[int][]any{http.StatusOK: {receipt{}}}
)

var routes = []route{{
	method: "POST", path: "/v1/runs", name: "startRun", serve: (*server).start, body: runRequest{},
	about: "Starts a run. The same id and request again start nothing, and answer 200. A rejection has the result as its body. Needs run. " +
		"With fork it also needs read on the source, and for the fork's arguments or resend, approve.",
	params: []param{{"query", "wait", "boolean", "Answer when the run has ended."}},
	replies: map[int][]any{
		http.StatusOK: result, http.StatusCreated: result, http.StatusBadRequest: result, http.StatusNotFound: rejection,
		http.StatusConflict: result, http.StatusTooManyRequests: result, http.StatusServiceUnavailable: rejection,
	},
}, {
	method: "POST", path: "/v1/forks/preview", name: "previewFork", serve: (*server).previewFork, body: runRequest{},
	about:   "Says what a request with fork would inherit, run again and send, and starts nothing. Needs what starting it needs.",
	replies: map[int][]any{http.StatusOK: {plait.ForkPreview{}}},
}, {
	method: "GET", path: "/v1/runs", name: "listRuns", serve: (*server).list,
	about: "Lists the open runs, then the latest to end. Needs read.",
	params: []param{
		{"query", "agent", "string", "An agent's name."},
		{"query", "status", "string", "admitting, running, waiting, ok, error, rejected or cancelled."},
		{"query", "session", "string", "A session's name."},
		{"query", "since", "string", "The earliest start: an age such as 24h or 7d, a date in UTC, or an RFC 3339 time."},
		{"query", "limit", "integer", "The most runs on the page, from 1 to 1,000. The default is 20."},
		{"query", "after", "string", "The next of the page before. Only an empty next means that there are no more."},
	},
	replies: map[int][]any{http.StatusOK: {starter.Page{}}},
}, {
	method: "GET", path: "/v1/runs/{id}", name: "getRun", serve: (*server).show,
	about:  "Returns a run's result so far. Needs read.",
	params: []param{idParam}, replies: map[int][]any{http.StatusOK: result},
}, {
	method: "GET", path: "/v1/runs/{id}/events", name: "followRun", serve: (*server).events,
	about: "Streams a run's events: task (a TaskEvent), waiting (a WaitingEvent), answer_delta ({text}), answer_reset, and last result (a Result). " +
		"204 means that the cursor is the result's. Needs read.",
	params: []param{
		idParam, {"header", "Last-Event-ID", "string", "Resume after this event."},
		{"query", "after", "string", "The same, for a client that cannot set the header."},
	},
	replies: map[int][]any{http.StatusOK: {eventStream{}}, http.StatusNoContent: nil},
}, {
	method: "POST", path: "/v1/runs/{id}/answer", name: "answerRun", serve: steer(access.Runs.Answer), body: plait.AnswerSignal{},
	about:  "Answers a question, which needs run, or settles an approval or a review, which needs approve. 409 says why the run refused.",
	params: []param{idParam}, replies: taken,
}, {
	method: "POST", path: "/v1/runs/{id}/retry", name: "retryRun", serve: steer(access.Runs.Retry), body: plait.RetrySignal{},
	about:  "Runs a paused step again, or gives it up. 409 says why the run refused. Needs approve.",
	params: []param{idParam}, replies: taken,
}, {
	method: "POST", path: "/v1/runs/{id}/cancel", name: "cancelRun", serve: steer(access.Runs.Cancel), body: plait.CancelSignal{},
	about:  "Asks a run to stop. 409 means that it has ended. Needs run.",
	params: []param{idParam}, replies: taken,
}, {
	method: "POST", path: "/v1/chat/completions", name: "createChatCompletion", serve: (*server).complete, body: chatRequest{},
	about: "OpenAI's chat completions, with an agent as the model. The run is headless. 422 means that it failed. Needs run.",
	params: []param{
		{"header", contextHeader, "string", "The agent's context, as a JSON object."},
		{"header", idempotencyHeader, "string", "With the same key and request, a retry gets the first try's run."},
	},
	replies: map[int][]any{http.StatusOK: {completion{}, eventStream{}}},
}, {
	method: "GET", path: "/v1/models", name: "listModels", serve: (*server).models,
	about:   "Lists the token's agents as OpenAI models. Needs run or read.",
	replies: map[int][]any{http.StatusOK: {modelList{}}},
}, {
	method: "GET", path: "/v1/models/{id}", name: "getModel", serve: (*server).model,
	about:  "Returns one agent as an OpenAI model. Needs run or read.",
	params: []param{{"path", "id", "string", "The agent's name."}}, replies: map[int][]any{http.StatusOK: {model{}}},
}}
