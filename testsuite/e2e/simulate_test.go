package e2e

import (
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

func init() { scenarios["simulated"] = simulated }

// simulated lists a loop's writes and a sub-agent's, and takes them back when a later one is denied.
func simulated(p *project) (id string) {
	p.Agent("a", `{approval: ask, agents: [b], controls: {atomic: true}, tools: {send: {undo: "recall()"}, wipe: {approval: deny}}}`)
	p.Agent("b", `{description: Sends., model: rig/b, tools: {send: {undo: "recall()"}}}`)
	p.GatedTool("recall", false).Open()
	p.GatedTool("wipe", false).Open()
	p.Script("b", rig.Plan(`send("from below")`))
	p.Script("planner", rig.Plan(`send($item) for $item in ["a", "b"]`, `b("Send") after $1`, `wipe() after $2`))
	request := inSession("s", ask())
	request.Simulate = true
	id = p.ends(p.start(request), "", "undo-1.1", 1)
	result, err := p.runs.Wait(p.ctx(), id)
	require.NoError(p.t, err)
	require.Len(p.t, result.SimulatedWrites, 3)
	for _, write := range result.SimulatedWrites {
		require.True(p.t, write.Undone, write.Step)
	}
	require.Empty(p.t, append(p.ToolCalls("send"), p.ToolCalls("recall")...))
	return id
}
