package mcpserve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/starter"
)

// metaRunID is the key in a result's _meta that names its run.
const metaRunID = "plait/request_id"

// call reports every failure as the tool's own, so that the calling model can read it.
func (s Server) call(ctx context.Context, agent string, call *mcp.CallToolRequest) *mcp.CallToolResult {
	var arguments struct {
		Input string `json:"input"`
	}
	if err := jsonx.Strict(call.Params.Arguments, &arguments); err != nil {
		return failure(spec.Errorf(plait.CodeInvalidRequest, `give one argument, the string "input", such as {"input": "a question"}`))
	}
	request := plait.Request{Agent: agent, Input: arguments.Input, Context: s.Contexts[agent]}
	if err := spec.CheckRequest(request); err != nil {
		return failure(err)
	}
	id := starter.NewID()
	result, err := s.run(ctx, id, request, newNotifier(call))
	if err == nil && result.Status != plait.StatusOK {
		err = &plait.Error{Code: result.FailureCode, Message: result.Message}
	}
	reply, end := answer(result), "ok"
	if err != nil {
		reply, end = failure(err), err.Error()
	}
	s.Logf("%s %s: %s", id, agent, text.Line(end, 500))
	reply.Meta = mcp.Meta{metaRunID: id}
	return reply
}

const (
	watchInterval = 250 * time.Millisecond
	// cancelWait bounds the wait for a cancelled run, whose worker may end with this process.
	cancelWait = 10 * time.Second
)

// run follows a new run to its end, and cancels it if ctx ends first, unless it is to outlive the call.
func (s Server) run(ctx context.Context, id string, request plait.Request, progress *notifier) (plait.Result, error) {
	waiting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		if s.Outlive {
			stop()
			return
		}
		time.AfterFunc(cancelWait, stop)
		// The run may not exist yet.
		for errors.Is(s.Runs.Cancel(waiting, id, plait.CancelSignal{Reason: "its MCP call ended"}), starter.ErrNotFound) && waiting.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
	})()
	result, err := s.Runs.Start(waiting, id, request)
	switch {
	case err != nil || result.Status.Done():
	case progress == nil:
		result, err = s.Runs.Wait(waiting, id)
	default:
		progress.send(ctx, "started "+id)
		result, err = s.Runs.Watch(waiting, id, starter.WatchOptions{Interval: watchInterval}, func(r plait.Result) { progress.send(ctx, describe(r)) })
	}
	if err != nil && ctx.Err() != nil {
		err = spec.Errorf(plait.CodeCancelled, "the run has not ended yet; `plait watch %s` follows it", id)
	}
	return result, err
}

func answer(result plait.Result) *mcp.CallToolResult {
	reply := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: result.FinalAnswer}}}
	switch output := result.Output; {
	case len(output) == 0:
	case bytes.HasPrefix(bytes.TrimSpace(output), []byte("{")):
		reply.StructuredContent = output
	default: // most clients take only an object
		reply.StructuredContent = jsonx.Must(map[string]json.RawMessage{"result": output})
	}
	return reply
}

func failure(err error) *mcp.CallToolResult {
	message := spec.Coded(err, plait.CodeInternalError).Error()
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: message}}}
}
