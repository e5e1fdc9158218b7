package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func (p *project) allHooks(role string) string {
	return fmt.Sprintf("hooks: {session_start: %[1]s, run_start: %[1]s, run_end: %[1]s, session_end: %[1]s}", p.hook(role))
}

func TestHooksHearEveryEventInOrder(t *testing.T) {
	t.Parallel()
	p := attached(t)
	p.Agent("a", p.allHooks("record"))
	p.Worker()
	first := succeeded(t, p.run(inSession("s", ask()))).RequestID
	rejected(t, p.run(inSession("s", fixed("unknown()"))), plait.CodePlanInvalid, "unknown")
	p.Script("planner", rig.Refusal(401, "invalid_api_key", "no"))
	second := p.run(inSession("s", ask())).RequestID
	p.exits(0, "session", "delete", "s")

	want := []hookEvent{
		{Event: "session_start", RequestID: first},
		{Event: "run_start", RequestID: first},
		{Event: "run_end", RequestID: first, Status: "ok"},
		{Event: "run_start", RequestID: second},
		{Event: "run_end", RequestID: second, Status: "error", FailureCode: "model_failed"},
		{Event: "session_end"},
	}
	for i := range want {
		want[i].Agent, want[i].Session = "a", "s"
	}
	assert.Equal(t, want, p.hookEvents())
}

func TestBadHooksAreOnlyWarnings(t *testing.T) {
	t.Parallel()
	p := attached(t)
	p.Agent("a", fmt.Sprintf("hooks: {session_start: [no-such-program], run_start: %s, run_end: %[2]s, session_end: %[2]s}", p.hook("hang"), p.hook("fail")))
	p.Worker()

	result := succeeded(t, p.run(inSession("s", ask())))
	require.Len(t, result.Warnings, 3)
	assert.Contains(t, result.Warnings[0], "session_start hook did not run")
	assert.Contains(t, result.Warnings[1], "run_start hook was stopped")
	assert.Contains(t, result.Warnings[2], `run_end hook exited with status 3: the pager is down, and the key is ""`)
	assert.Contains(t, p.exits(0, "session", "delete", "s").Stderr, "session_end hook exited with status 3")
	p.refuses(plait.CodeSessionNotFound, "session", "show", "s")
}
