package recording

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/history"
	"github.com/plait-run/plait/internal/runtime/resolve"
)

// Freezer makes recordings on a worker, which has the run's stored values.
type Freezer struct {
	History history.Reader
	Store   *resolve.Store
	// Secrets returns a redactor that knows an agent's secrets.
	Secrets func(*spec.Agent) *secret.Redactor
}

// Freeze returns a finished run's recording. A refusal is a *plait.Error.
func (f Freezer) Freeze(ctx context.Context, id string) ([]byte, error) {
	if found, err := f.History.Find(ctx, id); err == nil { // wholeResult puts words to an error
		f.History = found.Reader
	}
	result, err := f.wholeResult(ctx, id)
	if err != nil {
		return nil, err
	}
	switch {
	case result.Status == plait.StatusRejected:
		return nil, refusal("run %s was rejected (%s), so it has nothing to record", id, result.FailureCode)
	case result.Status == plait.StatusCancelled || result.FailureCode == plait.CodeRunTimeout:
		return nil, refusal("run %s was cut short (%s), which a replay cannot repeat; freeze a run that reached its own end", id, result.Message)
	}
	r, err := f.record(ctx, result, nil)
	if history.IsNotFound(err) {
		return nil, refusal("Temporal no longer retains the whole history of run %s", id)
	} else if err != nil {
		return nil, err
	}
	data, err := jsonx.Marshal(r)
	if len(data) > MaxBytes {
		return nil, refusal("the recording of run %s would be over the limit of %d MiB; freeze a run with smaller results", id, MaxBytes>>20)
	}
	return jsonx.Unescape(data), err
}

func refusal(format string, args ...any) error {
	return spec.Errorf(plait.CodeInvalidRequest, format, args...)
}

// wholeResult is the result of a run that has ended.
func (f Freezer) wholeResult(ctx context.Context, id string) (plait.Result, error) {
	if open, err := f.History.IsOpen(ctx, id, ""); err != nil {
		return plait.Result{}, err
	} else if open {
		return plait.Result{}, refusal("run %s has not ended; wait for it with `plait watch`, then freeze it", id)
	}
	result, err := f.History.Result(ctx, id)
	if history.IsNotFound(err) {
		return result, refusal("Temporal does not retain run %s", id)
	}
	if err != nil || result.Rest == "" {
		return result, err
	}
	snapshot, err := resolve.Unpack(ctx, f.Store, protocol.Packed[*protocol.Snapshot]{Key: result.Rest})
	if err != nil {
		return result, err
	}
	return snapshot.Fill(func(keys []string) ([][]byte, error) {
		return protocol.Fetch(keys, func(input protocol.LoadInput) (protocol.Page, error) { return f.Store.Page(ctx, input) })
	})
}

// record makes one run's recording. top is that of the run being frozen, or nil for that run itself.
func (f Freezer) record(ctx context.Context, result plait.Result, top *Recording) (*Recording, error) {
	id := result.RequestID
	if result.Truncated {
		return nil, refusal("run %s ended without its whole result (%s), so it cannot be frozen", id, result.Message)
	}
	t, err := trace(ctx, f.History, id)
	if err != nil {
		return nil, err
	}
	r := &Recording{
		SchemaVersion: SchemaVersion, RequestID: id, Request: t.request, Responses: []Response{}, Tools: []Tool{}, Decisions: result.Decisions,
		Outcome: Outcome{Status: result.Status, FailureCode: result.FailureCode, Message: result.Message, FinalAnswer: result.FinalAnswer},
	}
	r.Redacted = slices.ContainsFunc(result.Tasks, func(task plait.Task) bool {
		return strings.Contains(task.Message, secret.Refusal) || task.Loop != nil && strings.Contains(fmt.Sprint(task.Loop.Failures), secret.Refusal)
	})
	if top == nil {
		top = r
	}
	if result.FailureCode == plait.CodeCancelled && !top.Outcome.abrupt() {
		return nil, refusal("the sub-agent %s was cancelled, which a replay cannot repeat; freeze a run that reached its own end", id)
	}
	if result.Status == plait.StatusRejected {
		return r, nil
	}
	b := &builder{Freezer: f, trail: t, result: result, recording: r, top: top, wrappers: map[int]protocol.About{}}
	if err := b.admission(ctx); err != nil {
		return nil, err
	}
	if err := b.calls(ctx); err != nil {
		return nil, err
	}
	b.held()
	b.overruled(ctx)
	r.redact(f.Secrets(b.agent.Agent))
	return r, nil
}

// admission records the agent, and what the run inherited from its session or its parent.
func (b *builder) admission(ctx context.Context) (err error) {
	if b.agent, err = b.Store.Agent(ctx, b.admit.Run); err != nil {
		return err
	}
	if b.admitted, err = resolve.Unpack(ctx, b.Store, b.admit.Admission); err != nil {
		return err
	}
	b.recording.Agent, b.recording.Date = b.agent.Public(), b.admitted.Date
	b.recording.Agent.Controls = b.admitted.Controls // a sub-agent's are capped by what its parent had left
	if b.parent != nil {
		b.recording.Request.Approval = b.parent.Approval
		b.inheritApproval()
	}
	if err := b.inheritance(ctx); err != nil {
		return err
	}
	if b.admitted.Behind != "" {
		b.admitted.Memory = b.memory
	}
	if b.admitted.Memory.IsZero() {
		return nil
	}
	memory, err := b.Store.Read(ctx, b.admitted.Memory)
	if err != nil {
		return err
	}
	return json.Unmarshal(memory, &b.recording.Turns)
}

// held fills in [Recording.Held].
func (b *builder) held() {
	hold := func(step string, needed bool) {
		if needed && b.agent.ByName[b.task(step).ToolName].Policy.Tally != "" && !slices.Contains(b.recording.Held, step) {
			b.recording.Held = append(b.recording.Held, step)
		}
	}
	for _, decision := range b.result.Decisions {
		hold(decision.Step, isApproval(decision))
	}
	for _, task := range b.result.Tasks {
		hold(protocol.TaskStep(task.TaskID, 0), unapproved(task.FailureCode))
		for _, failure := range cmp.Or(task.Loop, new(plait.Loop)).Failures {
			hold(protocol.TaskStep(task.TaskID, failure.Index+1), unapproved(failure.FailureCode))
		}
	}
}

// inheritApproval spells out as decisions a mode that a person set before the
// sub-agent began. No signal comes in a replay, so its parent will hand down the
// request's mode.
func (b *builder) inheritApproval() {
	var decisions []plait.Decision
	decide := func(step string) {
		policy := b.agent.ByName[b.task(step).ToolName].Policy
		if mode := policy.Mode(b.parent.Approval); mode != plait.ApprovalAsk && mode != policy.Mode(b.top.Request.Approval) {
			decisions = append(decisions, plait.Decision{Step: step, Kind: plait.AskApproval, Proceed: mode == plait.ApprovalAuto})
		}
	}
	for _, task := range b.result.Tasks {
		decide(protocol.TaskStep(task.TaskID, 0))
	}
	for _, call := range b.result.Calls {
		if _, item := unit(call.Step); item > 0 && !call.Dropped {
			decide(call.Step)
		}
	}
	b.recording.Decisions = append(decisions, b.recording.Decisions...)
}
