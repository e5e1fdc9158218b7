package activities

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/resolve"
)

// maxHeld bounds the asks that open together, and so the size of an answer.
const maxHeld = 200

// weigh tests a tool's ask_if on calls. Whatever goes wrong with one, it needs a person.
func (a *activities) weigh(ctx context.Context, input protocol.Weighing) (weighed protocol.Weighed, err error) {
	agent, err := a.Store.Agent(ctx, input.Run)
	if err != nil {
		return weighed, err
	}
	var load protocol.Load
	data, err := a.Store.Read(ctx, input.Load)
	if err == nil {
		err = json.Unmarshal(data, &load)
	}
	if err != nil {
		return weighed, err
	}
	step, damage := a.Store.Step(ctx, agent, load.Binding)
	if damage != nil && !resolve.IsDamage(damage) {
		return weighed, damage
	}
	weighed.Totals = input.Totals
	for _, item := range load.Items {
		arguments, err := json.RawMessage(nil), damage
		if err == nil {
			arguments, err = step.Arguments(item)
		}
		why := "its arguments could not be worked out"
		if err == nil {
			weighed.Totals, why = agent.Weigh(load.Tool, arguments, input.Totals)
		}
		if held := agent.ByName[load.Tool].Held; held != nil {
			if why = ""; slices.Contains(*held, protocol.TaskStep(load.ID, item)) {
				why = "it needed a person in the recording"
			}
		}
		if why != "" && !input.Approved {
			weighed.Held = append(weighed.Held, protocol.Held{Item: item, Why: text.Line(why, 400)})
		}
		if len(weighed.Held) == maxHeld {
			break
		}
	}
	return weighed, nil
}
