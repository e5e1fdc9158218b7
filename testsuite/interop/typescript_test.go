//go:build interop

package interop

import (
	"context"
	"os"
	"regexp"
	"strings"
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
  lookup: {task_queue: typescript, effect: read, input_schema: {type: object, properties: {name: {type: string}}, required: [name]}}
  measure: {task_queue: typescript, effect: read}
  refuse: {task_queue: typescript, effect: read}
  notify: {task_queue: typescript}
  bounce: {task_queue: typescript}
  hang: {task_queue: typescript}
  orphan: {task_queue: nobody}
tools:
  hang: {timeout: 10s}
  orphan: {timeout: 1s}
`

func TestActivitiesOfATypeScriptWorkerAsTools(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/typescript")))
	npmInstall(t, dir)
	p := rig.NewProject(t)
	p.Agent("a", activityAgent)
	node := in(t, dir, "node", "worker.js")
	node.Env = []string{"TEMPORAL_ADDRESS=" + p.Dev().Address}
	worker := p.Start(node)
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
	t.Run("no result is null", func(t *testing.T) {
		task := run(t, "void", `notify()`).Tasks[0]

		assert.Equal(t, plait.TaskCompleted, task.State)
		assert.JSONEq(t, `null`, string(task.Output))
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
}
