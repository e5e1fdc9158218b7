package workflows_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite"
)

func (r *rig) journal(after int) (page journal.Page) {
	value, err := r.env.QueryWorkflow(protocol.QueryJournal, after)
	require.NoError(r, err)
	require.NoError(r, value.Get(&page))
	return page
}

// told puts the events of the given kinds into words.
func told(page journal.Page, kinds ...journal.Kind) string {
	var words []string
	for _, e := range page.Events {
		if len(kinds) == 0 || slices.Contains(kinds, e.Kind) {
			words = append(words, strings.Join(strings.Fields(fmt.Sprint(e.Round, " ", e.Kind, " ", e.Step, " ", e.State, " ", e.AskID)), " "))
		}
	}
	return strings.Join(words, ", ")
}

func TestTheJournalTellsARunAlsoAfterItsEnd(t *testing.T) {
	r := newRig(t)
	r.request.Plan = lines(`1. ask_user("a?")`)
	r.succeeds(func() { r.answer("task-1", "a") })
	require.Equal(t, "0 status running, 1 round, 1 task task-1 planned, 1 plan, 1 task task-1 ready, 1 task task-1 waiting, "+
		"1 waiting task-1 question ask-1, 1 settled task-1 question ask-1, 1 task task-1 running, "+
		"1 call task-1, 1 attempt task-1 succeeded, 1 call task-1 succeeded, 1 task task-1 completed, "+
		"1 call join-1, 1 attempt join-1 succeeded, 1 call join-1 succeeded, 1 ending ok, 1 status ok", told(r.journal(0)))
}

func TestTheJournalTakesBackADroppedDraft(t *testing.T) {
	r := newRig(t)
	midway := r.draft(testsuite.Text(`No.</think>1. get("meant")`), `1. put("never")`)
	r.succeeds(func() {
		r.reaches("planned")
		midway.release()
	})
	require.Contains(t, told(r.journal(0), journal.Task, journal.Dropped), "1 task task-1 planned, 1 dropped, 1 task task-1 cancelled, 1 task task-1 planned")
}

func TestTheJournalGoesOnInTheNextHistory(t *testing.T) {
	r := newRig(t, `1. ask_user("a?")`)
	r.agent.Controls.Streaming = new(false)
	var last int
	r.succeeds(func() {
		r.asked("task-1")
		last = r.journal(journal.End).Last
		r.continued()
		require.Equal(t, journal.Page{Last: last}, r.journal(last))
		r.answer("task-1", "a")
	})
	require.NotEmpty(t, r.journal(last-1).Earlier)
	require.Equal(t, journal.Event{N: last + 1, Kind: journal.Settled, Round: 1, Step: "task-1", State: "question", AskID: "ask-1"}, r.journal(last).Events[0])
}

// Watch fetches the result only when the journal has grown.
func TestTheResultNeverChangesWithoutAnEvent(t *testing.T) {
	r, _ := delegate(t, `1. ask_user("a?")`, `2. llm("hi")`)
	r.plans(map[string]string{
		"run":        lines(`1. helper("help")`, `2. get($item) for $item in [1, 2]`, `3. put(1)`, `4. ask_user("end?")`),
		"run/task-1": lines(`1. ask_user("a?")`, `2. get($1)`),
	})
	r.put.Returns(&plait.TransportError{NotSent: true}, &plait.TransportError{})
	var seen plait.Result
	last, looks := -1, 0
	watch := func(condition func(plait.Result) bool) {
		r.until(func() bool {
			now, end := r.status(), r.journal(journal.End).Last
			for i := range now.Calls { // an open call's times move with the clock
				now.Calls[i].QueueTime, now.Calls[i].TotalTime = 0, 0
			}
			if end == last {
				looks++
				require.Equal(t, seen, now)
			}
			seen, last = now, end
			return condition(now)
		})
	}
	asks := func(step string) func(plait.Result) bool {
		return func(now plait.Result) bool {
			return slices.ContainsFunc(now.Waiting, func(ask plait.Ask) bool { return ask.Step == step })
		}
	}
	r.succeeds(func() {
		watch(asks("task-1/task-1"))
		r.env.SignalWorkflow("misspelt", nil)
		watch(func(now plait.Result) bool { return len(now.IgnoredSignals) > 0 })
		r.env.SignalWorkflow(plait.SignalAnswer, plait.AnswerSignal{Step: "task-1/task-1", Answer: new("a")})
		watch(func(now plait.Result) bool { return states(now) == "completed completed waiting waiting" })
		watch(asks("task-3"))
		r.env.SignalWorkflow(plait.SignalRetry, plait.RetrySignal{Step: "task-3", ExpectedFailedAttempt: 2, Skip: true})
		watch(func(now plait.Result) bool { return len(now.Decisions) > 0 })
		r.answer("task-4", "yes")
	})
	require.Positive(t, looks)
}
