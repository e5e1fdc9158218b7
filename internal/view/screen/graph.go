package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/outline"
)

// graph draws a run's steps, round by round.
type graph struct {
	screen
	run   *outline.Run
	width int
	// spinner marks the steps that are running.
	spinner string
}

// lines draws the graph in at most height lines, if the rounds themselves fit.
// The tasks that matter least are folded into one line for each round.
func (g graph) lines(height int) []string {
	shown := choose(g.run, height)
	digits := 1
	for step := range shown {
		digits = max(digits, len(strconv.Itoa(step.Task.TaskID)))
	}
	var rows []row
	if g.run.Partial {
		rows = append(rows, row{note: g.paint(faint, "… a large run: only some of its tasks are shown")})
	}
	for i, round := range g.run.Rounds {
		if round.Planner != nil {
			rows = g.appendModel(rows, round.Planner, "planning", g.planned(round))
		}
		var folded []*outline.Step
		for _, step := range round.Tasks {
			if shown[step] {
				rows = g.appendTask(rows, step, digits)
			} else {
				folded = append(folded, step)
			}
		}
		if len(folded) > 0 {
			rows = append(rows, row{note: g.paint(faint, "│ … "+outline.Number(len(folded))+" more: "+outline.Tally(folded))})
		}
		rows = g.appendUndos(rows, round.Undos)
		switch later := g.run.Rounds[i+1:]; {
		case round.Joiner == nil:
		case len(later) == 0:
			rows = g.appendModel(rows, round.Joiner, "reading the results", "answered")
		case later[0].Planner == nil:
			rows = g.appendModel(rows, round.Joiner, "planning", g.planned(later[0]))
		default:
			rows = g.appendModel(rows, round.Joiner, "", "asked for another plan")
		}
	}
	return g.align(rows)
}

// planned says what came of the call that began a round.
func (g graph) planned(round outline.Round) string {
	switch {
	case g.run.Partial:
		return "planned"
	case len(round.Tasks) == 0 && round.Joiner == nil:
		return "answered"
	}
	return "planned " + outline.Count(len(round.Tasks), "task")
}

// choose picks the tasks to show: first those that need attention, then those
// nearest to where the work is.
func choose(run *outline.Run, height int) map[*outline.Step]bool {
	var tasks []*outline.Step
	need := 0
	if run.Partial {
		height--
	}
	for _, round := range run.Rounds {
		height -= min(len(round.Undos), undoRows+1)
	}
	for _, step := range run.Steps() {
		if step.Task == nil {
			height -= linesOf(step)
		} else {
			tasks, need = append(tasks, step), need+linesOf(step)
		}
	}
	if need > height {
		height -= len(run.Rounds)
		tasks = byInterest(tasks, height)
	}
	shown := map[*outline.Step]bool{}
	for _, step := range tasks {
		if height -= linesOf(step); height < 0 {
			break
		}
		shown[step] = true
	}
	return shown
}

func byInterest(tasks []*outline.Step, height int) []*outline.Step {
	front := slices.IndexFunc(tasks, func(s *outline.Step) bool { return !s.State.Done() || s.State == plait.TaskCancelled })
	if front < 0 {
		front = len(tasks)
	}
	rank, failures := make(map[*outline.Step]int, len(tasks)), 0
	for i, step := range tasks {
		class := 4
		switch {
		case step.State == plait.TaskWaiting:
			class = 0
		case step.State == plait.TaskRunning && linesOf(step) > 1:
			class = 1
		case step.State == plait.TaskFailed && failures < max(height/4, 1): // old failures must not hide the work
			class, failures = 2, failures+1
		case step.State == plait.TaskRunning || step.IsLoop():
			class = 3
		}
		rank[step] = class*(len(tasks)+1) + max(i-front, front-i)
	}
	return slices.SortedStableFunc(slices.Values(tasks), func(a, b *outline.Step) int { return rank[a] - rank[b] })
}

func linesOf(step *outline.Step) int {
	if _, remark := remarkOn(step); remark != "" {
		return 2
	}
	return 1
}

// row is a step in columns, or a note that takes the whole line.
type row struct{ what, detail, time, note string }

func (g graph) appendModel(rows []row, step *outline.Step, doing, done string) []row {
	what := string(step.State)
	switch step.State {
	case plait.TaskRunning:
		what = cmp.Or(doing, what)
	case plait.TaskCompleted:
		what = done
	}
	rows = append(rows, row{what: g.mark(step.State) + " " + g.paint(bold, name(step.Name)) + " " + what, time: timeOf(step)})
	return g.appendRemark(rows, step, "  ")
}

func (g graph) appendTask(rows []row, step *outline.Step, digits int) []row {
	rail, signature := g.paint(faint, "│")+" ", step.Signature(400)
	if step.State == plait.TaskPlanned || step.State == plait.TaskSkipped {
		signature = g.paint(faint, signature)
	}
	detail := g.paint(faint, needs(step.Task))
	if step.IsLoop() {
		detail = outline.Join("  ", detail, outline.Join(" ", g.bar(step), outline.Progress(step.Task.Loop)))
	}
	detail = outline.Join("  ", detail, g.paint(yellow, outline.Standing(step.Task)))
	what := fmt.Sprintf("%s%s %*d %s", rail, g.mark(step.State), digits, step.Task.TaskID, signature)
	rows = append(rows, row{what: what, detail: detail, time: timeOf(step)})
	return g.appendRemark(rows, step, rail+strings.Repeat(" ", digits+3))
}

func (g graph) appendRemark(rows []row, step *outline.Step, indent string) []row {
	if look, remark := remarkOn(step); remark != "" {
		rows = append(rows, row{note: indent + g.paint(look, remark)})
	}
	return rows
}

// remarkOn says why a step failed, was skipped or had to try again.
func remarkOn(step *outline.Step) (style, string) {
	if task := step.Task; task != nil {
		switch {
		case task.State == plait.TaskFailed:
			return red, outline.Problem(task.FailureCode, task.Message, 400)
		case task.State == plait.TaskSkipped:
			return faint, outline.Problem("skipped", task.Message, 400)
		case task.Loop != nil && len(task.Loop.Failures) > 0:
			first := task.Loop.Failures[0]
			return red, elementName(step, first) + " " + outline.Problem(first.FailureCode, first.Message, 400)
		}
	}
	var last plait.Attempt
	failures := 0
	for _, call := range step.Calls {
		for _, attempt := range call.Attempts {
			if outline.Failed(attempt) {
				last, failures = attempt, failures+1
			}
		}
	}
	switch {
	case failures == 0:
		return plain, ""
	case step.State == plait.TaskRunning && !step.IsLoop():
		retry := fmt.Sprintf("↻ attempt %d", last.Number+1)
		if last.ScheduledDelay > 0 {
			retry += " after " + outline.Duration(last.ScheduledDelay)
		}
		return yellow, retry + ": " + outline.Outcome(last)
	default:
		return yellow, "↻ " + outline.Count(failures, "failed attempt") + ": " + outline.Outcome(last)
	}
}

func elementName(loop *outline.Step, failure plait.ItemFailure) string {
	return fmt.Sprintf("%s.%d", loop.Name, failure.Index+1)
}

func needs(task *plait.Task) string {
	const most = 3
	var ids []string
	for _, id := range task.Dependencies[:min(len(task.Dependencies), most)] {
		ids = append(ids, strconv.Itoa(id))
	}
	switch more := len(task.Dependencies) - most; {
	case len(ids) == 0:
		return ""
	case more > 0:
		return "← " + strings.Join(ids, ",") + " +" + outline.Number(more)
	default:
		return "← " + strings.Join(ids, ",")
	}
}

func timeOf(step *outline.Step) string {
	if step.Start.IsZero() {
		return ""
	}
	return outline.Duration(step.Time())
}

func (g graph) bar(step *outline.Step) string {
	const length = 8
	loop := step.Task.Loop
	if step.State.Done() || loop.Total <= 0 || g.width < 70 {
		return ""
	}
	filled := min(length, length*(loop.Completed+len(loop.Failures))/loop.Total)
	return g.paint(cyan, strings.Repeat("━", filled)) + g.paint(faint, strings.Repeat("─", length-filled))
}

// mark has a shape for each state, so that colour is never needed.
func (g graph) mark(state plait.TaskState) string {
	switch state {
	case plait.TaskRunning:
		return g.paint(cyan, cmp.Or(g.spinner, "▸"))
	case plait.TaskWaiting:
		return g.paint(magenta, "?")
	case plait.TaskCompleted:
		return g.paint(green, "✓")
	case plait.TaskFailed:
		return g.paint(red, "✗")
	case plait.TaskSkipped:
		return g.paint(faint, "-")
	case plait.TaskCancelled:
		return g.paint(yellow, "⊘")
	default:
		return g.paint(faint, "○")
	}
}

// align keeps the times in a column that stays put as the plan grows.
func (g graph) align(rows []row) []string {
	const timeWidth, widest, leastWhat = 7, 92, 20
	room := min(g.width, widest) - timeWidth
	lines := make([]string, len(rows))
	for i, r := range rows {
		if r.note != "" {
			lines[i] = cut(r.note, g.width)
			continue
		}
		if r.detail != "" {
			r.detail = "  " + r.detail
		}
		left := cut(cut(r.what, max(room-cells(r.detail), leastWhat))+r.detail, room)
		lines[i] = strings.TrimRight(padRight(left, room)+padLeft(g.paint(faint, r.time), timeWidth), " ")
	}
	return lines
}
