package workflows

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/schedule"
	"github.com/plait-run/plait/internal/engine/spec"
)

// task is a step of a plan and what came of it. Its state is in the graph.
type task struct {
	protocol.Step
	OverLimit bool           `json:"over_limit,omitempty"`
	Output    protocol.Value `json:"output,omitzero"`
	Code      plait.Code     `json:"code,omitempty"`
	Message   protocol.Value `json:"message,omitzero"`

	// Length, Counts and Elements follow a loop until it is gathered.
	Length   int                    `json:"length,omitempty"`
	Counts   *plait.Loop            `json:"counts,omitempty"`
	Elements map[int]protocol.Value `json:"elements,omitempty"`

	binding *protocol.Binding
	line    string
}

// call is the step's text without its number.
func (t *task) call() string {
	return strings.TrimPrefix(t.Source.Text(), fmt.Sprintf("%d. ", t.ID))
}

// message says why the task has no result.
func (t *task) message(node *schedule.Task) protocol.Value {
	var format string
	switch node.Why {
	case "":
		return t.Message
	case schedule.ConditionFalse:
		return protocol.Inline("its condition was false")
	case schedule.DependencyFailed:
		format = "step %d, which it needs, failed"
	case schedule.DependencySkipped:
		format = "step %d, which it needs, was skipped"
	case schedule.WriteFailed:
		format = "step %d, an earlier write to the same source, did not succeed"
	case schedule.ListIncomplete:
		format = "it would write the list from step %d, in which some elements failed"
	}
	return protocol.Inline(fmt.Sprintf(format, node.Culprit))
}

func (r *run) policy(j *job) spec.Policy { return r.Admission.Tools[j.Tool] }

// dispatch starts all the work that the scheduler allows.
func (r *run) dispatch(ctx workflow.Context) {
	steps := 0
	for r.ending == nil && r.roomInBurst(ctx) {
		work, ok := r.Graph.Next()
		if !ok {
			return
		}
		t := r.Tasks[work.Key.ID]
		switch work.Action {
		case schedule.Prepare:
			r.prepare(t)
		case schedule.Gather:
			r.spawn(r.work, func(ctx workflow.Context) { r.gather(ctx, t) })
		case schedule.Run:
			r.burst.bytes += r.weight(t)
			j := r.unitJob(t, work.Key.Item)
			j.weighed = true
			if !t.Loop {
				j.behind, steps = steps, steps+1
			}
			r.launch(j, r.runUnit)
		}
	}
}

// roomInBurst reports whether this workflow task may schedule more. If not, a
// timer brings on the next one.
func (r *run) roomInBurst(ctx workflow.Context) bool {
	b := r.currentBurst()
	if b.bytes >= burstBytes && !b.resting {
		b.resting = true
		r.spawn(ctx, func(ctx workflow.Context) {
			_ = workflow.Sleep(ctx, time.Millisecond) // ctx is never cancelled
			r.burst.bytes, r.burst.resting = 0, false
		})
	}
	return b.bytes < burstBytes
}

// weigh reports whether this workflow task has room for a unit's next call. Calls
// that go again can fall due together, as after a parking or an outage.
func (r *run) weigh(j *job) bool {
	if j.weighed {
		j.weighed = false
		return true
	}
	b := r.currentBurst()
	if b.bytes >= burstBytes {
		return false
	}
	b.bytes += r.weight(r.Tasks[j.Key.ID])
	return true
}

// weight estimates the size of the command that runs one of a task's units.
func (r *run) weight(t *task) int {
	const envelope, reference = 1000, 300
	if kind := r.Admission.Tools[t.Tool].Kind; kind == spec.KindActivity || kind == spec.KindAgent {
		return envelope // their arguments are weighed once resolved
	}
	values := 0
	for _, id := range t.Uses {
		values += len(r.Tasks[id].Output.JSON) + reference
	}
	return envelope + len(t.Source.JSON) + len(r.Admission.Input.JSON) + min(values, protocol.PackBytes)
}

func (r *run) unitJob(t *task, item int) *job {
	policy := r.Admission.Tools[t.Tool]
	var role plait.Role
	if policy.Kind == spec.KindLLM {
		role = plait.RoleLLM
	}
	j := r.job(protocol.TaskStep(t.ID, item), role)
	j.Key, j.Tool, j.Once = schedule.Key{ID: t.ID, Item: item}, t.Tool, policy.Effect == plait.EffectWrite && role == ""
	return j
}

// bind collects the values that a step reads.
func (r *run) bind(ctx workflow.Context, step protocol.Step) (protocol.Binding, error) {
	binding := protocol.Binding{Tool: step.Tool, Source: step.Source}
	if step.UsesInput {
		binding.Input = r.Admission.Input
	}
	if len(step.Uses) == 0 {
		return binding, nil
	}
	values := make(map[int]protocol.Value, len(step.Uses))
	for _, id := range step.Uses {
		values[id] = r.Tasks[id].Output
	}
	var err error
	binding.Values, err = pack(ctx, r, values)
	return binding, err
}

// binding is bind, done once for all of a loop's elements.
func (r *run) binding(ctx workflow.Context, t *task) (protocol.Binding, error) {
	if t.binding != nil {
		return *t.binding, nil
	}
	binding, err := r.bind(ctx, t.Step)
	if err == nil && t.Loop {
		t.binding = &binding
	}
	return binding, err
}

// resolve evaluates a step in an activity, since its values may be stored and
// the plan language may change between versions. It reports false if the run
// stopped or the task was dropped meanwhile.
func (r *run) resolve(ctx workflow.Context, t *task, input protocol.ResolveInput) (protocol.Resolved, bool) {
	var resolved protocol.Resolved
	if r.Tasks[t.ID] != t {
		return resolved, false
	}
	var packed protocol.Packed[protocol.Resolved]
	binding, err := r.binding(ctx, t)
	if err == nil {
		binding.Override = input.Override
		input.Run, input.ID, input.Binding, input.Loop = r.Run, t.ID, binding, t.Loop
		err = r.compute(ctx, protocol.ActivityResolve, protocol.TaskStep(t.ID, 0)+": resolve", input, &packed)
	}
	if err == nil {
		resolved, err = unpack(ctx, r, packed)
	}
	if err != nil {
		r.failOn(err)
	}
	return resolved, err == nil && r.Tasks[t.ID] == t && r.ending == nil
}

// prepare turns a ready task into units. A plain call needs no activity for that.
func (r *run) prepare(t *task) {
	policy := r.Admission.Tools[t.Tool]
	asks := r.Admission.Interactive && (policy.Kind == spec.KindQuestion || policy.Mode(r.Approval) == plait.ApprovalAsk)
	if t.OverLimit {
		r.failTask(t, r.tooManyTasks(1))
		return
	}
	if !t.Loop && !t.Guard && !asks {
		r.expand(t, protocol.Resolved{Items: []int{0}})
		return
	}
	r.spawn(r.work, func(ctx workflow.Context) {
		input := protocol.ResolveInput{Detail: asks, Limit: r.Admission.Controls.MaxTasks - r.TaskCount}
		if resolved, ok := r.resolve(ctx, t, input); ok {
			r.expand(t, resolved)
		}
	})
}

func (r *run) expand(t *task, resolved protocol.Resolved) {
	if resolved.Error != nil {
		r.failTask(t, *resolved.Error)
		return
	}
	if !t.Loop && len(resolved.Items) == 0 {
		r.Graph.Skip(t.ID)
		return
	}
	policy := r.Admission.Tools[t.Tool]
	mode := r.approvalMode(protocol.TaskStep(t.ID, 0), policy)
	if refusal := r.refusal(policy, mode); refusal != nil && len(resolved.Items) > 0 {
		r.failTask(t, *refusal)
		return
	}
	if t.Loop {
		if !r.reserve(len(resolved.Items)) {
			r.failTask(t, r.tooManyTasks(len(resolved.Items)))
			return
		}
		t.Length, t.Counts = resolved.Length, &plait.Loop{Total: len(resolved.Items)}
	}
	// All of a loop's asks open at once, so that a person can judge them together.
	held := len(resolved.Units) > 0 && (policy.Kind == spec.KindQuestion || mode == plait.ApprovalAsk)
	r.Graph.Expand(t.ID, resolved.Items, held, len(resolved.Items) < resolved.Length)
	if !held {
		return
	}
	jobs := make([]*job, len(resolved.Items))
	for i, item := range resolved.Items {
		jobs[i] = r.unitJob(t, item)
	}
	for i, j := range jobs {
		if !j.ended { // an earlier element's failure gives up those after it
			r.askAbout(j, resolved.Units[i])
		}
	}
}

func (r *run) tooManyTasks(more int) plait.Error {
	return protocol.TooManyTasks(more, r.Admission.Controls.MaxTasks)
}

// failTask fails a task that never ran.
func (r *run) failTask(t *task, failure plait.Error) {
	t.Code, t.Message = failure.Code, protocol.Inline(failure.Message)
	r.noteFailure(protocol.TaskStep(t.ID, 0), t.Code, t.Message)
	r.Graph.Fail(t.ID)
}

func (r *run) noteFailure(step string, code plait.Code, message protocol.Value) {
	if r.FirstFailure == "" {
		r.FirstFailure = fmt.Sprintf("%s failed (%s): %s", step, code, message.Text())
	}
	r.checkFailFast()
}

// checkFailFast spares a task whose plan may yet be dropped.
func (r *run) checkFailFast() {
	if r.Admission.Controls.FailFast && r.Graph.Accepted && r.FirstFailure != "" {
		r.fail(plait.CodeTaskFailed, r.FirstFailure+"; the run stopped because fail_fast is set")
	}
}
