package e2e

import (
	"maps"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func init() { maps.Copy(scenarios, roundScenarios) }

// roundScenarios are the scenarios of conversations, and of what runs share: limits and sessions.
var roundScenarios = map[string]func(p *project) (id string){
	"greeting": func(p *project) string {
		p.Agent("a", "joiner: null")
		p.Script("planner", rig.Finish("Hello."))
		return p.ends(p.start(ask()), "", "join-1", 0)
	},
	"conversation": func(p *project) string {
		p.Agent("a", "joiner: null")
		p.Script("planner", rig.Plan(`search("a")`), rig.PlanFrom(3, "send($1)"), rig.Finish(rig.Answer))
		return p.sent(p.start(ask()), "<a>")
	},
	"pipeline": func(p *project) string {
		steps := []string{`search($x) for $x in ["a", "b"]`, "echo($y) for $y in $1", "broken()", "send(first($3, $2[1])) if failed($3)"}
		return p.sent(p.start(fixed(steps...)), "<b>")
	},
	"streamed-answer": func(p *project) string {
		rest := rig.NewGate()
		p.Script("joiner", rig.Say(rig.Text("Action: Finish(It was sent "), rest, rig.Text("today.)")))
		id := p.start(streamed(ask()))
		p.events(id, 0).reach(starter.EventAnswerDelta)
		rest.Open()
		return p.ends(id, "", "join-1", 1)
	},
	"shared-limits": func(p *project) string {
		p.Agent("a", "{agents: [clerk], controls: {concurrency: 2, max_tasks: 7}}")
		p.Agent("clerk", "")
		p.Script("planner", rig.Plan(`search("a")`, `search("b")`, `search("c")`))
		request := fixed(`clerk($x) for $x in ["one", "two"]`)
		request.Interactive = false
		id := p.start(request)
		p.wait(id)
		require.Len(p.t, p.ToolCalls("search"), 3, "the tasks that are left suffice for one sub-agent")
		return id
	},
	"cost-limit": func(p *project) string {
		p.Agent("a", "{prices: {rig/planner: {input: 100000, output: 1}, rig/joiner: {input: 1, output: 1}}, controls: {max_cost_usd: 1}}")
		return p.ends(p.start(ask()), plait.CodeCostLimitExceeded, "join-1", 0)
	},
	"session-line": func(p *project) string {
		p.Agent("a", "builtin: [ask_user]")
		holder := p.start(inSession("s", fixed(`ask_user("Go on?")`)))
		p.asked(holder, "task-1")
		id := p.start(ifBusy(plait.IfBusyWait, "next"))
		p.answer(holder, "task-1", "yes")
		return p.ends(id, "", "plan-1", 1)
	},
}
