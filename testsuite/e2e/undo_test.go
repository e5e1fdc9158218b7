package e2e

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// travel gives agent a the tool book, which refuses a car. Its undo refuses a tour, and holds a ferry at the gate.
func (p *project) travel(controls string) *rig.Gate {
	gate := rig.NewGate()
	p.Agent("a", fileTools+"\ncontrols: "+controls+"\ntools: {book: {undo: 'unbook($result.id)'}}")
	p.SetTool("book", rig.Tool{Params: []string{"what:string"}, Run: func(_ context.Context, call rig.Call) (any, error) {
		if what := rig.Arg[string](call, "what"); what != "car" {
			return map[string]string{"id": what}, nil
		}
		return nil, errors.New("there are no cars")
	}})
	p.SetTool("unbook", rig.Tool{Params: []string{"id:string"}, Run: func(ctx context.Context, call rig.Call) (any, error) {
		switch rig.Arg[string](call, "id") {
		case "tour":
			return nil, errors.New("it is too late")
		case "ferry":
			return "cancelled", gate.Wait(ctx)
		}
		return "cancelled", nil
	}})
	return gate
}

func (p *project) unbooked() (ids []string) {
	for _, call := range p.ToolCalls("unbook") {
		ids = append(ids, rig.Arg[string](call, "id"))
	}
	return ids
}

func undoStates(undos []plait.Undo) string {
	var list []string
	for _, undo := range undos {
		list = append(list, undo.Step+":"+string(undo.State))
	}
	return strings.Join(list, " ")
}

func TestRollbackSendsEachDeclaredUndoOnce(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.travel("{}")
	id := succeeded(t, p.run(inSession("s", fixed(`book("flight")`, `book("tour")`, `write_file("trip.txt", "x")`, `send("booked")`)))).RequestID
	succeeded(t, p.run(inSession("s", fixed(`book("hotel")`))))

	preview := printed[plait.Rollback](p, "rollback", id)
	assert.Equal(t, "undo-1:pending undo-2:pending undo-1:pending", undoStates(preview.Undos))
	assert.Equal(t, []string{"send"}, preview.Untracked)
	require.Empty(t, p.unbooked())

	one, other := p.Spawn("rollback", id, "--yes"), p.Spawn("rollback", id, "--yes")
	assert.Contains(t, one.Wait().Stdout+other.Wait().Stdout, "it is too late")
	assert.ElementsMatch(t, []string{"hotel", "tour", "flight"}, p.unbooked())
	assert.NoFileExists(t, p.Path("trip.txt"))

	assert.Contains(t, p.exits(1, "rollback", id, "--yes").Stdout, "it failed before, so it is not sent again")
	assert.Len(t, p.unbooked(), 3)
}

func TestARunThatUndidItsWritesReplaysAndLeavesNothingToRollBack(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.travel("{atomic: true}")
	p.Script("planner", rig.Plan(`book($x) for $x in ["flight", "tour"]`, `write_file("trip.txt", "x")`, `book("car")`))
	live := succeeded(t, printed[plait.Result](p, "run", "-a", "a", "a question"))
	require.Equal(t, "undo-2:done undo-1.2:failed undo-1.1:done", undoStates(live.Undos))
	assert.NoFileExists(t, p.Path("trip.txt"))
	left := printed[plait.Rollback](p, "rollback", live.RequestID)
	assert.Equal(t, "undo-1.2:failed", undoStates(left.Undos))
	assert.Empty(t, left.Changes)

	p.exits(0, "freeze", live.RequestID, "-o", "run.json")
	p.Forget()
	for _, flags := range [][]string{nil, {"-a", "a"}} {
		replayed := succeeded(t, printed[plait.Result](p, append([]string{"replay", "run.json"}, flags...)...))
		assert.Equal(t, []any{live.Tasks, live.Undos, live.Warnings}, []any{replayed.Tasks, replayed.Undos, replayed.Warnings})
	}
	assert.Zero(t, p.Requests())
}

func TestAnUndoCutOffByAKillIsNotSentAgain(t *testing.T) {
	t.Parallel()
	p := alone(t)
	gate := p.travel("{atomic: true}")
	p.Script("planner", rig.Plan(`book("flight")`, `book("ferry")`, `book("car")`))
	first := p.Spawn(runOne...)
	p.Until("the undo", gate.Reached)
	first.Kill()
	gate.Open()

	result := succeeded(t, p.exits(0, "watch", "one", "--json").Result())
	assert.Equal(t, "undo-2:unknown undo-1:done", undoStates(result.Undos))
	assert.Contains(t, strings.Join(result.Warnings, "\n"), "task-2 (book) may not have been undone")
	assert.Contains(t, p.exits(1, "rollback", "one", "--yes").Stdout, "is not sent again")
	assert.Equal(t, []string{"ferry", "flight"}, p.unbooked())
}

func TestASubAgentsUndosReplayAndRollBack(t *testing.T) {
	t.Parallel()
	p := alone(t)
	p.travel("{}")
	p.Agent("b", "tools: {book: {undo: 'unbook($result.id)'}}")
	p.Agent("a", "agents: [b]\ntools: {book: {undo: 'unbook($result.id)'}}")
	p.Agent("c", "agents: [b]\ncontrols: {atomic: true}")
	p.Script("planner", rig.ReplyFunc(func(call rig.Call) rig.Reply {
		if strings.Contains(call.Prompt, "a question") {
			return rig.Plan(`b("a room")`, `book("car") after $1`)
		}
		return rig.Plan(`book("hotel")`)
	}))
	loose := succeeded(t, printed[plait.Result](p, "run", "-a", "a", "a question"))
	require.Empty(t, p.unbooked())
	assert.Equal(t, "undo-1/task-1:done", undoStates(printed[plait.Rollback](p, "rollback", loose.RequestID, "--yes").Undos))

	live := succeeded(t, printed[plait.Result](p, "run", "-a", "c", "a question"))
	require.Equal(t, "undo-1/task-1:done", undoStates(live.Undos))
	assert.Empty(t, printed[plait.Rollback](p, "rollback", live.RequestID, "--yes").Undos)
	assert.Equal(t, []string{"hotel", "hotel"}, p.unbooked())
	p.exits(0, "freeze", live.RequestID, "-o", "run.json")
	assert.Equal(t, live.Undos, succeeded(t, printed[plait.Result](p, "replay", "run.json")).Undos)
}

func TestAnUndoThatCouldNotBeSentIsLeftForARollback(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.travel("{}")
	p.Agent("a", "controls: {atomic: true}\nretry: {transport_retries: 0}\ntools: {book: {undo: 'unbook($result.id)'}}")
	p.SetTool("unbook", rig.Tool{Params: []string{"id:string"}, Run: func(context.Context, rig.Call) (any, error) {
		if len(p.unbooked()) == 1 {
			return rig.Refusal(429, "busy", "try later"), nil
		}
		return "cancelled", nil
	}})
	result := succeeded(t, p.run(fixed(`book("flight")`, `book("car")`)))
	require.Equal(t, "undo-1:pending", undoStates(result.Undos))
	assert.Equal(t, "undo-1:done", undoStates(printed[plait.Rollback](p, "rollback", result.RequestID, "--yes").Undos))
	sent := p.ToolCalls("unbook")
	require.Len(t, sent, 2)
	assert.Equal(t, sent[0].Key, sent[1].Key)
}
