package mcptools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/tool"
)

// maxRounds bounds how often a tool may answer that it is to be called again.
const maxRounds = 20

// Call runs a tool by its original name. The caller's ctx is the only deadline.
//
// A failure to get an answer is a [*plait.TransportError], which wraps ctx's
// error if that was the cause. Any other error is [ErrTooLarge] or the tool's
// own. The call is sent again only when the server turned it away for an
// unknown session or an old token, or asked to have it back with a state to go on from.
func (p *Pool) Call(ctx context.Context, s Server, name string, arguments, outputSchema json.RawMessage) (tool.Result, error) {
	if !present(arguments) {
		arguments = json.RawMessage("{}")
	}
	if !json.Valid(arguments) {
		return tool.Result{}, errors.New("the arguments are not valid JSON")
	}
	var result tool.Result
	raw, err := p.callToTheEnd(ctx, &s, name, arguments)
	if err == nil {
		result, err = toolValue(raw, outputSchema)
	}
	if err != nil {
		return result, s.explain(err)
	}
	return result, nil
}

func (p *Pool) callToTheEnd(ctx context.Context, s *Server, name string, arguments json.RawMessage) (json.RawMessage, error) {
	var (
		result json.RawMessage
		state  string
	)
	call := func(session *session) (err error) {
		result, err = session.callTool(ctx, name, arguments, state)
		return err
	}
	for round := range time.Duration(maxRounds) {
		err := p.use(ctx, s, call)
		if errors.Is(err, errSessionLost) {
			err = p.use(ctx, s, call)
		}
		if refusal, ok := errors.AsType[*rpcError](err); ok && refusal.relaysSilence() {
			return nil, transient(err)
		}
		if failed, ok := errors.AsType[*plait.TransportError](err); ok && round > 0 {
			// The tool has begun, so a new call would start its work over.
			begun := *failed
			begun.NotSent = false
			return nil, &begun
		}
		if state = continuation(result); err != nil || state == "" {
			return result, err
		}
		select {
		case <-time.After(round * p.limits.pause):
		case <-ctx.Done():
		}
	}
	return nil, permanent(fmt.Errorf("the tool had not finished after asking %d times to be called again", maxRounds))
}

// continuation is the state of a result that asks for nothing but another call.
func continuation(raw json.RawMessage) string {
	const inputRequired = "input_required"
	var result struct {
		Type     string                     `json:"resultType"`
		Requests map[string]json.RawMessage `json:"inputRequests"`
		State    string                     `json:"requestState"`
	}
	// The search spares a large result a second parse.
	if !bytes.Contains(raw, []byte(inputRequired)) || json.Unmarshal(raw, &result) != nil ||
		result.Type != inputRequired || len(result.Requests) > 0 {
		return ""
	}
	return result.State
}
