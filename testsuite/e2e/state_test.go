package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/runtime/history"
	"github.com/plait-run/plait/starter"
)

const fileTools = "builtin: [write_file, edit_file, delete_file, ask_user]"

func TestRollbackUndoesTheSessionsLaterRuns(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", fileTools)
	p.Write("old.txt", "old")
	inS := func(steps ...string) string { return succeeded(t, p.run(inSession("s", fixed(steps...)))).RequestID }
	inS(`write_file("notes.txt", "one")`)
	second := inS(`edit_file("notes.txt", "one", "two")`, `delete_file("old.txt")`, `write_file("shared.txt", "the run's")`)
	third := inS(`write_file("notes.txt", "three")`, `write_file("new.txt", "new")`, `send("cannot be unsent")`)
	succeeded(t, p.run(fixed(`write_file("unrelated.txt", "stays")`)))
	p.Write("shared.txt", "a person's")

	preview := printed[plait.Rollback](p, "rollback", second)
	assert.ElementsMatch(t, []string{second, third}, preview.Runs)
	assert.Equal(t, []string{"send"}, preview.Untracked)
	actions := map[string]string{}
	for _, change := range preview.Changes {
		actions[change.Path] = string(change.Action)
	}
	assert.Equal(t, map[string]string{"notes.txt": "restore", "old.txt": "restore", "new.txt": "remove", "shared.txt": "conflict"}, actions)
	assert.Equal(t, "three", p.Read("notes.txt"))

	assert.Equal(t, preview.Changes, printed[plait.Rollback](p, "rollback", second, "--yes").Changes)
	for name, want := range map[string]string{"notes.txt": "one", "old.txt": "old", "shared.txt": "a person's", "unrelated.txt": "stays"} {
		assert.Equal(t, want, p.Read(name))
	}
	assert.NoFileExists(t, p.Path("new.txt"))

	p.Write("notes.txt", "three")
	assert.True(t, printed[plait.Rollback](p, "rollback", second, "--yes").AlreadyApplied)
	assert.Equal(t, "three", p.Read("notes.txt"))
}

func TestRollbackWaitsForOpenRunsThatWrote(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", fileTools)
	done := succeeded(t, p.run(fixed(`write_file("done.txt", "x")`))).RequestID
	open := p.start(fixed(`write_file("open.txt", "x")`, `ask_user("Go on?") after $1`))
	p.asked(open, "task-2")
	p.asked(p.start(fixed(`ask_user("This run wrote nothing.")`)), "task-1")

	p.exits(0, "rollback", done)
	for _, id := range []string{done, open} {
		assert.Contains(t, p.refuses(plait.CodeWorkspaceLocked, "rollback", id, "--yes"), open)
	}
	assert.FileExists(t, p.Path("done.txt"))

	p.exits(0, "cancel", open)
	p.exits(0, "rollback", done, "--yes")
	assert.NoFileExists(t, p.Path("done.txt"))
	assert.FileExists(t, p.Path("open.txt"))
}

func TestPruneRemovesOnlyWhatTemporalForgot(t *testing.T) {
	t.Parallel()
	p := alone(t)
	dev := alone(t).Dev() // the shared server has runs under a codec, for whose sake every agent would stay
	p.Use(dev.Address, "pruned")
	p.connect(dev.Address, "pruned")
	p.Worker()
	p.Agent("a", fileTools)
	p.addBulk()
	const size = 400_000
	const mark = `"max_tasks":777`
	request := fixed(`bulk("g", 400000)`, `write_file("gone.txt", "x")`)
	request.Controls.MaxTasks = new(777) // so that its admitted agent is its own
	gone := succeeded(t, p.run(request))
	assert.NotEmpty(t, p.stateFilesWith(mark))
	kept := succeeded(t, p.run(fixed(`bulk("k", 400000)`, `write_file("kept.txt", "x")`)))
	assert.Zero(t, printed[plait.Pruned](p, "prune", "--yes"))

	p.expire(gone.RequestID, kept.RequestID)

	counted := printed[plait.Pruned](p, "prune")
	assert.Equal(t, 1, counted.Runs)
	assert.Greater(t, counted.Bytes, int64(size))
	assert.NotEmpty(t, p.stateFilesWith(strings.Repeat("g", size)))
	assert.Equal(t, counted, printed[plait.Pruned](p, "prune", "--yes"))
	assert.Empty(t, p.stateFilesWith(strings.Repeat("g", size)))
	assert.Empty(t, p.stateFilesWith(mark))

	assert.Equal(t, kept, p.wait(kept.RequestID))
	p.exits(0, "rollback", kept.RequestID, "--yes")
	assert.NoFileExists(t, p.Path("kept.txt"))
}

func TestPruneSparesAnotherServersRuns(t *testing.T) {
	t.Parallel()
	p := alone(t)
	p.exits(0, "run", "-a", "a", "a question")
	p.exits(0, "prune")

	p.Use(sharedServer(t), unique("queue"))
	p.Worker()
	assert.Contains(t, p.exits(2, "prune", "--yes").Stderr, "another Temporal server or namespace")
}

// expire has Temporal forget one run, and waits until it lists only the other.
func (p *project) expire(gone, kept string) {
	_, err := p.temporal.WorkflowService().DeleteWorkflowExecution(p.ctx(), &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace: client.DefaultNamespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: gone},
	})
	require.NoError(p.t, err)
	p.Until("the deletion", func() bool {
		_, err := p.runs.Status(p.ctx(), gone)
		listed, _ := history.NewReader(p.temporal, nil).List(p.ctx())
		return errors.Is(err, starter.ErrNotFound) && listed[kept] && !listed[gone]
	})
}
