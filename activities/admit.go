package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/fork"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/review"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/tool"
)

// recordBytes bounds the copy of the agent in history. The store has all of it.
const recordBytes = 256 << 10

// maxWarnings bounds those that a run starts with.
const maxWarnings = 10

// storeTries carries an admission over 3 seconds without the store, or to a worker that has it.
const storeTries = 5

// admit is the Admit activity. A rejection is its result, not an error.
func (a *activities) admit(ctx context.Context, raw json.RawMessage, input protocol.AdmitInput) (protocol.AdmitOutput, error) {
	defer a.keepAlive(ctx)()
	indexed := a.Indexed != nil && a.Indexed(ctx)
	output, err := a.admission(ctx, raw, input)
	if output.Indexed = indexed; err == nil {
		a.Observer.Admitted("")
		a.log(ctx, "admit").Info("request accepted")
		return output, nil
	}
	coded, ok := errors.AsType[*plait.Error](err)
	if !ok || ctx.Err() != nil { // not an answer, so Temporal tries again
		return output, cmp.Or(ctx.Err(), errors.New(a.Secrets.String(err.Error())))
	}
	rejection := &plait.Error{Code: coded.Code, Message: text.Clip(a.Secrets.String(coded.Message), 4000)}
	// A request that a disk cannot take has done nothing yet, so its sender is soon told.
	unstored := input.Parent == nil && coded.Code == plait.CodeStorageFailed && !resolve.IsOutage(err)
	if _, lacking := errors.AsType[*tool.Lack](err); lacking && (!unstored || activity.GetInfo(ctx).Attempt < storeTries) {
		a.log(ctx, "admit").Warn(leftToAnother, zap.String("lack", rejection.Message))
		if input.Patient || unstored {
			return protocol.AdmitOutput{}, errors.New(rejection.Message)
		}
		return protocol.AdmitOutput{Rejection: rejection, Lacking: true}, nil
	}
	a.Observer.Admitted(rejection.Code)
	a.log(ctx, "admit").Info("request rejected", zap.String("code", string(rejection.Code)), zap.String("message", rejection.Message))
	return protocol.AdmitOutput{Rejection: rejection, Indexed: indexed}, nil
}

// admitter collects an admission as the checks pass.
type admitter struct {
	*activities
	request   plait.Request
	run       protocol.Run
	agent     *resolve.Agent
	admission protocol.Admission
	// source and heir are set for a fork.
	source *fork.Source
	heir   *heir
}

func (a *activities) admission(ctx context.Context, raw json.RawMessage, input protocol.AdmitInput) (protocol.AdmitOutput, error) {
	var output protocol.AdmitOutput
	request, err := spec.ParseRequest(raw)
	if err != nil {
		return output, err
	}
	if input.Version < protocol.VersionServe { // its workflow would not wait
		request.IfBusy = ""
	}
	if request.Simulate && input.Version < protocol.VersionSystems { // its workflow would send the writes
		return output, spec.Errorf(plait.CodeInvalidRequest, `the run began on a worker that is too old for "simulate"; upgrade every worker`)
	}
	m := &admitter{activities: a, request: request}
	if err := m.readSource(ctx, input.Version, workflowID(ctx)); err != nil {
		return output, err
	}
	request = m.request
	m.run = protocol.Run{Store: a.Store.ID(), Root: workflowID(ctx), Session: request.Session, Simulate: request.Simulate, Started: input.Started}
	if input.Version >= protocol.VersionSystems {
		_, m.run.Firing = protocol.CutFiring(input.Execution)
		m.run.Heartbeat = a.HeartbeatTimeout
	}
	m.admission.RequestDigest, m.admission.Approval = spec.RequestDigest(raw), request.Approval
	var above *spec.Agent
	if parent := input.Parent; parent != nil {
		caller, err := a.Store.Agent(ctx, parent.Run)
		if err != nil {
			return output, err
		}
		m.run, m.admission.Approval, above = parent.Run, parent.Approval, caller.Agent
	}
	admitted, err := a.World.Admit(ctx, world.Claim{
		ID: workflowID(ctx), Execution: input.Execution, Started: input.Started, Request: request, Parent: input.Parent, Above: above,
		Prepare: func(agent *spec.Agent) ([]plait.Role, error) {
			agent.Conversation = agent.Conversation && input.Version >= protocol.VersionConversation
			return m.prepare(ctx, agent, input.Parent != nil)
		},
	})
	if err != nil {
		return output, err
	}
	if m.run.Workspace = admitted.Workspace; input.Parent == nil {
		m.run.Unreachable = admitted.Unreachable
	}
	if err := m.complete(ctx, admitted); err != nil {
		return output, err
	}
	if input.Parent != nil && !admitted.Replay { // a recording has the limits that its run was left
		m.admission.Controls = input.Parent.Cap(m.admission.Controls)
	}
	if output.Run = m.run; len(m.agent.Record) <= recordBytes {
		output.Agent = m.agent.Record
	}
	output.Admission, err = resolve.Pack(ctx, a.Store, m.run, m.admission)
	return output, err
}

// prepare stores the agent and the request's text, and parses a fixed plan.
func (m *admitter) prepare(ctx context.Context, agent *spec.Agent, below bool) (roles []plait.Role, err error) {
	if m.source != nil {
		agent.AlwaysAsk(m.source.Vetoes)
	}
	if m.agent, err = m.Store.Admit(ctx, workflowID(ctx), agent); err != nil {
		return nil, err
	}
	m.run.Agent = m.agent.Key
	if err := m.supply(below); err != nil {
		return nil, err
	}
	if m.admission.Input, err = m.Store.KeepText(ctx, m.run, m.request.Input); err != nil {
		return nil, err
	}
	if m.source != nil {
		return m.inherit(ctx)
	}
	if m.request.Plan == "" {
		return []plait.Role{plait.RolePlanner}, nil
	}
	// A person wrote this plan for any input, so the input makes no reference ambiguous.
	parsed, defect := plan.Parse(m.request.Plan, plan.Env{Tools: m.agent.Signatures, MaxTasks: agent.Controls.MaxTasks, AllowFinish: true, Fixed: true})
	if defect != nil {
		return nil, spec.Errorf(plait.CodePlanInvalid, "the fixed plan is invalid: %s", defect.Message)
	}
	if m.request.Mode != plait.ModePlan {
		if !parsed.End.Finish {
			roles = append(roles, plait.RoleJoiner)
		}
		if slices.ContainsFunc(parsed.Steps, func(s plan.Step) bool { return m.agent.ByName[s.Tool].Policy.Kind == spec.KindLLM }) {
			roles = append(roles, plait.RoleLLM)
		}
	}
	m.admission.Fixed, err = m.planned(ctx, m.run, parsed, protocol.Value{})
	return roles, err
}

// supply gives the run its context: the request's, or for a sub-agent the one that it inherits.
func (m *admitter) supply(below bool) error {
	if values := spec.ContextOf(m.run.Context); below {
		if !m.agent.Fits(values) || m.agent.With(values).CheckValues() != nil { // the parent's model reads this
			return spec.Errorf(plait.CodeInvalidRequest, "the run's context does not fit agent %s and its tools", m.agent.Name)
		}
		return nil
	}
	values, err := m.agent.Supply(m.request.Context.All())
	if err != nil {
		return err
	}
	m.run.Context = spec.EncodeContext(values)
	return m.agent.With(values).CheckValues()
}

func (m *admitter) complete(ctx context.Context, admitted world.Admitted) (err error) {
	agent, d := m.agent, &m.admission
	d.Agent, d.SpecDigest, d.Fingerprint, d.Question = agent.Name, agent.Digest, agent.Fingerprint, text.Line(m.request.Input, 300)
	d.Mode, d.Interactive, d.Denied = m.request.Mode, m.request.Interactive, agent.Approval == plait.ApprovalDeny
	d.Controls, d.Retry, d.Absolute, d.Structured = agent.Controls, agent.Retry, agent.Timeouts.Absolute, agent.Output != nil
	d.Replay, d.Script, d.BooksWrites = admitted.Replay, admitted.Script, agent.Version >= spec.VersionTolerant
	d.Speaks = m.request.Stream && !d.Structured && !d.Replay && d.Mode != plait.ModePlan
	d.Conversation, d.Date = agent.Conversation, cmp.Or(admitted.Date, m.run.Started.UTC().Format("Monday "+time.DateOnly))
	for _, warning := range agent.Warnings[:min(len(agent.Warnings), maxWarnings)] {
		d.Warnings = append(d.Warnings, text.Line(warning, 1000))
	}
	if more := len(agent.Warnings) - maxWarnings; more > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("and %d more, which `plait check %s` lists", more, agent.Name))
	}
	d.Models, d.Tools = map[plait.Role][]string{}, map[string]spec.Policy{}
	for _, role := range []plait.Role{plait.RolePlanner, plait.RoleJoiner, plait.RoleLLM} {
		d.Models[role] = agent.Models(role)
	}
	for _, t := range agent.Tools {
		if d.Tools[t.Name] = t.Policy; m.run.Simulate {
			d.Tools[t.Name] = t.Waived()
		} else if agent.Controls.Review {
			d.Tools[t.Name] = review.Policy(t.Policy)
		}
	}
	for _, event := range []string{protocol.HookSessionStart, protocol.HookRunStart, protocol.HookWaiting, protocol.HookRunEnd} {
		if len(protocol.HookCommand(agent.Wiring.Hooks, event)) > 0 && (event != protocol.HookSessionStart || admitted.NewSession) {
			d.Hooks = append(d.Hooks, event)
		}
	}
	if err := m.noteRedaction(ctx, m.run, censor{redacted: admitted.Redacted}); err != nil {
		return err
	}
	turns, err := m.turns(ctx, m.run.Session, admitted.Place)
	if err != nil {
		return err
	}
	if messages := m.request.Messages.All(); len(messages) > 0 {
		turns = spec.Turns(messages)
	} else if m.source != nil {
		turns = m.source.Turns
	}
	d.Behind = admitted.Behind
	d.Memory, err = m.memory(ctx, m.run, turns, !admitted.Replay)
	return err
}
