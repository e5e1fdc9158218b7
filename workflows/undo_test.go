package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite"
)

// atomic makes put a write that unput undoes, in every agent. put refuses "bad", and returns {"id": x}.
func (r *rig) atomic() (unput *testsuite.Tool) {
	unput = testsuite.NewTool("unput", plait.EffectWrite, "x").Does(echo)
	r.tools, r.agent.Controls.Atomic = append(r.tools, unput), new(true)
	declare := func(agent *plait.Agent) {
		agent.GoTools, agent.Tools = append(agent.GoTools, "unput"), map[string]plait.ToolSettings{"put": {Undo: "unput($result.id)"}}
	}
	declare(&r.agent)
	for i := range r.others {
		declare(&r.others[i])
	}
	r.put.Does(func(ctx context.Context, arguments json.RawMessage) (any, error) {
		switch x, _ := echo(ctx, arguments); string(x.(json.RawMessage)) {
		case `"bad"`:
			return nil, errors.New("refused")
		case `"lost"`:
			return nil, &plait.TransportError{}
		default:
			return map[string]any{"id": x}, nil
		}
	})
	return unput
}

func undos(result plait.Result) string {
	var list []string
	for _, undo := range result.Undos {
		list = append(list, undo.Step+":"+string(undo.State))
	}
	return strings.Join(list, " ")
}

func TestAFailedWriteUndoesItsRoundAndNoOther(t *testing.T) {
	r := replanning(t, `1. put(0)`, lines(`3. put(1)`, `4. put($x) for $x in [2, 3, "bad", 4]`, `5. put(5) if failed($4)`, `6. get(6)`), lines(`8. put(1)`, `9. put(0)`))
	unput := r.atomic()
	result := r.succeeds(nil)
	require.Equal(t, "completed completed completed skipped completed completed failed:duplicate_write", states(result))
	require.Equal(t, `0 1 2 3 "bad" 1`, sent(r.put), "an undone write may be made again, and one that stands may not")
	require.Equal(t, "3 2 1 1", sent(unput))
	require.Equal(t, "undo-8:done undo-4.2:done undo-4.1:done undo-3:done", undos(result))
	require.Equal(t, []bool{false, true, true}, []bool{result.Tasks[0].Undone, result.Tasks[1].Undone, result.Tasks[2].Undone})
	require.Equal(t, []int{0, 1}, result.Tasks[2].Loop.Undone)
	require.Empty(t, result.Warnings)
	require.NotEqual(t, unput.Calls()[2].IdempotencyKey, unput.Calls()[3].IdempotencyKey)
	require.Equal(t, 2, strings.Count(fmt.Sprint(r.model.Requests(plait.RoleJoiner)[1].Messages), "Undone: "))
}

func TestWhatFellsARound(t *testing.T) {
	for name, c := range map[string]struct{ steps, put, unput string }{
		"a false condition does not":   {`2. put(2) if $1.id == 0`, "1", ""},
		"a read that fails does not":   {`2. get("bad")`, "1", ""},
		"a write that lacks its input": {lines(`2. get("bad")`, `3. put($2)`, `4. put(4)`), "1", "1"},
		"a list with gaps":             {lines(`2. get($x) for $x in [2, "bad"]`, `3. put($x) for $x in $2`), "1", "1"},
		"bad arguments":                {`2. put($1.nothing)`, "1", "1"},
		"a write of another source":    {lines(`2. put("bad")`, `3. score(3)`), `1 "bad"`, "1"},
		"a failure that finish meets":  {lines(`2. put("bad")`, `3. finish(first($2, "fine"))`), `1 "bad"`, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			unput, score := r.atomic(), r.foreign(plait.EffectWrite)
			r.get.Does(func(ctx context.Context, arguments json.RawMessage) (any, error) {
				if strings.Contains(string(arguments), "bad") {
					return nil, errors.New("refused")
				}
				return echo(ctx, arguments)
			})
			r.request.Plan = lines(`1. put(1)`, c.steps)
			require.Equal(t, "the answer", r.succeeds(nil).FinalAnswer)
			require.Equal(t, []string{c.put, c.unput, ""}, []string{sent(r.put), sent(unput), sent(score)})
		})
	}
}

func TestADeniedWriteUndoesItsRoundWithoutAsking(t *testing.T) {
	r := newRig(t, `1. put($x) for $x in [1, 2, 3]`)
	unput := r.atomic()
	r.agent.Approval = plait.ApprovalAsk
	r.succeeds(func() {
		r.approve("task-1.1", true)
		r.approve("task-1.3", true)
		r.approve("task-1.2", false)
	})
	require.Equal(t, []string{"1", "1"}, []string{sent(r.put), sent(unput)})
}

func TestAnUndoGetsTheArgumentsThatWereSent(t *testing.T) {
	r := newRig(t, `1. put("lost")`, `2. put("bad")`)
	unput := r.atomic()
	r.agent.Tools["put"] = plait.ToolSettings{Undo: `unput([$args.x, "id ${result.id}"])`}
	result := r.succeeds(func() {
		r.asked("task-1")
		r.send(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":1,"arguments":{"x":7}}`)
	})
	require.Equal(t, `[7,"id 7"]`, sent(unput))
	require.Empty(t, result.Warnings)
}

func TestWhatCannotBeUndoneIsSaid(t *testing.T) {
	for name, c := range map[string]struct {
		setUp                 func(r *rig, unput *testsuite.Tool)
		last, sent, undos, is string
	}{
		"an unknown write": {func(*rig, *testsuite.Tool) {}, "lost", "2 1", "undo-3:impossible undo-2:done undo-1:done", "task-3 (put) was not undone: the write may or may not"},
		"a refused undo": {func(_ *rig, unput *testsuite.Tool) { unput.Returns(errors.New("too late"), 1) },
			"bad", "2 1", "undo-2:failed undo-1:done", "task-2 (put) was not undone, as undo-2 failed: too late"},
		"an unanswered undo, though idempotent": {func(_ *rig, unput *testsuite.Tool) {
			unput.ToolSpec.Effect = plait.EffectIdempotent
			unput.Returns(&plait.TransportError{}, 1)
		}, "bad", "2 1", "undo-2:unknown undo-1:done", "task-2 (put) may not have been undone"},
		"an undo that never left": {func(r *rig, unput *testsuite.Tool) {
			r.agent.Retry.TransportRetries = new(1)
			unput.Returns(&plait.TransportError{NotSent: true}, &plait.TransportError{NotSent: true}, 1)
		}, "bad", "2 2 1", "undo-2:pending undo-1:done", "`plait rollback` can send it later"},
		"a result that lacks the field": {func(r *rig, _ *testsuite.Tool) { r.put.Returns(map[string]int{"id": 1}, "done", errors.New("no")) },
			"bad", "1", "undo-2:impossible undo-1:done", "its undo cannot be made: $result"},
	} {
		t.Run(name, func(t *testing.T) {
			r := replanning(t, lines(`1. put(1)`, `2. put(2)`, `3. put("`+c.last+`")`))
			unput := r.atomic()
			c.setUp(r, unput)
			result := r.succeeds(nil)
			require.Equal(t, []string{c.sent, c.undos}, []string{sent(unput), undos(result)})
			require.Len(t, result.Warnings, 1)
			require.Contains(t, result.Warnings[0], c.is)
			require.Contains(t, r.turn(plait.RoleJoiner), "may still be in effect, which the answer must say: "+result.Undos[0].Write)
		})
	}
}

func TestARunThatEndsWithNoAnswerUndoesEveryRound(t *testing.T) {
	for code, end := range map[plait.Code]func(*rig){
		plait.CodeCancelled:  func(r *rig) { r.env.CancelWorkflow() },
		plait.CodeRunTimeout: func(*rig) {},
		plait.CodeTaskFailed: func(r *rig) { r.approve("task-6", false) },
	} {
		t.Run(string(code), func(t *testing.T) {
			r := replanning(t, lines(`1. put(1)`, `2. unput(0)`), lines(`4. put(2)`, `5. put(3)`, `6. unput(9)`))
			unput := r.atomic()
			r.request.Interactive, r.agent.Controls.FailFast, r.agent.Controls.TimeoutSeconds = true, new(true), new(3600)
			r.agent.Tools["unput"] = plait.ToolSettings{Approval: plait.ApprovalAsk}
			result := r.fails(code, func() {
				r.approve("task-2", true)
				r.asked("task-6")
				end(r)
			})
			require.Equal(t, "0 3 2 1", sent(unput))
			require.Equal(t, []string{"task-2 (unput) was not undone: unput has no undo"}, result.Warnings)
			require.Len(t, r.model.Requests(plait.RoleJoiner), 1)
		})
	}
}

func TestAnUndoOutlastsACancelAndItsHistory(t *testing.T) {
	for _, ending := range []bool{false, true} {
		t.Run(fmt.Sprint("cancelled ", ending), func(t *testing.T) {
			r := newRig(t, `1. put($x) for $x in [1, 2, 3]`, `2. put("bad")`)
			unput, stall := r.atomic(), r.stall()
			unput.Does(stall.tool)
			result := r.run(func() {
				stall.reached(1)
				if ending {
					r.send(plait.SignalCancel, `{"reason":"enough"}`)
				}
				r.lengthen(4000)
				stall.release()
			})
			require.Equal(t, 2, r.histories)
			require.Equal(t, "3 2 1", sent(unput))
			require.Equal(t, "undo-1.3:done undo-1.2:done undo-1.1:done", undos(result))
			require.Equal(t, ending, result.Status == plait.StatusCancelled && strings.Contains(result.Message, "enough"))
			require.Equal(t, !ending, result.Status == plait.StatusOK)
		})
	}
}

func TestAnActivityUndoesAndIsUndone(t *testing.T) {
	r := replanning(t, lines(`1. put(1)`, `2. score(2)`, `3. put("bad")`))
	unput, score := r.atomic(), r.foreign(plait.EffectWrite)
	r.agent.Tools = map[string]plait.ToolSettings{"put": {Undo: "score($result.id)"}, "score": {Undo: "unput($result)"}}
	require.Equal(t, "undo-2:done undo-1:done", undos(r.succeeds(nil)))
	require.Equal(t, []string{"2", "2 1"}, []string{sent(unput), sent(score)})
}

func TestAFileToolHasItsUndoAlready(t *testing.T) {
	r := replanning(t, `1. write_file("a", "kept")`, lines(`3. edit_file("a", "kept", "changed")`, `4. write_file("d/b", "new")`, `5. delete_file("a")`, `6. put("bad")`),
		lines(`8. read_file("a")`, `9. list_files("**")`))
	r.atomic()
	r.agent.Builtin = []string{"write_file", "edit_file", "delete_file", "read_file", "list_files"}
	result := r.succeeds(nil)
	require.Equal(t, "undo-5:done undo-4:done undo-3:done", undos(result))
	require.Equal(t, `"kept" ["a"]`, fmt.Sprintf("%s %s", result.Tasks[5].Output, result.Tasks[6].Output))
}

func TestASubAgentsWritesFallWithItsParents(t *testing.T) {
	for name, c := range map[string]struct {
		declared, below, states, unput, undos string
	}{
		"a later write fails":  {"", lines(`1. put(2)`, `2. put(3)`), "completed completed failed:tool_error completed", "3 2 1", "undo-2/task-2:done undo-2/task-1:done undo-1:done"},
		"its own write fails":  {"", lines(`1. put(2)`, `2. put("bad")`), "completed failed:tool_error skipped completed", "2 1", "undo-2/task-1:done undo-1:done"},
		"its call has an undo": {`unput($args.input)`, `1. put(2)`, "completed completed failed:tool_error completed", `"go" 1`, "undo-2:done undo-1:done"},
	} {
		t.Run(name, func(t *testing.T) {
			r := helped(t, map[string][]string{
				"run": {lines(`1. put(1)`, `2. helper("go")`, `3. put("bad")`), `5. helper("go")`}, "run/task-2": {c.below}, "run/task-5": {`1. put(2)`},
			})
			unput := r.atomic()
			r.agent.Tools["helper"] = plait.ToolSettings{Undo: c.declared}
			result := r.succeeds(nil)
			require.Equal(t, []string{c.states, c.unput, c.undos}, []string{states(result), sent(unput), undos(result)})
			require.True(t, result.Tasks[1].Undone)
			require.True(t, strings.HasSuffix(sent(r.put), " 2"), "what was undone is no duplicate")
		})
	}
}

func TestACancelledSubAgentUndoesItsOwnWritesFirst(t *testing.T) {
	r := helped(t, map[string][]string{"run": {lines(`1. put(1)`, `2. helper("go")`)}, "run/task-2": {lines(`1. put(2)`, `2. ask_user("well?") after $1`)}})
	unput := r.atomic()
	r.request.Interactive = true
	result := r.fails(plait.CodeCancelled, func() {
		r.asked("task-2/task-2")
		r.send(plait.SignalCancel, `{}`)
	})
	require.Equal(t, []string{"2 1", "undo-2/task-1:done undo-1:done"}, []string{sent(unput), undos(result)})
	require.Empty(t, result.Warnings)
}

func TestOnlyTheLastWriteMayLackAnUndo(t *testing.T) {
	r := newRig(t)
	r.atomic()
	r.request.Plan = lines(`1. unput(1)`, `2. put(2)`)
	require.Contains(t, r.fails(plait.CodePlanInvalid, nil).Message, "unput cannot be undone, and step 2")

	for above, want := range map[string]string{`1. helper("go")`: "9", lines(`1. helper("go")`, `2. put(1)`): ""} {
		r = helped(t, map[string][]string{"run": {above}, "run/task-1": {`1. unput(9)`}})
		unput := r.atomic()
		r.succeeds(nil)
		require.Equal(t, want, sent(unput), above)
	}
}

func TestTheJournalTellsOfUndos(t *testing.T) {
	r := replanning(t, lines(`1. put(1)`, `2. put("bad")`))
	r.atomic()
	r.succeeds(nil)
	var page journal.Page
	value, err := r.env.QueryWorkflow(protocol.QueryJournal, 0)
	require.NoError(t, errors.Join(err, value.Get(&page)))
	var told []string
	for _, event := range page.Events {
		if event.Kind == journal.Undo || event.Step == "join-1" && event.State == "" {
			told = append(told, event.Step+":"+event.State)
		}
	}
	require.Equal(t, "undo-1:pending undo-1:running undo-1:done join-1:", strings.Join(told, " "))
}
