package recording

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/fork"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
	"github.com/plait-run/plait/internal/runtime/resolve"
)

// work adds the writes that a run made to a source. path leads to the run, if it is a sub-agent.
func (s Sources) work(ctx context.Context, b *builder, source *fork.Source, path string) error {
	b.heed(source)
	for _, call := range inReplayOrder(b.result.Calls) {
		task := b.task(call.Step)
		tool := b.agent.ByName[task.ToolName]
		about, err := b.about(ctx, call, tool)
		if err != nil {
			return err
		}
		if b.noteAbout(call.Step, about); task.TaskID == 0 || tool.Policy.Effect == plait.EffectRead || call.InheritedFrom != "" || b.admit.Run.Simulate {
			continue
		}
		made := fork.Write{
			Run: source.ID, Firing: b.admit.Run.Firing, Step: path + call.Step, Home: path + call.Step, Tool: fork.ToolOf(tool), About: about, Undo: tool.Policy.Undo,
		}
		if call.Status == plait.CallSucceeded && task.Output != nil {
			made.Output = b.output(call.Step)
		}
		if b.remarks[call.Step].Arguments != nil {
			made.Planned, _ = b.arguments(ctx, call.Step) // they may have been changed for being invalid
		}
		if tool.Policy.Kind == spec.KindAgent {
			err = s.delegated(ctx, b, source, call, made)
		} else {
			err = b.wrote(ctx, source, call, made)
		}
		if err != nil {
			return err
		}
	}
	undos := map[string]plait.UndoState{}
	for _, undo := range b.result.Undos {
		undos[path+undo.Write] = undo.State
	}
	if len(undos) > 0 || path == "" {
		source.TakeBack(source.ID, func(w fork.Write) plait.UndoState { return undos[w.Step] })
	}
	return nil
}

// heed notes what people changed and said, and the tools whose calls they did not let go as planned.
func (b *builder) heed(source *fork.Source) {
	vetoed := func(step string) { source.Veto(fork.ToolOf(b.agent.ByName[b.task(step).ToolName])) }
	for _, d := range b.result.Decisions {
		for step := range d.Edits {
			vetoed(step)
			b.remarks[step] = fork.Remark{Arguments: d.Edits[step]}
		}
		if d.Kind == plait.AskApproval && d.Arguments != nil {
			vetoed(d.Step)
		}
		if remark := b.remarks[d.Step]; d.Proceed && (d.Arguments != nil || d.Reason != "") {
			if remark.Reason = cmp.Or(d.Reason, remark.Reason); d.Arguments != nil {
				remark.Arguments = d.Arguments
			}
			b.remarks[d.Step] = remark
		}
	}
	denied := func(f plait.ItemFailure) bool { return f.FailureCode == plait.CodeDenied }
	for _, t := range b.result.Tasks {
		if t.FailureCode == plait.CodeDenied || t.Loop != nil && slices.ContainsFunc(t.Loop.Failures, denied) {
			vetoed(protocol.TaskStep(t.TaskID, 0))
		}
	}
}

// about is what came with a call's result.
func (b *builder) about(ctx context.Context, call plait.Call, tool spec.Tool) (protocol.About, error) {
	j := b.latest[call.Step]
	if call.Reused {
		arguments, err := b.arguments(ctx, call.Step)
		if err != nil {
			return protocol.About{}, err
		}
		j = b.source(resolve.Digest(tool.Name, arguments))
	}
	for _, outcome := range cmp.Or(j, new(job)).outcomes {
		if call.Status == plait.CallSucceeded && outcome.Attempt.Status == plait.AttemptSucceeded {
			return b.Store.About(ctx, outcome.Value)
		}
	}
	return protocol.About{}, nil
}

// wrote adds a call's attempts: one write for each set of arguments that took effect, or may have.
func (b *builder) wrote(ctx context.Context, source *fork.Source, call plait.Call, made fork.Write) error {
	tool, first := b.agent.ByName[b.task(call.Step).ToolName], len(source.Writes)
	for i, attempt := range call.Attempts {
		outcome, _ := cmp.Or(b.latest[call.Step], new(job)).outcomeOf(attempt)
		if code, _ := b.failure(call.Step); i == len(call.Attempts)-1 && code == plait.CodeOutcomeUnknown {
			outcome.Code = code
		}
		outcome.Attempt = attempt
		w := made
		if w.Outcome = outcomeOf(outcome, tool.Policy); w.Outcome == "" {
			continue
		}
		var err error
		if w.Arguments, err = b.sentBy(ctx, call, i, tool); err != nil {
			return err
		}
		if w.Free = free(tool, w.Arguments); w.Outcome != plait.OutcomeCompleted {
			w.Output = nil
		}
		if bytes.Equal(w.Planned, w.Arguments) {
			w.Planned = nil
		}
		if last := len(source.Writes) - 1; last >= first && bytes.Equal(source.Writes[last].Arguments, w.Arguments) {
			source.Writes = source.Writes[:last] // it went again because of the doubt, which a later answer settles
		}
		source.Writes = append(source.Writes, w)
		if remark := b.remarks[call.Step]; remark.Arguments != nil { // a review's edit may have held references
			b.remarks[call.Step] = fork.Remark{Arguments: w.Free, Reason: remark.Reason}
		}
	}
	return nil
}

// outcomeOf is what an attempt at a write came to, or "" if it certainly had no effect.
func outcomeOf(o protocol.Outcome, policy spec.Policy) plait.CallOutcome {
	refused := o.NotSent || o.Attempt.Reason == plait.ReasonPermanent || o.Attempt.Status == plait.AttemptCancelled && policy.Effect == plait.EffectWrite
	switch fate := writes.FateOf(o); {
	case fate == writes.Ran || o.Code == plait.CodeResultTooLarge: // the first release did not say that such a call ran
		return plait.OutcomeCompleted
	case fate == writes.NotMade && refused:
		return ""
	default:
		return plait.OutcomeUnknown
	}
}

// sentBy is the arguments of one of a call's attempts.
func (b *builder) sentBy(ctx context.Context, call plait.Call, attempt int, tool spec.Tool) (json.RawMessage, error) {
	if tool.Policy.Kind == spec.KindActivity {
		sent, err := b.sent(ctx, call.Step, tool)
		if err != nil || len(sent) < len(call.Attempts) {
			return nil, cmp.Or(err, b.untraceable(call.Step))
		}
		return sent[len(sent)-len(call.Attempts)+attempt].arguments, nil
	}
	activity, scheduled := cmp.Or(b.latest[call.Step], new(job)).activityFor(call.Attempts[attempt])
	if !scheduled {
		return nil, b.untraceable(call.Step)
	}
	step, err := b.Store.Step(ctx, b.agent, activity.task.Binding)
	if err != nil {
		return nil, err
	}
	return step.Arguments(activity.task.Item)
}

// free is arguments without the bound ones, which no model may read.
func free(tool spec.Tool, arguments json.RawMessage) json.RawMessage {
	if len(tool.Policy.Bound) == 0 {
		return arguments
	}
	all, _ := jsonx.Decode(arguments) // they were sent
	for _, param := range tool.Policy.Bound {
		path := tool.Input().Path(param)
		object, _ := all.(map[string]any)
		for _, name := range path[:len(path)-1] {
			object, _ = object[name].(map[string]any)
		}
		delete(object, path[len(path)-1])
	}
	return jsonx.Unescape(jsonx.Must(all))
}

// delegated adds the call of a sub-agent that wrote, and then its writes.
func (s Sources) delegated(ctx context.Context, b *builder, source *fork.Source, call plait.Call, made fork.Write) error {
	id := protocol.ChildID(b.result.RequestID, call.Step)
	if !b.children[id] {
		return nil
	} else if len(call.Attempts) > 1 { // the first release could run it again, under the same id
		return b.untraceable(call.Step)
	}
	below, err := s.open(ctx, id)
	if err != nil || below.result.Status == plait.StatusRejected {
		return err
	}
	made.Free = jsonx.Unescape(jsonx.Must(map[string]string{"input": below.request.Input}))
	made.Arguments, made.Outcome, made.Delegated = made.Free, plait.OutcomeCompleted, true
	source.Writes = append(source.Writes, made)
	count := len(source.Writes)
	if err = s.work(ctx, below, source, made.Step+"/"); len(source.Writes) == count {
		source.Writes = source.Writes[:count-1]
	}
	return err
}
