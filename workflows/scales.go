package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/review"
	"github.com/plait-run/plait/internal/lang/condition"
)

// loadBytes is the largest load that a sub-agent puts in the top run's history.
const loadBytes = 1 << 10

// scales tests ask_if on each call just before it is sent. The top run keeps the
// totals and weighs one call at a time, its sub-agents' too, so no two calls
// can each take the same room under a cap.
type scales struct {
	*scope
	chores *chores
	calls  *calls
	tasks  *tasks
	people *people

	Totals map[string]condition.Totals `json:"totals,omitempty"`

	turns turns
	reply *protocol.Weighed
}

// cleared reports whether a call may be sent now, and then it has been counted.
// If not, it has failed or waits for approval.
func (s *scales) cleared(ctx workflow.Context, c *call) bool {
	policy := s.Admission.Tools[c.Tool]
	if !policy.Weighed() {
		return true
	}
	form := jsonx.SHA256(jsonx.Must(c.Override))[:8] // it counts anew if a person changes its arguments
	if c.Counted == form {
		return true
	}
	approved := c.Approved && !c.Waived || c.Reviewed && review.Weighs(policy, s.tasks.ByID[c.Key.ID].Awaited, s.Parent != nil)
	held, ok := s.weigh(ctx, c, []int{c.Key.Item}, protocol.Weighing{Going: true, Approved: approved})
	if !ok || len(held) == 0 {
		c.Counted = form
		return ok && (policy.Mode(s.desk.Approval) != plait.ApprovalDeny || s.people.cleared(ctx, c)) // the mode may have changed meanwhile
	}
	resolved, ok := s.tasks.arguments(ctx, c)
	if !ok {
		return false
	}
	policy.Approval, c.Approved, c.Waived = plait.ApprovalAlways, false, false
	switch ask, refusal := s.desk.Judge(c.Step, policy, false); {
	case refusal != nil && s.tasks.ByID[c.Key.ID].Loop && !s.Admission.Controls.Atomic: // the next element may be under the limit
		s.tasks.passOver(s.tasks.ByID[c.Key.ID], c, refusal)
	case refusal != nil:
		s.tasks.refuse(c, refusal)
	case !ask: // a recording has the approval
		c.Approved = true
		return s.cleared(ctx, c)
	default:
		s.askAlong(ctx, c, resolved, held[0].Why)
	}
	return false
}

func (s *scales) ask(c *call, resolved protocol.Unit, why string) {
	s.tasks.Graph.Hold(c.Key)
	resolved.Why = why
	s.people.askAbout(c, resolved, false)
}

// askAlong opens an element's ask together with those of the later elements that
// need a person whatever becomes of it. In plan order they would come one by one.
func (s *scales) askAlong(ctx workflow.Context, c *call, own protocol.Unit, why string) {
	t, node := s.tasks.ByID[c.Key.ID], s.tasks.Graph.Task(c.Key.ID)
	var held []protocol.Held
	var resolved protocol.Resolved
	if later := slices.Clone(node.Pending); node.Ordered() && node.Pipe == nil && len(later) > 0 && len(node.Held) == 0 {
		var ok bool
		if held, ok = s.weigh(ctx, c, later, protocol.Weighing{}); ok && len(held) > 0 {
			resolved, ok = s.tasks.resolve(ctx, t, protocol.ResolveInput{Detail: true, Limit: t.Length})
		}
		if !ok {
			return
		}
	}
	s.ask(c, own, why)
	for _, h := range held {
		i, found := slices.BinarySearch(resolved.Items, h.Item)
		step := protocol.TaskStep(t.ID, h.Item)
		if !found || resolved.Units[i].Error != "" || s.calls.Open[step] != nil || !t.Remarks[h.Item].Arguments.IsZero() || !slices.Contains(node.Pending, h.Item) {
			continue
		}
		later := s.calls.begin(step, c.Role)
		later.Key, later.Tool, later.Once = c.Key, c.Tool, c.Once
		later.Key.Item = h.Item
		s.ask(later, resolved.Units[i], h.Why)
	}
}

// weigh finds which of some calls of c's task need a person. It reports false if c ended meanwhile.
func (s *scales) weigh(ctx workflow.Context, c *call, items []int, w protocol.Weighing) (_ []protocol.Held, ok bool) {
	var weighed protocol.Weighed
	err := s.inTurn(ctx, func() (err error) {
		load := protocol.Load{ID: c.Key.ID, Items: items}
		if load.Binding, err = s.tasks.binding(ctx, s.tasks.ByID[c.Key.ID], c.Key.Item); err != nil {
			return err
		}
		if w.Going {
			load.Override = c.Override
		}
		w.Run, w.Tally, w.Load = s.Run, s.Admission.Tools[c.Tool].Tally, protocol.Inline(load)
		if s.Parent == nil || w.Tally == "" {
			weighed, err = s.judge(ctx, w)
		} else {
			weighed, err = s.refer(ctx, w)
		}
		return err
	})
	s.failOn(err)
	return weighed.Held, err == nil && s.ending == nil && !c.ended
}

// inTurn runs f once all who came earlier have finished.
func (s *scales) inTurn(ctx workflow.Context, f func() error) error {
	ticket := s.turns.join()
	defer s.turns.leave(ticket)
	if err := s.turns.await(ctx, ticket); err != nil {
		return err
	}
	return f()
}

func (s *scales) judge(ctx workflow.Context, w protocol.Weighing) (weighed protocol.Weighed, err error) {
	w.Totals = s.Totals[w.Tally]
	err = s.chores.compute(ctx, protocol.ActivityWeigh, "test ask_if", w, &weighed)
	if err == nil && w.Going && w.Tally != "" && len(weighed.Held) == 0 {
		s.Totals[w.Tally] = weighed.Totals
	}
	return weighed, err
}

// refer has the top run judge.
func (s *scales) refer(ctx workflow.Context, w protocol.Weighing) (_ protocol.Weighed, err error) {
	w.From, w.Serial, s.reply = s.info.WorkflowExecution.ID, s.turns.line[0], nil
	if len(w.Load.JSON) > loadBytes {
		w.Load, err = s.chores.save(ctx, protocol.SaveInput{Data: w.Load.JSON})
	}
	if err == nil {
		err = workflow.SignalExternalWorkflow(ctx, s.Run.Root, "", protocol.SignalWeigh, w).Get(ctx, nil)
	}
	if err == nil {
		err = workflow.Await(ctx, func() bool { return s.reply != nil && s.reply.Serial == w.Serial })
	}
	if err != nil {
		return protocol.Weighed{}, err
	}
	return *s.reply, nil
}

// referred judges for a sub-agent. If that fails the run ends, and the sub-agent with it.
func (s *scales) referred(w protocol.Weighing) {
	s.spawn(s.work, func(ctx workflow.Context) {
		s.failOn(s.inTurn(ctx, func() error {
			weighed, err := s.judge(ctx, w)
			if err != nil {
				return err
			}
			weighed.Serial, weighed.Totals = w.Serial, condition.Totals{}
			workflow.SignalExternalWorkflow(s.lasting, w.From, "", protocol.SignalWeighed, weighed) // one that has ended needs no answer
			return nil
		}))
	})
}

func (s *scales) answered(weighed protocol.Weighed) { s.reply = &weighed }
