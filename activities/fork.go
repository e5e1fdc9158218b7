package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/fork"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
	"github.com/plait-run/plait/internal/lang/condition"
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/runtime/resolve"
)

// inheritBytes is about what a fork's values may hold inline, all together.
const inheritBytes = 1 << 20

// heir turns a source into what a fork starts from.
type heir struct {
	*admitter
	fork.Decision
	protocol.Inheritance
	// steps are the tasks' lines, as today's agent reads them.
	steps  map[int]protocol.Step
	inline int
	// failure is the first error of the store. It spares every use a check of its own.
	failure error
}

// readSource completes a fork's request from its source. id is the fork's, or empty for a preview.
func (m *admitter) readSource(ctx context.Context, version protocol.Version, id string) (err error) {
	switch {
	case m.request.Fork == nil:
		return nil
	case version < protocol.VersionSystems:
		return spec.Errorf(plait.CodeInvalidRequest, "the run was begun by a worker that is too old to fork; upgrade it")
	case m.request.Simulate:
		id = ""
	}
	if m.source, err = m.Source(ctx, m.request.Fork.Run, id); err == nil {
		m.request, err = m.source.Carry(m.request)
	}
	return err
}

// inherit decides what a fork takes, and copies that into its own folder of the store.
func (m *admitter) inherit(ctx context.Context) (roles []plait.Role, err error) {
	h := &heir{admitter: m, steps: map[int]protocol.Step{}}
	if h.Decision, err = fork.Decide(m.source, *m.request.Fork, m.agent.Agent); err != nil {
		return nil, err
	}
	values := len(h.Writes) + 1
	for _, v := range h.Verdicts {
		values += 1 + len(v.Keeps)
	}
	h.inline, h.Inheritance.Plans, h.Tasks = min(max(inheritBytes/values, 50), protocol.InlineBytes), h.Decision.Plans, map[int]protocol.InheritedTask{}
	if err := cmp.Or(h.checkArguments(), h.plans(ctx), h.precedents(ctx)); err != nil {
		return nil, err
	}
	for _, v := range h.Verdicts {
		h.Tasks[v.TaskID] = h.task(ctx, v)
	}
	h.Source = h.keep(ctx, jsonx.Must(m.source), 0).Key
	m.heir, m.admission.Inheritance, m.admission.ForkedFrom = h, &h.Inheritance, m.source.ID
	if h.next() != "" {
		roles = []plait.Role{plait.RolePlanner, plait.RoleJoiner}
	}
	return roles, cmp.Or(h.failure, m.noteRedaction(ctx, m.run, censor{redacted: m.source.Redacted}))
}

// next is the model's step that follows the inherited rounds, unless their plan gives the answer.
func (h *heir) next() string {
	switch rounds := h.Decision.Rounds; {
	case rounds == 0:
		return "plan-1"
	case h.Decision.Plans:
		return fmt.Sprint("replan-", rounds+1)
	case h.Inheritance.Rounds[rounds-1].Plan.Finish:
		return ""
	default:
		return fmt.Sprint("join-", rounds)
	}
}

func (h *heir) keep(ctx context.Context, data json.RawMessage, inline int) protocol.Value {
	if len(data) == 0 {
		return protocol.Value{}
	}
	value, err := h.Store.Keep(ctx, h.run, compact(data), inline)
	h.failure = cmp.Or(h.failure, err)
	return value
}

func (h *heir) keepText(ctx context.Context, text string) protocol.Value {
	if text == "" {
		return protocol.Value{}
	}
	return h.keep(ctx, jsonx.Must(text), max(h.inline, 1000))
}

func (h *heir) keepResult(ctx context.Context, data json.RawMessage, about protocol.About) protocol.Value {
	if len(data) == 0 {
		return protocol.Value{}
	}
	value, err := h.Store.KeepAbout(ctx, h.run, compact(data), about, h.inline)
	h.failure = cmp.Or(h.failure, err)
	return value
}

// compact takes out what Temporal's converter, or the indenting of a recording, has added to a value.
func compact(data json.RawMessage) json.RawMessage {
	if len(data) == 0 {
		return nil
	}
	normal, _ := jsonx.Normal(data) // it has been parsed
	return jsonx.Unescape(normal)
}

func (h *heir) checkArguments() error {
	asked := h.request.Fork
	i := slices.IndexFunc(h.Verdicts, func(v fork.Verdict) bool { return fork.Within(asked.From, protocol.TaskStep(v.TaskID, 0)) })
	if len(asked.Arguments) == 0 || i < 0 {
		return nil
	}
	if _, err := h.agent.Signatures[h.Verdicts[i].ToolName].Check(asked.Arguments); err != nil {
		return spec.Errorf(plait.CodeInvalidRequest, "the arguments do not fit %s, which calls %s: %v", asked.From, h.Verdicts[i].ToolName, err)
	}
	return nil
}

// plans reads the rounds that are kept against today's tools.
func (h *heir) plans(ctx context.Context) error {
	env := plan.Env{Tools: h.agent.Signatures, MaxTasks: h.agent.Controls.MaxTasks, AllowFinish: true, Fixed: true}
	var earlier protocol.Value
	for i, round := range h.source.Rounds[:h.Decision.Rounds] {
		parsed, defect := plan.Parse(round.Plan, env)
		if defect != nil {
			return fork.Changed("the plan of run %s no longer fits agent %s: %s", h.source.ID, h.agent.Name, text.Line(defect.Message, 1000))
		}
		last := i == h.Decision.Rounds-1 && !h.Decision.Plans
		if last && h.Joins && parsed.End.Finish {
			parsed.End, parsed.EndText = plan.End{ID: parsed.End.ID}, fmt.Sprintf("%d. join()\n", parsed.End.ID)
		}
		planned, err := h.planned(ctx, h.run, parsed, earlier)
		if err != nil {
			return err
		}
		steps, err := resolve.Unpack(ctx, h.Store, planned.Steps)
		if err != nil {
			return err
		}
		for _, step := range steps {
			if err := h.checkStep(ctx, step); err != nil {
				return err
			}
			env.Earlier, h.steps[step.ID] = append(env.Earlier, step.ID), step
		}
		if earlier = planned.Text; last {
			round.Reason = ""
		}
		h.Inheritance.Rounds = append(h.Inheritance.Rounds, protocol.InheritedPlan{Plan: *planned, Reason: h.keepText(ctx, round.Reason)})
	}
	return nil
}

// checkStep refuses a line that no longer means what it did, as when a tool's parameters have changed places.
func (h *heir) checkStep(ctx context.Context, step protocol.Step) error {
	was := h.source.Task(step.ID)
	if was == nil || was.ToolName != step.Tool {
		return spec.Errorf(plait.CodeInvalidRequest, "this Plait reads the plan of run %s in another way, at step %d; start a new run", h.source.ID, step.ID)
	}
	now, err := h.Store.Read(ctx, step.Arguments)
	if err != nil || len(was.Arguments) == 0 { // the run may have ended before it had the task
		return err
	}
	before, _ := jsonx.Decode(was.Arguments) // both have been parsed
	if after, _ := jsonx.Decode(now); !reflect.DeepEqual(before, after) {
		return fork.Changed("the plan of run %s no longer fits agent %s: %s had the arguments %.300s, which now read as %.300s",
			h.source.ID, h.agent.Name, protocol.TaskStep(step.ID, 0), compact(was.Arguments), compact(now))
	}
	return nil
}

func (h *heir) task(ctx context.Context, v fork.Verdict) (t protocol.InheritedTask) {
	remarks := v.Edits
	if v.Why == "" {
		t = protocol.InheritedTask{State: v.State, Code: v.FailureCode, Undone: v.Undone, Unsure: v.Unsure, Excused: v.Excused}
		t.Output, t.Message, remarks = h.keepResult(ctx, v.Output, v.About), h.keepText(ctx, v.Message), v.Remarks
	}
	var list []json.RawMessage
	if v.Loop != nil {
		_ = json.Unmarshal(v.Output, &list) // a loop that has no list has no results
	}
	if v.Why == "" && v.Loop != nil {
		t.Loop, t.Gaps = new(*v.Loop), v.Loop.Total < len(list) || h.steps[v.TaskID].Derived
		t.Loop.Inherited = nil
	}
	t.Elements, t.Remarks = map[int]protocol.Value{}, map[int]protocol.Remark{}
	for _, item := range v.Keeps {
		t.Elements[item] = h.keepResult(ctx, list[item-1], v.About.Items[item-1])
	}
	for item, remark := range remarks {
		t.Remarks[item] = protocol.Remark{Arguments: h.keep(ctx, remark.Arguments, protocol.InlineBytes), Reason: remark.Reason}
		t.Amended = t.Amended || h.source.Request.Plan == ""
	}
	return t
}

// precedents identifies the writes that stand by today's tools, so that a repeat of one is known for what it is.
func (h *heir) precedents(ctx context.Context) error {
	tools, takes := map[fork.Tool]spec.Tool{}, map[fork.Tool]plan.Tool{}
	for _, tool := range h.agent.AllTools() {
		if _, seen := tools[fork.ToolOf(tool)]; !seen {
			tools[fork.ToolOf(tool)] = tool
		}
	}
	h.Totals = map[string]condition.Totals{}
	for _, w := range h.Writes {
		tool, found := tools[w.Tool]
		if !found {
			return fork.Changed("%s wrote with %s, of %s, which is no longer among the writes of agent %s", w.Name(), w.Tool.Name, w.Tool.Source, h.agent.Name)
		}
		if takes[w.Tool].Schema == nil {
			takes[w.Tool] = plan.Tool{Name: tool.Name, Schema: spec.Tool{InputSchema: tool.InputSchema}.Input()}
		}
		if _, err := takes[w.Tool].Check(w.Arguments); err != nil {
			return fork.Changed("%s no longer takes the arguments that %s sent it, so a repeat of that write would go unseen", tool.Name, w.Name())
		}
		if tally, sums := h.agent.TallyOf(tool); tally != "" {
			h.Totals[tally] = h.Totals[tally].Add(resolve.WithDefaults(takes[w.Tool].Schema.Root(), w.Arguments), sums)
		}
		p := &protocol.Precedent{
			Name: w.Name(), Task: w.Task(), Print: writes.Identity(tool, w.Arguments),
			Exempt: tool.Policy.Kind == spec.KindBuiltin, Delegated: w.Delegated, Resend: w.Resend, Taken: w.Taken,
		}
		if w.Planned != nil {
			p.Planned = writes.Identity(tool, w.Planned)
		}
		p.Told = plait.TurnCall{Write: true, Outcome: w.Outcome}
		if !w.Taken {
			p.Told = prompt.Recall(prompt.Remembered{TurnCall: p.Told, Tool: tool.Name, Arguments: compact(w.Free), Output: prompt.Output{Value: compact(w.Output)}})
			if w.Planned != nil {
				p.Edit = h.keep(ctx, w.Free, h.inline)
			}
		}
		if w.Outcome == plait.OutcomeCompleted && (!w.Taken || w.Delegated) {
			p.Output = h.keepResult(ctx, w.Output, w.About)
		}
		h.Precedents = append(h.Precedents, p)
	}
	if len(h.Precedents) > 0 {
		h.Page = h.keep(ctx, jsonx.Must((&fork.Ledger{Precedents: h.Precedents}).Page()), 0).Key
	}
	return nil
}
