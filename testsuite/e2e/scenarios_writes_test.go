package e2e

import (
	"encoding/json"
	"maps"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func init() { maps.Copy(scenarios, writeScenarios) }

// writeScenarios are the scenarios of what guards a write: the book, decisions, reviews and undos.
var writeScenarios = map[string]func(p *project) (id string){
	"duplicate-write": func(p *project) string {
		p.Script("planner", rig.Plan(`send("a")`), rig.PlanFrom(3, `send("a")`), rig.PlanFrom(5, `send("a") again`))
		p.Script("joiner", rig.Replan("once more"), rig.Replan("on purpose"), rig.Finish(rig.Answer))
		id := p.ends(p.start(ask()), "", "task-5", 1)
		require.Equal(p.t, plait.CodeDuplicateWrite, p.wait(id).Tasks[1].FailureCode)
		require.Len(p.t, p.ToolCalls("send"), 2)
		return id
	},
	"edited-approval": func(p *project) string {
		p.Agent("a", "{approval: ask, hooks: {waiting: "+p.hook("record")+"}}")
		p.Write(childLog, "")
		id := p.start(fixed(`send("planned")`))
		p.Until("the page", func() bool { return len(p.hookEvents()) == 1 })
		p.approve(id, "task-1", &plait.Amendment{Arguments: []byte(`{"text": "edited"}`)})
		return p.sent(id, "edited")
	},
	"ask-if": func(p *project) string {
		p.Agent("a", `{agents: [clerk], tools: {send: {ask_if: "count > 1"}}}`)
		p.Agent("clerk", `tools: {send: {ask_if: "count > 1"}}`)
		p.Script("planner", rig.Plan(`send("below")`))
		id := p.start(fixed(`send("above")`, `clerk("Send it.") after $1`))
		p.approve(id, "task-2/task-1", nil)
		return p.sent(id, "above", "below")
	},
	"review": func(p *project) string {
		p.Agent("a", "controls: {review: true}")
		id := p.start(fixed(`search("a")`, `send($x) for $x in [$1, "dropped", "planned"]`))
		edits := map[string]json.RawMessage{"task-2.3": []byte(`{"text": "edited"}`)}
		p.approve(id, "review-1", &plait.Amendment{Drop: []string{"task-2.2"}, Edits: edits})
		return p.sent(id, "<a>", "edited")
	},
	"fork": func(p *project) string {
		source := p.sent(p.start(fixed(`search("a")`, `search("b")`, `send($x) for $x in [$1, $2]`)), "<a>", "<b>")
		p.Script("planner", rig.PlanFrom(5, `send("<a>")`))
		p.Script("joiner", rig.Replan("once more"), rig.Finish(rig.Answer))
		id := p.start(plait.Request{Fork: &plait.Fork{Run: source, From: "task-2", Arguments: []byte(`{"query": "c"}`)}, Interactive: true})
		p.approve(id, "task-3.2", nil)
		require.Equal(p.t, plait.CodeDuplicateWrite, p.wait(id).Tasks[3].FailureCode)
		return p.sent(id, "<a>", "<b>", "<c>")
	},
	"simulate": func(p *project) string {
		p.Agent("a", "{agents: [clerk], controls: {review: true}}")
		p.Agent("clerk", "approval: ask")
		p.Script("planner", rig.Plan(`send("below")`))
		request := fixed(`search("a")`, `send($x) for $x in [$1, "b"]`, `clerk("Send it.") after $2`)
		request.Simulate = true
		id := p.start(request)
		require.Len(p.t, succeeded(p.t, p.wait(id)).SimulatedWrites, 3)
		require.Empty(p.t, p.ToolCalls("send"))
		return id
	},
	"atomic-round": func(p *project) string {
		p.travel("{atomic: true}")
		id := p.start(fixed(`book($x) for $x in ["flight", "hotel"]`, `book("car")`))
		require.Equal(p.t, "undo-1.2:done undo-1.1:done", undoStates(p.wait(id).Undos))
		return id
	},
	"atomic-cancel": func(p *project) string {
		p.travel("{atomic: true}")
		stuck := p.GatedTool("stuck", true)
		id := p.start(fixed(`book("flight")`, "stuck() after $1"))
		p.Until("the read", stuck.Reached)
		p.signal(id, plait.SignalCancel, plait.CancelSignal{})
		return p.ends(id, plait.CodeCancelled, "undo-1", 1)
	},
}

func (p *project) approve(id, step string, amendment *plait.Amendment) {
	p.t.Helper()
	signal := plait.AnswerSignal{Step: step, AskID: p.asked(id, step).AskID, Approve: new(true), By: "ops", Amendment: amendment}
	require.NoError(p.t, p.runs.Answer(p.ctx(), id, signal))
}

// sent checks that a run succeeds, and what the tool send was given.
func (p *project) sent(id string, texts ...string) string {
	p.t.Helper()
	succeeded(p.t, p.wait(id))
	require.Equal(p.t, texts, p.texts())
	return id
}

func (p *project) texts() (sent []string) {
	for _, call := range p.ToolCalls("send") {
		sent = append(sent, rig.Arg[string](call, "text"))
	}
	return sent
}
