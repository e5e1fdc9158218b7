package recording

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// reel is one run's recording, and how much of it has been played.
type reel struct {
	*Recording
	// path names the calls that lead to a sub-agent, as in "task-1/".
	path string
	// responses and cases are what each step has left. byCall holds the same
	// cases by tool and arguments, for a model that numbers its steps otherwise.
	responses     map[string][]Response
	cases, byCall map[string][]Case
	// started holds the steps whose sub-agents have been admitted.
	started map[string]bool
}

func newReel(r *Recording, path string) *reel {
	loaded := &reel{
		Recording: r, path: path, responses: map[string][]Response{}, cases: map[string][]Case{}, byCall: map[string][]Case{}, started: map[string]bool{},
	}
	for _, response := range r.Responses {
		loaded.responses[response.Step] = append(loaded.responses[response.Step], response)
	}
	for _, tool := range r.Tools {
		for _, c := range tool.Cases {
			call := callKey(tool.Name, c.Arguments)
			loaded.cases[c.Step+" "+call] = append(loaded.cases[c.Step+" "+call], c)
			loaded.byCall[call] = append(loaded.byCall[call], c)
		}
	}
	return loaded
}

// callKey identifies a call however its arguments are spelt.
func callKey(tool string, arguments json.RawMessage) string {
	canonical, _ := jsonx.Canonical(arguments) // they have been parsed as JSON
	return tool + " " + jsonx.SHA256(canonical)
}

func pop[T any](queues map[string][]T, key string) (first T, ok bool) {
	if queue := queues[key]; len(queue) > 0 {
		first, ok, queues[key] = queue[0], true, queue[1:]
	}
	return first, ok
}

// nextCase is a step's next attempt. With anyStep, the same call by another
// step will do, and the last such case can be played again and again.
func (r *reel) nextCase(step, tool string, arguments json.RawMessage, anyStep bool) (Case, bool) {
	call := callKey(tool, arguments)
	if c, ok := pop(r.cases, step+" "+call); ok || !anyStep {
		return c, ok
	}
	if cases := r.byCall[call]; len(cases) == 1 {
		return cases[0], true
	}
	return pop(r.byCall, call)
}

// miss says what the recording has in place of a call.
func (r *reel) miss(step, name string, arguments json.RawMessage) string {
	message := fmt.Sprintf("%s%s calls %s with %s, ", r.path, step, name, text.Clip(string(arguments), 300))
	i := slices.IndexFunc(r.Tools, func(tool Tool) bool { return tool.Name == name && len(tool.Cases) > 0 })
	if i < 0 {
		return message + "and the recording has no call of that tool"
	}
	cases := r.Tools[i].Cases
	nearest := cases[max(0, slices.IndexFunc(cases, func(c Case) bool { return c.Step == step }))]
	if nearest.Step == step && callKey(name, nearest.Arguments) == callKey(name, arguments) {
		return message + "more often than the recorded run did"
	}
	recorded, _ := jsonx.Normal(nearest.Arguments) // they have been parsed as JSON
	return message + fmt.Sprintf("which is not in the recording; there, %s calls it with %s", nearest.Step, text.Clip(string(recorded), 300))
}

// unused lists the steps whose responses were not all played.
func (r *reel) unused() (steps []string) {
	if r.Outcome.abrupt() {
		return nil
	}
	for _, step := range slices.Sorted(maps.Keys(r.responses)) {
		if len(r.responses[step]) > 0 {
			steps = append(steps, r.path+step)
		}
	}
	for _, step := range slices.Sorted(maps.Keys(r.SubAgents)) {
		if !r.started[step] && len(r.SubAgents[step].Responses) > 0 {
			steps = append(steps, r.path+step)
		}
	}
	return steps
}

// subAgent finds the recording of the agent that a step calls. With anyStep, a
// call of the same agent will do, and one with the same input is preferred.
func (r *reel) subAgent(step, agent, input string, anyStep bool) *Recording {
	r.started[step] = true
	var found *Recording
	if own := r.SubAgents[step]; own != nil && own.Request.Agent == agent {
		found = own
	}
	if !anyStep {
		return found
	}
	for _, other := range slices.Sorted(maps.Keys(r.SubAgents)) {
		below := r.SubAgents[other]
		if below.Request.Agent == agent && (found == nil || found.Request.Input != input && below.Request.Input == input) {
			found = below
		}
	}
	return found
}

// splitChildID is the inverse of protocol.ChildID.
func splitChildID(id string) (parent, step string) {
	i := strings.LastIndex(id, "/")
	return id[:max(i, 0)], id[i+1:]
}
