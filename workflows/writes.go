package workflows

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/fork"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/writes"
)

// bookkeeper keeps the book of the writes that the run and its sub-agents make.
type bookkeeper struct {
	*scope
	chores *chores

	// Book is nil in a run, or the replay of one, from before there were books.
	Book *writes.Book `json:"writes,omitempty"`
	// Ledger is empty unless the run is a fork.
	Ledger  fork.Ledger `json:"source_writes,omitzero"`
	turning bool
}

func (k *bookkeeper) start() {
	switch {
	case k.Parent != nil && k.Parent.Earlier != nil:
		k.Book = &writes.Book{Below: true, Earlier: *k.Parent.Earlier}
	case k.Parent == nil && k.version >= protocol.VersionWrites && k.Admission.BooksWrites:
		k.Book = new(writes.Book)
	}
}

// keeps reports whether a tool's calls go in the book. A parent hears of all that are not reads, and a fork checks them all.
func (k *bookkeeper) keeps(tool string) bool {
	policy := k.Admission.Tools[tool]
	return k.Book != nil && (writes.Guarded(policy) || (k.Book.Below || k.Book.Earlier.Forked) && policy.Effect != plait.EffectRead)
}

// looksFirst reports whether a tool's calls must be resolved before they are
// sent. In a top run's first round there is nothing to repeat and nobody to tell.
func (k *bookkeeper) looksFirst(tool string) bool {
	return k.keeps(tool) && (k.Book.Below || k.Book.Earlier.Forked || k.rounds.Round > 1)
}

// earlier is what this round must not repeat. The first to ask stores the last round's writes.
func (k *bookkeeper) earlier(ctx workflow.Context) (*protocol.Earlier, error) {
	if k.Book == nil {
		return nil, nil
	}
	if err := workflow.Await(ctx, func() bool { return !k.turning }); err != nil {
		return nil, err
	}
	if k.Book.Round != k.rounds.Round {
		var stored protocol.Value
		var err error
		if page := k.Book.Page(); len(page) > 0 {
			k.turning = true
			stored, err = k.chores.save(ctx, protocol.SaveInput{Data: jsonx.Must(page)})
			k.turning = false
		}
		if err != nil {
			return nil, err
		}
		k.Book.Turn(k.rounds.Round, stored.Key)
	}
	return new(k.Book.Earlier), nil
}

// path is a call's step as the top run names it.
func (k *bookkeeper) path(c *call) string { return k.pathOf(c.Step) }

func (k *bookkeeper) pathOf(step string) string {
	return strings.TrimPrefix(protocol.ChildID(k.info.WorkflowExecution.ID, step), k.Run.Root+"/")
}

// begin notes a write that is about to be sent. The main loop then tells a parent.
func (k *bookkeeper) begin(c *call, w protocol.Write) protocol.Write {
	w.Step, k.Book.Round, k.changed = k.path(c), k.rounds.Round, true
	k.Book.Begin(w)
	return w
}

// booked makes an attempt at a tool, and books it if it is a write.
func (d *dispatcher) booked(ctx workflow.Context, c *call, resolved protocol.Unit, way way) protocol.Outcome {
	k := d.tasks.bookkeeper
	if !k.keeps(c.Tool) || way.delegates {
		return way.attempt(ctx, c, resolved)
	}
	if resolved.Write.Call != "" {
		w := k.begin(c, resolved.Write)
		outcome := way.attempt(ctx, c, resolved)
		k.Book.End(w, writes.FateOf(outcome))
		return outcome
	}
	outcome := way.attempt(ctx, c, resolved)
	if fate := writes.FateOf(outcome); fate != writes.NotMade && ctx.Err() == nil {
		w := protocol.Write{Print: outcome.Print}
		if w.Print == "" { // its worker was lost
			resolved, _ = d.tasks.resolveCall(ctx, c, c.Override) // if that fails, the run ends
			w = resolved.Write
		}
		k.Book.End(k.begin(c, w), fate)
	}
	return outcome
}

// clearedToRepeat is [people.cleared] for what earlier rounds wrote. It resolves the call if that is still to do.
func (p *people) clearedToRepeat(ctx workflow.Context, c *call, resolved *protocol.Unit) (ok bool) {
	if resolved.Write.Call == "" && p.tasks.bookkeeper.looksFirst(c.Tool) {
		if *resolved, ok = p.tasks.resolveUnit(ctx, c, c.Override, false); !ok || !p.tasks.fits(c, *resolved) {
			return false
		}
	}
	if warning, ok := p.tasks.mayRepeat(c, *resolved); warning == "" || c.Approved {
		return ok
	}
	if shown, ok := p.tasks.arguments(ctx, c); ok {
		p.tasks.Graph.Hold(c.Key)
		p.askAbout(c, shown, false)
	}
	return false
}

// mayRepeat fails a call that would repeat an earlier round's write by mistake.
// If there is a warning, a person must read it and approve.
func (ts *tasks) mayRepeat(c *call, resolved protocol.Unit) (warning string, ok bool) {
	t := ts.ByID[c.Key.ID]
	warning, refusal := writes.Judge(resolved.Repeats, t.Again, ts.Admission.Interactive)
	if warning != "" || refusal != nil {
		ts.doubt(t.ID)
	}
	if refusal == nil {
		return warning, true
	}
	if k := ts.bookkeeper; !c.Override.IsZero() && k.Book.InDoubt(k.path(c)) {
		refusal.Message = "its earlier attempt may have taken effect. With a person's arguments it was " + refusal.Message
	} else if t.Loop && resolved.Repeats.Ran && !ts.Graph.Atomic {
		ts.passOver(t, c, refusal)
		return "", false
	}
	ts.refuse(c, refusal)
	return "", false
}

// passOver fails an element whose write is made already, which is no reason to give up those after it.
func (ts *tasks) passOver(t *task, c *call, refusal *plait.Error) {
	ts.calls.end(c, plait.CallTerminalFailure)
	ts.Graph.PassOver(c.Key)
	t.Counts.Failures = append(t.Counts.Failures, plait.ItemFailure{Index: c.Key.Item - 1, FailureCode: refusal.Code, Message: refusal.Message})
	ts.noteFailure(t.ID, c.Step, refusal.Code, protocol.Inline(refusal.Message))
}

// delegation is a sub-agent's call in the book.
type delegation struct {
	*bookkeeper
	write protocol.Write
	// inherited is what the sub-agent must not repeat.
	inherited *protocol.Earlier
}

// delegate books a sub-agent's call. If it is made again on purpose, so may the writes of the call that it repeats be.
func (k *bookkeeper) delegate(ctx workflow.Context, c *call, resolved protocol.Unit) (d delegation, err error) {
	d.bookkeeper = k
	if d.inherited, err = k.earlier(ctx); d.inherited == nil {
		return d, err
	}
	if resolved.Repeats != nil {
		d.inherited.Repeated = append(slices.Clip(d.inherited.Repeated), resolved.Repeats.Step)
	}
	d.write = k.begin(c, resolved.Write)
	return d, nil
}

// settle makes the sub-agent's writes part of its outcome. If it vanished, it ended without its last report.
func (d delegation) settle(c *call, outcome *protocol.Outcome, vanished bool) {
	if d.Book == nil {
		return
	}
	account := d.Book.Close(d.write.Step)
	vanished = vanished && d.Admission.Tools[c.Tool].Effect != plait.EffectRead
	why := outcome.Message.Text()
	switch agent := "the agent " + d.Admission.Tools[c.Tool].Target; {
	case outcome.Attempt.Status == plait.AttemptSucceeded:
		why = fmt.Sprintf("%s answered: %s", agent, text.Clip(outcome.Value.Text(), 4000))
	case outcome.Attempt.Status == plait.AttemptCancelled:
		why = agent + " was cancelled"
	case vanished:
		why += ", and could not report its last writes"
	}
	unknown := vanished || len(account.Unknown) > 0
	if unknown || len(account.Ran) > 0 && outcome.Attempt.Status != plait.AttemptSucceeded {
		toolFailed(outcome, "")
		outcome.Value, outcome.Message = protocol.Value{}, protocol.Inline(account.String()+why)
	}
	if unknown {
		outcome.Code = plait.CodeOutcomeUnknown
	}
	if vanished {
		d.Book.End(d.write, writes.Unknown)
		d.Book.Vanished(d.write.Step)
	} else {
		d.write.Call = "" // its writes speak for it
		d.Book.End(d.write, account.Fate())
	}
}
