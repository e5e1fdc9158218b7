package spec

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/plait-run/plait"
)

// maxResends leaves a loop's many elements to its own step.
const maxResends = 1000

func checkFork(r plait.Request) error {
	switch f := r.Fork; {
	case f == nil:
		return nil
	case f.Run == "" || len(f.Run) > 1000:
		return invalid(`"fork" needs "run", the id of an ended run, and "from", one of its steps, such as task-2 or join-1`)
	case len(f.Arguments) > 0 && (!bytes.HasPrefix(bytes.TrimSpace(f.Arguments), []byte("{")) || !json.Valid(f.Arguments)):
		return invalid(`the arguments of a fork must be a JSON object, as in {"name": "value"}`)
	case len(f.Arguments) > plait.MaxTextBytes || len(f.Resend) > maxResends:
		return invalid("a fork takes at most 1 MiB of arguments, and %d steps to resend; a loop's own step stands for all its elements", maxResends)
	case r.Plan != "" || r.Mode == plait.ModePlan:
		return invalid(`a fork goes on with its source's plan; leave out "plan" and "mode"`)
	case r.Session != "" || len(r.Messages.All()) > 0:
		return invalid(`a fork sees the conversation that its source saw, and is no turn of a session; leave out "session" and "messages"`)
	}
	return nil
}

// AllTools lists the agent's tools, and then those of its sub-agents.
func (a *Agent) AllTools() []Tool {
	tools := slices.Clone(a.Tools)
	for _, m := range a.Wiring.Team {
		tools = append(tools, m.Tools...)
	}
	return tools
}

// TallyOf says under what name the run counts the calls of one of those, if it does, and which parameters it adds up.
func (a *Agent) TallyOf(t Tool) (name string, sums []string) {
	if guard := a.Guards[t.identity()]; guard.Tallied {
		return t.identity(), guard.Sums
	}
	return "", nil
}

// AlwaysAsk has some tools' calls need a person, in the agent and all below it.
func (a *Agent) AlwaysAsk(chosen func(Tool) bool) {
	guards := map[string]Guard{}
	maps.Copy(guards, a.Guards)
	for _, t := range a.AllTools() {
		if guard := guards[t.identity()]; chosen(t) {
			guard.Always = true
			guards[t.identity()], a.Guards = guard, guards
		}
	}
	a.Tools = slices.Clone(a.Tools)
	for i, t := range a.Tools {
		if chosen(t) && t.Policy.Approval != plait.ApprovalDeny {
			a.Tools[i].Policy.Approval = plait.ApprovalAlways
		}
	}
}
