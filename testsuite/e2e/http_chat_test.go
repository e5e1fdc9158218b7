package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

const (
	chatPath = "/v1/chat/completions"
	question = `{"model": "a", "messages": [{"role": "user", "content": "q"}]}`
)

type withHeaders map[string]string

func (h withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range h {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (p *project) mcpOver(api *rig.API, headers withHeaders) *mcp.ClientSession {
	transport := &mcp.StreamableClientTransport{Endpoint: api.URL + "/mcp", HTTPClient: &http.Client{Transport: headers}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(p.ctx(), transport, nil)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { session.Close() })
	return session
}

func TestContextComesInAHeader(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "context: {customer: {type: string}}\ntools: {search: {bind: {query: customer}}}")
	p.Script("planner", rig.Plan(`search()`))
	api, call := p.HTTP(), &mcp.CallToolParams{Name: "a", Arguments: map[string]string{"input": "q"}}

	lacking := api.Do("POST", chatPath, question)
	assert.Equal(t, 400, lacking.Status)
	assert.Contains(t, lacking.Body, "customer")
	reply, err := p.mcpOver(api, nil).CallTool(p.ctx(), call)
	require.NoError(t, err)
	assert.True(t, reply.IsError)
	assert.Contains(t, reply.Content[0].(*mcp.TextContent).Text, "customer")

	assert.Equal(t, 200, api.With("Plait-Context", `{"customer": "Zo\u00eb"}`).Do("POST", chatPath, question).Status)
	reply, err = p.mcpOver(api, withHeaders{"Plait-Context": `{"customer": "Ada"}`}).CallTool(p.ctx(), call)
	require.NoError(t, err)
	assert.Equal(t, []mcp.Content{&mcp.TextContent{Text: rig.Answer}}, reply.Content)
	require.Len(t, p.ToolCalls("search"), 2)
	for i, name := range []string{"Zoë", "Ada"} {
		assert.Equal(t, name, rig.Arg[string](p.ToolCalls("search")[i], "query"))
	}
}

func TestADroppedConnectionCancelsNoRun(t *testing.T) {
	t.Parallel()
	p := served(t)
	agent := unique("agent")
	p.Agent(agent, "")
	gate := p.GatedTool("slow", false)
	p.Script("planner", rig.Plan(`slow()`))
	api := p.HTTP()
	chat := strings.Replace(question, `"a"`, `"`+agent+`"`, 1)
	requests := [][2]string{
		{"/v1/runs?wait=true", `{"agent": "` + agent + `", "input": "q"}`},
		{chatPath, chat},
		{chatPath, `{"stream": true, ` + chat[1:]},
		{"/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "` + agent + `", "arguments": {"input": "q"}}}`},
	}
	ctx, drop := context.WithCancel(p.ctx())
	for _, sent := range requests {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, api.URL+sent[0], strings.NewReader(sent[1]))
		require.NoError(t, err)
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		go func() {
			if response, err := http.DefaultClient.Do(request); err == nil {
				<-ctx.Done()
				response.Body.Close()
			}
		}()
	}
	p.Until("every run to write", func() bool { return gate.Arrivals() == len(requests) })
	drop()
	var open []starter.Listing
	p.Until("the runs to be listed", func() bool {
		var err error
		open, err = p.runs.FindAll(p.ctx(), starter.Filter{Agents: []string{agent}})
		require.NoError(t, err)
		return len(open) >= len(requests)
	})
	require.Len(t, open, len(requests))
	gate.Open()
	for _, run := range open {
		result, err := p.runs.Wait(p.ctx(), run.RequestID)
		require.NoError(t, err)
		assert.Equal(t, plait.StatusOK, result.Status)
	}
}

func TestAChatCompletionNeverInvitesASecondRun(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Script("planner", rig.Plan(`send("x")`))
	p.Script("joiner", rig.Finish("sent"), rig.Refusal(400, "bad", "no"))
	api := p.HTTP()
	keyed := api.With("Idempotency-Key", unique("key"))

	first := keyed.Do("POST", chatPath, question)
	require.Equal(t, 200, first.Status, first.Body)
	again := keyed.With("X-Stainless-Retry-Count", "1").Open("POST", chatPath, `{"stream": true, `+question[1:]) //nolint:bodyclose // Events closes it
	chunks := slices.Collect(rig.Events(again.Body))
	assert.Equal(t, first.Header.Get("X-Request-Id"), again.Header.Get("X-Request-Id"))
	assert.Equal(t, "[DONE]", chunks[len(chunks)-1].Data)
	for _, chunk := range chunks[:len(chunks)-1] {
		api.Check("components/schemas/Completion", []byte(chunk.Data))
	}
	assert.Equal(t, 409, keyed.Do("POST", chatPath, strings.Replace(question, `"q"`, `"other"`, 1)).Status)
	assert.Equal(t, 409, api.With("X-Stainless-Retry-Count", "1").Do("POST", chatPath, question).Status)
	assert.Len(t, p.ToolCalls("send"), 1)

	failed := api.Do("POST", chatPath, question)
	assert.Equal(t, 422, failed.Status)
	assert.Equal(t, "false", failed.Header.Get("X-Should-Retry"))
	assert.Contains(t, failed.Body, failed.Header.Get("X-Request-Id"))
}
