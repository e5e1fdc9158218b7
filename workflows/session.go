package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/writes"
)

// recounts reports whether the run tells its session what it did, and not only what it answered.
func (s *scope) recounts() bool {
	return s.Run.Session != "" && s.Parent == nil && !s.Run.Simulate && s.version >= protocol.VersionServe
}

// awaitTurn waits for the runs ahead in the session. Temporal's own retries
// add nothing to the history, however long that takes.
func (r *run) awaitTurn() {
	if r.Admission.Behind == "" {
		return
	}
	r.watchDeadline()
	options := chore("wait for the session", time.Minute)
	// Each try costs what a heartbeat does. The line passes over a run that has not asked for 30 seconds.
	every := min(max(protocol.HeartbeatEvery(r.Run.HeartbeatTimeout()), 5*time.Second), 15*time.Second)
	options.RetryPolicy = &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, BackoffCoefficient: 1.2, MaximumInterval: every}
	input := protocol.AwaitInput{Run: r.Run, Execution: r.execution()}
	r.failOn(r.chores.remote(r.work, options, protocol.ActivityAwait, &r.Admission.Memory, input))
	r.Admission.Behind = ""
	r.record(journal.Event{Kind: journal.Notice})
}

// queueNotice says why a run that was accepted has not begun.
func (s *scope) queueNotice() []string {
	if s.Admission.Behind == "" {
		return nil
	}
	return []string{fmt.Sprintf("the run waits its turn in session %q, which it joined behind run %s", s.Run.Session, s.Admission.Behind)}
}

// noteSent makes an attempt at a tool, and keeps what came of a write for the session.
func (ts *tasks) noteSent(c *call, attempt func() protocol.Outcome) protocol.Outcome {
	t := ts.ByID[c.Key.ID]
	if !ts.recounts() || t == nil || ts.Admission.Tools[c.Tool].Effect == plait.EffectRead {
		return attempt()
	}
	if t.Sent == nil {
		t.Sent = map[int]protocol.Sent{}
	}
	sent := t.Sent[c.Key.Item]
	t.Sent[c.Key.Item] = protocol.Sent{Unknown: true, Override: c.Override}
	outcome := attempt()
	if fate := fateOf(c, outcome); fate != writes.NotMade || !sent.Ran && !sent.Unknown { // a retry that fails leaves an earlier doubt standing
		sent = protocol.Sent{Ran: fate == writes.Ran, Unknown: fate == writes.Unknown, Override: c.Override}
	}
	t.Sent[c.Key.Item] = sent
	return outcome
}

func (v *view) recap() protocol.Recap {
	recap := protocol.Recap{Run: v.Run, Execution: v.execution(), Status: v.liveStatus(), Question: v.Admission.Input}
	if e := v.ending; e != nil {
		recap.Status, recap.Code, recap.Answer = e.status, e.code, e.answer
	} else {
		for _, ask := range v.desk.Waiting() {
			recap.Waiting = append(recap.Waiting, plait.Ask{Kind: ask.Kind, Tool: ask.Tool})
		}
	}
	if !v.recounts() {
		return recap
	}
	tallies := v.Undos.Tallies()
	for _, report := range v.tasks.reports() {
		t := v.tasks.ByID[report.ID]
		recap.Tasks = append(recap.Tasks, protocol.RecapTask{
			Report: report, Tool: t.Tool, IsLoop: t.Loop, Uses: t.Uses, Failed: v.tasks.failedOf(t.Step), Awaited: t.Awaited,
			Elements: t.Elements, Sent: t.Sent, UndoneItems: tallies[t.ID].Items,
		})
	}
	return recap
}

// remember adds the turn to the session, or undoes a rejected run's claim on it.
func (r *run) remember(ctx workflow.Context) {
	recounts := r.admitted && r.recounts()
	if r.Run.Session == "" || r.Parent != nil || r.Admission.Replay || r.Run.Simulate || r.admitted && r.ending.answer.IsZero() && !recounts {
		return
	}
	input := protocol.RememberInput{Run: r.Run, Question: r.Admission.Input, Answer: r.ending.answer}
	var err error
	if recounts {
		input = protocol.RememberInput{Run: r.Run, Recap: new(protocol.Packed[protocol.Recap])}
		*input.Recap, err = pack(ctx, r.chores, r.view.recap())
	}
	if err == nil {
		err = r.chores.remote(ctx, chore("remember the turn", time.Minute), protocol.ActivityRemember, nil, input)
	}
	if err != nil {
		r.warn("the session was not updated: " + coded(err).Message)
	}
}
