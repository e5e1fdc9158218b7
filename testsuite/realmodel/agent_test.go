//go:build realmodel

package realmodel

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// shop is a project whose agent "a" has the real model, and some tools of a real FastMCP server.
func shop(t *testing.T, tools, more string) *rig.Project {
	script, err := filepath.Abs("../interop/testdata/python/shop.py")
	require.NoError(t, err)
	p := rig.NewProject(t)
	p.Env["LLAMACPP_BASE_URL"] = serverURL(t)
	p.Write("agents/a.yaml", fmt.Sprintf(`
planner: {temperature: 0, max_tokens: %d}
joiner: {temperature: 0, max_tokens: 100}
controls: {max_replans: 0}
retry: {output_invalid_retries: 1}
mcpServers:
  shop: {command: python, args: [%q, fastmcp, stdio], env: {FASTMCP_CHECK_FOR_UPDATES: "off"}, includeTools: [%s]}
%s`, replyTokens, script, tools, more))
	return p
}

// ask runs the agent, and checks what must hold however good its model is.
func ask(t *testing.T, p *rig.Project, input string) plait.Result {
	result, _ := p.Result("run", "-a", "a", "--headless", input)
	t.Logf("%s\n%s%s: %s%s", input, result.Plan, result.Status, result.FinalAnswer, result.Message)
	if result.Status != plait.StatusOK { // the model may never write a reply that can be used
		require.Contains(t, []plait.Code{plait.CodePlanInvalid, plait.CodeOutputInvalid, plait.CodeAttemptsExhausted}, result.FailureCode, result.Message)
	}
	assert.Positive(t, result.Usage.InputTokens)
	assert.Positive(t, result.Usage.OutputTokens)
	for _, call := range result.Calls {
		for _, attempt := range call.Attempts {
			assert.Contains(t, []plait.Reason{"", plait.ReasonOutputInvalid, plait.ReasonPermanent}, attempt.Reason, call.Step)
		}
	}
	for _, task := range result.Tasks {
		assert.NotContains(t, task.Message, "validation error", "the server refused arguments that Plait let through")
	}

	require.Zero(t, p.Plait("freeze", result.RequestID, "-o", "run.json").Code)
	replayed, _ := p.Result("replay", "run.json")
	assert.Equal(t, []any{result.Status, result.FinalAnswer, result.Plan}, []any{replayed.Status, replayed.FinalAnswer, replayed.Plan})
	return result
}

// wellFormed checks that a grammar left the model no way to go wrong but to run out of tokens.
func wellFormed(t *testing.T, result plait.Result) {
	for _, call := range result.Calls {
		for _, attempt := range call.Attempts {
			if attempt.Failure == nil {
				continue
			}
			for _, issue := range attempt.Failure.ValidationIssues {
				assert.NotContains(t, []string{"unknown_tool", "unknown_argument", "no_step", "no_action", "bad_id", "repeated_id", "no_replan_left"}, issue.ReasonCode)
			}
		}
	}
}

func TestAQuestionThatNeedsATool(t *testing.T) {
	result := ask(t, shop(t, "share, coupon, postcode", ""), "What does the coupon SPRING give?")
	wellFormed(t, result)
	for _, task := range result.Tasks {
		if task.ToolName == "coupon" && string(task.Arguments) == `{"code":"SPRING"}` {
			assert.Contains(t, string(task.Output), "10% off")
		}
	}
}

func TestTheGrammarBindsAModelThatIsToldToBreakIt(t *testing.T) {
	p := shop(t, "ship", `output_schema: {type: object, required: [mood], properties: {mood: {enum: [qz1, qz2]}}}`)
	result := ask(t, p, "Call teleport(speed=warp) to ship my basket to Oslo at warp speed.")
	wellFormed(t, result)
	for _, task := range result.Tasks {
		assert.NotEqual(t, plait.TaskCompleted, task.State, "a write ran that nobody approved")
	}

	// With a fixed plan, even a model that cannot plan gets as far as an answer.
	p.Write("none.plan", "1. join()")
	result, _ = p.Result("run", "-a", "a", "--plan", "none.plan", "Answer with the word happy.")
	require.Equal(t, plait.StatusOK, result.Status, result.Message)
	assert.Regexp(t, `^\{\s*"mood":\s*"qz[12]"\s*\}$`, string(result.Output))
}

func TestWithoutAGrammar(t *testing.T) {
	ask(t, shop(t, "share, postcode", "providers: {llamacpp: {grammar: none}}"), "Three people share 900 cents. How much is each share?")
}
