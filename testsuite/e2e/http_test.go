package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func post(api *rig.API, path, format string, args ...any) rig.Response {
	return api.Do("POST", path, fmt.Sprintf(format, args...))
}

func runPath(id string) string { return "/v1/runs/" + url.PathEscape(id) }

func (p *project) askOver(api *rig.API, id string) (ask plait.Ask) {
	p.Until(id+" to ask", func() bool {
		waiting := api.Get(runPath(id)).Result.Waiting
		if len(waiting) > 0 {
			ask = waiting[0]
		}
		return len(waiting) > 0
	})
	return ask
}

func eventsOver(api *rig.API, id string) []rig.Event {
	return slices.Collect(rig.Events(api.Open("GET", runPath(id)+"/events", "").Body)) //nolint:bodyclose // Events closes it
}

func listedOver(t *testing.T, api *rig.API, query string) (ids []string) {
	var page starter.Page
	listed := api.Get("/v1/runs?limit=1000&" + query)
	require.Equal(t, 200, listed.Status, listed.Body)
	require.NoError(t, json.Unmarshal([]byte(listed.Body), &page))
	for _, run := range page.Runs {
		ids = append(ids, run.RequestID)
	}
	return ids
}

func TestARunFromStartToEndOverHTTP(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "approval: ask")
	p.Script("planner", rig.Plan(`send("x")`))
	api, id := p.HTTP(), unique("ticket #é")
	request := fmt.Sprintf(`{"id": %q, "agent": "a", "input": "q", "interactive": true}`, id)

	started := api.Do("POST", "/v1/runs", request)
	require.Equal(t, 201, started.Status, started.Body)
	assert.Equal(t, runPath(id), started.Header.Get("Location"))
	ask := p.askOver(api, id)
	repeat := api.Do("POST", "/v1/runs", request)
	assert.Equal(t, 200, repeat.Status)
	assert.Len(t, repeat.Result.Waiting, 1, "a repeat has the result so far")
	assert.Equal(t, 409, post(api, "/v1/runs", `{"id": %q, "agent": "a", "input": "other"}`, id).Status)
	assert.Equal(t, 404, post(api, "/v1/runs", `{"agent": "nobody", "input": "q"}`).Status)
	p.Until("the run to be listed", func() bool { return slices.Contains(listedOver(t, api, "status=waiting&agent=a&since=1h"), id) })
	assert.Contains(t, listedOver(t, api, "status=waiting&since=2020-01-01T00:00:00+02:00"), id)

	var seen []rig.Event
	for event := range rig.Events(api.Open("GET", runPath(id)+"/events", "").Body) { //nolint:bodyclose // Events closes it
		if seen = append(seen, event); event.Type == "waiting" {
			break
		}
	}
	refused := post(api, runPath(id)+"/answer", `{"step": "task-9", "approve": true}`)
	assert.Equal(t, 409, refused.Status)
	assert.Contains(t, refused.Body, "task-9")
	require.Equal(t, 200, post(api, runPath(id)+"/answer", `{"step": %q, "approve": true, "arguments": {"text": "y"}, "by": "ada"}`, ask.Step).Status)

	ended := api.Do("POST", "/v1/runs?wait=true", request)
	require.Equal(t, plait.StatusOK, ended.Result.Status, ended.Body)
	assert.Equal(t, "ada", ended.Result.Decisions[0].By)
	require.Len(t, p.ToolCalls("send"), 1)
	assert.JSONEq(t, `{"text": "y"}`, string(p.ToolCalls("send")[0].Body))

	seen = append(seen, eventsOver(api.With("Last-Event-ID", seen[len(seen)-1].ID), id)...)
	assert.Equal(t, eventsOver(api, id), seen, "a resumed stream has no gap and no repeat")
	for _, event := range seen {
		if schema := map[string]string{"task": "TaskEvent", "waiting": "WaitingEvent", "result": "Result"}[event.Type]; schema != "" {
			api.Check("components/schemas/"+schema, []byte(event.Data))
		}
	}
	assert.Equal(t, "result", seen[len(seen)-1].Type)
	assert.Equal(t, 409, post(api, runPath(id)+"/cancel", "").Status)
	for _, missing := range []string{"nothing", "a\x00b", "\xff", strings.Repeat("x", 5000)} {
		assert.Equal(t, 404, api.Get(runPath(missing)).Status)
		assert.Equal(t, 404, api.Get(runPath(missing)+"/events").Status)
		assert.Equal(t, 404, post(api, runPath(missing)+"/cancel", "").Status)
	}
}

func TestAnOddCommandLeavesARunThatCanBeSteered(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "approval: ask")
	api, id, huge := p.HTTP(), p.start(fixed(`send("x")`, `send("y") after $1`)), strings.Repeat("x", 3<<20)
	p.asked(id, "task-1")

	for route, body := range map[string]string{
		"/answer": `{"step": "task-1", "approve": true, "arguments": {"text": %q}}`,
		"/retry":  `{"step": "task-1", "expected_failed_attempt": 1, "arguments": {"text": %q}}`,
	} {
		refused := post(api, runPath(id)+route, body, huge)
		require.Equal(t, 409, refused.Status, refused.Body)
		assert.Contains(t, refused.Body, "at most 1 MiB")
	}
	require.Equal(t, 200, post(api, runPath(id)+"/answer", `{"step": "task-1", "approve": true, "request_id": "same"}`).Status)
	require.Equal(t, 200, post(api, runPath(id)+"/cancel", `{"reason": %q, "request_id": "same"}`, huge).Status)

	assert.Equal(t, plait.StatusCancelled, p.wait(id).Status)
}

// Temporal's converter would write each < as six bytes, and the workflow could then never send it on.
func TestMarkupWithinTheLimitsIsPassedOn(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "agents: [clerk]")
	p.Agent("clerk", "approval: ask")
	p.Script("planner", rig.Plan(`send("x")`))
	api, id, markup := p.HTTP(), p.start(fixed(`clerk("go")`)), strings.Repeat("<", 900_000)

	edited := post(api, runPath(id)+"/answer", `{"step": %q, "approve": true, "arguments": {"text": %q}}`, p.askOver(api, id).Step, markup)
	require.Equal(t, 200, edited.Status, edited.Body)
	succeeded(t, p.wait(id))
	assert.Greater(t, len(p.ToolCalls("send")[0].Body), len(markup))

	previewed := post(api, "/v1/forks/preview", `{"fork": {"run": %q}, "input": %q}`, id, markup)
	assert.Contains(t, previewed.Body, "a fork has the input of its source", "the request reached a worker")
}

// tokens writes a tokens file, and returns a client for each name.
func (p *project) tokens(rights map[string]string) map[string]*rig.API {
	var file strings.Builder
	for name, rest := range rights {
		p.Env["TOKEN_"+name] = name + "-0123456789abcdef"
		fmt.Fprintf(&file, "- {name: %s, token_env: TOKEN_%[1]s, %s}\n", name, rest)
	}
	p.Write("tokens.yaml", file.String())
	api, clients := p.HTTP("--tokens", "tokens.yaml"), map[string]*rig.API{}
	for name := range rights {
		clients[name] = api.With("Authorization", "Bearer "+p.Env["TOKEN_"+name])
	}
	return clients
}

func TestATokenSeesAndSteersOnlyItsAgents(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("payroll", "agents: [clerk]\nplanner: {model: rig/boss}\napproval: auto")
	p.Agent("clerk", "approval: ask")
	p.Script("boss", rig.Plan(`clerk("pay the salaries")`))
	p.Script("planner", rig.Plan(`send("salaries")`))
	as := p.tokens(map[string]string{"hr": "can: [run, read, approve], agents: [payroll]", "desk": "can: [run, read, approve], agents: [clerk]"})
	hr, desk, id, session := as["hr"], as["desk"], unique("pay"), unique("session")
	request := fmt.Sprintf(`{"id": %q, "agent": "payroll", "input": "q", "interactive": true, "session": %q}`, id, session)
	require.Equal(t, 201, hr.Do("POST", "/v1/runs", request).Status)
	ask, child := p.askOver(hr, id), id+"/task-1"
	assert.Equal(t, "clerk", hr.Get(runPath(child)).Result.Agent, "a sub-agent's run is its top run's")

	unknown := desk.Get(runPath("nothing"))
	for _, run := range []string{id, child} {
		for _, got := range []rig.Response{
			desk.Get(runPath(run)), desk.Get(runPath(run) + "/events"), post(desk, runPath(run)+"/cancel", ""),
			post(desk, runPath(run)+"/answer", `{"step": "task-1", "approve": true}`),
			post(desk, runPath(run)+"/retry", `{"step": "task-1", "expected_failed_attempt": 1}`),
		} {
			assert.Equal(t, 404, got.Status)
			assert.Equal(t, unknown.Body, got.Body, "it looks like an id that was never used")
		}
	}
	p.Until("the run to be listed", func() bool { return slices.Contains(listedOver(t, hr, ""), id) })
	assert.Empty(t, listedOver(t, desk, ""))
	assert.Empty(t, listedOver(t, desk, "session="+session))
	assert.Equal(t, 403, desk.Get("/v1/runs?agent=payroll").Status)
	assert.Equal(t, 403, desk.Do("POST", "/v1/runs?wait=true", request).Status, "a repeat")
	for _, agent := range []string{"", "agents/payroll.yaml", "agents/clerk.yaml"} {
		assert.Equal(t, 403, post(desk, "/v1/runs", `{"agent": %q, "input": "q"}`, agent).Status)
	}
	assert.Equal(t, 403, post(desk, "/v1/chat/completions", `{"model": "payroll", "messages": [{"role": "user", "content": "q"}]}`).Status)
	assert.Equal(t, 409, post(desk, "/v1/runs", `{"id": %q, "agent": "clerk", "input": "q"}`, id).Status)
	assert.Equal(t, 400, post(desk, "/v1/runs", `{"id": "%s/task-2", "agent": "clerk", "input": "q"}`, id).Status)
	for _, busy := range []string{"reject", "wait", "proceed"} {
		joined := post(desk, "/v1/runs", `{"agent": "clerk", "input": "q", "session": %q, "if_busy": %q}`, session, busy)
		require.Equal(t, plait.StatusRejected, joined.Result.Status, joined.Body)
		said := joined.Body + desk.Get(runPath(joined.Result.RequestID)).Body + fmt.Sprint(eventsOver(desk, joined.Result.RequestID))
		assert.NotContains(t, said, "payroll")
		assert.NotContains(t, said, id)
	}
	assert.JSONEq(t, `{"object": "list", "data": [{"id": "clerk", "object": "model", "created": 0, "owned_by": "plait"}]}`, desk.Get("/v1/models").Body)
	assert.Equal(t, 404, desk.Get("/v1/models/payroll").Status)
	tools := p.mcpOver(desk, map[string]string{"Authorization": "Bearer " + p.Env["TOKEN_desk"]})
	listed, err := tools.ListTools(p.ctx(), nil)
	require.NoError(t, err)
	require.Len(t, listed.Tools, 1)
	_, err = tools.CallTool(p.ctx(), &mcp.CallToolParams{Name: "payroll", Arguments: map[string]string{"input": "q"}})
	require.ErrorContains(t, err, "unknown tool")

	assert.Empty(t, p.ToolCalls("send"))
	require.Equal(t, 200, post(hr, runPath(id)+"/answer", `{"step": %q, "approve": true, "by": "desk"}`, ask.Step).Status)
	require.Equal(t, plait.StatusOK, hr.Do("POST", "/v1/runs?wait=true", request).Result.Status)
	assert.Equal(t, "hr", hr.Get(runPath(child)).Result.Decisions[0].By)
}

func TestOnlyApproveLetsAWriteThrough(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "approval: ask\nbuiltin: [ask_user]")
	p.Script("planner", rig.Plan(`ask_user("Which?")`, `send($1)`))
	p.Script("joiner", rig.Refusal(400, "bad", "no"), rig.Finish("done"))
	as := p.tokens(map[string]string{"shop": "can: [run]", "lead": "can: [approve]", "audit": "can: [read]"})
	shop, lead, audit, id := as["shop"], as["lead"], as["audit"], unique("run")
	answer := runPath(id) + "/answer"
	require.Equal(t, 201, post(shop, "/v1/runs", `{"id": %q, "agent": "a", "input": "q", "interactive": true}`, id).Status)

	p.askOver(audit, id)
	assert.Equal(t, 403, post(lead, answer, `{"step": "task-1", "answer": "red"}`).Status)
	require.Equal(t, 200, post(shop, answer, `{"step": "task-1", "answer": "red"}`).Status)
	p.Until("the approval", func() bool { return p.askOver(audit, id).Kind == plait.AskApproval })
	for _, body := range []string{`"approve": true`, `"APPROVE": true`, `"approve": false`, `"answer": "yes", "approve": true`, `"answer": "yes", "arguments": {}`} {
		for _, who := range []*rig.API{shop, audit} {
			assert.Equal(t, 403, post(who, answer, `{"step": "task-2", %s}`, body).Status, body)
		}
	}
	assert.Equal(t, 409, post(shop, answer, `{"step": "task-2", "answer": "yes"}`).Status)
	for _, field := range []string{`"approval": "auto"`, `"plan": "1. send(\"x\")"`} {
		assert.Equal(t, 403, post(shop, "/v1/runs", `{"agent": "a", "input": "q", %s}`, field).Status)
	}
	for _, path := range []string{"/v1/runs", runPath(id), runPath(id) + "/events"} {
		assert.Equal(t, []int{403, 403}, []int{shop.Get(path).Status, lead.Get(path).Status}, path)
	}
	assert.Equal(t, 403, post(lead, runPath(id)+"/cancel", "").Status)
	assert.Empty(t, p.ToolCalls("send"))
	require.Equal(t, 200, post(lead, answer, `{"step": "task-2", "approve": true}`).Status)

	p.Until("the pause", func() bool { return p.askOver(audit, id).Kind == plait.AskRetry })
	retry := `{"step": "join-1", "expected_failed_attempt": 1, "by": "someone"}`
	assert.Equal(t, 403, shop.Do("POST", runPath(id)+"/retry", retry).Status)
	require.Equal(t, 200, lead.Do("POST", runPath(id)+"/retry", retry).Status)
	eventsOver(audit, id)
	var by []string
	for _, decision := range audit.Get(runPath(id)).Result.Decisions {
		by = append(by, decision.By)
	}
	assert.Equal(t, []string{"shop", "lead", "lead"}, by)
}

func TestAServerThatIsAloneCarriesRunsOverARestart(t *testing.T) {
	t.Parallel()
	p := alone(t)
	p.Agent("a", "approval: ask")
	p.Script("planner", rig.Plan(`send("x")`))
	api := p.HTTP()
	require.Equal(t, 201, post(api, "/v1/runs", `{"id": "own", "agent": "a", "input": "q", "interactive": true}`).Status)
	p.askOver(api, "own")
	stream := api.Open("GET", "/v1/runs/own/events", "") //nolint:bodyclose // Events closes it
	api.Signal(syscall.SIGTERM)
	events := slices.Collect(rig.Events(stream.Body))
	assert.Contains(t, events[len(events)-1].Data, "the server is stopping")
	require.Equal(t, 0, api.Wait().Code)

	command := p.Spawn("run", "-a", "a", "--id", "left", "--interactive", "q")
	command.UntilSaid("plait approve")
	command.Kill()

	require.Equal(t, 0, p.Plait("run", "-a", "a", "--id", "ended", "--approval", "deny", "q").Code)

	api = p.HTTP()
	events = eventsOver(api, "ended")
	assert.Equal(t, "result", events[len(events)-1].Type, "the events of a run whose command has gone")
	for _, id := range []string{"own", "left"} {
		require.Equal(t, 200, post(api, runPath(id)+"/answer", `{"step": %q, "approve": true}`, p.askOver(api, id).Step).Status)
		events = eventsOver(api, id)
		assert.Contains(t, events[len(events)-1].Data, `"status":"ok"`)
	}
	assert.Len(t, p.ToolCalls("send"), 2)
}

func TestDevServesHTTPEvenIfItsPortIsTaken(t *testing.T) {
	t.Parallel()
	if usual, err := net.Listen("tcp", "127.0.0.1:8575"); err == nil { // or another test's plait dev has it
		defer usual.Close()
	}
	p := alone(t)
	dev := p.Dev()
	assert.Equal(t, rig.Answer, post(p.APIOf(dev.Process), "/v1/runs?wait=true", `{"agent": "a", "input": "q"}`).Result.FinalAnswer)

	_, taken, _ := strings.Cut(dev.Address, ":")
	exit := alone(t).Plait("dev", "--port", strconv.Itoa(rig.FreePort(t)), "--ui-port", strconv.Itoa(rig.FreePort(t)), "--http-port", taken)
	assert.Equal(t, 2, exit.Code)
	assert.Contains(t, exit.Stderr, "--http-port")
}
