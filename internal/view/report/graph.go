package report

import (
	"cmp"
	"slices"

	"github.com/plait-run/plait/internal/view/outline"
)

// A round is drawn in at most this many columns of tasks, with this many boxes in each.
const (
	mostColumns = 6
	mostBoxes   = 8
)

// box is a node of the drawing: one step, or many that are too numerous to
// draw apart. A box with no steps is where an edge crosses a column.
type box struct {
	steps    []*outline.Step
	needs    []*box
	column   int
	critical bool
	// x and y are the middle of the left side.
	x, y int
}

// columnsOf arranges a round from its planner to its joiner, with each task to
// the right of what it needs.
func columnsOf(round outline.Round, critical map[*outline.Step]bool) [][]*box {
	var columns [][]*box
	add := func(groups ...[]*outline.Step) {
		var column []*box
		for _, steps := range groups {
			onPath := slices.ContainsFunc(steps, func(s *outline.Step) bool { return critical[s] })
			column = append(column, &box{steps: steps, column: len(columns), critical: onPath})
		}
		columns = append(columns, column)
	}
	if round.Planner != nil {
		add([]*outline.Step{round.Planner})
	}
	stages := stagesOf(round.Tasks)
	for i := 0; i < len(stages); i++ {
		if extra := len(stages) - mostColumns; i == mostColumns/2 && extra > 0 {
			add(slices.Concat(stages[i : i+extra+1]...))
			i += extra
		} else {
			add(group(stages[i])...)
		}
	}
	if round.Joiner != nil {
		add([]*outline.Step{round.Joiner})
	}
	connect(slices.Concat(columns...), round)
	return columns
}

// stagesOf sorts tasks by the length of their longest chain of dependencies.
func stagesOf(tasks []*outline.Step) [][]*outline.Step {
	var stages [][]*outline.Step
	depths := map[int]int{}
	for _, step := range tasks {
		depth := 0
		for _, id := range step.Task.Dependencies {
			depth = max(depth, depths[id])
		}
		if depth == len(stages) {
			stages = append(stages, nil)
		}
		stages[depth], depths[step.Task.TaskID] = append(stages[depth], step), depth+1
	}
	return stages
}

// group gives each task a box or, if they are many, each tool.
func group(stage []*outline.Step) [][]*outline.Step {
	if len(stage) <= mostBoxes {
		return slices.Collect(slices.Chunk(stage, 1))
	}
	var groups [][]*outline.Step
	places := map[string]int{}
	for _, step := range stage {
		place, known := places[step.Task.ToolName]
		if !known {
			place = min(len(groups), mostBoxes-1)
			places[step.Task.ToolName] = place
		}
		if place == len(groups) {
			groups = append(groups, nil)
		}
		groups[place] = append(groups[place], step)
	}
	return groups
}

// connect gives boxes their edges, leaving out each that a longer way implies.
func connect(boxes []*box, round outline.Round) {
	byTask, before := map[int]*box{}, map[*box]map[*box]bool{}
	for i, b := range boxes {
		needs := map[*box]bool{}
		for _, step := range b.steps {
			if step.Task != nil {
				byTask[step.Task.TaskID] = b
				for _, id := range step.Task.Dependencies {
					needs[byTask[id]] = true
				}
			}
		}
		before[b] = map[*box]bool{}
		for _, earlier := range slices.Backward(boxes[:i]) {
			needed := needs[earlier] || b.steps[0] == round.Joiner || earlier.steps[0] == round.Planner
			if needed && earlier.column < b.column && !before[b][earlier] {
				b.needs, before[b][earlier] = append(b.needs, earlier), true
				for ancestor := range before[earlier] {
					before[b][ancestor] = true
				}
			}
		}
	}
}

// route gives each long edge a place of its own in the columns that it crosses,
// so that it never runs behind a box. Edges from one box share their places.
func route(columns [][]*box) {
	onward := map[*box]*box{}
	for _, b := range slices.Concat(columns...) {
		for i, from := range b.needs {
			critical := from.critical && b.critical
			for from.column < b.column-1 {
				if onward[from] == nil {
					onward[from] = &box{needs: []*box{from}, column: from.column + 1}
					columns[from.column+1] = append(columns[from.column+1], onward[from])
				}
				from = onward[from]
				from.critical = from.critical || critical
			}
			b.needs[i] = from
		}
	}
}

// untangle puts each box of a column near those that it needs.
func untangle(column []*box) {
	centre := func(b *box) float64 {
		sum := 0
		for _, need := range b.needs {
			sum += need.y
		}
		return float64(sum) / float64(max(len(b.needs), 1))
	}
	slices.SortStableFunc(column, func(a, b *box) int { return cmp.Compare(centre(a), centre(b)) })
}
