package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/schedule"
	"github.com/plait-run/plait/internal/engine/writes"
)

// heedsPeople is false for a run of the first release, and for the replay of one,
// which keeps no book of writes either. Their decisions are bare, and a denial ends a loop.
func (s *scope) heedsPeople() bool {
	return s.version >= protocol.VersionTrust && s.Admission.BooksWrites
}

// checkEdit keeps the arguments that a person would approve in place of a call's,
// or says why they cannot be sent. told is the prompt that the person read.
func (ts *tasks) checkEdit(ctx workflow.Context, key schedule.Key, arguments json.RawMessage, told string) (protocol.Value, error) {
	t := ts.ByID[key.ID]
	edit, err := ts.chores.save(ctx, protocol.SaveInput{Data: arguments, Inline: protocol.InlineBytes})
	if err != nil {
		return edit, err
	}
	resolved, ok := ts.resolve(ctx, t, protocol.ResolveInput{Only: &key.Item, Detail: true, Binding: protocol.Binding{Override: edit}})
	if !ok {
		return edit, errors.New("the step ended meanwhile")
	}
	unit := resolved.Units[0]
	switch warning, refusal := writes.Judge(unit.Repeats, t.Again, true); {
	case unit.Error != "":
		return edit, errors.New(unit.Error)
	case refusal != nil || !strings.Contains(told, warning):
		return edit, fmt.Errorf("with these arguments the call would repeat %s of an earlier round; change them, or deny it", unit.Repeats.Step)
	}
	return edit, nil
}

// tellEdits warns of the edits that a finish knew nothing of. Only a fixed plan's stands after one.
func (ts *tasks) tellEdits() {
	var edited []string
	for _, node := range ts.Graph.Current() {
		remarks := ts.ByID[node.ID].Remarks
		if slices.ContainsFunc(workflow.DeterministicKeys(remarks), func(item int) bool { return !remarks[item].Arguments.IsZero() }) {
			edited = append(edited, protocol.TaskStep(node.ID, 0))
		}
	}
	if edited != nil {
		ts.warn("a person changed the arguments of " + strings.Join(edited, ", ") + "; the answer is the plan's own finish, so it is out of date if it states the planned ones")
	}
}

// remark keeps, for the model, what a person changed or said on letting a call go.
func (ts *tasks) remark(c *call) {
	if !ts.heedsPeople() || c.Override.IsZero() && c.Reason == "" {
		return
	}
	t := ts.ByID[c.Key.ID]
	if t.Remarks == nil {
		t.Remarks = map[int]protocol.Remark{}
	}
	t.Remarks[c.Key.Item] = protocol.Remark{Arguments: c.Override, Reason: c.Reason}
	if ts.budget.Usage.ModelCalls > 0 { // a fixed plan may have no model to tell
		ts.Graph.Amend(t.ID)
	}
}

// owe notes that a person expects a call to be made.
func (cs *calls) owe(key schedule.Key) {
	if !cs.heedsPeople() {
		return
	}
	if cs.Owed == nil {
		cs.Owed = map[string]schedule.Key{}
	}
	cs.Owed[protocol.TaskStep(key.ID, key.Item)] = key
}

// The bounds on the warnings of unsent calls: for a round, in a warning, and for a parent.
const maxUnsentTasks, maxUnsentSteps, maxUnsentTold = 5, 20, 20

// tellUnsent warns of the calls that were approved and will now never be made, task by task.
func (ts *tasks) tellUnsent() {
	var keys []schedule.Key
	for _, step := range workflow.DeterministicKeys(ts.calls.Owed) {
		keys = append(keys, ts.calls.Owed[step])
	}
	ts.calls.Owed = nil
	slices.SortFunc(keys, func(a, b schedule.Key) int { return cmp.Or(a.ID-b.ID, a.Item-b.Item) })
	for told := 1; len(keys) > 0; told++ {
		n := slices.IndexFunc(keys, func(key schedule.Key) bool { return key.ID != keys[0].ID })
		if n < 0 || told == maxUnsentTasks {
			n = len(keys)
		}
		var steps []string
		for _, key := range keys[:min(n, maxUnsentSteps)] {
			steps = append(steps, protocol.TaskStep(key.ID, key.Item))
		}
		if n > maxUnsentSteps {
			steps = append(steps, fmt.Sprintf("and %d more", n-maxUnsentSteps))
		}
		ts.calls.warnUnsent(fmt.Sprintf("approved but not sent: %s (%s)", strings.Join(steps, ", "), text.Line(ts.whyUnsent(keys[0]), 300)))
		keys = keys[n:]
	}
}

func (ts *tasks) whyUnsent(key schedule.Key) string {
	t := ts.ByID[key.ID]
	if t.Counts != nil {
		if i := slices.IndexFunc(t.Counts.Failures, func(f plait.ItemFailure) bool { return f.Index == key.Item-1 }); i >= 0 {
			return t.Counts.Failures[i].Message
		}
	}
	return cmp.Or(t.message(ts.Graph.Task(key.ID)).Text(), "the run ended first")
}

func (cs *calls) warnUnsent(warning string) {
	if cs.warn(warning); len(cs.Unsent) < maxUnsentTold {
		cs.Unsent = append(cs.Unsent, warning)
	}
}
