package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/fork"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/store/blob"
)

// errPreviewed stops an admission before it holds anything.
var errPreviewed = errors.New("the fork was only previewed")

// The bounds of a preview, which travels in one payload.
const previewSteps, previewSends, previewBytes = 200, 10, 500

// rehearse goes through a fork's admission as far as its decision, and stores nothing.
func (a *activities) rehearse(ctx context.Context, raw json.RawMessage) (_ *heir, err error) {
	m := &admitter{activities: new(*a), run: protocol.Run{Root: workflowID(ctx)}}
	m.Store = resolve.NewStore("", new(blob.Memory))
	if m.request, err = spec.ParseRequest(raw); err == nil && m.request.Fork == nil {
		err = spec.Errorf(plait.CodeInvalidRequest, `the request has no "fork" to preview`)
	}
	if err != nil {
		return nil, err
	}
	if err := m.readSource(ctx, protocol.LatestVersion, ""); err != nil {
		return nil, err
	}
	_, err = a.World.Admit(ctx, world.Claim{ID: m.run.Root, Request: m.request, Prepare: func(agent *spec.Agent) ([]plait.Role, error) {
		_, err := m.prepare(ctx, agent, false)
		return nil, cmp.Or(err, errPreviewed)
	}})
	if !errors.Is(err, errPreviewed) {
		return nil, err
	}
	return m.heir, nil
}

// previewFork says what a fork would do.
func (a *activities) previewFork(ctx context.Context, raw json.RawMessage) (preview plait.ForkPreview, err error) {
	h, err := a.rehearse(ctx, raw)
	if err != nil {
		return preview, err
	}
	preview = plait.ForkPreview{Agent: h.agent.Name, Then: h.next(), Steps: []plait.ForkStep{}}
	ledger, spare := &fork.Ledger{Precedents: h.Precedents}, len(h.Verdicts)-previewSteps
	for _, v := range h.Verdicts {
		step, err := h.foresee(ctx, v, ledger)
		switch {
		case err != nil:
			return preview, err
		case spare > 0 && v.Why == "" || len(preview.Steps) == previewSteps:
			spare--
			preview.Omitted++
		default:
			preview.Steps = append(preview.Steps, step)
		}
	}
	left := ledger.Left()
	for _, p := range left[:min(len(left), previewSteps)] {
		preview.Standing = append(preview.Standing, plait.ForkWrite{Step: p.Name, Call: p.Told.Call, Unknown: p.Told.Outcome == plait.OutcomeUnknown, Resend: p.Resend})
	}
	preview.Omitted += len(left) - len(preview.Standing)
	return preview, nil
}

// foresee says what becomes of a task. If it is a write whose inputs are known, the ledger is asked just as the run will ask it.
func (h *heir) foresee(ctx context.Context, v fork.Verdict, ledger *fork.Ledger) (plait.ForkStep, error) {
	shown := plait.ForkStep{Step: protocol.TaskStep(v.TaskID, 0), Tool: v.ToolName, Why: v.Why, Arguments: h.steps[v.TaskID].Arguments.Shown()}
	if edit := h.Tasks[v.TaskID].Remarks[0].Arguments; !edit.IsZero() {
		shown.Arguments = edit.Shown()
	}
	shown.Arguments = protocol.ClipJSON(shown.Arguments, previewBytes)
	tool := h.agent.ByName[v.ToolName]
	if shown.Action = plait.ForkSend; h.source.Vetoes(tool) {
		shown.Action = plait.ForkAsk
	}
	switch {
	case v.Why == "":
		if shown.Action = plait.ForkInherit; v.State != plait.TaskCompleted {
			shown.Why = "it stays " + string(v.State)
		}
	case v.Tool.Read:
		if shown.Action = plait.ForkRerun; len(v.Keeps) > 0 {
			shown.Why += fmt.Sprintf("; %d of its %d elements are inherited", len(v.Keeps), v.Loop.Total)
		}
	default:
		sends, calls, err := h.calls(ctx, v, tool)
		if err != nil {
			return shown, err
		} else if calls != nil {
			fork.Foresee(&shown, sends, ledger.Match(v.TaskID, calls, tool.Policy.Kind == spec.KindAgent))
		} else if ledger.Expects(v.TaskID) {
			shown.Action = plait.ForkCompare
		}
	}
	if shown.Action == plait.ForkInherit && v.Follows != 0 && v.State == plait.TaskCompleted {
		shown.Why = "it is not sent again, though it came after " + protocol.TaskStep(v.Follows, 0)
	}
	shown.MoreSends, shown.Sends = max(0, len(shown.Sends)-previewSends), shown.Sends[:min(len(shown.Sends), previewSends)]
	for i := range shown.Sends {
		shown.Sends[i] = protocol.ClipJSON(shown.Sends[i], previewBytes)
	}
	return shown, nil
}

// calls works out a write's calls from what is inherited. They are nil if that is not enough.
func (h *heir) calls(ctx context.Context, v fork.Verdict, tool spec.Tool) (sends []json.RawMessage, calls []fork.Call, _ error) {
	line := h.steps[v.TaskID]
	lacks := func(id int) bool { return h.Tasks[id].State != plait.TaskCompleted }
	if len(line.Watches) > 0 || slices.ContainsFunc(line.Deps, lacks) {
		return nil, nil, nil
	}
	binding := protocol.Binding{Tool: line.Tool, Source: line.Source, Input: h.admission.Input}
	binding.Values.Whole = map[int]protocol.Value{}
	for _, id := range line.Uses {
		binding.Values.Whole[id] = h.Tasks[id].Output
	}
	step, err := h.Store.Step(ctx, h.agent.With(spec.ContextOf(h.run.Context)), binding)
	if err != nil {
		return nil, nil, err
	}
	for _, item := range selectUnits(step, protocol.ResolveInput{Loop: line.Loop, Limit: plait.MaxTasks}, plait.MaxTasks).Items {
		edit := v.Edits[item].Arguments
		arguments, err := step.With(edit, nil).Arguments(item)
		if err != nil {
			return nil, nil, nil
		}
		sends, calls = append(sends, arguments), append(calls, fork.Call{Print: writes.Identity(tool, arguments), Edited: edit != nil})
	}
	return sends, calls, nil
}
