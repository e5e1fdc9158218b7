package workflows_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/engine/protocol"
)

func TestAFiringKeepsItsKeysOverContinueAsNew(t *testing.T) {
	// key is that of a write in the run's first history, or in its second.
	key := func(firing string, version protocol.Version, continues bool) string {
		r := newRig(t, `1. ask_user("a?")`, `2. put($1)`)
		r.onHistory = func() {
			r.env.OnGetVersion("plait", workflow.DefaultVersion, workflow.Version(protocol.LatestVersion)).Return(workflow.Version(version)).Maybe()
		}
		r.onWorkflow = func(ctx workflow.Context) {
			if info := workflow.GetInfo(ctx); r.histories == 1 && firing != "" { // the next history has no schedule
				info.CronSchedule, info.OriginalRunID = "@daily", firing
			}
		}
		result := r.succeeds(func() {
			if r.asked("task-1"); continues {
				r.continued()
			}
			r.answer("task-1", "a")
		})
		if continues {
			require.Len(t, result.Warnings, 1)
			require.Contains(t, result.Warnings[0], "ends a cron schedule")
		}
		return r.put.Calls()[0].IdempotencyKey
	}
	plain, monday := key("", protocol.LatestVersion, false), key("monday", protocol.LatestVersion, false)
	require.NotEqual(t, plain, monday)
	require.NotEqual(t, monday, key("tuesday", protocol.LatestVersion, false))
	require.Equal(t, monday, key("monday", protocol.LatestVersion, true))
	require.Equal(t, plain, key("monday", protocol.VersionServe, false), "a run in flight keeps the keys that it has")
}
