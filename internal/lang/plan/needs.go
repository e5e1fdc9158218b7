package plan

import "slices"

// takenWhole lists the steps of whose result s takes all: as an argument, at once or
// through the variable of a literal list, or anywhere but in a loop's list through [*]
// or a function. It leaves out the tested ones, whose gaps s looks for itself.
func takenWhole(s *statement, tested []int) (steps []int) {
	variables := map[string]bool{}
	var note func(*reference)
	note = func(ref *reference) {
		switch {
		case ref.call != nil:
			visit(&list{items: ref.call.args}, note)
		case len(ref.path) > 0 && !ref.path[0].every:
		case !ref.isStep():
			variables[ref.name] = true
		case !slices.Contains(tested, ref.step):
			steps = append(steps, ref.step)
		}
	}
	visit(&object{fields: s.args}, note)
	visit(s.guard, func(ref *reference) {
		if ref.call != nil || ref.maps() {
			note(ref)
		}
	})
	for _, l := range slices.Backward(s.loops) {
		if items, ok := l.over.(*list); ok && variables[l.variable] {
			visit(items, note)
		}
	}
	return ascending(steps)
}

// feeder is [Step.Over]. mentions has each step as often as s names it.
func feeder(s *statement, mentions []int) int {
	if len(s.loops) != 1 {
		return 0
	}
	step := bareStep(s.loops[0].over)
	if i := slices.Index(mentions, step); i < 0 || slices.Contains(mentions[i+1:], step) {
		return 0
	}
	return step
}

// derived is [Step.Derived].
func derived(s *statement) bool {
	found := len(s.loops) > 1
	for _, l := range s.loops {
		visit(l.over, func(ref *reference) { found = found || ref.call != nil || ref.maps() })
	}
	return found
}
