package resolve

import (
	"context"
	"encoding/json"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/lang/plan"
)

// Undo works out the call that takes back a write of a tool, from the arguments that it was
// sent and its result, which is absent if it was lost. A call that cannot be made is invalid_arguments.
func (s *Store) Undo(ctx context.Context, agent *Agent, tool string, sent json.RawMessage, result protocol.Value) (name string, arguments json.RawMessage, err error) {
	undo, err := plan.ParseUndo(agent.ByName[tool].Undo, agent.Signatures)
	if err != nil {
		return "", nil, unusable(err)
	}
	var value *plan.Value
	if !result.IsZero() {
		if value, err = s.parsed(ctx, result); err != nil {
			return "", nil, err
		}
	}
	arguments, err = undo.Arguments(sent, value)
	return undo.Tool.Name, jsonx.Unescape(arguments), unusable(err)
}
