package plan

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// draft is a plan being checked, step by step.
type draft struct {
	env          Env
	inputAmounts map[int]bool

	// ids holds flawed steps too, so that one mistake is reported once.
	ids         map[int]bool
	floor, last int // the highest id of earlier rounds, and so far
	tasks       int
	steps       []Step
	text        strings.Builder
	written     map[string]bool // the lines of text

	// final is the write so far that cannot be undone.
	final *statement

	ended bool
	// unnumberedEnd is where a join with no number stands. It may have been prose.
	unnumberedEnd pos
	end           End
	endText       string

	flaws    flaws
	suspects []suspect
	// native is set once a call in a model's own form, which may take many lines, is reported.
	native bool
	action *acting
	// imagined is set once the model has written a result for a step of its own.
	imagined bool
	// discussed is set by prose before any action or such result: the steps may be quoted, or taken back.
	discussed bool
	// writes is set by a step that is no read, and setAside by a closing tag after it, or by prose after
	// the end. If more steps follow that, the write may have been a draft, or taken back.
	writes, setAside bool
	// variables holds those of the loops so far.
	variables map[string]bool
}

func newDraft(env Env, inputAmounts map[int]bool) *draft {
	d := &draft{env: env, inputAmounts: inputAmounts, ids: map[int]bool{}, written: map[string]bool{}, variables: map[string]bool{}, unnumberedEnd: nowhere}
	if n := len(env.Earlier); n > 0 {
		d.floor, d.last = env.Earlier[n-1], env.Earlier[n-1]
	}
	return d
}

func (d *draft) has(id int) bool {
	_, earlier := slices.BinarySearch(d.env.Earlier, id)
	return earlier || d.ids[id]
}

const secondPlan = "a second plan starts here; write only the one that should run"

// add checks one step, and reports whether it is at least well formed.
func (d *draft) add(h head, tokens []token) (parsed bool) {
	ending := d.env.ending(h.name)
	tool, known := d.env.Tools[h.name]
	p := parser{tokens: tokens, scope: names{has: d.has, inputAmounts: d.inputAmounts}, writes: ending == "" && known && !tool.Read}
	p.firstEdition = d.env.FirstEdition
	if !d.env.Fixed && !d.env.FirstEdition {
		p.keepBackslashes()
		idle := sync.OnceValue(p.leavesVariableUnused)
		p.scope.stray = func(name string) bool { return d.variables[name] || idle() }
	}
	s := p.statement(h)
	if d.setAside && len(d.flaws) == 0 && (known && !d.imagined || d.ended && ending != "" && !h.numbered) && !d.repeats(s, ending) {
		d.flaws.add(h.nameAt, badEnd, secondPlan)
	}
	if d.ended {
		if d.unnumberedEnd != nowhere && ending == "" {
			d.flaws.add(d.unnumberedEnd, badEnd, "this ends the plan, yet steps follow it; number it and put it last")
			d.unnumberedEnd = nowhere
		} else if h.numbered && h.id <= d.last && !d.env.Fixed && (known || ending != "") && len(d.flaws) == 0 && !d.repeats(s, ending) {
			// The first may be a draft, in reasoning whose marks Plait does not know.
			d.flaws.add(h.idAt, badEnd, secondPlan)
		} else if d.end.Finish && known && !d.env.Fixed && !d.env.FirstEdition && len(d.flaws) == 0 && !d.repeats(s, ending) {
			// After a join the model can see that it did not run, but after a finish nobody would.
			d.flaws.add(h.nameAt, badEnd, "this step follows finish, and so would never run; put finish last")
		}
		return p.broken == nil
	}
	if d.imagined && ending == "" && len(d.flaws) == 0 {
		d.flaws.add(h.nameAt, badEnd, "this step follows a result that you wrote yourself; refer to a result as $N, or end with join() and wait for it")
	}
	if h.numbered {
		d.checkID(h, ending != "")
	} else {
		s.id, d.unnumberedEnd = d.last+1, h.nameAt
	}
	d.ids[s.id], d.last, d.ended = true, max(d.last, s.id), ending != ""
	if p.broken != nil {
		p.flaws = flaws{*p.broken}
	}
	for _, f := range p.flaws {
		d.flaws.add(f.at, f.reason, "%s", f.message)
	}
	switch {
	case d.flaws.full():
	case !known && ending == "":
		callable := append(slices.Sorted(maps.Keys(d.env.Tools)), nameJoin)
		d.flaws.add(s.pos, unknownTool, "there is no tool %s; %s", quote(s.tool), suggest(s.tool, callable))
	case p.broken != nil:
	case ending != "":
		s.tool = ending
		d.addEnd(s, &p)
	default:
		d.addTask(s, &p, tool)
	}
	return p.broken == nil
}

// repeats reports whether a step after the end only says again what the plan has.
func (d *draft) repeats(s *statement, ending string) bool {
	if ending != "" {
		return s.id == d.end.ID
	}
	return d.written[s.text()]
}

func (d *draft) checkID(h head, ends bool) {
	switch {
	case d.has(h.id):
		d.flaws.add(h.idAt, repeatedID, "there is already a step %d; number this one %d", h.id, d.last+1)
	case h.id <= d.last:
		d.flaws.add(h.idAt, badID, "step numbers must rise; number this one %d", d.last+1)
	case h.id > maxID+1 || h.id > maxID && !ends:
		d.flaws.add(h.idAt, badID, "this step number is too large; number it %d", d.last+1)
	}
}

func (d *draft) addTask(s *statement, p *parser, tool Tool) {
	d.count(s)
	d.writes = d.writes || !tool.Read
	for _, name := range p.variables {
		d.variables[name] = true
	}
	d.keepUndoable(s, tool)
	args := bind(s, tool, &d.flaws)
	if len(d.flaws) > 0 {
		return
	}
	deps := slices.Concat(p.uses, p.watches)
	for _, ref := range s.after {
		deps = append(deps, ref.step)
	}
	over := feeder(s, deps)
	named := *s
	named.args = args.fields
	line := s.text()
	d.text.WriteString(line)
	d.written[line] = true
	d.steps = append(d.steps, Step{
		ID: s.id, Tool: s.tool, Source: named.source(), Arguments: jsonx.Must(tree(args, asPlanned)),
		Deps: ascending(deps), Uses: ascending(p.uses), Whole: takenWhole(&named, p.tested), Watches: ascending(p.watches),
		Over: over, Derived: derived(s), UsesInput: p.usesInput, Loop: s.loops != nil, Guard: s.guard != nil, Again: s.again,
	})
}

func (d *draft) count(s *statement) {
	before, calls := d.tasks, 1
	for _, l := range s.loops {
		var known []node
		if items, ok := l.over.(*list); ok {
			known = items.items
		}
		calls = min(calls*len(known), maxID)
	}
	d.tasks += calls
	if limit := max(d.env.MaxTasks, 0); before <= limit && d.tasks > limit {
		d.flaws.add(s.pos, tooManyTasks,
			"from this step on the plan has more than the %d tasks that max_tasks still allows, each element of a loop being one; plan fewer", limit)
	}
}

func (d *draft) addEnd(s *statement, p *parser) {
	finish := s.tool == nameFinish
	if !finish && !slices.ContainsFunc(s.args, func(a argument) bool { return !isReference(a.value) }) {
		// join($1, $2) asks for what the joiner gets anyway.
		s.args, p.uses, p.watches, p.usesInput = nil, nil, nil, false
	}
	var note *template
	if len(s.args) == 1 {
		s.args[0].named = false
		note, _ = s.args[0].value.(*template)
	}
	switch {
	case finish && !d.env.AllowFinish:
		d.flaws.add(s.pos, badEnd, "finish is not allowed here; end the plan with join()")
	case s.loops != nil || s.guard != nil:
		d.flaws.add(s.pos, badEnd, "%s takes no for or if clause; remove it", s.tool)
	case finish && len(s.args) != 1:
		d.flaws.add(s.pos, badEnd, `finish takes one value, the answer: finish($1) or finish("text ${1}")`)
	case !finish && len(s.args) > 0 && note == nil:
		d.flaws.add(s.pos, badEnd, `join takes nothing, or one note in quotes: join("note")`)
	}
	s.after, s.again = nil, false // the end waits for every step, and writes nothing
	d.end = End{ID: s.id, Finish: finish, Source: s.source(), Uses: ascending(p.uses), Watches: ascending(p.watches), UsesInput: p.usesInput}
	d.endText = s.text()
	if note != nil && !finish {
		d.end.Note = spell(note.parts)
	}
}

func isReference(n node) bool {
	_, ok := n.(*reference)
	return ok
}

// close gives the plan, or what is wrong with it.
func (d *draft) close(thinking bool) (Plan, flaws) {
	d.settleSuspects()
	switch {
	case thinking && !d.ended:
		d.flaws.add(nowhere, openReasoning, "the reply ends inside its reasoning; close that, as with </think>, and then write the plan")
	case len(d.ids) == 0 && len(d.flaws) == 0 && d.env.Answers:
		d.flaws.add(nowhere, noStep,
			`the reply has no step and no action; write one call a line, as in %d. tool(name="value"), or else Action: Finish(the answer)`, d.last+1)
	case len(d.ids) == 0 && len(d.flaws) == 0:
		d.flaws.add(nowhere, noStep,
			`the reply has no step; write one call a line, as in %d. tool("argument"), and end with join(). With nothing to call, write only %[1]d. join()`, d.last+1)
	case d.endText == "" && len(d.flaws) == 0:
		d.addEnd(&statement{id: d.last + 1, tool: nameJoin}, &parser{})
	}
	return Plan{Steps: d.steps, End: d.end, Text: d.text.String(), EndText: d.endText}, d.flaws
}

// asPlanned shows a string or a reference to people.
func asPlanned(n node) any {
	if t, ok := n.(*template); ok {
		return spell(t.parts)
	}
	return render(n, false)
}

func ascending(ids []int) []int {
	slices.Sort(ids)
	return slices.Clone(slices.Compact(ids))
}
