package mcpserve

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/starter"
)

// engine admits a request after admitTime, and ends it with result after runTime.
type engine struct {
	result  plait.Result
	err     error
	updates []plait.Result

	mu       sync.Mutex
	requests map[string]plait.Request
	stops    map[string]chan struct{}
	// open and peak count runs, and cancelled those that were cut short.
	open, peak, cancelled int
}

const (
	admitTime = time.Second
	runTime   = time.Minute
)

func (e *engine) Start(_ context.Context, id string, request plait.Request) (plait.Result, error) {
	time.Sleep(admitTime)
	if e.err != nil || e.result.Status == plait.StatusRejected {
		return e.result, e.err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.requests[id], e.stops[id], e.open = request, make(chan struct{}), e.open+1
	e.peak = max(e.peak, e.open)
	return plait.Result{Status: plait.StatusRunning}, nil
}

func (e *engine) Wait(_ context.Context, id string) (plait.Result, error) {
	e.mu.Lock()
	stop, result := e.stops[id], e.result
	e.mu.Unlock()
	select {
	case <-time.After(runTime):
	case <-stop:
		result = plait.Result{Status: plait.StatusCancelled, FailureCode: plait.CodeCancelled}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.open--
	return result, nil
}

func (e *engine) Watch(ctx context.Context, id string, _ starter.WatchOptions, update func(plait.Result)) (plait.Result, error) {
	for _, result := range e.updates {
		update(result)
		time.Sleep(repeatAfter / 2)
	}
	return e.Wait(ctx, id)
}

func (e *engine) Cancel(_ context.Context, id string, _ plait.CancelSignal) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stops[id] == nil {
		return starter.ErrNotFound
	}
	close(e.stops[id])
	e.cancelled++
	return nil
}

// pair is a client that is connected to a server. Use it under synctest.
type pair struct {
	*mcp.ClientSession
	// hangUp closes the server's input, and stop ends its context.
	hangUp, stop func()
	served       chan error
	progress     chan *mcp.ProgressNotificationParams
}

func connect(t *testing.T, runs *engine, agents ...plait.Agent) *pair {
	t.Helper()
	runs.requests, runs.stops = map[string]plait.Request{}, map[string]chan struct{}{}
	ctx, stop := context.WithCancel(context.Background())
	p := &pair{stop: stop, served: make(chan error, 1), progress: make(chan *mcp.ProgressNotificationParams, 100)}
	near, far := mcp.NewInMemoryTransports()
	server := Server{Agents: append(agents, plait.Agent{Name: "a"}), Runs: runs, Logf: t.Logf}
	go func() {
		p.served <- server.Serve(ctx, far)
		close(p.served)
	}()
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { p.progress <- r.Params },
	})
	var err error
	p.ClientSession, err = client.Connect(t.Context(), severable{near, p}, nil)
	require.NoError(t, err)
	t.Cleanup(func() {
		p.hangUp()
		assert.NoError(t, <-p.served)
		stop()
	})
	return p
}

// severable lets a test drop the connection, which a session would do only after its calls.
type severable struct {
	mcp.Transport
	pair *pair
}

func (s severable) Connect(ctx context.Context) (mcp.Connection, error) {
	connection, err := s.Transport.Connect(ctx)
	s.pair.hangUp = func() { connection.Close() }
	return connection, err
}

func question() *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: "a", Arguments: json.RawMessage(`{"input": "why?"}`)}
}

func TestToolsDescribeAgents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const object = `{"type": "object", "properties": {"n": {"type": "integer"}}}`
		listed, err := connect(t, new(engine),
			plait.Agent{Name: "b", Description: "Counts.", OutputSchema: json.RawMessage(object)},
			plait.Agent{Name: "c", OutputSchema: json.RawMessage(`{"type": "array"}`)},
		).ListTools(t.Context(), nil)
		require.NoError(t, err)
		require.Len(t, listed.Tools, 3)
		a, b, c := listed.Tools[0], listed.Tools[1], listed.Tools[2]
		assert.Contains(t, a.Description, "the agent a")
		assert.JSONEq(t, inputSchema, string(jsonx.Must(a.InputSchema)))
		assert.Equal(t, []string{"b", "Counts."}, []string{b.Name, b.Description})
		assert.JSONEq(t, object, string(jsonx.Must(b.OutputSchema)))
		assert.Nil(t, c.OutputSchema)
	})
}

func TestResults(t *testing.T) {
	structured := func(output string) plait.Result {
		return plait.Result{Status: plait.StatusOK, FinalAnswer: output, Output: json.RawMessage(output)}
	}
	for name, c := range map[string]struct {
		runs            *engine
		text, structure string
		isError         bool
	}{
		"text":     {&engine{result: plait.Result{Status: plait.StatusOK, FinalAnswer: "<because>\n"}}, "<because>\n", "null", false},
		"object":   {&engine{result: structured(`{"n":1}`)}, `{"n":1}`, `{"n":1}`, false},
		"list":     {&engine{result: structured(`[1]`)}, `[1]`, `{"result":[1]}`, false},
		"failed":   {&engine{result: plait.Result{Status: plait.StatusError, FailureCode: plait.CodeRunTimeout, Message: "slow"}}, "run_timeout: slow", "null", true},
		"rejected": {&engine{result: plait.Result{Status: plait.StatusRejected, FailureCode: plait.CodeNotConfirmed, Message: "ask"}}, "not_confirmed: ask", "null", true},
		"no reply": {&engine{err: errors.New("down")}, "internal_error: down", "null", true},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := connect(t, c.runs)
			reply, err := p.CallTool(t.Context(), question())
			require.NoError(t, err, name)
			assert.Equal(t, []mcp.Content{&mcp.TextContent{Text: c.text}}, reply.Content, name)
			assert.JSONEq(t, c.structure, string(jsonx.Must(reply.StructuredContent)), name)
			assert.Equal(t, c.isError, reply.IsError, name)
			assert.Empty(t, p.progress, name)
			if !c.isError {
				assert.Equal(t, map[string]plait.Request{reply.Meta[metaRunID].(string): {Agent: "a", Input: "why?"}}, c.runs.requests, name)
			}
		})
	}
}

func TestBadArgumentsStartNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := new(engine)
		p := connect(t, runs)
		for _, arguments := range []string{`{}`, `null`, `{"input": " "}`, `{"input": 7}`, `{"input": "x", "approval": "auto"}`} {
			reply, err := p.CallTool(t.Context(), &mcp.CallToolParams{Name: "a", Arguments: json.RawMessage(arguments)})
			require.NoError(t, err)
			assert.True(t, reply.IsError, arguments)
			assert.Regexp(t, `^invalid_request: .*"input"`, reply.Content[0].(*mcp.TextContent).Text)
		}
		_, err := p.CallTool(t.Context(), &mcp.CallToolParams{Name: "other"})
		require.ErrorContains(t, err, "unknown tool")
		assert.Empty(t, runs.requests)
	})
}

func TestCallsRunConcurrently(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := &engine{result: plait.Result{Status: plait.StatusOK}}
		p := connect(t, runs)
		var group sync.WaitGroup
		for range 5 {
			group.Go(func() {
				_, err := p.CallTool(t.Context(), question())
				assert.NoError(t, err)
			})
		}
		group.Wait()
		assert.Equal(t, 5, runs.peak)
	})
}

func TestProgress(t *testing.T) {
	planning := plait.Result{Calls: []plait.Call{{Step: "plan-1"}}}
	working := plait.Result{Calls: []plait.Call{{Step: "plan-1", Status: plait.CallSucceeded}, {Step: "task-2"}}, Tasks: []plait.Task{
		{State: plait.TaskCompleted}, {ToolName: "fetch", State: plait.TaskRunning}, {ToolName: "fetch", State: plait.TaskRunning},
	}}
	synctest.Test(t, func(t *testing.T) {
		p := connect(t, &engine{result: plait.Result{Status: plait.StatusOK}, updates: []plait.Result{planning, planning, working, working, working}})
		call := question()
		call.SetProgressToken("t")
		reply, err := p.CallTool(t.Context(), call)
		require.NoError(t, err)
		const busy = "1 of 3 tasks done; running fetch"
		for i, want := range []string{"started " + reply.Meta[metaRunID].(string), "planning", busy, busy} {
			got := <-p.progress
			assert.Equal(t, []any{"t", float64(i + 1), want}, []any{got.ProgressToken, got.Progress, got.Message})
		}
		assert.Empty(t, p.progress)
	})
}

func TestTheRunEndsWithItsCall(t *testing.T) {
	for name, end := range map[string]func(p *pair, cancel func()){
		"cancelled": func(_ *pair, cancel func()) { cancel() },
		"hung up":   func(p *pair, _ func()) { p.hangUp() },
		"stopped":   func(p *pair, _ func()) { p.stop() },
	} {
		for _, after := range []time.Duration{admitTime / 2, runTime / 2} {
			synctest.Test(t, func(t *testing.T) {
				runs := &engine{result: plait.Result{Status: plait.StatusOK}}
				p := connect(t, runs)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				time.AfterFunc(after, func() { end(p, cancel) })
				reply, err := p.CallTool(ctx, question())
				assert.True(t, err != nil || reply.IsError, name)
				time.Sleep(2 * admitTime)
				runs.mu.Lock()
				defer runs.mu.Unlock()
				assert.Equal(t, []int{1, 0}, []int{runs.cancelled, runs.open}, name)
			})
		}
	}
}

func TestAStreamEndsAtEOF(t *testing.T) {
	in, typed := io.Pipe()
	shown, out := io.Pipe()
	served := make(chan error)
	go func() { served <- Server{}.Serve(t.Context(), Stream(in, out)) }()
	_, err := io.WriteString(typed, `{"jsonrpc":"2.0","id":1,"method":"ping"}`+"\r\n")
	require.NoError(t, err)
	var reply json.RawMessage
	require.NoError(t, json.NewDecoder(shown).Decode(&reply))
	assert.JSONEq(t, `{"jsonrpc":"2.0","id":1,"result":{}}`, string(reply))
	require.NoError(t, typed.Close())
	assert.NoError(t, <-served)
}
