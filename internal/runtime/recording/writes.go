package recording

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/match"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
)

// attempt is a case, with where in a run and its sub-agents it belongs.
type attempt struct {
	Case
	path, agent string
	tool        spec.Tool
}

// attempts lists the cases of a recording and of those below it. path leads to it.
func (r *Recording) attempts(path string) (all []attempt) {
	for _, called := range r.Tools {
		for _, c := range called.Cases {
			all = append(all, attempt{c, path, r.Agent.Name, r.tool(called.Name)})
		}
	}
	for _, step := range slices.Sorted(maps.Keys(r.SubAgents)) {
		all = append(all, r.SubAgents[step].attempts(path+step+"/")...)
	}
	return all
}

func (r *Recording) tool(name string) spec.Tool {
	if i := slices.IndexFunc(r.Agent.Tools, func(t spec.Tool) bool { return t.Name == name }); i >= 0 {
		return r.Agent.Tools[i]
	}
	return spec.Tool{Name: name} // an undo's may be a sub-agent's
}

func (c Case) fate() writes.Fate {
	if c.Error == nil {
		return writes.Ran
	}
	return writes.FateOf(protocol.Outcome{Code: c.Error.Code, Attempt: plait.Attempt{Failure: &c.Error.Failure}})
}

// decisive keeps one attempt of each step: the last that took effect or may have, or else the last.
func decisive(all []attempt) (kept []attempt) {
	positions := map[string]int{}
	for _, a := range all {
		if i, again := positions[a.path+a.Step]; !again {
			positions[a.path+a.Step], kept = len(kept), append(kept, a)
		} else if a.fate() != writes.NotMade || kept[i].fate() == writes.NotMade {
			kept[i] = a
		}
	}
	return kept
}

// standing lists the writes that took effect, or may have, and were not undone. reduce gives the arguments that count.
func standing(all []attempt, reduce func(spec.Tool, json.RawMessage) json.RawMessage) (calls []match.Call) {
	all, undone := decisive(all), map[string]bool{}
	for _, a := range all {
		if numbers, undoes := strings.CutPrefix(a.Step, "undo-"); undoes && a.fate() == writes.Ran {
			undone[a.path+"task-"+numbers] = true
		}
	}
	for _, a := range all {
		stands := a.tool.Sends() && !protocol.IsUndo(a.Step) && a.fate() != writes.NotMade
		for step := a.path + a.Step; step != ""; step, _ = splitChildID(step) { // a sub-agent's call may have one undo for it all
			stands = stands && !undone[step]
		}
		if stands {
			calls = append(calls, match.Call{Step: a.path + a.Step, Tool: a.tool.Name, Arguments: reduce(a.tool, a.Arguments)})
		}
	}
	return calls
}

// Writes lists those of the run and its sub-agents that took effect, or may have, and were not undone.
func (r *Recording) Writes() []match.Call {
	return standing(r.attempts(""), func(_ spec.Tool, arguments json.RawMessage) json.RawMessage { return arguments })
}
