package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// newTeam is a project on `plait dev` whose agent a hands its question to the agent expert.
func newTeam(t *testing.T, expertPlan rig.Text) *rig.Project {
	p := rig.NewProject(t)
	p.Agent("a", "agents: [expert]")
	p.Agent("expert", "{model: rig/expert, joiner: {model: rig/expert-joiner}, builtin: [ask_user]}")
	p.Script("planner", rig.Plan(`expert("look into it")`))
	p.Script("expert", expertPlan)
	p.Script("expert-joiner", rig.Finish("the expert's view"))
	p.Dev()
	return p
}

func TestASubAgentsTokensCountAgainstItsParent(t *testing.T) {
	p := newTeam(t, rig.Plan(`search("x")`))

	result, _ := p.Result("run", "-a", "a", "q")

	requireOK(t, result)
	assert.JSONEq(t, `"the expert's view"`, string(result.Tasks[0].Output))
	assert.Contains(t, p.ModelCalls("expert")[0].Prompt, "look into it")
	assert.Equal(t, 4, result.Usage.ModelCalls)
	assert.Equal(t, 4*rig.InputTokens, result.Usage.InputTokens)

	// The parent's own two calls would fit this budget.
	p.Agent("a", "{agents: [expert], controls: {max_tokens: 300}}")
	result, _ = p.Result("run", "-a", "a", "q")
	assert.Equal(t, plait.CodeTokenLimitExceeded, result.FailureCode)
}

func TestASubAgentsQuestionIsAnsweredThroughItsParent(t *testing.T) {
	p := newTeam(t, rig.Plan(`ask_user("Which colour?")`))
	require.Equal(t, 0, p.Plait("run", "-a", "a", "--id", "r", "--interactive", "--detach", "q").Code)

	ask := untilAsk(p, statusOf(p, "r"))
	assert.Equal(t, "task-1/task-1", ask.Step)
	assert.Equal(t, "Which colour?", ask.Prompt)
	answer := p.Plait("answer", "r", "task-1/task-1", "vermilion")
	require.Equal(t, 0, answer.Code, answer.Stderr)

	result, _ := p.Result("watch", "r")
	requireOK(t, result)
	assert.Contains(t, p.ModelCalls("expert-joiner")[0].Prompt, "vermilion")
}

func TestASubAgentIsCancelledWithItsParent(t *testing.T) {
	p := newTeam(t, rig.Plan(`slow()`))
	gate := p.GatedTool("slow", true)
	require.Equal(t, 0, p.Plait("run", "-a", "a", "--id", "r", "--detach", "q").Code)
	p.Until("the sub-agent's tool to start", gate.Reached)

	require.Equal(t, 0, p.Plait("cancel", "r").Code)

	parent, _ := p.Result("watch", "r")
	assert.Equal(t, plait.StatusCancelled, parent.Status)
	assert.Equal(t, 2, parent.Usage.ModelCalls, "both planners were paid for")
	assert.Equal(t, plait.StatusCancelled, statusOf(p, "r/task-1")().Status)
	p.Until("the call to be dropped", func() bool { return p.ToolCalls("slow")[0].HungUp })
}
