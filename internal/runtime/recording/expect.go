package recording

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/asks"
	"github.com/plait-run/plait/internal/engine/match"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/runtime/world"
)

// shownDifferences bounds an account of how the writes differ.
const shownDifferences = 20

// pool answers a model that is judged by its writes alone. It knows the recorded
// calls by what they asked for, whichever step made them.
type pool struct {
	ignore []string
	// takes has, for each call, how its steps ended. A step is under every form that its arguments had.
	takes map[string][]*Case
	// given has what each step of the replay got, so that a retry uses up no other step's.
	given map[string]*Case
}

func newPool(r *Recording, ignore []string) *pool {
	p := &pool{ignore: ignore, takes: map[string][]*Case{}, given: map[string]*Case{}}
	all, steps := r.attempts(""), map[string]*Case{}
	for _, a := range decisive(all) {
		steps[a.path+a.Step] = &a.Case
	}
	for _, a := range all {
		p.add(a, a.Arguments, steps[a.path+a.Step])
		if a.Planned != nil {
			p.add(a, a.Planned, steps[a.path+a.Step])
		}
	}
	r.each(func(r *Recording) {
		for _, refusal := range r.Refused {
			a := attempt{Case: Case{Arguments: refusal.Arguments, Error: refusal.fault()}, agent: r.Agent.Name, tool: r.tool(refusal.Tool)}
			p.add(a, a.Arguments, &a.Case)
		}
	})
	return p
}

// each visits a recording and those below it that have an agent.
func (r *Recording) each(visit func(*Recording)) {
	if r.Agent != nil {
		visit(r)
	}
	for _, step := range slices.Sorted(maps.Keys(r.SubAgents)) {
		r.SubAgents[step].each(visit)
	}
}

func (p *pool) add(a attempt, arguments json.RawMessage, t *Case) {
	if key := p.key(a, arguments); !slices.Contains(p.takes[key], t) {
		p.takes[key] = append(p.takes[key], t)
	}
}

func (p *pool) key(a attempt, arguments json.RawMessage) string {
	switch {
	case protocol.IsUndo(a.Step): // a parent sends its sub-agents' too
		return callKey(a.tool.Name, arguments)
	case strings.HasPrefix(a.tool.Policy.Source, "agent:"): // no two models word a request alike
		return a.agent + " " + a.tool.Name
	}
	value, _ := jsonx.Decode(reduced(p.ignore)(a.tool, arguments)) // they have been parsed as JSON
	return a.agent + " " + a.tool.Name + " " + jsonx.SHA256(jsonx.Must(plan.Normal(value)))
}

// reduced leaves out the arguments that are ignored, and those that have their defaults.
func reduced(ignore []string) func(spec.Tool, json.RawMessage) json.RawMessage {
	return func(tool spec.Tool, arguments json.RawMessage) json.RawMessage {
		value := writes.WithoutDefaults(tool, arguments)
		if fields, ok := value.(map[string]any); ok {
			maps.DeleteFunc(fields, func(name string, _ any) bool { return slices.Contains(ignore, tool.Name+"."+name) })
		}
		return jsonx.Must(value)
	}
}

// answer is how a call goes. One that a person edited gets the edited arguments. A
// write that was not recorded succeeds, so that the account can show all that follows it.
func (p *pool) answer(a attempt) Case {
	key := p.key(a, a.Arguments)
	t, takes := p.given[a.path+a.Step], p.takes[key]
	if t == nil && len(takes) > 0 {
		if t = takes[0]; len(takes) > 1 { // the last can be played again and again
			p.takes[key] = takes[1:]
		}
		p.given[a.path+a.Step] = t
	}
	c := Case{Arguments: a.Arguments, Output: a.tool.Example()}
	switch {
	case t != nil:
		c = *t
	case !a.tool.Sends():
		c.Error = &Fault{
			Reason: plait.ReasonPermanent, Code: plait.CodeToolError, Failure: plait.Failure{Kind: plait.KindToolError, SafeMessage: protocol.ToolFailed},
			Message: "no result is available for these arguments, as the recording has no such call",
		}
	}
	return c
}

func (r Refusal) fault() *Fault {
	f := &Fault{Reason: plait.ReasonPermanent, Code: r.Code, Message: r.Message, Failure: plait.Failure{Kind: plait.KindToolError, SafeMessage: protocol.WasRefused}}
	if r.Dropped {
		f.Failure.SafeMessage = protocol.WasDropped
	}
	return f
}

// anyStepScript gives the recorded answers in their order, and gives up every step that would wait for a retry.
func anyStepScript(r *Recording) []plait.Decision {
	script := slices.DeleteFunc(slices.Clone(r.Decisions), func(d plait.Decision) bool { return d.Kind != plait.AskQuestion })
	script = append(script, plait.Decision{Kind: plait.AskQuestion, Answer: "(no answer: the recording has no more)"}, plait.Decision{Kind: plait.AskRetry})
	for i := range script {
		script[i].Step = asks.AnyStep(script[i].Kind)
	}
	return script
}

// CheckIgnored refuses a name that is no TOOL.ARGUMENT of a recorded tool, as it would ignore nothing.
func (r *Recording) CheckIgnored(ignore []string) error {
	var known []string
	r.each(func(r *Recording) {
		for _, tool := range r.Agent.Tools {
			for _, param := range slices.Concat(tool.Params, tool.Policy.Bound) {
				known = append(known, tool.Name+"."+param)
			}
		}
	})
	for _, name := range ignore {
		if !slices.Contains(known, name) {
			return refusal("the recorded tools have no argument %q to ignore; write TOOL.ARGUMENT, such as %s", name, cmp.Or(text.Closest(name, known), "reply.text"))
		}
	}
	return nil
}

// LacksRefusals reports whether a person denied a call of which the recording has only the step.
// A replay with no changes fills it in.
func (r *Recording) LacksRefusals() (lacks bool) {
	r.each(func(r *Recording) {
		lacks = lacks || r.SchemaVersion == 1 && slices.ContainsFunc(r.Decisions, isDenial)
	})
	return lacks
}

// Preview implements world.World. Nobody looks at a replay's asks, but they show what a version 1 recording denied.
func (p *Player) Preview(call world.Call) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.reels[call.ID]
	if r.SchemaVersion == 1 && !p.live() && slices.ContainsFunc(r.Decisions, func(d plait.Decision) bool { return d.Step == call.Step && isDenial(d) }) {
		denial := asks.Denial("")
		r.Refused = append(r.Refused, Refusal{Step: call.Step, Tool: call.Tool.Name, Arguments: call.Arguments, Code: denial.Code, Message: denial.Message})
	}
	return ""
}

// judgeWrites holds the replay's writes against the recorded ones. It fails a replay that
// expects those and is otherwise good, and for any other it returns a warning.
func (p *Player) judgeWrites(result plait.Result) (warnings []string) {
	reduce := reduced(p.changes.Ignore)
	wanted, played := standing(p.recording.attempts(""), reduce), p.played
	for _, w := range result.SimulatedWrites {
		if parent, _ := splitChildID(protocol.ChildID(result.RequestID, w.Step)); !w.Undone {
			played = append(played, attempt{Case: Case{Step: w.Step, Arguments: w.Arguments}, tool: p.reels[parent].tool(w.ToolName)})
		}
	}
	differences := match.Compare(wanted, standing(played, reduce), match.Exact)
	account := "the writes are not the recorded ones:\n  " + strings.Join(match.Account(differences, shownDifferences), "\n  ")
	switch {
	case p.departure != nil || p.live() && result.Status != plait.StatusOK && len(played) == 0: // it failed before it could differ
	case len(differences) > 0 && p.changes.ExpectWrites && result.Status == plait.StatusOK:
		_ = p.leave(plait.CodeWritesDiffer, "%s", account)
	case len(differences) > 0 && (p.live() || !p.recording.Outcome.abrupt()):
		return []string{account}
	case len(wanted) == 0 && p.changes.ExpectWrites:
		return []string{fmt.Sprintf("run %s made no write, so this checks only that none is made", p.recording.RequestID)}
	}
	return nil
}
