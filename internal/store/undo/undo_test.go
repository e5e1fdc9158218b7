package undo

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

const appendsPerProcess = 20

// TestMain lets the test binary stand in for a worker process.
func TestMain(m *testing.M) {
	dir := os.Getenv("UNDO_TEST_LOG")
	if dir == "" {
		os.Exit(m.Run())
	}
	run := Run{ID: os.Args[1], Workspace: os.Args[2], Root: "top"}
	for range appendsPerProcess {
		if err := edit(Open(dir), run, "f", func(old string) string { return old + "x" }); err != nil {
			panic(err)
		}
	}
}

func TestProcessesShareTheLog(t *testing.T) {
	f := newFixture(t)
	f.person("f", "start")
	var workers []*exec.Cmd
	for i := range 3 {
		worker := exec.CommandContext(t.Context(), os.Args[0], fmt.Sprint("run-", i), f.dir)
		worker.Env, worker.Stderr = append(os.Environ(), "UNDO_TEST_LOG="+f.log.dir), os.Stderr
		require.NoError(t, worker.Start())
		workers = append(workers, worker)
	}
	for _, worker := range workers {
		require.NoError(t, worker.Wait())
	}
	require.Equal(t, tree{"f": "start" + strings.Repeat("x", 3*appendsPerProcess)}, f.tree())
	assert.Equal(t, []plait.FileChange{{Path: "f", Action: plait.FileRestore}}, f.rollback(Run{ID: "top"}).Changes)
	assert.Equal(t, tree{"f": "start"}, f.tree())
}

func TestNoRecordNoChange(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, os.MkdirAll(f.log.dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(f.log.dir, "runs"), nil, 0o600))
	err := edit(f.log, f.run("r", ""), "f", func(string) string { return "x" })
	require.ErrorContains(t, err, "could not be recorded")
	assert.NotContains(t, err.Error(), f.log.dir)
	assert.Empty(t, f.tree())
}

func TestTornJournalLine(t *testing.T) {
	f := newFixture(t)
	run := f.run("r", "")
	f.agent(run, "a", "x")
	journal := f.crash(run, "b", "x").journalPath()
	info, err := os.Stat(journal)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(journal, info.Size()-9))
	f.agent(run, "c", "x")
	assert.Len(t, f.rollback(run).Changes, 2)
	assert.Empty(t, f.tree())
}

func TestOrderSurvivesASlowClock(t *testing.T) {
	f := newFixture(t)
	ahead := time.Now().Add(time.Hour).UnixMicro()
	require.NoError(t, os.MkdirAll(f.log.dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(f.log.dir, "clock"), fmt.Append(nil, ahead), 0o600))
	for i := range int64(2) {
		seq, err := f.log.tick()
		require.NoError(t, err)
		assert.Equal(t, ahead+1+i, seq)
	}
}

func TestDamagedCopyIsNotRestored(t *testing.T) {
	f := newFixture(t)
	run := f.run("r", "")
	f.person("f", "A")
	f.agent(run, "f", "B")
	require.NoError(t, os.WriteFile(filepath.Join(f.log.local.of(run).dir, jsonx.SHA256("A")), []byte("?"), 0o600))
	assert.Equal(t, []plait.FileChange{{Path: "f", Action: plait.FileConflict, Reason: reasonLost}}, f.rollback(run).Changes)
	assert.Equal(t, tree{"f": "B"}, f.tree())
}

func TestADamagedRecordBlocksOnlyTheRollbacksThatMayNeedIt(t *testing.T) {
	f := newFixture(t)
	damaged, later := f.run("damaged", ""), f.run("later", "")
	f.agent(damaged, "f", "x")
	require.NoError(t, os.WriteFile(filepath.Join(f.log.local.of(damaged).dir, "run.json"), nil, 0o600))
	later.Started = time.Now().Add(time.Second)
	f.agent(later, "g", "y")

	_, err := f.log.Rollback(t.Context(), f.request(damaged, false))
	assert.ErrorContains(t, err, "is damaged")
	assert.Len(t, f.rollback(later).Changes, 1)
	runs, _, err := f.log.Prune(t.Context(), func(context.Context, string) (bool, error) { return false, nil }, false)
	require.NoError(t, err)
	assert.Equal(t, 1, runs)
}

func TestNewerFormatIsRefused(t *testing.T) {
	f := newFixture(t)
	run := f.run("r", "")
	f.agent(run, "f", "x")
	require.NoError(t, os.WriteFile(filepath.Join(f.log.local.of(run).dir, "run.json"), []byte(`{"version":2,"id":[]}`), 0o600))
	_, err := f.log.Rollback(t.Context(), f.request(run, false))
	assert.ErrorContains(t, err, "upgrade Plait")
	assert.ErrorContains(t, f.log.Untracked(t.Context(), run, "shell"), "upgrade Plait")
}

func TestPrune(t *testing.T) {
	f := newFixture(t)
	old, child := f.run("old", ""), f.run("child", "")
	child.Root = "kept"
	f.person("big", strings.Repeat("x", 5000))
	f.agent(old, "big", "small")
	f.agent(child, "f", "x")
	keep := func(_ context.Context, id string) (bool, error) { return id == "kept", nil }

	for _, c := range []struct {
		dryRun bool
		runs   int
	}{{true, 1}, {false, 1}, {false, 0}} {
		runs, bytes, err := f.log.Prune(t.Context(), keep, c.dryRun)
		require.NoError(t, err)
		assert.Equal(t, c.runs, runs)
		assert.Equal(t, c.runs == 1, bytes > 5000)
	}
	assert.Empty(t, f.rollback(old).Changes)
	assert.Len(t, f.rollback(Run{ID: "kept"}).Changes, 1)
}

func TestFormat1RollsBack(t *testing.T) {
	const before, after = "6db7d803e74f1ffa7d8f5adc0bf95b3e15bf4c8373fffadf546227cc6c6742cb", "f39592393ef0859cb196a52693d2cea00fb2df784b3c04ae54aa7cadb8e562f8"
	f := newFixture(t)
	f.person("f", "after")
	require.NoError(t, os.Chmod(filepath.Join(f.dir, "f"), 0o644))
	for name, content := range map[string]string{
		"run.json": fmt.Sprintf(`{"version": 1, "id": "r", "workspace": %q, "started": "2030-01-02T03:04:05Z", "untracked": ["shell"]}`, f.dir),
		"journal": `{"kind": "change", "seq": 1, "path": "f", "before": {"hash": "` + before + `", "mode": 420}, "after": {"hash": "` + after + `"}}
			{"kind": "done", "seq": 1, "mode": 420}`,
		before: "before",
	} {
		require.NoError(t, atomicfile.Write(filepath.Join(f.log.dir, "runs", "any", name), []byte(content), 0o600))
	}
	assert.Equal(t, []string{"shell"}, f.rollback(Run{ID: "r"}).Untracked)
	assert.Equal(t, tree{"f": "before"}, f.tree())
}
