package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/schedule"
	"github.com/plait-run/plait/internal/engine/spec"
)

// dispatcher does the work that the graph hands out.
type dispatcher struct {
	*scope
	pace      *pace
	calls     *calls
	tasks     *tasks
	people    *people
	scales    *scales
	subAgents *subAgents
	foreign   *foreign
	undoer    *undoer

	// Dispatched says that the run has started a Task activity.
	Dispatched bool `json:"dispatched,omitempty"`
}

// way is how the workflow calls a tool.
type way struct {
	// question says that a person's answer is the result, so there is no attempt to make.
	question bool
	// role is set if a model does the work.
	role plait.Role
	// direct says that the workflow sends the arguments itself, so attempt needs them resolved.
	direct bool
	// delegates says that another run does the work, and reports its own writes.
	delegates bool
	attempt   func(workflow.Context, *call, protocol.Unit) protocol.Outcome
}

// way is the one place that looks at a tool's kind. A kind that the Task activity runs needs no case.
func (d *dispatcher) way(tool string) way {
	if d.Run.Simulate && d.Admission.Tools[tool].Sends() {
		return way{direct: true, attempt: d.tasks.simulate}
	}
	switch d.Admission.Tools[tool].Kind {
	case spec.KindQuestion:
		return way{question: true}
	case spec.KindActivity:
		return way{direct: true, attempt: d.foreign.attempt}
	case spec.KindAgent:
		return way{direct: true, delegates: true, attempt: d.subAgents.attempt}
	case spec.KindLLM:
		return way{role: plait.RoleLLM, attempt: d.attempt}
	default:
		return way{attempt: d.attempt}
	}
}

// dispatch starts all that the graph allows and this workflow task has room for.
func (d *dispatcher) dispatch() {
	for d.ending == nil {
		if d.pace.full() {
			d.pace.rest()
			return
		}
		d.tasks.Graph.Concurrency = d.budget.Concurrency()
		work, ok := d.tasks.Graph.Next()
		if !ok {
			return
		}
		t := d.tasks.ByID[work.Key.ID]
		switch work.Action {
		case schedule.Prepare:
			d.prepare(t)
		case schedule.Gather:
			d.spawn(d.work, func(ctx workflow.Context) { d.tasks.gather(ctx, t) })
		case schedule.Offer:
			d.offer(t, work.Key.Item)
		case schedule.Run:
			c := d.begin(t, work.Key.Item)
			c.weight, c.weighed = d.weight(t, work.Key.Item), true
			d.pace.sent().bytes += c.weight
			d.calls.launch(c, d.perform)
		}
	}
}

// weight estimates the size of the command for one of a task's calls.
func (d *dispatcher) weight(t *task, item int) int {
	const envelope, reference = 1000, 300
	if d.way(t.Tool).direct {
		return envelope // its arguments are weighed once resolved
	}
	values := len(d.tasks.element(t, item).JSON)
	for _, id := range t.Uses {
		values += len(d.tasks.ByID[id].Output.JSON) + reference
	}
	return envelope + len(d.Run.Context) + len(t.Source.JSON) + len(d.Admission.Input.JSON) + min(values, protocol.PackBytes)
}

func (d *dispatcher) begin(t *task, item int) *call {
	c := d.calls.begin(protocol.TaskStep(t.ID, item), d.way(t.Tool).role)
	c.Key, c.Tool = schedule.Key{ID: t.ID, Item: item}, t.Tool
	if c.Override.IsZero() { // a fork may give a call its arguments
		c.Override = t.Remarks[item].Arguments
	}
	c.Once = d.Admission.Tools[t.Tool].Effect == plait.EffectWrite && c.Role == ""
	return c
}

// prepare finds a ready task's calls. A plain one needs no activity for that.
func (d *dispatcher) prepare(t *task) {
	inherits := d.tasks.inherits(t)
	switch asks := d.desk.MayAsk(d.Admission.Tools[t.Tool], d.way(t.Tool).question); {
	case t.OverLimit:
		d.tasks.failWhole(t, new(protocol.TooManyTasks(1, d.Admission.Controls.MaxTasks)))
	case !t.Loop && !t.Guard && !asks && !inherits:
		d.expand(t, protocol.Resolved{Items: []int{0}})
	default:
		d.spawn(d.work, func(ctx workflow.Context) {
			input := protocol.ResolveInput{Detail: asks || inherits, Limit: d.budget.TasksLeft() + len(d.tasks.Graph.Task(t.ID).Taken())}
			if resolved, ok := d.tasks.resolve(ctx, t, input); ok && (!inherits || d.inherit(ctx, t, resolved)) {
				d.expand(t, resolved)
			}
		})
	}
}

// expand puts a task's calls in line, or before a person.
func (d *dispatcher) expand(t *task, resolved protocol.Resolved) {
	total, question := len(resolved.Items), d.way(t.Tool).question
	resolved.Leave(d.tasks.Graph.Task(t.ID).Taken())
	resolved.Leave(t.inheritedItems())
	count := len(resolved.Items)
	if resolved.Error != nil {
		d.tasks.failWhole(t, resolved.Error)
		return
	}
	if !t.Loop && count == 0 {
		d.tasks.Graph.Skip(t.ID)
		return
	}
	ask, refusal := d.desk.Judge(t.name(), d.tasks.policy(t), question)
	if refusal != nil && count > 0 && len(t.inheritedItems()) == 0 { // else its calls are refused one by one
		d.tasks.failWhole(t, t.explained(refusal, resolved.Items[0]))
		return
	}
	if t.Loop {
		if !d.budget.Reserve(count) {
			d.tasks.failWhole(t, new(protocol.TooManyTasks(total, d.Admission.Controls.MaxTasks)))
			return
		}
		t.Length, t.Counts = resolved.Length, cmp.Or(t.Counts, new(plait.Loop))
		t.Counts.Total = total
		d.record(journal.Event{Kind: journal.Loop, Step: t.name()})
	}
	// All of a loop's asks open at once, so that a person can judge them together.
	// A write that a recording approves by itself still goes through its review, which may have edited it.
	held := (ask || d.Admission.Controls.Review && d.desk.MayAsk(d.Admission.Tools[t.Tool], false)) && len(resolved.Units) > 0
	d.tasks.Graph.Expand(t.ID, resolved.Items, held, total < resolved.Length || t.Derived)
	if !held {
		return
	}
	elements := make([]*call, count)
	for i, item := range resolved.Items {
		elements[i] = d.begin(t, item)
	}
	for i, c := range elements {
		if !c.ended { // an earlier element's failure gives up those after it
			d.people.askAbout(c, resolved.Units[i], question)
		}
	}
}

// perform takes one call through all that stands before its tool, and then makes its attempts.
func (d *dispatcher) perform(ctx workflow.Context, c *call) {
	way := d.way(c.Tool)
	if way.question {
		d.calls.book(c, protocol.Outcome{Attempt: plait.Attempt{Status: plait.AttemptSucceeded, Variant: plait.VariantOriginal}})
		d.tasks.callSucceeded(c, c.Answer, "")
		return
	}
	if !d.people.cleared(ctx, c) {
		return
	}
	var resolved protocol.Unit
	if way.direct || len(d.rounds.Reusable[c.Tool]) > 0 {
		var ok bool
		if resolved, ok = d.tasks.arguments(ctx, c); !ok || d.reused(ctx, c, resolved) {
			return
		}
	}
	if !d.people.clearedToRepeat(ctx, c, &resolved) || !d.scales.cleared(ctx, c) {
		return
	}
	attempt := func(ctx workflow.Context) protocol.Outcome {
		return d.tasks.noteSent(c, func() protocol.Outcome {
			return d.undoer.watch(ctx, c, func() protocol.Outcome { return d.booked(ctx, c, resolved, way) })
		})
	}
	switch outcome, end := d.calls.attempts(ctx, c, attempt); end {
	case succeeded:
		d.tasks.callSucceeded(c, outcome.Value, outcome.Digest)
	case failed:
		if !d.people.overruled(c, outcome) {
			d.people.giveUp(ctx, c)
		}
	case deferred:
		d.tasks.Graph.Release(c.Key)
	}
}

// reused completes a read with the result of a dropped task that had the same
// arguments. It also reports true if the call was cancelled.
func (d *dispatcher) reused(ctx workflow.Context, c *call, resolved protocol.Unit) bool {
	// A dropped call to another worker holds its activity id until it ends.
	if workflow.Await(ctx, func() bool { return !d.foreign.openKeys[resolved.Key] }) != nil || c.dropped {
		return true
	}
	value, found := d.rounds.Reusable[c.Tool][resolved.Digest]
	if !found || d.tasks.Graph.Task(c.Key.ID).Late { // what it comes after may have changed the answer
		return false
	}
	c.Record.Reused = true
	d.tasks.callSucceeded(c, value, resolved.Digest)
	return true
}

// attempt runs the Task activity, which resolves the arguments itself.
func (d *dispatcher) attempt(ctx workflow.Context, c *call, _ protocol.Unit) protocol.Outcome {
	t := d.tasks.ByID[c.Key.ID]
	binding, err := d.tasks.binding(ctx, t, c.Key.Item)
	if err != nil {
		return d.prevented(err)
	}
	binding.Override = c.Override
	input := protocol.TaskInput{Try: d.calls.try(c), Binding: binding, Item: c.Key.Item, Inline: d.budget.InlineLimit(), First: !d.Dispatched}
	d.Dispatched = true
	return d.calls.execute(ctx, c, protocol.ActivityTask, input, protocol.Label(c.Step, t.text()))
}
