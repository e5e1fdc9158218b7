package workflows_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func reviewed(r *rig) *rig {
	r.agent.Controls.Review = new(true)
	return r
}

// review waits for a review, and lists its changes.
func (r *rig) review(step string) string {
	r.Helper()
	var list []string
	for _, change := range r.asked(step).Changes {
		list = append(list, change.Step+string(change.Arguments))
	}
	require.Len(r, r.status().Waiting, 1)
	return strings.Join(list, " ")
}

func TestOneReviewStandsForARoundsApprovals(t *testing.T) {
	bothWays(t, func(r *rig) {
		reviewed(r).agent.Approval = plait.ApprovalAsk
		result := r.succeeds(func() {
			require.Equal(r, `task-2{"x":"b"} task-3.1{"x":3} task-3.2{"x":4} task-4{"x":5} task-5{"x":6}`, r.review("review-1"))
			for payload, reason := range map[string]string{
				`"drop":["task-1"]`:                              "not among the changes",
				`"drop":["task-3.9"]`:                            "not among the changes",
				`"edits":{"task-3":{"x":1}}`:                     "is a loop",
				`"edits":{"task-2":{"x":1},"task-4":{"y":1}}`:    `the edit of task-4: put has no argument "y"`,
				`"edits":{"task-2":null}`:                        "must be a JSON object",
				`"drop":["task-3"],"edits":{"task-3.1":{"x":1}}`: "both dropped and edited",
				`"arguments":{"x":1}`:                            "is a review",
			} {
				r.refused(plait.SignalAnswer, `{"step":"review-1","approve":true,`+payload+`}`, reason)
			}
			r.refused(plait.SignalAnswer, `{"step":"task-2","approve":true}`, "is not waiting")
			r.send(plait.SignalApproval, `{"mode":"auto"}`)
			require.Empty(r, r.put.Calls())
			r.send(plait.SignalAnswer, `{"step":"review-1","approve":true,"drop":["task-3.1","task-4"],"edits":{"task-5":{"x":7}},"reason":"too many"}`)
		})
		require.Equal(r, `"b" 4 7`, sent(r.put))
		require.Equal(r, "completed completed completed failed:denied completed", states(result))
		require.Len(r, result.Decisions, 1)
		require.Equal(r, []string{"task-3.1", "task-4"}, result.Decisions[0].Drop)
		require.JSONEq(r, `{"x":7}`, string(result.Decisions[0].Edits["task-5"]))
		require.Empty(r, result.Warnings)
		require.Contains(r, r.turn(plait.RoleJoiner), "too many")
		require.Contains(r, r.turn(plait.RoleJoiner), `<result>{"x":7}</result>`)
	}, `1. get("b")`, `2. put($1)`, `3. put($item) for $item in [3, 4]`, `4. put(5)`, `5. put(6)`)
}

func TestAReviewWaitsForAllThatCanRunFirst(t *testing.T) {
	r := reviewed(newRig(t, `1. put(1)`, `2. ask_user("which?")`, `3. put($2)`, `4. put(4) if $2 == "no"`))
	r.succeeds(func() {
		r.reaches("waiting waiting planned planned")
		require.Len(t, r.status().Waiting, 1)
		r.answer("task-2", "this")
		require.Equal(t, `task-1{"x":1} task-3{"x":"this"}`, r.review("review-1"))
		r.approve("review-1", true)
	})
	require.Equal(t, `1 "this"`, sent(r.put))
}

func TestAReviewShowsReferencesAndLeavesTheUnknownForLater(t *testing.T) {
	r := reviewed(newRig(t, `1. put([7, 8])`, `2. put("${item} of ${1[0]}") for $item in ["a", "b"]`, `3. put($item) for $item in $1`, `4. get(9)`, `5. put($4)`))
	r.byUpdate = true
	r.succeeds(func() {
		require.Equal(t, `task-1{"x":[7,8]} task-2.1{"x":"a of ${1[0]}"} task-2.2{"x":"b of ${1[0]}"}`, r.review("review-1"))
		ask := r.asked("review-1")
		require.Equal(t, []string{"x"}, ask.Changes[1].References)
		require.Equal(t, []string{"task-1"}, ask.Changes[1].Needs)
		require.Contains(t, ask.Prompt, "task-3 (put) is not listed")
		require.Contains(t, ask.Prompt, "task-5 (put) is not listed")
		r.refused(plait.SignalAnswer, `{"step":"review-1","approve":true,"edits":{"task-2.1":{"x":"c of ${1[0]}"}}}`, "would be sent as text")
		r.send(plait.SignalAnswer, `{"step":"review-1","approve":true,"edits":{"task-2.1":{"x":"a of ${1[0]}"},"task-2.2":{"x":"none"}}}`)
		r.approve("task-3.1", true)
		r.approve("task-3.2", true)
		r.approve("task-5", true)
	})
	require.Equal(t, `[7,8] "a of 7" "none" 7 8 9`, sent(r.put))
}

func TestDroppingAWriteTakesOnlyThoseThatNeedIt(t *testing.T) {
	r := reviewed(newRig(t, `1. put(1)`, `2. put($1)`, `3. put(3)`))
	r.agent.Controls.FailFast = new(true)
	result := r.succeeds(func() {
		r.asked("review-1")
		r.send(plait.SignalAnswer, `{"step":"review-1","approve":true,"drop":["task-1"]}`)
	})
	require.Equal(t, "3", sent(r.put))
	require.Equal(t, []string{"approved but not sent: task-2 (step 1, which it needs, failed)"}, result.Warnings)
}

func TestNothingIsSentWithoutAnApprovedReview(t *testing.T) {
	steps := []string{`1. put(1)`, `2. get(2)`, `3. put($2)`}
	for name, payload := range map[string]string{plait.SignalAnswer: `{"step":"review-1","approve":false}`, plait.SignalApproval: `{"mode":"deny"}`, plait.SignalCancel: `{}`} {
		r := reviewed(newRig(t, steps...))
		result := r.run(func() {
			r.asked("review-1")
			r.send(name, payload)
		})
		require.Empty(t, r.put.Calls())
		require.Empty(t, result.Warnings)
		if name != plait.SignalCancel {
			require.Equal(t, "failed:denied completed failed:denied", states(result))
		}
	}
	r := reviewed(newRig(t, steps...))
	r.request.Interactive, r.request.Approval = false, plait.ApprovalAuto
	require.Equal(t, "failed:approval_required completed skipped", states(r.succeeds(nil)))
}

func TestEachRoundHasItsReviewWithoutWhatWasWrittenAlready(t *testing.T) {
	r := reviewed(newRig(t, `1. put(1)`))
	r.model.Joiner(lines(`3. put($item) for $item in [1, 2]`))
	r.succeeds(func() {
		r.approve("review-1", true)
		require.Equal(t, `task-3.2{"x":2}`, r.review("review-2"))
		r.approve("review-2", true)
	})
	require.Equal(t, "1 2", sent(r.put))
}

func TestASubAgentInheritsTheReview(t *testing.T) {
	r := reviewed(newRig(t, `1. helper("go")`, `2. join()`))
	r.agent.Agents, r.others = []string{"helper"}, []plait.Agent{newAgent("helper")}
	r.model.Planner(lines(`1. put(1)`, `2. put($1)`, `3. put(3)`))
	result := r.succeeds(func() {
		require.Equal(t, `task-1{"input":"go"}`, r.review("review-1"))
		r.approve("review-1", true)
		require.Equal(t, `task-1{"x":1} task-2{"x":"$1"} task-3{"x":3}`, r.review("task-1/review-1"))
		r.send(plait.SignalAnswer, `{"step":"task-1/review-1","approve":true,"drop":["task-1"]}`)
	})
	require.Equal(t, "3", sent(r.put))
	require.Contains(t, result.Warnings[0], "in task-1, approved but not sent: task-2")
}

func TestALargeReviewIsStoredAndOutlastsItsHistory(t *testing.T) {
	big := strings.Repeat("x", 20_000)
	r := reviewed(newRig(t, fmt.Sprintf(`1. put("${item}%s") for $item in [%s0]`, big, strings.Repeat("1, ", 24))))
	r.succeeds(func() {
		first := r.asked("review-1")
		require.True(t, r.status().Truncated)
		require.Len(t, first.Changes, 20)
		require.Equal(t, 5, first.MoreChanges)
		require.Less(t, len(first.Changes[0].Arguments), 400)
		r.continued()
		require.Equal(t, first, r.asked("review-1"))
		r.send(plait.SignalAnswer, `{"step":"review-1","approve":true,"drop":["task-1.25"]}`)
	})
	require.Len(t, r.put.Calls(), 24)
}
