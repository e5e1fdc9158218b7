package workflows

import (
	"encoding/json"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/asks"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/review"
	"github.com/plait-run/plait/internal/engine/schedule"
	"github.com/plait-run/plait/internal/lang/condition"
)

// reviews puts all of a round's writes before a person at once. Under review every
// write needs approval, so one that the review does not cover gets an ask of its own.
type reviews struct {
	*scope
	chores *chores
	calls  *calls
	tasks  *tasks

	// Review is the latest, and nil until a write has been held.
	Review *review.Review `json:"review,omitempty"`
}

// of is the review that a call comes under, or nil. A call that has been through it, or asked since, is on its own.
func (rs *reviews) of(c *call) *review.Review {
	if !rs.Admission.Controls.Review || rs.tasks.Graph.Task(c.Key.ID).Read || c.Reviewed || c.Asks > 0 {
		return nil
	}
	if rs.Review == nil || rs.Review.Round != c.Round {
		rs.Review = &review.Review{Round: c.Round}
	}
	return rs.Review
}

// holds reports whether a held call is to stay so until its round's review is decided.
func (rs *reviews) holds(c *call) bool {
	r := rs.of(c)
	return r != nil && r.Verdict(c.Key) == review.Wait
}

// decides lets a held call go or ends it, if its round's review has decided it.
func (rs *reviews) decides(c *call) bool {
	r := rs.of(c)
	if r == nil {
		return false
	}
	switch r.Verdict(c.Key) {
	case review.Send:
		c.Reviewed, c.Override, c.Reason = true, r.Edits[c.Step], r.TakeReason()
		rs.tasks.Graph.Release(c.Key)
	case review.Drop:
		rs.leaveOut(c, asks.Denial(r.Reason))
	default:
		return false
	}
	return true
}

// leaveOut ends a call that the approver did not want, at no cost to those that they did.
func (rs *reviews) leaveOut(c *call, denial *plait.Error) {
	t := rs.tasks.ByID[c.Key.ID]
	rs.calls.end(c, plait.CallTerminalFailure)
	if t.Loop {
		t.Counts.Failures = append(t.Counts.Failures, plait.ItemFailure{Index: c.Key.Item - 1, FailureCode: denial.Code, Message: denial.Message})
	} else {
		t.Code, t.Message = denial.Code, protocol.Inline(denial.Message)
	}
	rs.tasks.Graph.Excuse(c.Key)
	if rs.Review != nil && rs.Review.Phase == review.Denied {
		rs.tasks.noteFailure(t.ID, c.Step, denial.Code, protocol.Inline(denial.Message))
	}
}

// advance opens the round's review once nothing else can run. The totals are those that ask_if reads.
func (rs *reviews) advance(totals map[string]condition.Totals) {
	if rs.Review == nil || rs.ending != nil {
		return
	}
	if proposed := rs.Review.Begin(&rs.tasks.Graph); len(proposed) > 0 {
		rs.spawn(rs.work, func(ctx workflow.Context) {
			listing, err := rs.list(ctx, proposed, totals)
			if rs.failOn(err); rs.ending == nil {
				rs.open(ctx, listing)
			}
		})
	}
}

// list has an activity work out what the proposed writes come to.
func (rs *reviews) list(ctx workflow.Context, proposed []protocol.Proposed, totals map[string]condition.Totals) (listing protocol.Listing, err error) {
	var all protocol.Step
	proposed = slices.DeleteFunc(proposed, func(p protocol.Proposed) bool {
		return rs.tasks.ByID[p.ID].OverLimit || rs.tasks.asksAlone(rs.tasks.ByID[p.ID])
	})
	for i := range proposed {
		t := rs.tasks.ByID[proposed[i].ID]
		proposed[i].Step, proposed[i].Arguments = t.Step, protocol.Value{}
		t.Awaited = review.Awaited(&rs.tasks.Graph, slices.Concat(t.Uses, t.Watches))
		proposed[i].Awaited = t.Awaited
		all.Uses, all.Watches, all.UsesInput = append(all.Uses, t.Uses...), append(all.Watches, t.Watches...), all.UsesInput || t.UsesInput
	}
	input := protocol.ReviewInput{Run: rs.Run, Room: rs.budget.TasksLeft(), Totals: totals, Below: rs.Parent != nil}
	if input.Binding, err = rs.tasks.bind(ctx, all); err != nil {
		return listing, err
	}
	if input.Writes, err = pack(ctx, rs.chores, proposed); err != nil {
		return listing, err
	}
	if input.Earlier, err = rs.tasks.bookkeeper.earlier(ctx); err != nil {
		return listing, err
	}
	var packed protocol.Packed[protocol.Listing]
	if err = rs.chores.compute(ctx, protocol.ActivityReview, rs.Review.Step()+": list the writes", input, &packed); err != nil {
		return listing, err
	}
	return unpack(ctx, rs.chores, packed)
}

func (rs *reviews) open(ctx workflow.Context, listing protocol.Listing) {
	r := rs.Review
	if !r.Show(listing.Items) {
		rs.release()
		return
	}
	rs.desk.Enter(r.Step(), &r.Case)
	rs.asksChanged()
	ask := protocol.Question{List: listing.List, Start: listing.Start}
	ask.Ask = plait.Ask{Kind: plait.AskChanges, Prompt: listing.Prompt, Always: true, MoreChanges: listing.More}
	if decision, recorded := rs.desk.Open(&r.Case, ask); !recorded {
		rs.byMode()
	} else if edits, err := rs.recordedEdits(ctx, decision); err != nil {
		rs.fail(plait.CodeToolReplayMiss, fmt.Sprintf("the recorded answer to %s no longer fits: %v; freeze the run again", r.Step(), err))
	} else {
		rs.settle(decision, edits)
	}
}

func (rs *reviews) recordedEdits(ctx workflow.Context, decision asks.Decision) (map[string]protocol.Value, error) {
	amendment := plait.Amendment{Drop: decision.Drop}
	_ = json.Unmarshal(decision.Value.JSON, &amendment.Edits) // there may be none
	if err := rs.Review.Check(amendment); err != nil {
		return nil, err
	}
	return rs.checkEdits(ctx, amendment.Edits)
}

// checkEdits keeps the edits of an answer that has passed [review.Review.Check], or says why one cannot be sent.
func (rs *reviews) checkEdits(ctx workflow.Context, edits map[string]json.RawMessage) (_ map[string]protocol.Value, err error) {
	kept := map[string]protocol.Value{}
	for _, step := range workflow.DeterministicKeys(edits) {
		if kept[step], err = rs.tasks.checkEdit(ctx, review.KeyOf(step), edits[step], ""); err != nil {
			return nil, fmt.Errorf("the edit of %s: %w", step, err)
		}
	}
	return kept, nil
}

// byMode settles an open review if the approval mode does.
func (rs *reviews) byMode() {
	if rs.Review == nil {
		return
	}
	if decision, ok := rs.desk.ByMode(&rs.Review.Case); ok {
		rs.settle(decision, nil)
	}
}

func (rs *reviews) settle(decision asks.Decision, edits map[string]protocol.Value) {
	rs.asksChanged()
	rs.desk.Settle(&rs.Review.Case, decision)
	rs.desk.Leave(&rs.Review.Case)
	for _, key := range rs.Review.Decide(decision, edits) {
		rs.calls.owe(key)
	}
	rs.release()
}

// release moves on the calls that waited for the review. Any that it left undecided will ask for itself.
func (rs *reviews) release() {
	for _, c := range rs.calls.inOrder() {
		if c.Key != (schedule.Key{}) && !c.ended && rs.of(c) != nil && !rs.decides(c) {
			rs.tasks.Graph.Release(c.Key)
		}
	}
}

// resume puts an open review back on the desk after continue-as-new.
func (rs *reviews) resume() {
	if r := rs.Review; r != nil && r.Case.Ask != nil {
		rs.desk.Enter(r.Step(), &r.Case)
	}
}

// withdraw closes the review of a run that has stopped.
func (rs *reviews) withdraw() {
	if r := rs.Review; r != nil && r.Case.Ask != nil {
		rs.desk.Leave(&r.Case)
	}
}
