package session_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/store/session"
)

// line is a session whose runs are numbered in order of arrival, and are open until they end.
type line struct {
	session.Record
	t     *testing.T
	now   time.Duration
	ended map[string]bool
}

func newLine(t *testing.T) *line { return &line{t: t, ended: map[string]bool{}} }

func (l *line) claim(n int, ifBusy plait.IfBusy) session.Place {
	start := time.Unix(1e9, 0)
	place, err := l.Claim(session.Claim{
		Holder: session.Holder{ID: fmt.Sprint(n)}, IfBusy: ifBusy, Arrived: start.Add(time.Duration(n)), Now: start.Add(l.now),
		IsOpen: func(run session.Holder) (bool, error) { return !l.ended[run.ID], nil },
	})
	require.NoError(l.t, err)
	return place
}

func (l *line) behind(n int) string { return l.claim(n, plait.IfBusyWait).Behind }

func TestRunsGoInOrderOfArrival(t *testing.T) {
	l := newLine(t)
	require.Equal(t, []string{"", "1", "1", "1"}, []string{l.behind(1), l.behind(4), l.behind(2), l.behind(3)})
	l.ended["1"], l.now = true, time.Hour // every worker was away
	require.Equal(t, []string{"2", "2", ""}, []string{l.behind(4), l.behind(3), l.behind(2)})
	l.ended["2"], l.ended["3"] = true, true
	require.Empty(t, l.behind(4))
}

func TestARunThatStopsAskingIsPassedAndKeepsItsPlace(t *testing.T) {
	l := newLine(t)
	require.Equal(t, []string{"", "1", "1", "1"}, []string{l.behind(1), l.behind(2), l.behind(3), l.behind(4)})
	l.ended["1"], l.now = true, 20*time.Second
	require.Equal(t, []string{"2", "2"}, []string{l.behind(3), l.behind(4)})
	l.now = 40 * time.Second
	require.Equal(t, []string{"", "3"}, []string{l.behind(3), l.behind(2)})
	l.ended["3"] = true
	require.Equal(t, []string{"2", ""}, []string{l.behind(4), l.behind(2)})
}

func TestEachRunHasOneTurnAndNoneIsLost(t *testing.T) {
	l := newLine(t)
	l.claim(1, "")
	require.Len(t, l.claim(2, plait.IfBusyProceed).Open, 1)
	for _, turn := range []plait.Turn{{RequestID: "2", Answer: "old"}, {RequestID: "1", Answer: "a"}, {RequestID: "2", Answer: "b"}, {RequestID: "9", Answer: "no seat"}} {
		l.Remember(turn)
	}
	require.Equal(t, []plait.Turn{{RequestID: "1", Answer: "a"}, {RequestID: "2", Answer: "b"}}, l.Turns)
	require.Equal(t, l.Turns[1:], l.claim(1, "").Turns, "a reset run does not see its own answer")
	l.ended["1"], l.ended["2"] = true, true
	require.Empty(t, l.claim(3, "").Dead)
	l.ended["3"] = true
	require.Len(t, l.claim(4, "").Dead, 1)
	require.Len(t, l.Seats, 2)
}

func TestResultsAreForgottenBeforeWrites(t *testing.T) {
	var turns []plait.Turn
	for range 10 {
		turns = append(turns, plait.Turn{Calls: &plait.TurnCalls{
			{Call: "get()", Result: strings.Repeat("r", 8000)}, {Call: "put()", Write: true, Outcome: plait.OutcomeCompleted, Result: "done"},
		}})
	}
	kept := session.Fit(turns)
	require.Equal(t, turns[7:], kept[7:])
	for _, turn := range kept[:7] {
		require.Equal(t, []plait.TurnCall{{Call: "put()", Write: true, Outcome: plait.OutcomeCompleted}}, turn.Calls.All())
	}
}
