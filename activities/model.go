package activities

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/model/modelcall"
	"github.com/plait-run/plait/internal/runtime/telemetry"
	"github.com/plait-run/plait/internal/runtime/world"
)

// question is one call to a model.
type question struct {
	role   plait.Role
	prompt prompt.Prompt
	// grammar, if set, makes one for the reply.
	grammar func() string
	// limit, if set, replaces the absolute clock.
	limit time.Duration
	// onText, if set, sees the reply as it streams.
	onText func(string)
	// speak sends the reply's answer to the workflow as it streams.
	speak bool
	// read turns a whole reply into the attempt's outcome, or finds fault with it.
	read func(reply string) (*plan.Defect, error)
}

// ask makes one attempt on a model.
func (a *activities) ask(ctx context.Context, t *attempt, q question) error {
	record := &t.Outcome.Attempt
	record.StartedAt, record.PromptSHA256 = time.Now().UTC(), q.prompt.SHA256()
	model, queue, err := a.World.Model(t.agent.Agent, t.Model)
	if err != nil && !slices.Contains(t.Run.Unreachable, t.Model) {
		return a.lack(ctx, t, err)
	} else if err != nil {
		message := t.hide(spec.Coded(err, "").Message)
		t.fail(plait.ReasonPermanent, plait.Failure{Kind: plait.KindConnection, SafeMessage: text.Clip(message, 512)})
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, protocol.SlotWait)
	release, err := queue.Acquire(waiting, workflowID(ctx)+"\x00"+t.Step)
	cancel()
	if err != nil {
		t.skip(ctx)
		return nil
	}
	record.WaitTime = time.Since(record.StartedAt)

	ctx, observed := a.Observer.Begin(ctx, telemetry.Step{
		RunID: workflowID(ctx), Step: t.Step, Agent: t.agent.Name, Session: t.Run.Session,
		Role: q.role, Model: t.Model, System: q.prompt.System, Messages: q.prompt.Messages,
	})
	clocks := t.agent.Timeouts
	if q.limit > 0 {
		clocks.Absolute = q.limit
	}
	request := a.request(ctx, t, q)
	if m, ok := model.(plait.Constrainable); ok && q.grammar != nil && m.TakesGrammar() {
		request.Grammar = q.grammar()
	}
	onText, hush := q.onText, func() {}
	if q.speak {
		onText, hush = a.speak(ctx, t, q.onText)
	}
	result := modelcall.Do(ctx, model, request, clocks, onText)
	hush()
	release()
	t.holdOn(ctx, protocol.SlotWait)
	defer func() { observed(*record, t.hide(result.Text)) }()
	record.ServiceTime = time.Since(record.StartedAt) - record.WaitTime
	record.ProviderAttemptID = t.hide(text.Clip(result.Reply.ID, 128))
	if result.Reply.Model != "" {
		provider, _, _ := strings.Cut(t.Model, "/")
		record.Model = provider + "/" + text.Line(t.hide(result.Reply.Model), 128)
	}
	if record.Tokens = t.agent.Priced(record.Model, result.Reply.Tokens); record.Tokens != nil && !t.agent.Wiring.Defaulted {
		record.Tokens = t.agent.Priced(t.Model, record.Tokens) // the name that was asked for may be an alias
	}
	if abort, ok := errors.AsType[*world.Abort](result.Err); ok {
		return abort
	} else if past, ok := errors.AsType[*world.Recorded](result.Err); ok {
		return a.repeat(ctx, t, past)
	}
	return a.judge(ctx, t, q, result)
}

func (a *activities) request(ctx context.Context, t *attempt, q question) plait.ModelRequest {
	settings := t.agent.Role(q.role)
	_, name, _ := strings.Cut(t.Model, "/")
	return plait.ModelRequest{
		Model: name, System: q.prompt.System, Messages: q.prompt.Messages, Prefix: q.prompt.Prefix,
		MaxTokens: settings.MaxTokens, Temperature: settings.Temperature,
		Effort: settings.Effort, Seed: settings.Seed, ExtraBody: settings.ExtraBody,
		Role: q.role, RequestID: workflowID(ctx), Step: t.Step,
	}
}

// judge records what came of a call.
func (a *activities) judge(ctx context.Context, t *attempt, q question, result modelcall.Result) (err error) {
	record, reply := &t.Outcome.Attempt, t.hide(result.Text)
	switch {
	case result.Failure != nil && ctx.Err() != nil:
		t.interrupt(ctx)
		return nil
	case result.Failure != nil:
		record.RetryAfter = result.RetryAfter
		result.Failure.SafeMessage = t.hide(result.Failure.SafeMessage)
		t.fail(result.Reason, *result.Failure)
		a.log(ctx, t.Step).Warn("model call failed", zap.Int("attempt", record.Number), zap.String("model", t.Model),
			zap.String("reason", string(result.Reason)), zap.String("summary", result.Failure.SafeMessage),
			zap.String("envelope_sha256", result.Failure.EnvelopeSHA256), zap.String("envelope", result.Envelope))
		if result.Reason != plait.ReasonOutputInvalid {
			return nil
		}
		t.Code, t.Message = invalidCode(q.role), protocol.Inline(result.Failure.SafeMessage)
	default:
		record.Status = plait.AttemptSucceeded
		var defect *plan.Defect
		if defect, err = q.read(reply); err != nil {
			return err
		} else if defect != nil {
			t.reject(q.role, defect)
		} else if len(t.Value.JSON) > 0 && t.Value.JSON[0] == '"' && t.Value.Text() == reply {
			return nil // the reply is the value
		}
	}
	t.Reply, err = a.Store.KeepText(ctx, t.Run, reply)
	return err
}

func invalidCode(role plait.Role) plait.Code {
	if role == plait.RolePlanner {
		return plait.CodePlanInvalid
	}
	return plait.CodeOutputInvalid
}

// reject records a reply that arrived whole and cannot be used.
func (t *attempt) reject(role plait.Role, defect *plan.Defect) {
	t.Code, t.Message = defect.Code, protocol.Inline(text.Clip(defect.Message, 4000))
	t.fail(plait.ReasonOutputInvalid, plait.Failure{
		Kind: plait.KindOutputInvalid, OutputFailureMode: plait.OutputMalformed,
		SafeMessage:      "the " + string(role) + "'s reply is invalid",
		ValidationIssues: defect.Issues[:min(len(defect.Issues), 8)],
	})
}
