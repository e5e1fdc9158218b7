package protocol

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-run/plait"
)

// InferRounds upgrades the result of a run from before [VersionRounds]: it gives a
// round to each task and call that has none. A call's start tells its round. A task
// that never ran stays with the one before it, unless the number that a join took
// lies between them.
func InferRounds(r *plait.Result) {
	var planners []plait.Call
	for i := range r.Calls {
		if kind, digits, _ := strings.Cut(r.Calls[i].Step, "-"); kind != "task" && r.Calls[i].Round == 0 {
			r.Calls[i].Round, _ = strconv.Atoi(digits) // the first release numbered every such step
		}
		if strings.HasPrefix(r.Calls[i].Step, "replan-") {
			planners = append(planners, r.Calls[i])
		}
	}
	roundAt := func(at time.Time) int {
		if i := slices.IndexFunc(planners, func(c plait.Call) bool { return c.StartedAt.After(at) }); i >= 0 {
			return planners[i].Round - 1
		}
		return r.Replans + 1
	}
	ran := map[string]int{}
	for i := range r.Calls {
		call := &r.Calls[i]
		if call.Round == 0 {
			call.Round = roundAt(call.StartedAt)
		}
		if task, _, _ := strings.Cut(call.Step, "."); !call.Dropped {
			ran[task] = call.Round
		}
	}
	latest := make([]int, len(r.Tasks))
	for i, bound := len(r.Tasks)-1, r.Replans+1; i >= 0; i-- {
		bound = cmp.Or(r.Tasks[i].Round, ran[TaskStep(r.Tasks[i].TaskID, 0)], bound)
		latest[i] = bound
	}
	for i, round := 0, 1; i < len(r.Tasks); i++ {
		switch t := r.Tasks[i]; {
		case t.Round > 0 || ran[TaskStep(t.TaskID, 0)] > 0 || !t.State.Done() || i == 0 && r.Truncated && t.TaskID > 1:
			round = latest[i]
		case i > 0 && t.TaskID > r.Tasks[i-1].TaskID+1:
			round = min(round+1, latest[i])
		}
		r.Tasks[i].Round = round
	}
}

// ForgetRounds makes a result as it was before [VersionRounds].
func ForgetRounds(r *plait.Result) {
	for i := range r.Tasks {
		r.Tasks[i].Round = 0
	}
	for i := range r.Calls {
		r.Calls[i].Round = 0
	}
}
