package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/retry"
	"github.com/plait-run/plait/internal/engine/schedule"
)

// job is a step that has begun: a model call, a task or a loop element. All
// that it needs to go on is here, so it can stop between activities and start
// again in the next history.
type job struct {
	Serial int          `json:"serial"`
	Step   string       `json:"step"`
	Key    schedule.Key `json:"key,omitzero"`
	Tool   string       `json:"tool,omitempty"`
	Round  int          `json:"round"`
	// Role is empty unless a model does the work.
	Role plait.Role `json:"role,omitempty"`
	// Once marks a write, which is never sent again on Plait's own say.
	Once bool `json:"once,omitempty"`

	Ledger retry.Ledger `json:"ledger,omitzero"`
	// Model is the position in the role's list of models.
	Model     int              `json:"model,omitempty"`
	Repair    *protocol.Repair `json:"repair,omitempty"`
	NotBefore time.Time        `json:"not_before,omitzero"`
	Parks     int              `json:"parks,omitempty"`
	Call      plait.Call       `json:"call,omitzero"`
	// Code and Message are the failure that the step stopped at.
	Code    plait.Code     `json:"code,omitempty"`
	Message protocol.Value `json:"message,omitzero"`

	Ask      *protocol.Question `json:"ask,omitempty"`
	Asks     int                `json:"asks,omitempty"`
	Approved bool               `json:"approved,omitempty"`
	Answer   protocol.Value     `json:"answer,omitzero"`
	Override protocol.Value     `json:"override,omitzero"`

	verdict retry.Verdict
	behind  int
	// weighed says that dispatch has made room for the job's next call.
	weighed bool
	// executing says that an activity or a sub-agent is under way.
	executing bool
	dropped   bool
	ended     bool
	cancel    workflow.CancelFunc
	child     *child
}

func (j *job) isTask() bool { return j.Role != plait.RolePlanner && j.Role != plait.RoleJoiner }

// job finds or begins a step.
func (r *run) job(step string, role plait.Role) *job {
	j := r.Jobs[step]
	if j == nil {
		r.JobCount++
		j = &job{Serial: r.JobCount, Step: step, Round: r.Round, Role: role}
		r.Jobs[step] = j
	}
	return j
}

// openJobs lists the jobs in the order they began.
func (r *run) openJobs() []*job {
	jobs := make([]*job, 0, len(r.Jobs))
	for _, step := range workflow.DeterministicKeys(r.Jobs) {
		jobs = append(jobs, r.Jobs[step])
	}
	slices.SortFunc(jobs, func(a, b *job) int { return a.Serial - b.Serial })
	return jobs
}

// launch runs a job until it ends, waits for a person, or yields to continue-as-new.
func (r *run) launch(j *job, body func(workflow.Context, *job)) {
	ctx, cancel := workflow.WithCancel(r.work)
	j.cancel, r.running[j.Serial] = cancel, j
	r.spawn(ctx, func(ctx workflow.Context) {
		if j.Call.StartedAt.IsZero() {
			j.Call.StartedAt = workflow.Now(ctx)
		}
		if ctx.Err() == nil {
			body(ctx, j)
		}
		delete(r.running, j.Serial)
		if j.dropped {
			r.endJob(j, plait.CallCancelled)
		}
		cancel()
	})
}

// endJob files a step's record.
func (r *run) endJob(j *job, status plait.CallStatus) {
	if j.ended {
		return
	}
	if j.Ask != nil {
		r.asksChanged()
	}
	j.ended, j.Ask = true, nil
	if r.Jobs[j.Step] == j {
		delete(r.Jobs, j.Step)
	}
	call := j.record(workflow.Now(r.root))
	call.Status, call.Dropped = status, j.dropped
	if status == plait.CallCancelled {
		call.CancellationReason = r.cancellationReason(j)
	}
	if j.isTask() && !j.dropped && !r.Graph.Accepted {
		r.draft.calls = append(r.draft.calls, len(r.Calls))
	}
	r.Calls = append(r.Calls, call)
}

func (r *run) cancellationReason(j *job) plait.CancellationReason {
	switch {
	case j.dropped:
		return plait.ExecutorRetired
	case r.ending != nil && r.ending.status == plait.StatusCancelled:
		return plait.SubmitterCancelled
	default:
		return plait.QueueClosed
	}
}

// record is the step's telemetry up to now.
func (j *job) record(now time.Time) plait.Call {
	call := j.Call
	call.Step = j.Step
	if call.StartedAt.IsZero() {
		call.StartedAt = now
	}
	if call.Attempts == nil {
		call.Attempts = []plait.Attempt{}
	}
	for _, attempt := range call.Attempts {
		call.ServiceTime += attempt.ServiceTime
	}
	// The two clocks are on different machines, so the difference can be negative.
	call.QueueTime = max(0, now.Sub(call.StartedAt)-call.ServiceTime)
	call.TotalTime = call.QueueTime + call.ServiceTime
	return call
}
