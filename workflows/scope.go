package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/asks"
	"github.com/plait-run/plait/internal/engine/budget"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/rounds"
	"github.com/plait-run/plait/internal/engine/undos"
)

// scope is what every owner works within.
type scope struct {
	Run       protocol.Run       `json:"run"`
	Parent    *protocol.Parent   `json:"parent,omitempty"`
	Admission protocol.Admission `json:"admission"`
	// Started is this run's own start. A sub-agent's Run has that of the top run.
	Started  time.Time `json:"started"`
	Warnings []string  `json:"warnings,omitempty"`
	// Undos has the writes that may have to be undone.
	Undos     undos.Ledger `json:"undos,omitzero"`
	Unwinding *unwinding   `json:"unwinding,omitempty"`
	// Forced says that the run, or a sub-agent, had to answer for want of rounds.
	Forced bool `json:"forced,omitempty"`
	// Indexed is the PlaitStatus that was last set. It is empty in a run that sets no search attributes.
	Indexed plait.Status `json:"indexed,omitempty"`

	budget  budget.Budget
	rounds  rounds.Rounds
	desk    asks.Desk
	journal journal.Journal

	info    *workflow.Info
	version protocol.Version
	// root ends when Temporal cancels the workflow, and work when the run stops.
	// lasting never does, since a cancelled run still has writes to wait for, a
	// hook to run and a result to report.
	root, work, lasting workflow.Context
	stopWork            workflow.CancelFunc

	// admitted and ready say that the request was accepted, and that the state is loaded.
	admitted, ready bool
	// changed wakes the main loop, and active counts the coroutines it started.
	changed bool
	active  int
	// opened counts the asks that have opened in this history.
	opened int
	// admissionLack is what the last worker to be asked for admission was missing.
	admissionLack string
	// choreLacks has the same for each chore that waits.
	choreLacks []string
	// cancelSent says that a cancel Update has come, and timed that the deadline is watched.
	cancelSent, timed bool
	// untold says that a parent's copy of the open asks and lacks is out of date.
	untold bool
	ending *ending
}

// ending is how a run ends. The first cause wins.
type ending struct {
	status      plait.Status
	code        plait.Code
	message     string
	answer      protocol.Value
	termination plait.Termination
}

func newScope(root workflow.Context, version protocol.Version) *scope {
	s := &scope{info: workflow.GetInfo(root), version: version, root: root}
	s.lasting, _ = workflow.NewDisconnectedContext(root)
	s.work, s.stopWork = workflow.WithCancel(s.lasting)
	s.desk.OnAsk = func(ask protocol.Question, open bool) {
		event := journal.Event{Kind: journal.Settled, Step: ask.Step, State: string(ask.Kind), AskID: ask.AskID}
		if open {
			var shown protocol.Snapshot
			putWaiting(&shown, []protocol.Question{ask})
			event.Kind, event.Ask, event.Truncated = journal.Waiting, &shown.Result.Waiting[0], !shown.Whole()
			s.opened++
		}
		s.record(event)
	}
	workflow.Go(s.lasting, func(ctx workflow.Context) {
		root.Done().Receive(ctx, nil)
		_ = workflow.Await(ctx, func() bool { return s.ready }) // only then is it known whether the run was accepted
		s.cancel("")
	})
	return s
}

// configure gives the machines the rules that the run was admitted with.
func (s *scope) configure() {
	s.budget.Limits = s.Admission.Controls
	s.desk.Configure(&s.Admission)
	if s.heedsPeople() && !s.Admission.Replay {
		s.desk.Now = func() time.Time { return workflow.Now(s.root) }
	}
}

// spawn runs f beside the main loop, which waits for it before the history ends.
func (s *scope) spawn(ctx workflow.Context, f func(workflow.Context)) {
	s.active++
	workflow.Go(ctx, func(ctx workflow.Context) {
		f(ctx)
		s.active--
		s.changed = true
	})
}

func (s *scope) asksChanged() { s.changed, s.untold = true, true }

// setLack changes what a worker is known to be missing, and passes that on.
func (s *scope) setLack(lack *string, now string) {
	if *lack != now {
		*lack = now
		s.asksChanged()
		s.record(journal.Event{Kind: journal.Notice})
	}
}

// record adds an event to the journal, as one of the present round unless it names another.
func (s *scope) record(event journal.Event) {
	if event.Round == 0 {
		event.Round = s.rounds.Round
	}
	s.journal.Add(event)
}

func (s *scope) warn(message string) {
	if message != "" {
		s.Warnings = append(s.Warnings, text.Clip(message, 2000))
		s.record(journal.Event{Kind: journal.Notice})
	}
}

func (s *scope) stop(e ending) {
	if s.ending == nil {
		s.ending, s.changed = &e, true
		if s.speaks() && e.answer.Key == "" { // the rest of a stored answer comes with the result
			s.journal.Say(s.rounds.Round, e.answer.Text())
		}
		s.record(journal.Event{Kind: journal.Ending, State: string(e.status)})
		s.stopWork()
	}
}

// speaks reports whether the answer goes into the journal as it is written.
func (s *scope) speaks() bool { return s.Admission.Speaks && s.version >= protocol.VersionServe }

func (s *scope) succeed(answer protocol.Value) {
	s.stop(ending{status: plait.StatusOK, answer: answer, termination: plait.TerminationFinish})
}

func (s *scope) fail(code plait.Code, message string) {
	status := plait.StatusError
	if !s.admitted {
		status = plait.StatusRejected
	}
	s.stop(ending{status: status, code: code, message: text.Clip(message, 4000)})
}

func (s *scope) failIf(failure *plait.Error) {
	if failure != nil {
		s.fail(failure.Code, failure.Message)
	}
}

// failOn ends the run because a chore failed. Being cancelled is no failure:
// whoever cancelled has dealt with it.
func (s *scope) failOn(err error) {
	if err != nil && !temporal.IsCanceledError(err) {
		s.failIf(coded(err))
	}
}

// prevented is the outcome of an attempt that a failed or cancelled chore kept from beginning.
func (s *scope) prevented(err error) protocol.Outcome {
	s.failOn(err)
	return protocol.Outcome{Unattempted: true}
}

func (s *scope) cancel(reason string) {
	message := "the run was cancelled"
	if reason != "" {
		message += ": " + text.Clip(reason, 1000)
	}
	if s.admitted {
		s.stop(ending{status: plait.StatusCancelled, code: plait.CodeCancelled, message: message})
	} else {
		s.fail(plait.CodeCancelled, message)
	}
}

func (s *scope) watchDeadline() {
	limit := time.Duration(s.Admission.Controls.TimeoutSeconds) * time.Second
	if limit == 0 || s.ending != nil || s.timed {
		return
	}
	s.timed = true
	workflow.Go(s.work, func(ctx workflow.Context) {
		left := max(0, s.Started.Add(limit).Sub(workflow.Now(ctx)))
		if workflow.NewTimerWithOptions(ctx, left, workflow.TimerOptions{Summary: "run deadline"}).Get(ctx, nil) == nil {
			s.fail(plait.CodeRunTimeout, fmt.Sprintf("the run did not end within %s; raise controls.timeout_seconds", limit))
		}
	})
}
