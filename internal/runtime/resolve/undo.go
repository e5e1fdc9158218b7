package resolve

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/lang/plan"
)

// Undo works out the call that takes back a write of a tool, from the arguments that it was
// sent and its result, which is absent if it was lost. A call that cannot be made is invalid_arguments.
func (s *Store) Undo(ctx context.Context, agent *Agent, tool string, sent json.RawMessage, result protocol.Value) (name string, arguments json.RawMessage, err error) {
	undo, err := plan.ParseUndo(agent.ByName[tool].Undo, slices.Sorted(maps.Keys(agent.Signatures)), func(name string) plan.Tool { return agent.Signatures[name] })
	if err != nil {
		return "", nil, unusable(err)
	}
	var value *plan.Value
	if !result.IsZero() {
		if value, err = s.parsed(ctx, result); err != nil {
			return "", nil, err
		}
	}
	if arguments, err = undo.Arguments(sent, value); err != nil {
		return undo.Tool.Name, nil, unusable(err)
	}
	arguments, err = agent.Bound(undo.Tool.Name, jsonx.Unescape(arguments))
	return undo.Tool.Name, arguments, err
}
