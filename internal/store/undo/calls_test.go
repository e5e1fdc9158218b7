package undo

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

var (
	begun = protocol.Deed{Tool: "book", State: plait.UndoImpossible, Code: plait.CodeOutcomeUnknown, Doubts: 1}
	ran   = undoIn(plait.UndoPending)
)

func undoIn(state plait.UndoState) protocol.Deed {
	return protocol.Deed{Tool: "book", State: state, Call: "key"}
}

func (f *fixture) note(run Run, step string, deed protocol.Deed, claimant string) bool {
	run.Step = step
	_, noted, err := f.log.Note(f.t.Context(), run, "first", deed, claimant)
	assert.NoError(f.t, err)
	return noted
}

// standing lists the writes that a rollback would find.
func (f *fixture) standing(run Run) string {
	output, err := f.log.Rollback(f.t.Context(), f.request(run, false))
	require.NoError(f.t, err)
	var list []string
	for _, d := range output.Deeds {
		list = append(list, fmt.Sprintf("%s:%s:%s", d.Root, d.Step, d.State))
	}
	return strings.Join(list, " ")
}

func TestOneClaimantGetsAnUndo(t *testing.T) {
	f := newFixture(t)
	run, running := f.run("r", ""), undoIn(plait.UndoRunning)
	require.False(t, f.note(run, "task-1", running, "a"), "there is no such write")
	f.note(run, "task-1", begun, "")
	require.False(t, f.note(run, "task-1", running, "a"), "it is in doubt")
	f.note(run, "task-1", ran, "")

	var winners atomic.Int32
	var winner string
	var claims sync.WaitGroup
	for n := range 8 {
		claims.Go(func() {
			if f.note(run, "task-1", running, fmt.Sprint(n)) && winners.Add(1) == 1 {
				winner = fmt.Sprint(n)
			}
		})
	}
	claims.Wait()
	require.EqualValues(t, 1, winners.Load())
	require.True(t, f.note(run, "task-1", running, winner), "a claim may be tried again")
	require.False(t, f.note(run, "task-1", undoIn(plait.UndoDone), "b"))

	require.True(t, f.note(run, "task-1", ran, winner), "it was not sent")
	require.True(t, f.note(run, "task-1", running, "b"))
	require.True(t, f.note(run, "task-1", undoIn(plait.UndoDone), "b"))
	require.False(t, f.note(run, "task-1", running, "b"))
	require.Empty(t, f.standing(run))
}

func TestOnlyAResetMakesAWriteAnew(t *testing.T) {
	f := newFixture(t)
	run := f.run("r", "")
	f.note(run, "task-1", ran, "")
	f.note(run, "task-1", begun, "") // by a worker that was paused
	require.Equal(t, "r:task-1:pending", f.standing(run))
	f.note(run, "task-1", undoIn(plait.UndoRunning), "a")
	f.note(run, "task-1", undoIn(plait.UndoDone), "a")
	f.note(run, "task-1", ran, "")
	require.Empty(t, f.standing(run))

	run.Step = "task-1"
	for _, deed := range []protocol.Deed{begun, ran} {
		_, _, err := f.log.Note(t.Context(), run, "second", deed, "")
		require.NoError(t, err)
	}
	require.Equal(t, "r:task-1:pending", f.standing(run))
}

func TestARollbackListsTheCallsThatStand(t *testing.T) {
	f := newFixture(t)
	earlier, run, later := f.run("earlier", "s"), f.run("r", "s"), f.run("later", "s")
	below := func(step string) Run { return Run{ID: "r/" + step, Root: "r", Session: "s", Started: run.Started} }
	f.note(earlier, "task-1", ran, "")
	f.note(run, "task-1", begun, "")
	f.note(run, "task-2", protocol.Deed{Tool: "book"}, "") // refused
	f.note(below("task-3"), "task-1", ran, "")
	f.note(below("task-4"), "task-1", ran, "")
	f.note(run, "task-4", ran, "") // its undo stands for the sub-agent's
	f.note(later, "task-1", ran, "")
	const want = "r:task-1:impossible r:task-3/task-1:pending r:task-4:pending later:task-1:pending"
	require.Equal(t, want, f.standing(run))

	f.open["later"] = true
	_, err := f.log.Rollback(t.Context(), f.request(run, true))
	require.ErrorContains(t, err, `run "later" is still open`)
	f.open["later"] = false
	f.rollback(run)
	require.Equal(t, want, f.standing(run), "an undo that was not sent is still owed")

	run.Workspace = ""
	calls, err := filepath.Glob(filepath.Join(f.log.local.of(run).dir, callPrefix+"*"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(calls[0], []byte("{"), 0o600))
	_, err = f.log.Rollback(t.Context(), f.request(run, false))
	require.ErrorContains(t, err, "is damaged")
}

func TestRevertTakesBackOneStepsChange(t *testing.T) {
	f := newFixture(t)
	run := f.run("r", "")
	at := func(step string) Run {
		run.Step = step
		return run
	}
	f.agent(at("task-1"), "a", "one")
	f.agent(at("task-2"), "a", "two")
	f.agent(at("task-3"), "b", "three")
	f.person("b", "a person's")
	require.ErrorContains(t, f.log.Revert(t.Context(), at("task-9"), nil), "not in the undo log")
	require.ErrorContains(t, f.log.Revert(t.Context(), at("task-3"), nil), "b was left alone")
	require.NoError(t, f.log.Revert(t.Context(), at("task-2"), nil))
	require.Equal(t, tree{"a": "one", "b": "a person's"}, f.tree())
	f.rollback(run)
	require.Equal(t, tree{"b": "a person's"}, f.tree())
}
