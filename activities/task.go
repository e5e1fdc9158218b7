package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/retry"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
	"github.com/plait-run/plait/internal/lang/grammar"
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/telemetry"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/tool"
)

// errorBytes bounds a tool's error message.
const errorBytes = 16 << 10

// task is the Task activity: one attempt at one tool call.
func (a *activities) task(ctx context.Context, t *attempt, input protocol.TaskInput) error {
	if input.Undo != nil {
		return a.undo(ctx, t, input)
	}
	if input.First && t.Outcome.Attempt.Number == 1 {
		a.Observer.FirstTask(t.agent.Name, time.Since(t.Run.Started))
	}
	step, err := a.Store.Step(ctx, t.agent, input.Binding)
	if resolve.IsDamage(err) { // the rest of the run may not need the value
		t.Code, t.Message, t.Unattempted = plait.CodeStorageFailed, protocol.Inline(problem(err)), true
		return nil
	} else if err != nil {
		return err
	}
	arguments, err := step.Arguments(input.Item)
	if err == nil {
		err = a.checkMark(ctx, t.Run, arguments)
	}
	if err != nil {
		return err
	}
	tool := t.agent.ByName[input.Tool]
	t.Digest, t.Print = resolve.Digest(tool.Name, arguments), writes.Print(tool, arguments)
	if tool.Policy.Kind == spec.KindLLM {
		return a.llm(ctx, t, tool, arguments, input.Inline)
	}
	if ctx.Err() != nil {
		t.skip(ctx)
		return nil
	}
	t.once = tool.Policy.Effect == plait.EffectWrite
	call := world.Call{Agent: t.agent.Agent, Run: t.Run, ID: workflowID(ctx), Step: t.Step, Tool: tool, Arguments: arguments}
	return a.callTool(ctx, t, call, input.Inline)
}

func (a *activities) llm(ctx context.Context, t *attempt, tool spec.Tool, arguments json.RawMessage, inline int) error {
	p, shape, err := a.Store.LLMPrompt(ctx, t.agent, arguments, t.Repair)
	if err != nil {
		return err
	}
	q := question{role: plait.RoleLLM, prompt: p, limit: tool.Policy.Timeout, read: func(reply string) (defect *plan.Defect, _ error) {
		if shape == nil {
			if reply, defect = plan.ParseText(reply); defect != nil {
				return defect, nil
			}
		}
		return a.keepReply(ctx, t, reply, shape, inline)
	}}
	if shape != nil {
		q.grammar = func() string { return grammar.JSON(shape) }
	}
	return a.ask(ctx, t, q)
}

func (a *activities) callTool(ctx context.Context, t *attempt, call world.Call, inline int) error {
	if t.Run.Simulate && call.Tool.Sends() { // the workflow never asks for this
		return spec.Errorf(plait.CodeInternalError, "a simulated run was about to send %s, and did not", call.Tool.Name)
	}
	record := &t.Outcome.Attempt
	ctx, observed := a.Observer.Begin(ctx, telemetry.Step{
		RunID: call.ID, Step: t.Step, Agent: t.agent.Name, Session: t.Run.Session, Tool: call.Tool.Name, Arguments: call.Arguments,
	})
	calling, cancel := callContext(ctx, call.Tool.Policy)
	defer cancel()
	changes := call.Tool.Policy.Effect != plait.EffectRead
	if changes {
		calling = tool.WithGuard(calling, a.lease(ctx))
	}
	calling = plait.WithRunContext(calling, spec.ContextOf(t.Run.Context))
	record.StartedAt = time.Now().UTC()
	result, err := a.invoke(plait.WithIdempotencyKey(calling, cmp.Or(t.key, resolve.IdempotencyKey(call.Run, call.ID, t.Step, t.Digest))), call)
	record.ServiceTime = time.Since(record.StartedAt)
	if t.holdOn(ctx, readWait); changes {
		t.holdOn(ctx, protocol.StoreWait)
	}
	if err == nil {
		result.Value, err = t.clean(result.Value)
		result.Aside = t.hide(result.Aside)
	}
	defer func() { observed(*record, string(result.Value[:min(len(result.Value), errorBytes)])) }()
	if abort, ok := errors.AsType[*world.Abort](err); ok {
		if abort.MidCall {
			record.Status = plait.AttemptCancelled
		}
		return abort
	} else if _, ok := errors.AsType[*tool.Lack](err); ok {
		return a.lack(ctx, t, err)
	} else if past, ok := errors.AsType[*world.Recorded](err); ok {
		return a.repeat(ctx, t, past)
	} else if changes && (errors.Is(err, tool.ErrUnreadable) || err != nil && spec.Coded(err, "").Code == plait.CodeResultTooLarge) {
		return a.ranUnread(ctx, t, err)
	} else if err != nil {
		return a.toolFailed(ctx, calling, t, call.Tool.Policy, err)
	}
	record.Status = plait.AttemptSucceeded
	t.Value, err = a.Store.KeepResult(context.WithoutCancel(ctx), t.Run, result, inline)
	if changes && err != nil {
		return a.ranUnread(ctx, t, err)
	}
	return err
}

// ranUnread fails a write whose result is of no use, in words that keep a model
// or a person from sending it again.
func (a *activities) ranUnread(ctx context.Context, t *attempt, err error) error {
	cause := spec.Coded(err, plait.CodeToolError)
	why := text.Clip(t.hide(cause.Message), 1000)
	if cause.Code == plait.CodeResultTooLarge { // the usual advice is to ask again
		why = fmt.Sprintf("it is larger than %d MiB", plait.MaxResultBytes>>20)
	}
	t.Code, t.Value, t.Message = cause.Code, protocol.Value{}, protocol.Inline("the call ran, so do not send it again. Only its result was lost: "+why)
	t.fail(plait.ReasonPermanent, plait.Failure{Kind: plait.KindToolError, SafeMessage: protocol.RanUnread})
	a.log(ctx, t.Step).Warn(protocol.RanUnread, zap.Error(err))
	return nil
}

var errToolTimeout = errors.New("the tool's timeout passed")

// callContext bounds a call. A write that has started outlives a cancellation
// for a while, since knowing its outcome is worth the wait.
func callContext(ctx context.Context, policy spec.Policy) (context.Context, context.CancelFunc) {
	if policy.Effect == plait.EffectRead {
		return context.WithTimeoutCause(ctx, policy.Timeout, errToolTimeout)
	}
	calling, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), policy.Timeout, errToolTimeout)
	stop := context.AfterFunc(ctx, func() {
		if cancelled(ctx) {
			time.AfterFunc(protocol.WriteGrace, cancel)
		} else {
			cancel()
		}
	})
	return calling, func() {
		stop()
		cancel()
	}
}

// invoke calls the tool, and gives up on one that ignores its context.
func (a *activities) invoke(ctx context.Context, call world.Call) (tool.Result, error) {
	var result tool.Result
	done := make(chan error, 1)
	go func() {
		done <- a.guarded(ctx, call.Step, func() (err error) {
			result, err = a.World.Call(ctx, call)
			return err
		})
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return result, err
	case <-time.After(time.Second):
		return tool.Result{}, ctx.Err()
	}
}

// clean makes a tool's output normal JSON that holds no secret.
func (c *censor) clean(output json.RawMessage) (json.RawMessage, error) {
	if len(output) == 0 {
		return json.RawMessage("null"), nil
	}
	normal, err := jsonx.Normal(output)
	if err != nil {
		return nil, fmt.Errorf("%w, as it is not JSON: %w", tool.ErrUnreadable, err)
	}
	if len(normal) > plait.MaxResultBytes && len(jsonx.Text(normal)) > plait.MaxResultBytes {
		return nil, tool.TooLarge()
	}
	return jsonx.Unescape(c.hideJSON(normal)), nil
}

// toolFailed tells a tool's answer from the lack of one. For a write, the lack
// of one means that nobody knows whether it happened.
func (a *activities) toolFailed(ctx, calling context.Context, t *attempt, policy spec.Policy, err error) error {
	cause := spec.Coded(err, plait.CodeToolError)
	t.Code = cause.Code
	message := cause.Message
	transport, unanswered := errors.AsType[*plait.TransportError](err)
	t.NotSent = unanswered && transport.NotSent
	switch {
	case errors.Is(context.Cause(calling), errToolTimeout):
		message = protocol.ToolTimedOut(policy.Timeout)
		t.fail(plait.ReasonTimeout, plait.Failure{Kind: plait.KindToolTimeout, SafeMessage: message})
	case calling.Err() != nil:
		message = "the call was cut off before the tool answered"
		t.interrupt(ctx)
	case unanswered:
		reason := cmp.Or(transport.Reason, plait.ReasonTransient)
		if !retry.IsTransport(reason) {
			reason = plait.ReasonPermanent
		}
		t.Outcome.Attempt.RetryAfter = transport.RetryAfter
		t.fail(reason, plait.Failure{Kind: plait.KindConnection, StatusCode: transport.StatusCode, SafeMessage: "the tool could not be reached"})
	case errors.Is(err, errPanic) && policy.Effect != plait.EffectRead:
		t.fail(plait.ReasonPermanent, plait.Failure{Kind: plait.KindToolError, SafeMessage: protocol.ToolPanicked})
		if t.once {
			t.Code = plait.CodeOutcomeUnknown
		} else {
			message += ". It may have taken effect"
		}
	default:
		t.fail(plait.ReasonPermanent, plait.Failure{Kind: plait.KindToolError, SafeMessage: protocol.ToolFailed})
	}
	if record := t.Outcome.Attempt; t.once && !t.NotSent && record.Reason != plait.ReasonPermanent {
		t.Code = plait.CodeOutcomeUnknown
	}
	message = prompt.ClipText(t.hide(message), errorBytes)
	a.log(ctx, t.Step).Info("tool call failed", zap.Int("attempt", t.Outcome.Attempt.Number), zap.String("error", message))
	if t.Outcome.Attempt.Reason != plait.ReasonPermanent || t.Code == plait.CodeOutcomeUnknown {
		message = prompt.ClipText(message, 1000) // it goes into the advice, which is kept inline
	}
	if t.Message, err = a.Store.KeepText(context.WithoutCancel(ctx), t.Run, message); err != nil {
		t.Message = protocol.Inline(prompt.ClipText(message, 1000))
	}
	return nil
}
