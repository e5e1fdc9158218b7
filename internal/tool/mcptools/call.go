package mcptools

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/plait-run/plait"
)

// Call runs a tool by its original name. The result is its structured content,
// or else its text as a JSON string. The caller's ctx is the only deadline.
//
// A failure to get an answer is a [*plait.TransportError], which wraps ctx's
// error if that was the cause. Any other error is [ErrTooLarge] or the tool's
// own. The call is sent once, or twice if the server turned the first away for
// an unknown session.
func (p *Pool) Call(ctx context.Context, s Server, name string, arguments json.RawMessage) (json.RawMessage, error) {
	if !present(arguments) {
		arguments = json.RawMessage("{}")
	}
	var result json.RawMessage
	call := func(session *session) (err error) {
		result, err = session.request(ctx, methodCallTool, params{
			Name: name, Arguments: arguments, Meta: meta{IdempotencyKey: plait.IdempotencyKey(ctx)},
		})
		return err
	}
	err := p.use(ctx, &s, call)
	if errors.Is(err, errSessionLost) {
		err = p.use(ctx, &s, call)
	}
	if err == nil {
		result, err = toolValue(result)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	return result, nil
}
