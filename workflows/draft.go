package workflows

import (
	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/schedule"
)

// draft is a plan that is still streaming. Its reads run on speculation.
type draft struct {
	attempt int
	stream  string
	// calls and results are what its tasks have finished.
	calls   []int
	results []reusable
}

type reusable struct {
	tool, digest string
	value        protocol.Value
}

// speculates reports whether reads may start before their plan is accepted.
func (r *run) speculates() bool {
	return r.Admission.Controls.Streaming && r.Admission.Mode != plait.ModePlan && !r.Admission.Replay
}

// progress takes news from an activity that has not returned yet.
func (r *run) progress(p protocol.Progress) {
	j := r.running[p.Job]
	if j == nil || !j.executing {
		return
	}
	drafting := j.Role == plait.RolePlanner && r.ending == nil
	switch {
	case p.Failed != nil:
		if attempt := p.Failed.Attempt; attempt.Number > j.Ledger.Attempts {
			r.book(j, *p.Failed)
			if drafting && attempt.Number >= r.draft.attempt {
				r.dropDraft()
			}
		}
	case drafting && p.Attempt > j.Ledger.Attempts && p.Attempt >= r.draft.attempt:
		if p.Stream != r.draft.stream && p.From == 0 {
			r.dropDraft()
			r.draft.attempt, r.draft.stream = p.Attempt, p.Stream
		}
		if p.Stream == r.draft.stream {
			r.addSteps(p.Steps, p.From)
		}
	}
}

// addSteps plans the steps that the round lacks. The first has position from.
func (r *run) addSteps(steps []protocol.Step, from int) {
	have := len(r.Graph.Tasks) - r.Graph.FirstTask
	if from > have {
		return // a signal was lost, so the rest waits for the whole plan
	}
	for _, step := range steps[min(have-from, len(steps)):] {
		policy := r.Admission.Tools[step.Tool]
		t := &task{Step: step}
		if !step.Loop {
			t.OverLimit = !r.reserve(1)
		}
		r.Tasks[step.ID] = t
		r.Graph.Add(schedule.Node{
			ID: step.ID, Deps: step.Deps, Whole: step.Whole, Tool: step.Tool, Loop: step.Loop,
			Source: policy.Source, Read: policy.Effect == plait.EffectRead, Parallel: policy.Parallel,
			Early: policy.Early() && r.speculates(), Cap: policy.MaxConcurrent,
		})
	}
}

// reserve counts tasks against max_tasks, if they fit.
func (r *run) reserve(tasks int) bool {
	if r.TaskCount+tasks > r.Admission.Controls.MaxTasks {
		return false
	}
	r.TaskCount += tasks
	r.RoundTasks += tasks
	return true
}

// dropDraft forgets a plan that was not accepted, but for its finished reads.
func (r *run) dropDraft() {
	for _, j := range r.openJobs() {
		if j.isTask() {
			j.dropped = true
			delete(r.Jobs, j.Step)
			if r.running[j.Serial] != nil {
				j.cancel()
			} else {
				r.endJob(j, plait.CallCancelled)
			}
		}
	}
	for _, i := range r.draft.calls {
		r.Calls[i].Dropped = true
	}
	for _, result := range r.draft.results {
		r.keepForReuse(result)
	}
	for _, node := range r.Graph.Tasks[r.Graph.FirstTask:] {
		delete(r.Tasks, node.ID)
	}
	r.Graph.Drop()
	r.TaskCount -= r.RoundTasks
	r.RoundTasks, r.FirstFailure, r.draft, r.changed = 0, "", draft{}, true
}

func (r *run) keepForReuse(result reusable) {
	if r.Reusable == nil {
		r.Reusable = map[string]map[string]protocol.Value{}
	}
	if r.Reusable[result.tool] == nil {
		r.Reusable[result.tool] = map[string]protocol.Value{}
	}
	r.Reusable[result.tool][result.digest] = result.value
}
