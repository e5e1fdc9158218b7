package activities

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/review"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
	"github.com/plait-run/plait/internal/lang/condition"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/world"
)

const (
	// reviewBytes bounds a review, which is built and read in memory. What does not fit asks for itself.
	reviewBytes = 32 << 20
	// A review that is too large for history leaves its first changes there, clipped.
	startChanges, startWidth = 20, 300
	// maxNotes bounds what a review says of the writes that it does not list.
	maxNotes = 10
)

// lister collects a review's changes.
type lister struct {
	*activities
	input  protocol.ReviewInput
	agent  *resolve.Agent
	values map[int]protocol.Value

	items   map[int][]int
	changes []plait.Change
	bytes   int
	notes   []string
	totals  map[string]condition.Totals
	// idle holds the tasks that will make no call, and diffed the files that a listed change has a diff of.
	idle   map[int]bool
	diffed map[string]bool
}

// review lists a round's writes as they would be sent.
func (a *activities) review(ctx context.Context, input protocol.ReviewInput) (packed protocol.Packed[protocol.Listing], err error) {
	l := &lister{activities: a, input: input, items: map[int][]int{}, idle: map[int]bool{}, diffed: map[string]bool{}, totals: map[string]condition.Totals{}}
	maps.Copy(l.totals, input.Totals)
	if l.agent, err = a.Store.Agent(ctx, input.Run); err != nil {
		return packed, err
	}
	if l.values, err = resolve.Unpack(ctx, a.Store, input.Values); err != nil {
		return packed, err
	}
	proposed, err := resolve.Unpack(ctx, a.Store, input.Writes)
	for i := 0; err == nil && i < len(proposed); i++ {
		err = l.add(ctx, proposed[i])
	}
	if err != nil {
		return packed, err
	}
	listing := protocol.Listing{Items: l.items, Prompt: l.prompt()}
	if listing.List, err = a.Store.Keep(ctx, input.Run, jsonx.Unescape(jsonx.Must(l.changes)), protocol.PackBytes); err != nil {
		return packed, err
	}
	if listing.List.Key != "" {
		listing.Start = protocol.FirstChanges(l.changes, startChanges, startWidth)
		listing.More = len(l.changes) - len(listing.Start)
	}
	return resolve.Pack(ctx, a.Store, input.Run, listing)
}

func (l *lister) prompt() string {
	lines := []string{"Make this change?"}
	if len(l.changes) > 1 {
		lines[0] = fmt.Sprintf("Make these %d changes?", len(l.changes))
	}
	if lines = append(lines, l.notes[:min(len(l.notes), maxNotes)]...); len(l.notes) > maxNotes {
		lines = append(lines, fmt.Sprintf("%d more are not listed either.", len(l.notes)-maxNotes))
	}
	return strings.Join(lines, "\n")
}

// note says why a task or an element is not listed.
func (l *lister) note(p protocol.Proposed, item int, why string) {
	l.notes = append(l.notes, fmt.Sprintf("%s (%s) is not listed: %s.", protocol.TaskStep(p.ID, item), p.Tool, text.Line(why, 300)))
}

const askedLater = ", so it will ask for its own approval"

// add lists a task's calls, or says why it cannot.
func (l *lister) add(ctx context.Context, p protocol.Proposed) error {
	policy := l.agent.ByName[p.Tool].Policy
	if policy.Kind == spec.KindQuestion || slices.ContainsFunc(p.Needs, func(id int) bool { return l.idle[id] }) {
		l.idle[p.ID] = policy.Kind != spec.KindQuestion
		return nil
	}
	step, err := l.step(ctx, p)
	if err != nil && !resolve.IsDamage(err) {
		return err
	} else if err != nil {
		l.note(p, 0, problem(err))
		return nil
	}
	references, known := step.Awaiting()
	switch {
	case policy.Approval == plait.ApprovalDeny:
		l.note(p, 0, "the agent denies the tool")
		l.idle[p.ID] = true
		return nil
	case !known || slices.ContainsFunc(p.Awaited, func(id int) bool { return len(l.items[id]) == 0 }):
		l.note(p, 0, "it depends on what happens after these"+askedLater)
		return nil
	}
	resolved := protocol.Resolved{Items: p.Held}
	if len(p.Held) == 0 {
		resolved = selectUnits(step, protocol.ResolveInput{Loop: p.Loop, Limit: l.input.Room}, l.agent.Controls.MaxTasks)
		if l.idle[p.ID] = resolved.Error != nil || !p.Loop && len(resolved.Items) == 0; resolved.Error != nil {
			l.note(p, 0, "it will fail, as "+resolved.Error.Message)
		} else if p.Loop {
			l.input.Room -= len(resolved.Items)
		}
	}
	for i, item := range resolved.Items {
		if l.bytes > reviewBytes {
			l.note(p, item, fmt.Sprintf("the review is full at %d MiB%s, as will %d more of the task's calls", reviewBytes>>20, askedLater, len(resolved.Items)-i-1))
			break
		}
		if err := l.addCall(ctx, p, step, item, references); err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) step(ctx context.Context, p protocol.Proposed) (*resolve.Step, error) {
	binding, values := l.input.Binding, map[int]protocol.Value{}
	for _, id := range p.Uses {
		if value, ok := l.values[id]; ok {
			values[id] = value
		}
	}
	binding.Tool, binding.Source, binding.Values = p.Tool, p.Source, protocol.Packed[map[int]protocol.Value]{Whole: values}
	binding.Awaited, binding.Ahead = p.Awaited, len(p.Awaited) > 0
	return l.Store.Step(ctx, l.agent, binding)
}

func (l *lister) addCall(ctx context.Context, p protocol.Proposed, step *resolve.Step, item int, references []string) error {
	tool := l.agent.ByName[p.Tool]
	call := world.Call{Agent: l.agent.Agent, Run: l.input.Run, ID: workflowID(ctx), Step: protocol.TaskStep(p.ID, item), Tool: tool}
	unit, err := l.detail(ctx, step, call, item, math.MaxInt)
	one := protocol.Resolved{Items: []int{item}, Units: []protocol.Unit{unit}}
	if err == nil && l.input.Earlier != nil && len(l.input.Earlier.Pages) > 0 {
		err = l.findRepeats(ctx, step, tool, protocol.ResolveInput{Detail: true, Earlier: l.input.Earlier}, &one)
	}
	switch warning, refusal := writes.Judge(one.Units[0].Repeats, p.Again, true); {
	case err != nil:
		return err
	case unit.Error != "":
		l.note(p, item, "it will fail, as "+unit.Error)
		return nil
	case refusal != nil:
		l.note(p, item, "it repeats "+one.Units[0].Repeats.Step+" of an earlier round, and will not be sent")
		return nil
	case warning != "":
		l.note(p, item, warning+askedLater)
		return nil
	}
	change := plait.Change{Step: call.Step, Tool: p.Tool, Arguments: unit.Arguments.JSON, References: references, Bound: tool.Policy.Bound, Undo: undoing(tool)}
	if policy := tool.Policy; policy.Weighed() && review.Weighs(policy, p.Awaited, l.input.Below) {
		totals, why := l.agent.Weigh(p.Tool, change.Arguments, l.totals[policy.Tally])
		l.totals[policy.Tally], change.Why = totals, text.Line(why, 400)
	}
	for _, id := range p.Needs {
		change.Needs = append(change.Needs, protocol.TaskStep(id, 0))
	}
	// A diff is against the file as it is now, so only the first of a file is true.
	if diff := unit.Diff.Text(); diff != "" {
		file := diffedFile(diff)
		if !l.diffed[file] && len(references) == 0 {
			change.Diff = diff
		}
		l.diffed[file] = true
	}
	l.changes, l.items[p.ID] = append(l.changes, change), append(l.items[p.ID], item)
	l.bytes += len(change.Arguments) + len(change.Diff)
	return nil
}

// undoing says how a tool's write is taken back, if it can be.
func undoing(tool spec.Tool) string {
	switch tool.Policy.Undo {
	case spec.UndoFile:
		return "restore the file"
	case spec.UndoAgent:
		return "those of its writes that have one"
	}
	return tool.Undo
}

// diffedFile is the path in a diff's first two lines, of which one may have none.
func diffedFile(diff string) string {
	from, rest, _ := strings.Cut(diff, "\n")
	if path, existed := strings.CutPrefix(from, "--- a/"); existed {
		return path
	}
	to, _, _ := strings.Cut(rest, "\n")
	return strings.TrimPrefix(to, "+++ b/")
}
