package undo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func TestOneFile(t *testing.T) {
	type step struct{ who, content string }
	restore, remove := plait.FileChange{Path: "f", Action: plait.FileRestore}, plait.FileChange{Path: "f", Action: plait.FileRemove}
	changed, between := plait.FileChange{Path: "f", Action: plait.FileConflict, Reason: reasonChanged}, plait.FileChange{Path: "f", Action: plait.FileConflict, Reason: reasonBetween}
	for name, c := range map[string]struct {
		steps   []step
		want    string
		changes []plait.FileChange
	}{
		"created":             {[]step{{"agent", ""}}, deleted, []plait.FileChange{remove}},
		"overwritten twice":   {[]step{{"person", "A"}, {"agent", "B"}, {"agent", "C"}}, "A", []plait.FileChange{restore}},
		"empty, then deleted": {[]step{{"person", ""}, {"agent", deleted}}, "", []plait.FileChange{restore}},
		"no net change":       {[]step{{"person", "A"}, {"agent", "B"}, {"agent", "A"}}, "A", nil},
		"edited since":        {[]step{{"agent", "B"}, {"person", "P"}}, "P", []plait.FileChange{changed}},
		"deleted since":       {[]step{{"person", "A"}, {"agent", "B"}, {"person", deleted}}, deleted, []plait.FileChange{changed}},
		"edited between":      {[]step{{"agent", "B"}, {"person", "P"}, {"agent", "C"}}, "P", []plait.FileChange{restore, between}},
		"brought back since":  {[]step{{"agent", "B"}, {"agent", deleted}, {"person", "B"}}, "B", []plait.FileChange{changed}},
		"recorded, not made":  {[]step{{"person", "A"}, {"agent", "B"}, {"crash", "C"}}, "A", []plait.FileChange{restore}},
		"made, not confirmed": {[]step{{"person", "A"}, {"crash", "B"}, {"person", "B"}}, "A", []plait.FileChange{restore}},
		"crash, then retried": {[]step{{"crash", "B"}, {"agent", "B"}}, deleted, []plait.FileChange{remove}},
		"crash, then edited":  {[]step{{"crash", "B"}, {"person", "P"}}, "P", []plait.FileChange{changed}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			run := f.run("../any id/\x00é", "")
			for _, s := range c.steps {
				switch s.who {
				case "agent":
					f.agent(run, "f", s.content)
				case "crash":
					f.crash(run, "f", s.content)
				default:
					f.person("f", s.content)
				}
			}
			assert.Equal(t, append([]plait.FileChange{}, c.changes...), f.rollback(run).Changes)
			want := tree{"f": c.want}
			if c.want == deleted {
				want = tree{}
			}
			assert.Equal(t, want, f.tree())
		})
	}
}

func TestModes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix modes")
	}
	f := newFixture(t)
	run := f.run("r", "")
	f.person("script", "A")
	require.NoError(t, os.Chmod(filepath.Join(f.dir, "script"), 0o751))
	f.agent(run, "script", deleted)
	f.agent(run, "script", "B")
	f.agent(run, "new", "B")
	require.NoError(t, os.Chmod(filepath.Join(f.dir, "new"), 0o700))

	assert.Equal(t, []plait.FileChange{{Path: "new", Action: plait.FileConflict, Reason: reasonChanged}, {Path: "script", Action: plait.FileRestore}}, f.rollback(run).Changes)
	info, err := os.Stat(filepath.Join(f.dir, "script"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o751, info.Mode())
}

func TestDirectories(t *testing.T) {
	f := newFixture(t)
	run := f.run("r", "")
	require.NoError(t, os.Mkdir(filepath.Join(f.dir, "old"), 0o755))
	f.person("swap", "a file")
	f.agent(run, "swap", deleted)
	for _, name := range []string{"old/a/b/f", "old/a/g", "used/f", "swap/f"} {
		f.agent(run, name, "agent")
	}
	f.person("used/.env", "mine")
	f.crash(run, "half/f", "agent")
	f.person("half/.plait-tmp-X", "age")

	assert.Contains(t, f.rollback(run).Changes, plait.FileChange{Path: "old/a/", Action: plait.FileRemove})
	assert.Equal(t, tree{"old/": "", "swap": "a file", "used/": "", "used/.env": "mine"}, f.tree())
}

func TestScope(t *testing.T) {
	f := newFixture(t)
	earlier, asked, other, later, child := f.run("earlier", "s"), f.run("asked", "s"), f.run("other", "t"), f.run("later", "s"), f.run("child", "")
	child.Root, child.Workspace = "later", filepath.Join(f.dir, "sub")
	f.agent(earlier, "sub/f", "earlier")
	f.agent(other, "g", "other")
	f.agent(later, "sub/f", "later")
	f.agent(child, "f", "child")
	f.agent(later, "sub/f", "later again")
	for _, run := range []Run{later, later, child} {
		require.NoError(t, f.log.Untracked(t.Context(), run, "shell"))
	}
	require.NoError(t, f.log.Untracked(t.Context(), earlier, "deploy"))

	want := plait.Rollback{Runs: []string{"child", "later"}, Changes: []plait.FileChange{{Path: "sub/f", Action: plait.FileRestore}}, Untracked: []string{"shell"}, Applied: true}
	assert.Equal(t, want, f.rollback(asked))
	assert.Equal(t, tree{"sub/": "", "sub/f": "earlier", "g": "other"}, f.tree())

	assert.Equal(t, []string{"earlier"}, f.rollback(earlier).Runs)
	assert.Equal(t, tree{"g": "other"}, f.tree())
}

func TestAppliesOnce(t *testing.T) {
	f := newFixture(t)
	silent, first := f.run("silent", "s"), f.run("first", "s")
	f.agent(first, "f", "same")
	f.agent(first, "g", "same")
	require.True(t, f.rollback(silent).Applied)

	f.agent(f.run("second", "s"), "f", "same")
	f.person("g", "same")
	for _, run := range []Run{silent, first} {
		assert.True(t, f.rollback(run).AlreadyApplied)
		assert.Equal(t, tree{"f": "same", "g": "same"}, f.tree())
	}
}

// stopAfter is a context that ends once it has been asked some number of times.
type stopAfter struct {
	context.Context
	left *int
}

func (s stopAfter) Err() error {
	if *s.left--; *s.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestRepeatFinishesAnInterruptedRollback(t *testing.T) {
	for checks := 0; ; checks++ {
		f := newFixture(t)
		first, second := f.run("first", "s"), f.run("second", "s")
		f.person("a", "A")
		f.person("b", "B")
		for _, name := range []string{"a", "b", "dir/c", "dir/d"} {
			f.agent(first, name, "1")
			f.agent(second, name, "2")
		}
		_, err := f.log.Rollback(stopAfter{t.Context(), new(checks)}, f.request(first, true))
		if err == nil {
			require.Greater(t, checks, 4)
			return
		}
		require.ErrorIs(t, err, context.Canceled)
		want := tree{"a": "A", "b": "B"}
		if f.tree()["b"] == "B" { // done already, so the same content again is a person's
			f.person("b", "2")
			want["b"] = "2"
		}
		assert.True(t, f.rollback(first).Applied)
		assert.Equal(t, want, f.tree())
	}
}

func TestOpenRunsLockTheWorkspace(t *testing.T) {
	for where, locked := range map[string]bool{"app": true, ".": true, "app/inner": true, "apple": false} {
		f := newFixture(t)
		f.person("app/inner/f", "")
		f.person("apple/f", "")
		run, child := f.run("r", ""), f.run("child", "")
		run.Workspace, child.Workspace, child.Root = filepath.Join(f.dir, "app"), filepath.Join(f.dir, where), "busy"
		f.agent(run, "f", "agent")
		require.NoError(t, f.log.Untracked(t.Context(), child, "shell"))
		f.open["busy"] = true

		_, err := f.log.Rollback(t.Context(), f.request(run, false))
		require.NoError(t, err)
		_, err = f.log.Rollback(t.Context(), f.request(run, true))
		refused, _ := errors.AsType[*plait.Error](err)
		assert.Equal(t, locked, refused != nil && refused.Code == plait.CodeWorkspaceLocked, where)
		assert.Equal(t, locked, f.tree()["app/f"] == "agent", where)
	}
}

func TestRollbackIsConfined(t *testing.T) {
	f := newFixture(t)
	run := f.run("r", "")
	run.Workspace = filepath.Join(f.dir, "app")
	f.person("outside/f", "agent")
	f.person("app/.git/f", "agent")
	f.person("app/mine/f", "agent")
	for dir, target := range map[string]string{"a": "../outside", "b": ".git", "c": "mine"} {
		f.agent(run, dir+"/f", "agent")
		f.person("app/"+dir, deleted)
		if err := os.Symlink(target, filepath.Join(run.Workspace, dir)); err != nil {
			t.Skip("symbolic links are not available:", err)
		}
	}
	f.agent(run, "config/f", "agent")
	before := f.tree()

	request := f.request(run, true)
	request.Forbidden = []string{filepath.Join(run.Workspace, "config")}
	report, err := f.log.Rollback(t.Context(), request)
	require.NoError(t, err)
	require.Len(t, report.Changes, 4)
	for _, change := range report.Changes {
		assert.Equal(t, plait.FileConflict, change.Action)
	}
	assert.Equal(t, before, f.tree())
}

func TestRandomSessionsRollBackToEachStart(t *testing.T) {
	names := []string{"a", "b", "d/a", "d/e/a", "d/e/b"}
	for seed := range uint64(15) {
		random, f := rand.New(rand.NewPCG(seed, 1)), newFixture(t)
		f.person(names[random.IntN(len(names))], "original")
		var runs []Run
		var starts []tree
		for i := range 4 {
			runs, starts = append(runs, f.run(fmt.Sprint(i), "s")), append(starts, f.tree())
			for range random.IntN(5) {
				name, content := names[random.IntN(len(names))], []string{"x", "y", deleted}[random.IntN(3)]
				if _, exists := f.tree()[name]; exists || content != deleted {
					f.agent(runs[i], name, content)
				}
			}
		}
		for _, i := range []int{1 + random.IntN(3), 0} {
			f.rollback(runs[i])
			require.Equal(t, starts[i], f.tree(), "seed %d, run %d", seed, i)
		}
	}
}
