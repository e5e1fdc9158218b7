package workflows

import (
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/schedule"
)

// offer starts an element ahead of its loop's preparation. That takes no activity
// unless there is a condition, or the element may be null.
func (d *dispatcher) offer(t *task, item int) {
	key := schedule.Key{ID: t.ID, Item: item}
	if !t.Guard && !mayBeNull(d.tasks.element(t, item)) {
		d.tasks.Graph.Answer(key, d.take(t))
		return
	}
	d.spawn(d.work, func(ctx workflow.Context) {
		switch resolved, ok := d.tasks.resolve(ctx, t, protocol.ResolveInput{Only: &item, Test: true}); {
		case !ok:
		case resolved.Error != nil:
			d.tasks.Graph.Answer(key, schedule.Close)
		case len(resolved.Items) == 0:
			d.tasks.Graph.Answer(key, schedule.Pass)
		default:
			d.tasks.Graph.Answer(key, d.take(t))
		}
	})
}

// take counts an element, unless the loop has to be judged as a whole: by a person, or against max_tasks.
func (d *dispatcher) take(t *task) schedule.Answer {
	policy := d.Admission.Tools[t.Tool]
	mode := policy.Mode(d.desk.Approval)
	if mode == plait.ApprovalAsk || mode == plait.ApprovalDeny || d.way(t.Tool).question {
		return schedule.Close
	}
	if t.Counts == nil && d.tasks.Graph.Demand(t.ID) > d.budget.TasksLeft() || !d.budget.Reserve(1) {
		return schedule.Close
	}
	if t.Counts == nil {
		t.Length, t.Counts = d.tasks.ByID[t.Over].Length, new(plait.Loop)
		d.record(journal.Event{Kind: journal.Loop, Step: t.name()})
	}
	t.Counts.Total++
	return schedule.Take
}

// element is a piped loop's element, while its feeder has no list yet.
func (ts *tasks) element(t *task, item int) protocol.Value {
	if ts.Graph.Task(t.ID).Pipe == nil {
		return protocol.Value{}
	}
	return ts.ByID[t.Over].Elements[item]
}

// mayBeNull reports whether it takes a look at a result to tell that it is not null, wrapped or bare.
func mayBeNull(v protocol.Value) bool {
	const wrapperBytes = 1 << 10
	switch {
	case v.Key != "":
		return v.Size == len("null") || v.About != nil && v.Size < wrapperBytes
	case v.About != nil && strings.HasSuffix(string(v.JSON), ":null}"):
		return true
	}
	return string(v.JSON) == "null"
}
