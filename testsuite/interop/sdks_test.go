//go:build interop

package interop

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

const activityAgent = `
activities:
  lookup: {task_queue: foreign, effect: read, input_schema: {type: object, properties: {name: {type: string}}, required: [name]}}
  measure: {task_queue: foreign, effect: read}
  refuse: {task_queue: foreign, effect: read}
  notify: {task_queue: foreign}
  bounce: {task_queue: foreign}
  hang: {task_queue: foreign}
  book: {task_queue: foreign}
  unbook: {task_queue: foreign}
  orphan: {task_queue: nobody}
tools:
  book: {undo: "unbook(id=$result.id)"}
  hang: {timeout: 5s}
  orphan: {timeout: 1s}
`

func TestActivitiesOfATypeScriptWorkerAsTools(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/typescript")))
	npmInstall(t, dir)
	testActivitiesAsTools(t, in(t, dir, "node", "worker.js"))
}

func TestActivitiesOfAPythonWorkerAsTools(t *testing.T) {
	testActivitiesAsTools(t, in(t, "testdata/python", pythonPath(t), "worker.py"))
}

func testActivitiesAsTools(t *testing.T, command *exec.Cmd) {
	p := rig.NewProject(t)
	p.Agent("a", activityAgent)
	p.Agent("atomic", activityAgent+"controls: {atomic: true}")
	command.Env = []string{"TEMPORAL_ADDRESS=" + p.Dev().Address}
	worker := p.Start(command)
	worker.UntilSaid("ready")
	activityIDs := func(tool string) (ids []string) {
		worker.UntilSaid("call " + tool)
		for _, call := range regexp.MustCompile(`call `+tool+` (\S+)`).FindAllStringSubmatch(worker.Stderr(), -1) {
			ids = append(ids, call[1])
		}
		return ids
	}
	run := func(t *testing.T, id string, steps ...string) plait.Result {
		result := runPlan(p, id, string(rig.Plan(steps...)))
		requireOK(t, result)
		return result
	}

	t.Run("a read is retried under its idempotency key", func(t *testing.T) {
		result := run(t, "read", `lookup("Zoë")`, `measure(text=$1.name)`)

		assert.JSONEq(t, `{"name":"Zoë","scores":[3,4]}`, string(result.Tasks[0].Output))
		assert.JSONEq(t, `3`, string(result.Tasks[1].Output))
		assert.Equal(t, []plait.Reason{plait.ReasonTransient, ""}, reasons(result, "task-1"))
		key := resolve.IdempotencyKey(protocol.Run{}, "read", "task-1", resolve.Digest("lookup", []byte(`{"name":"Zoë"}`)))
		assert.Equal(t, []string{key, key}, activityIDs("lookup"))
	})
	t.Run("a stored value arrives inline", func(t *testing.T) {
		p.SetTool("large", rig.Tool{ReadOnly: true, Run: func(context.Context, rig.Call) (any, error) { return strings.Repeat("x", 200_000), nil }})

		assert.JSONEq(t, `200000`, string(run(t, "large", `large()`, `measure(text=$1)`).Tasks[1].Output))
	})
	t.Run("a write has its idempotency key, and no result is null", func(t *testing.T) {
		task := run(t, "void", `notify()`).Tasks[0]

		assert.Equal(t, plait.TaskCompleted, task.State)
		assert.JSONEq(t, `null`, string(task.Output))
		assert.Equal(t, []string{resolve.IdempotencyKey(protocol.Run{}, "void", "task-1", resolve.Digest("notify", []byte(`{}`)))}, activityIDs("notify"))
	})
	for _, tc := range []struct {
		name, tool, message string
		code                plait.Code
	}{
		{"a non-retryable error", "refuse", "there is no such lead", plait.CodeToolError},
		{"a write's error", "bounce", "the mailbox is full", plait.CodeToolError},
		{"a write that times out", "hang", "", plait.CodeOutcomeUnknown},
	} {
		t.Run(tc.name+" is not repeated", func(t *testing.T) {
			result := run(t, tc.tool, tc.tool+"()")

			assert.Equal(t, tc.code, result.Tasks[0].FailureCode)
			assert.Contains(t, result.Tasks[0].Message, tc.message)
			assert.Len(t, reasons(result, "task-1"), 1)
			assert.Len(t, activityIDs(tc.tool), 1)
		})
	}
	t.Run("a queue with no worker is named", func(t *testing.T) {
		task := run(t, "orphan", `orphan()`).Tasks[0]

		assert.Equal(t, plait.CodeAttemptsExhausted, task.FailureCode)
		assert.Contains(t, task.Message, `no worker took the call from task queue "nobody"`)
	})
	t.Run("an atomic run undoes a write, and so does its replay", func(t *testing.T) {
		result := runPlan(p, "fallen", string(rig.Plan(`book(guest="Ada")`, `bounce()`)), "-a", "atomic")

		assert.True(t, result.Tasks[0].Undone, result.Warnings)
		worker.UntilSaid("freed room of Ada")
		frozen := p.Plait("freeze", "fallen", "-o", "fallen.json")
		require.Zero(t, frozen.Code, frozen.Stderr)
		replayed, _ := p.Result("replay", "fallen.json")
		requireOK(t, replayed)
		assert.True(t, replayed.Tasks[0].Undone)
		assert.Len(t, activityIDs("unbook"), 1)
	})
	t.Run("a rollback undoes each write once", func(t *testing.T) {
		run(t, "booked", `book(guest="Bo")`, `book(guest="Cy")`)
		var preview, applied, again plait.Rollback

		require.Zero(t, p.JSON(&preview, "rollback", "booked"))
		require.NotContains(t, worker.Stderr(), "freed room of Cy")
		require.Zero(t, p.JSON(&applied, "rollback", "booked", "--yes"))
		p.JSON(&again, "rollback", "booked", "--yes")

		require.Len(t, preview.Undos, 2)
		require.Len(t, applied.Undos, 2)
		assert.Equal(t, plait.UndoDone, applied.Undos[1].State)
		assert.Empty(t, again.Undos)
		worker.UntilSaid("freed room of Bo")
		assert.Equal(t, []string{"freed room of Ada", "freed room of Cy", "freed room of Bo"}, regexp.MustCompile(`freed .*`).FindAllString(worker.Stderr(), -1))
		keys := slices.Concat(activityIDs("book"), activityIDs("unbook"))
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(keys))), 6, "each has a key of its own")
	})
	t.Run("a write that its worker's shutdown cuts off is in doubt", func(t *testing.T) {
		p.Agent("a", strings.Replace(activityAgent, "timeout: 5s", "timeout: 1h", 1))
		runPlan(p, "stopped", string(rig.Plan(`hang()`)), "--detach")
		p.Until("the call", func() bool { return len(activityIDs("hang")) == 2 })

		worker.Signal(syscall.SIGTERM)

		result, _ := p.Result("watch", "stopped")
		assert.Equal(t, plait.CodeOutcomeUnknown, result.Tasks[0].FailureCode, result.Tasks[0].Message)
	})
}
