package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/outline"
)

// The measures of a drawing, in pixels.
const (
	taskWidth  = 156
	modelWidth = 108
	boxHeight  = 46
	columnGap  = 36
	rowGap     = 12
	margin     = 6
)

// drawing is one round's graph.
type drawing struct {
	Title         string
	Width, Height int
	Nodes         []node
	Edges         []edge
}

type node struct {
	X, Y, Width, Height        int
	Step, Title, Note, Tooltip string
	State                      plait.TaskState
	Critical, Model, Many      bool
}

type edge struct {
	Path     string
	Critical bool
}

func drawingsOf(run *outline.Run, path []link) []drawing {
	critical := map[*outline.Step]bool{}
	for _, l := range path {
		critical[l.step] = true
	}
	var drawings []drawing
	for _, round := range run.Rounds {
		d := draw(columnsOf(round, critical))
		d.Title = outline.Join(": ", fmt.Sprintf("Round %d", round.Number), outline.Tally(round.Tasks))
		drawings = append(drawings, d)
	}
	return drawings
}

func heightOf(b *box) int {
	if len(b.steps) == 0 {
		return rowGap
	}
	return boxHeight + rowGap
}

func widthOf(column []*box) int {
	if slices.ContainsFunc(column, func(b *box) bool { return len(b.steps) > 0 && b.steps[0].Task == nil }) {
		return modelWidth
	}
	return taskWidth
}

func draw(columns [][]*box) drawing {
	route(columns)
	var d drawing
	heights := make([]int, len(columns))
	for i, column := range columns {
		for _, b := range column {
			heights[i] += heightOf(b)
		}
		d.Height = max(d.Height, heights[i])
	}
	x := margin
	for i, column := range columns {
		untangle(column)
		y, width := (d.Height-heights[i])/2, widthOf(column)
		for _, b := range column {
			b.x, b.y, y = x, y+heightOf(b)/2, y+heightOf(b)
			d.add(b, width)
		}
		x += width + columnGap
	}
	d.Width = x - columnGap + margin
	return d
}

func (d *drawing) add(b *box, width int) {
	for _, from := range b.needs {
		middle := b.x - columnGap/2
		path := fmt.Sprintf("M%d %dC%d %d %d %d %d %d", b.x-columnGap, from.y, middle, from.y, middle, b.y, b.x, b.y)
		if len(b.steps) == 0 {
			path += fmt.Sprintf("h%d", width)
		}
		d.Edges = append(d.Edges, edge{path, from.critical && b.critical})
	}
	if len(b.steps) > 0 {
		n := describe(b.steps)
		n.X, n.Y, n.Width, n.Height, n.Critical = b.x, b.y-boxHeight/2, width, boxHeight, b.critical
		d.Nodes = append(d.Nodes, n)
	}
}

func describe(steps []*outline.Step) node {
	first := steps[0]
	n := node{Step: first.Name, State: first.State, Title: caption(first), Model: first.Task == nil, Many: len(steps) > 1 || first.IsLoop()}
	if len(steps) > 1 {
		return describeMany(n, steps)
	}
	note := timeOf(first)
	if first.State != plait.TaskCompleted {
		note = line(first.State)
	} else if first.IsLoop() && len(first.Task.Loop.Failures) > 0 {
		note = outline.Number(len(first.Task.Loop.Failures)) + " failed"
	}
	if !n.Model && first.Task.Inherited && first.State == plait.TaskCompleted {
		note = "inherited"
	}
	if n.Model {
		n.Title, n.Note, n.Tooltip = line(first.Name), note, first.Model()
	} else {
		n.Note, n.Tooltip = outline.Join(" · ", first.Name, note), first.Signature(300)
	}
	return n
}

func describeMany(n node, steps []*outline.Step) node {
	tool := steps[0].Task.ToolName
	n.Title, n.Tooltip = outline.Number(len(steps))+" × "+line(tool), outline.Tally(steps)
	if slices.ContainsFunc(steps, func(s *outline.Step) bool { return s.Task.ToolName != tool }) {
		n.Title = outline.Count(len(steps), "task")
	}
	// The box takes the state that most needs attention.
	for _, state := range []plait.TaskState{plait.TaskCompleted, plait.TaskRunning, plait.TaskCancelled, plait.TaskFailed, plait.TaskWaiting} {
		if slices.ContainsFunc(steps, func(s *outline.Step) bool { return s.State == state }) {
			n.State = state
		}
	}
	for part := range strings.SplitSeq(n.Tooltip, ", ") {
		if strings.HasSuffix(part, string(n.State)) {
			n.Note = part
		}
	}
	return n
}
