package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestAReplayGatesOnWritesInPlainWords(t *testing.T) {
	t.Parallel()
	const sends = `send($item) for $item in ["a", "b"]`
	p := served(t)
	p.Script("planner", rig.Plan(sends))
	id := strings.ToLower(t.Name())
	p.exits(0, "run", "-a", "a", "--id", id, "--simulate", "a question")
	p.exits(0, "freeze", id, "-o", "run.json")
	replay := func(code int, flags ...string) string {
		said := p.exits(code, append([]string{"replay", "run.json", "-a", "a", "--model", "rig/new"}, flags...)...).Stderr
		assert.NotRegexp(t, `"level"|worker's log`, said)
		return said
	}
	p.Script("new", rig.Plan(`search("more")`, sends), rig.Finish(rig.Answer))
	replay(0, "--expect", "writes")
	p.Script("new", rig.Plan(`search("more")`, sends), rig.Finish(rig.Answer))
	assert.Contains(t, replay(1), "--expect writes")

	for code, flags := range [][]string{nil, {"--expect", "writes"}} {
		p.Script("new", rig.Plan(`send("b")`), rig.Finish(rig.Answer))
		assert.Contains(t, replay(code, flags...), `missing: send(text="a")`)
	}

	p.Script("new", rig.Refusal(401, "invalid_api_key", "that key has expired"))
	said := replay(1, "--expect", "writes")
	assert.Regexp(t, "warning: plan-1: model call failed: .*that key has expired", said)
	assert.NotContains(t, said, "missing")
	assert.Empty(t, p.ToolCalls("send"))
}

func TestAnEvaluationWarnsOfRealWritesAndSkipsImpossibleOnes(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Script("planner", rig.Plan(`send("a")`))
	p.Write("rows.jsonl", `{"question": "x", "writes": [{"tool": "sned"}]}
{"question": "y", "writes": [{"tool": "send", "arguments": {"text": "a"}}]}`)
	eval := []string{"eval", "rows.jsonl", "-a", "a", "--min-accuracy", "100%"}
	assert.Contains(t, p.exits(2, eval...).Stderr, `did you mean "send"?`)

	eval = append(eval, "--skip-bad-rows")
	simulated := p.exits(0, append(eval, "--simulate")...)
	assert.Contains(t, simulated.Stdout, "1 bad row")
	assert.NotContains(t, simulated.Stderr, "warning")
	assert.Empty(t, p.ToolCalls("send"))
	assert.Contains(t, p.exits(0, eval...).Stderr, "can really write, with send")
	assert.Len(t, p.ToolCalls("send"), 1)
}
