package recording

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/fork"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/history"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/store/blob"
)

// Sources reads ended runs for their forks.
type Sources struct {
	Freezer
	// Rollback says what is left of a run to undo.
	Rollback func(context.Context, protocol.RollbackInput) (protocol.RollbackOutput, error)
	Shelf    *blob.Shelf
}

// Read returns a run as a fork needs it, with the writes of the forks that were made before.
// heir is the id of the fork, unless that can send nothing. A refusal is a *plait.Error.
func (s Sources) Read(ctx context.Context, id, heir string) (*fork.Source, error) {
	source, err := s.whole(ctx, id)
	if err != nil {
		return nil, err
	}
	relatives, err := s.Shelf.Family(ctx, source.Family, heir)
	if errors.Is(err, blob.ErrDamaged) {
		return nil, refusal("the list of the forks of run %s cannot be read, so it is not known what they wrote: %v", id, err)
	} else if err != nil {
		return nil, resolve.Trouble(err)
	}
	for _, relative := range relatives {
		if relative == heir || source.Knows(relative) {
			continue
		}
		if err := s.learn(ctx, source, relative); err != nil {
			return nil, err
		}
	}
	data := jsonx.Must(source)
	if source.Redacted = secret.Marked(data); len(data) > MaxBytes {
		return nil, refusal("the results of run %s come to over %d MiB, which is more than a fork can copy", id, MaxBytes>>20)
	}
	return source, nil
}

// learn adds another fork's writes to a source. One that was never admitted made none, and one that has expired cannot tell.
func (s Sources) learn(ctx context.Context, source *fork.Source, id string) error {
	opening, err := s.History.Opening(ctx, id, false)
	if history.IsNotFound(err) || errors.Is(err, history.ErrNotARun) {
		return nil
	} else if err != nil {
		return err
	}
	if opening.Run.Store == "" { // it has not been admitted
		if open, err := s.History.IsOpen(ctx, id, ""); err != nil || !open {
			return err
		}
	}
	other, err := s.whole(ctx, id)
	if refused, ok := err.(*plait.Error); ok { //nolint:errorlint // one that is wrapped is a lack, which may pass
		return refusal("a fork of run %s must know what the fork %s wrote, but %s", source.ID, id, refused.Message)
	} else if err == nil && other.Family == source.Family { // else the id has been used again
		source.Learn(other)
	}
	return err
}

// whole is read, with the causes that a person can act on.
func (s Sources) whole(ctx context.Context, id string) (*fork.Source, error) {
	if found, err := s.History.Find(ctx, id); err == nil { // read meets the same error
		s.History = found.Reader
	}
	source, err := s.read(ctx, id)
	switch {
	case history.IsNotFound(err):
		return nil, refusal("Temporal does not retain run %s, or not all of it: the id is wrong, or the run has expired or been deleted", id)
	case resolve.IsDamage(err):
		return nil, refusal("what run %s stored has been pruned or damaged, so it cannot be forked: %s", id, spec.Coded(err, "").Message)
	}
	return source, err
}

func (s Sources) read(ctx context.Context, id string) (*fork.Source, error) {
	b, err := s.open(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case b.result.Status == plait.StatusRejected:
		return nil, refusal("run %s was rejected (%s), so it did nothing to inherit; start a new run", id, b.result.FailureCode)
	case b.parent != nil:
		return nil, refusal("run %s is a sub-agent's; fork run %s, from the task that called it", id, b.admit.Run.Root)
	}
	source := &fork.Source{
		Version: fork.SourceVersion, ID: id, Request: b.recording.Request, Agent: b.agent.Name, Code: b.result.FailureCode,
		Atomic: b.admitted.Controls.Atomic, Turns: b.recording.Turns, Family: fmt.Sprint(id, " ", b.admit.Run.Started.UnixNano()),
	}
	source.Request.Context, source.Request.Fork, source.Request.Messages = b.result.Context, nil, nil
	if before := b.recording.Source; before != nil {
		source.Request.Plan, source.Family = before.Request.Plan, before.Family
	}
	if err := b.rounds(ctx, source); err != nil {
		return nil, err
	}
	if err := s.work(ctx, b, source, ""); err != nil {
		return nil, err
	}
	b.complete(source)
	b.adopt(source)
	var asked []string
	for _, w := range source.Writes {
		if w.Undo == "" || slices.Contains(asked, w.Run) {
			continue
		}
		asked = append(asked, w.Run)
		if left, err := s.Rollback(ctx, protocol.RollbackInput{ID: w.Run, Run: protocol.Run{Firing: w.Firing, Started: b.admit.Run.Started}}); err != nil {
			return nil, err
		} else if left.AlreadyApplied {
			source.RolledBack(w.Run, left.Deeds)
		}
	}
	return source, nil
}

// open reads the history of a run or a sub-agent.
func (s Sources) open(ctx context.Context, id string) (*builder, error) {
	if _, err := s.History.Opening(ctx, id, false); errors.Is(err, history.ErrNotARun) {
		return nil, refusal("%s cannot be forked: %v", id, err)
	} else if err != nil {
		return nil, err
	}
	if open, err := s.History.IsOpen(ctx, id, ""); err != nil {
		return nil, err
	} else if open {
		return nil, refusal("run %s is still open; wait for it to end, or cancel it", id)
	}
	result, err := s.wholeResult(ctx, id)
	if err != nil {
		return nil, err
	}
	if result.Truncated {
		return nil, refusal("run %s ended without its whole result (%s), so it is not known what it wrote", id, result.Message)
	}
	t, err := trace(ctx, s.History, id)
	if err != nil {
		return nil, err
	}
	r := &Recording{Request: t.request}
	b := &builder{Freezer: s.Freezer, trail: t, result: result, recording: r, top: r, wrappers: map[int]protocol.About{}}
	if result.Status == plait.StatusRejected {
		return b, nil
	}
	if err := b.admission(ctx); err != nil {
		return nil, err
	}
	return b, b.readPlans(ctx)
}

// inheritance gives a fork's recording its source, and the request that was made of both.
func (b *builder) inheritance(ctx context.Context) (err error) {
	inherited, r := b.admitted.Inheritance, b.recording
	if b.remarks = map[string]fork.Remark{}; inherited == nil {
		return nil
	}
	if r.Source, err = resolve.Unpack(ctx, b.Store, protocol.Packed[*fork.Source]{Key: inherited.Source}); err != nil {
		return err
	}
	if r.Source.Version > fork.SourceVersion {
		return fmt.Errorf("the source of run %s has format %d: %w", b.result.RequestID, r.Source.Version, protocol.ErrNewer)
	}
	for _, t := range r.Source.Tasks {
		kept := inherited.Tasks[t.TaskID]
		if kept.State != "" {
			b.wrappers[t.TaskID] = t.About
		}
		for item := range kept.Elements {
			b.noteAbout(protocol.TaskStep(t.TaskID, item), t.About.Items[item-1])
		}
		for item, remark := range kept.Remarks {
			arguments, err := b.Store.Read(ctx, remark.Arguments)
			if b.remarks[protocol.TaskStep(t.TaskID, item)] = (fork.Remark{Arguments: arguments, Reason: remark.Reason}); err != nil {
				return err
			}
		}
	}
	made := map[string]protocol.About{}
	for _, w := range r.Source.Writes {
		made[w.Name()] = w.About
	}
	for _, call := range b.result.Calls {
		b.noteAbout(call.Step, made[call.InheritedFrom])
	}
	r.Request, err = r.Source.Carry(r.Request)
	return err
}

// noteAbout keeps what came with the result of a task or an element.
func (b *builder) noteAbout(step string, about protocol.About) {
	switch id, item := unit(step); {
	case about.IsZero():
	case item == 0:
		b.wrappers[id] = about
	case b.wrappers[id].Items == nil:
		b.wrappers[id] = protocol.About{Items: map[int]protocol.About{item - 1: about}}
	default:
		b.wrappers[id].Items[item-1] = about
	}
}

// inherited is what the run started from. It is empty unless the run is a fork.
func (b *builder) inherited() *protocol.Inheritance {
	return cmp.Or(b.admitted.Inheritance, new(protocol.Inheritance))
}

// said is the outcome with which a model's step succeeded, if it did.
func (b *builder) said(format string, round int) (said protocol.Outcome) {
	for _, outcome := range cmp.Or(b.latest[fmt.Sprintf(format, round)], new(job)).outcomes {
		if outcome.Attempt.Status == plait.AttemptSucceeded {
			said = outcome
		}
	}
	return said
}

// rounds fills in the accepted plans, and their tasks.
func (b *builder) rounds(ctx context.Context, source *fork.Source) error {
	inherited, steps := b.inherited().Rounds, ""
	for n, hash := 1, ""; hash != b.result.RawPlanHash; n++ {
		plan, reason := cmp.Or(b.said("replan-%d", n).Plan, b.said("join-%d", n-1).Plan), protocol.Value{}
		if n <= len(inherited) {
			plan, reason = &inherited[n-1].Plan, inherited[n-1].Reason
		} else if n == 1 {
			plan = cmp.Or(b.admitted.Fixed, b.said("plan-%d", n).Plan)
		}
		if verdict := b.said("join-%d", n); verdict.Replan {
			reason = verdict.Value
		}
		if plan == nil {
			return b.untraceable(fmt.Sprint("the plan of round ", n))
		}
		whole, err := b.Store.Text(ctx, plan.Text)
		if err != nil {
			return err
		}
		why, err := b.Store.Text(ctx, reason)
		if err != nil {
			return err
		}
		planned, err := resolve.Unpack(ctx, b.Store, plan.Steps)
		if err != nil {
			return err
		}
		for _, step := range planned {
			t := fork.Task{Task: b.task(protocol.TaskStep(step.ID, 0)), Tool: fork.ToolOf(b.agent.ByName[step.Tool]), Loops: step.Loop}
			t.TaskID, t.Round, t.ToolName, t.Dependencies = step.ID, n, step.Tool, step.Deps // the run may have ended before it had them
			source.Tasks = append(source.Tasks, t)
		}
		// Each text has the steps of the plans before it.
		source.Rounds = append(source.Rounds, fork.Round{Plan: strings.TrimPrefix(whole, steps), Reason: why})
		hash, steps = plan.Hash, whole[:strings.LastIndex(strings.TrimSuffix(whole, "\n"), "\n")+1]
	}
	return nil
}

// complete gives the source's tasks what their calls have shown.
func (b *builder) complete(source *fork.Source) {
	for _, call := range b.result.Calls {
		if id, item := unit(call.Step); item > 0 && call.Status == plait.CallSucceeded && !call.Dropped && source.Task(id) != nil {
			source.Task(id).Done = append(source.Task(id).Done, item)
		}
	}
	for step, remark := range b.remarks {
		id, item := unit(step)
		if t := source.Task(id); t != nil && t.Remarks == nil {
			t.Remarks = map[int]fork.Remark{item: remark}
		} else if t != nil {
			t.Remarks[item] = remark
		}
	}
	for _, decision := range b.result.Decisions {
		for _, step := range decision.Drop {
			id, _ := unit(step)
			t := source.Task(id)
			t.Excused = t.FailureCode == plait.CodeDenied || t.Loop != nil &&
				!slices.ContainsFunc(t.Loop.Failures, func(f plait.ItemFailure) bool { return f.FailureCode != plait.CodeDenied })
		}
	}
	for i := range source.Tasks {
		t := &source.Tasks[i]
		if kept := b.inherited().Tasks[t.TaskID]; kept.State != "" {
			t.Done, t.Excused = b.recording.Source.Task(t.TaskID).Done, kept.Excused
		} else {
			t.Done = slices.AppendSeq(t.Done, maps.Keys(kept.Elements))
			slices.Sort(t.Done)
		}
		t.About = b.wrappers[t.TaskID]
	}
}

// adopt adds, to a source that is a fork, the writes of its own source.
func (b *builder) adopt(source *fork.Source) {
	before := b.recording.Source
	if before == nil {
		return
	}
	source.Veto(before.Vetoed...)
	heirs := map[string]string{}
	for _, call := range b.result.Calls {
		heirs[call.InheritedFrom] = call.Step
	}
	var taken fork.Write // the last that a call inherited
	for _, w := range before.Writes {
		kept, planned := b.inherited().Tasks[w.Task()]
		switch {
		case w.Outcome == plait.OutcomeUndone:
			continue
		case heirs[w.Name()] != "" && w.Output != nil:
			w.Home, w.Superseded = heirs[w.Name()], false
			taken = w
		case taken.Delegated && fork.Within(w.Name(), taken.Name()):
			w.Home, w.Superseded = taken.Home+strings.TrimPrefix(w.Name(), taken.Name()), false
		case !planned:
			w.Home = ""
		case kept.State == "":
			w.Superseded = true
		}
		source.Writes = append(source.Writes, w)
	}
}

// Source is [Sources.Read] for the replay of a fork.
func (p *Player) Source(_ context.Context, id, _ string) (*fork.Source, error) {
	switch source := p.recording.Source; {
	case source == nil || source.ID != id:
		return nil, invalid("the recording is not of a fork of run %s", id)
	case source.Version > fork.SourceVersion:
		return nil, invalid("the recording's source has format %d; upgrade Plait", source.Version)
	default:
		return source, nil
	}
}
