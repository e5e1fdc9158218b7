package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestAFrozenRunReplaysWithNoCall(t *testing.T) {
	t.Parallel()
	p := served(t)
	live := succeeded(t, printed[plait.Result](p, "run", "-a", "a", "a question"))
	p.exits(0, "freeze", live.RequestID, "-o", "run.json")
	p.Forget()

	replayed := succeeded(t, printed[plait.Result](p, "replay", "run.json"))
	assert.Equal(t, live.Tasks, replayed.Tasks)
	assert.Equal(t, live.Usage, replayed.Usage)

	frozen := func(id func(line string) string) rig.Exit {
		fields := `"protocol_version":"plait.frozen.v1","recording_sha256":"` + jsonx.SHA256(p.Read("run.json")) + `","request":{"agent":"a","input":"a question"}`
		command := p.Command("frozen", "--recording", "run.json")
		command.Stdin = strings.NewReader(`{` + fields + `,"request_id":"` + id(`{`+fields+`}`) + "\"}\n")
		return p.Start(command).Wait()
	}
	first := frozen(jsonx.SHA256[string])
	assert.Equal(t, rig.Answer, first.Result().FinalAnswer)
	assert.Equal(t, first.Stdout, frozen(jsonx.SHA256[string]).Stdout)
	refused := frozen(func(string) string { return strings.Repeat("0", 64) })
	assert.Equal(t, 2, refused.Code)
	assert.Equal(t, plait.CodeRequestIDMismatch, refused.Result().FailureCode)

	p.Agent("a", "instructions: Answer in French.")
	assert.Contains(t, p.exits(1, "replay", "run.json", "-a", "a").Stderr, "Answer in French.")
	assert.Zero(t, p.Requests())
}

func TestAnEvaluationResumesAfterAKill(t *testing.T) {
	t.Parallel()
	p := alone(t)
	p.Write("rows.csv", "question,answer\nfirst?,"+rig.Answer+"\nsecond?,something else\n")
	gate := rig.NewGate()
	p.Script("joiner", rig.Finish(rig.Answer), rig.Say(gate, rig.Finish(rig.Answer)))
	eval := []string{"eval", "rows.csv", "-a", "a", "--concurrency", "1"}
	killed := p.Spawn(eval...)
	p.Until("the second row is being answered", gate.Reached)
	killed.Kill()
	gate.Open()

	var report struct{ Total, Correct, Wrong, Resumed int }
	require.NoError(t, json.Unmarshal([]byte(p.exits(0, append(eval, "--json", "--min-accuracy", "50%")...).Stdout), &report))
	assert.Equal(t, []int{2, 1, 1, 2}, []int{report.Total, report.Correct, report.Wrong, report.Resumed})
	p.exits(1, append(eval, "--min-accuracy", "51%")...)
	assert.Len(t, p.ModelCalls("planner"), 2)
}
