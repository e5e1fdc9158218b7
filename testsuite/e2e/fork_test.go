package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// failingLookUp scripts a run whose first write is sent, and whose second lacks what it needs.
func (p *project) failingLookUp() {
	p.SetTool("look", rig.Tool{Params: []string{"key:string"}, ReadOnly: true, Run: func(_ context.Context, call rig.Call) (any, error) {
		if rig.Arg[string](call, "key") == "bad" {
			return nil, errors.New("there is no such key")
		}
		return "found", nil
	}})
	p.Script("planner", rig.Plan(`send("first")`, `look("bad")`, "send($2)"))
}

func TestForkingFromTheCommandLine(t *testing.T) {
	t.Parallel()
	p := alone(t)
	p.failingLookUp()
	p.exits(0, "run", "-a", "a", "--id", "r", "q")
	fork := []string{"fork", "r", "--id", "f", "--from", "task-2", "--arguments", `{"key": "good"}`}

	assert.Contains(t, p.refuses(plait.CodeInvalidRequest, "fork", "r", "--id", "f"), "task-1 (send), task-2 (look), task-3 (send), plan-1, join-1")
	assert.Contains(t, p.refuses(plait.CodeInvalidRequest, append(fork, "--arguments", `{"key": 7}`)...), "key: string")
	assert.Contains(t, p.refuses(plait.CodeInvalidRequest, append(fork, "--resend", "task-3")...), "task-1 (send)")
	assert.Contains(t, p.exits(2, append(fork, "--arguments", "")...).Stderr, "must be a JSON object")
	assert.Contains(t, p.exits(2, "fork", "nothing", "--from", "task-1").Stderr, "no such run")
	var actions []plait.ForkAction
	for _, step := range printed[plait.ForkPreview](p, append(fork, "--preview")...).Steps {
		actions = append(actions, step.Action)
	}
	assert.Equal(t, []plait.ForkAction{plait.ForkInherit, plait.ForkRerun, plait.ForkSend}, actions)
	assert.Len(t, printed[plait.Result](p, append(fork, "--id", "dry", "--simulate")...).SimulatedWrites, 1)
	require.Equal(t, []string{"first"}, p.texts())

	live := succeeded(t, printed[plait.Result](p, fork...))
	assert.Equal(t, live.Usage, printed[plait.Result](p, fork...).Usage, "the same id is the same run")
	assert.True(t, printed[plait.Result](p, append(fork, "--id", "g")...).Tasks[2].Inherited, "another fork knows what this one sent")
	require.Equal(t, []string{"first", "found"}, p.texts())
	assert.Regexp(t, `(?s)Fork of +r\n.*send\("first"\) inherited`, p.exits(0, "status", "f").Stdout)
	assert.Contains(t, p.exits(0, "fork", "f", "--id", "h", "--from", "join-1").Stderr, `[edited] look("good")`, "no view shows arguments that were never sent")
	assert.Contains(t, p.exits(0, "status", "f").Stdout, `[edited] look("good")`)

	p.Forget()
	for _, id := range []string{"f", "g"} {
		p.exits(0, "freeze", id, "-o", "run.json")
		assert.Equal(t, printed[plait.Result](p, "status", id).Tasks, succeeded(t, printed[plait.Result](p, "replay", "run.json")).Tasks)
	}
	assert.Zero(t, p.Requests())
}

func TestAForkWaitsForItsFamilyAndOutlivesItsSource(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "approval: ask")
	source := p.start(fixed(`echo("`+strings.Repeat("a", 100_000)+`")`, `send("b")`))
	p.asked(source, "task-2")
	assert.Contains(t, p.refuses(plait.CodeInvalidRequest, "fork", source, "--from", "task-1"), "is still open")
	p.exits(0, "cancel", source)

	first := p.start(plait.Request{Fork: &plait.Fork{Run: source, From: "task-2"}, Interactive: true})
	p.asked(first, "task-2")
	assert.Contains(t, p.refuses(plait.CodeInvalidRequest, "fork", source, "--from", "task-1"), first+" is still open")
	p.expire(source, first)
	assert.Equal(t, 1, printed[plait.Pruned](p, "prune", "--yes").Runs)
	p.approve(first, "task-2", nil)
	p.sent(first, "b")

	p.sent(printed[plait.Result](p, "fork", first, "--from", "task-2").RequestID, "b")
	assert.Len(t, p.ToolCalls("echo"), 1)
	assert.Contains(t, p.run(plait.Request{Fork: &plait.Fork{Run: source, From: "task-1"}}).Message, "does not retain")
}

func TestARollbackLetsAForkWriteAgain(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.travel("{}")
	source := succeeded(t, p.run(fixed(`book("flight")`, `book("car")`))).RequestID
	mend := []string{"fork", source, "--from", "task-2", "--arguments", `{"what": "bike"}`}
	p.exits(0, "rollback", printed[plait.Result](p, mend...).RequestID, "--yes")
	require.Equal(t, []string{"bike"}, p.unbooked())
	p.exits(0, "rollback", source, "--yes")
	p.Forget()
	p.exits(0, mend...)
	assert.Len(t, p.ToolCalls("book"), 2)
}

func TestForkingOverHTTPNeedsTheSource(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "context: {user: {type: string}}")
	p.Agent("b", "{}")
	p.Script("planner", rig.Plan(`send("a")`))
	as := p.tokens(map[string]string{
		"shop": "can: [run, read], agents: [a]", "lead": "can: [run, read, approve]",
		"blind": "can: [run]", "viewer": "can: [read]", "other": "can: [run, read, approve], agents: [b, default]",
	})
	source := post(as["shop"], "/v1/runs?wait=true", `{"agent": "a", "input": "q", "context": {"user": "ada"}}`).Result.RequestID
	const fork = `{"fork": {"run": %q, "from": "task-1"%s}%s}`
	for _, path := range []string{"/v1/forks/preview", "/v1/runs"} {
		for _, c := range []struct {
			token, inner, outer string
			status              int
		}{
			{"blind", "", "", 403}, {"viewer", "", "", 403}, {"other", "", "", 404}, {"other", "", `, "agent": "b"`, 404},
			{"shop", `, "resend": ["task-1"]`, "", 403}, {"shop", `, "arguments": {"text": "b"}`, "", 403}, {"shop", "", `, "agent": "b"`, 403},
			{"lead", "", `, "agent": "b"`, 400}, {"lead", "", `, "context": {"user": "bob"}`, 400}, {"lead", `, "form": 1`, "", 400},
		} {
			got := post(as[c.token], path, fork, source, c.inner, c.outer)
			assert.Equal(t, c.status, got.Status, "%s %v: %s", path, c, got.Body)
		}
	}
	var preview plait.ForkPreview
	require.NoError(t, json.Unmarshal([]byte(post(as["shop"], "/v1/forks/preview", fork, source, "", "").Body), &preview))
	assert.Equal(t, plait.ForkInherit, preview.Steps[0].Action)
	forked := succeeded(t, post(as["shop"], "/v1/runs?wait=true", fork, source, "", "").Result)
	assert.Equal(t, []any{source, &plait.Context{"user": "ada"}}, []any{forked.ForkedFrom, forked.Context})
	require.Equal(t, []string{"a"}, p.texts())
	post(as["lead"], "/v1/runs?wait=true", fork, source, `, "resend": ["task-1"]`, "")
	assert.Equal(t, []string{"a", "a"}, p.texts())

	rejected := p.run(plait.Request{Fork: &plait.Fork{Run: source, From: "task-9"}})
	assert.Equal(t, 404, as["other"].Get(runPath(rejected.RequestID)).Status, "its message tells of the source")
}
