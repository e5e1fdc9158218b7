package recording_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/runtime/recording"
	"github.com/plait-run/plait/testsuite"
)

var capture = flag.String("capture", "", "write a new recording of the refund run to this file")

// refund is the run in testdata: a repair, a retry, a replan, a question and an approval.
func refund(l *live) {
	l.id, l.request.Input, l.agent = "ticket-42", "Refund order 7", refundAgent()
	l.tool("order", plait.EffectRead, "id").Returns(unreached, map[string]any{"customer": "Zoë", "total": 42.5})
	l.tool("refund", plait.EffectWrite, "id", "amount").Returns("refunded")
	l.model.Planner("1. orders(7)", plan("order(7)", `ask_user("Refund in full?")`), "4. refund(7, $1.total)").
		Joiner(replan, "Thought: done.\nAction: Finish(Zoë got 42.50 back.)")
	l.decide(func(plait.Ask) plait.Decision { return plait.Decision{Proceed: true, Answer: "yes"} })
}

func refundAgent() plait.Agent {
	return plait.Agent{Name: "a", Model: "test/main", Instructions: "Be brief.", Builtin: []string{"ask_user"}, GoTools: []string{"order", "refund"}}
}

// A new format gets a new file in testdata. The files already there never change.
func TestCaptureARecording(t *testing.T) {
	if *capture == "" {
		t.Skip("run with -capture FILE")
	}
	l := newLive(t)
	refund(l)
	l.run()
	var out bytes.Buffer
	require.NoError(t, json.Indent(&out, l.freeze(), "", "  "))
	require.NoError(t, os.WriteFile(*capture, append(out.Bytes(), '\n'), 0o644))
}

func version1(t testing.TB) []byte {
	frozen, err := os.ReadFile("testdata/v1.json")
	require.NoError(t, err)
	return frozen
}

func TestFormatVersion1StillReplays(t *testing.T) {
	for name, frozen := range map[string][]byte{
		"as written":                  version1(t),
		"saved by an ASCII-only tool": bytes.ReplaceAll(version1(t), []byte("ë"), []byte(`\u00eb`)),
		"saved on Windows":            append([]byte("\uFEFF"), bytes.ReplaceAll(version1(t), []byte("\n"), []byte("\r\n"))...),
	} {
		result := replay(t, frozen, testsuite.ReplayOptions{})
		require.Equal(t, "Zoë got 42.50 back.", result.FinalAnswer, "%s: %s", name, result.Message)
		require.Equal(t, []int{1, 5, 4}, []int{result.Replans, result.Usage.ModelCalls, result.Usage.ToolCalls})
		require.Empty(t, result.Warnings)
	}
}

func TestAReplayFailsClosed(t *testing.T) {
	type rec = recording.Recording
	for _, c := range []struct {
		change func(*rec)
		code   plait.Code
		want   string
	}{
		{func(r *rec) { r.Responses = r.Responses[:4] }, plait.CodeModelReplayExhausted, "join-2 calls the joiner"},
		{func(r *rec) { r.Responses = append(r.Responses, r.Responses[0]) }, plait.CodeModelReplayUnused, "plan-1"},
		{func(r *rec) { r.Request.Mode = plait.ModePlan }, plait.CodeModelReplayUnused, "join-1, join-2, replan-2"},
		{func(r *rec) { r.Request.Input = "Refund order 8" }, plait.CodeModelPromptMismatch, "- Request: Refund order 7\n+ Request: Refund order 8"},
		{func(r *rec) { r.Responses[0].Messages, r.Responses[0].PromptSHA256 = nil, "" }, plait.CodeModelPromptMismatch, "the recorded one 0"},
		{func(r *rec) { r.Request.Input += strings.Repeat("\nand", 9) }, plait.CodeModelPromptMismatch, "+ … 3 more lines"},
		{func(r *rec) { r.Tools[1].Cases[0].Output = []byte(`"declined"`) }, plait.CodeModelPromptMismatch, "the prompt of join-2"},
		{func(r *rec) { r.Responses[0].PromptSHA256 = "0" }, plait.CodeModelPromptMismatch, "prompt_sha256 has been edited"},
		{func(r *rec) { r.Tools = nil }, plait.CodeToolReplayMiss, "no call of that tool"},
		{func(r *rec) { r.Tools[0].Cases = r.Tools[0].Cases[:1] }, plait.CodeToolReplayMiss, "more often"},
		{func(r *rec) { r.Tools[1].Cases[0].Arguments = []byte(`{"id": 8}`) }, plait.CodeToolReplayMiss, `task-4 calls it with {"id":8}`},
		{func(r *rec) { r.Decisions = nil }, plait.CodeToolReplayMiss, "decision that is not in the recording"},
		{func(r *rec) { r.Responses[1].Response = "edited" }, plait.CodeRecordingInvalid, "responses[1]: response does not match"},
		{func(r *rec) { r.Responses[1].Channel = "oracle" }, plait.CodeRecordingInvalid, "channel must be"},
		{func(r *rec) { r.Tools[1].Cases[0].Output = nil }, plait.CodeRecordingInvalid, "tools[1].cases[0]"},
		{func(r *rec) { r.SchemaVersion = recording.SchemaVersion + 1 }, plait.CodeRecordingInvalid, "upgrade Plait"},
		{func(r *rec) { r.Agent = nil }, plait.CodeRecordingInvalid, "agent: it is missing"},
		{func(r *rec) { r.Agent.Controls.Concurrency = 0 }, plait.CodeRecordingInvalid, "out of range"},
		{func(r *rec) { r.Agent.Prompts = "{{" }, plait.CodeRecordingInvalid, "parsing the prompts"},
		{func(r *rec) { r.SubAgents = map[string]*rec{"task-1": nil} }, plait.CodeRecordingInvalid, "sub_agents.task-1"},
		{func(r *rec) { r.Request.Pins.SpecDigest = "other" }, plait.CodeSpecChanged, "spec_digest"},
	} {
		t.Run(c.want, func(t *testing.T) {
			result := replay(t, edit(t, version1(t), c.change), testsuite.ReplayOptions{})
			require.Equal(t, c.code, result.FailureCode, result.Message)
			require.Contains(t, result.Message, c.want)
			require.Empty(t, result.FinalAnswer)
		})
	}
	for _, junk := range []string{"", "null", "[]", "{}", `{"schema_version":1,"extra":1}`, string(version1(t)[:500])} {
		require.Equal(t, plait.CodeRecordingInvalid, replay(t, []byte(junk), testsuite.ReplayOptions{}).FailureCode, junk)
	}
}

func TestASubAgentsDepartureEndsTheWholeReplay(t *testing.T) {
	t.Parallel()
	l := newLive(t)
	l.subAgent(plait.Agent{Name: "helper"})
	l.script(`helper("go")`)
	l.script("echo(1)")
	l.run()
	result := replay(t, edit(t, l.freeze(), func(r *recording.Recording) { r.SubAgents["task-1"].Tools = nil }), testsuite.ReplayOptions{})
	require.Equal(t, plait.CodeToolReplayMiss, result.FailureCode)
	require.Contains(t, result.Message, "task-1/task-1 calls echo")
}

func TestARecordingCannotRunAHook(t *testing.T) {
	frozen := edit(t, version1(t), func(r *recording.Recording) { r.Agent.Wiring.Hooks.RunStart = []string{"no-such-program"} })
	result := replay(t, frozen, testsuite.ReplayOptions{})
	require.Equal(t, plait.StatusOK, result.Status)
	require.Empty(t, result.Warnings)
}

func project(t *testing.T, source string) string {
	dir := t.TempDir()
	t.Setenv("PLAIT_CONFIG", t.TempDir())
	require.NoError(t, os.Mkdir(filepath.Join(dir, "agents"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "agents", "a.yaml"), []byte(source), 0o600))
	return dir
}

func TestTodaysAgentFile(t *testing.T) {
	const same = "instructions: Be brief.\nbuiltin: [ask_user]\ngo_tools: [order, refund]\n"
	for _, c := range []struct {
		source string
		code   plait.Code
		want   string
	}{
		{same + "hooks: {run_start: [no-such-program]}\nmcpServers: {new: {url: \"${UNSET_URL}\"}}", "", "does not describe the MCP server new"},
		{strings.Replace(same, "brief", "kind", 1), plait.CodeModelPromptMismatch, "- Be brief.\n+ Be kind."},
		{same + "tools: {refund: {enabled: false}}", plait.CodeModelPromptMismatch, "- refund("},
		{strings.Replace(same, "ask_user", "ask_user, calculator", 1), plait.CodeModelPromptMismatch, "+ calculator("},
		{same + "controls: {read_only: true}", plait.CodeToolPolicyDenied, "refund"},
		{same + "approvals: auto", plait.CodeAgentInvalid, "approvals"},
	} {
		t.Run(c.want, func(t *testing.T) {
			result := replay(t, version1(t), testsuite.ReplayOptions{Agent: "a", Dir: project(t, c.source)})
			require.Equal(t, c.code, result.FailureCode, result.Message)
			require.Contains(t, result.Message+strings.Join(result.Warnings, "\n"), c.want)
		})
	}
}

func TestALiveModelRunsOnTheRecordedTools(t *testing.T) {
	try := func(steps ...string) plait.Result {
		model := new(testsuite.Model).Planner(plan(steps...)).Joiner(finish)
		return replay(t, version1(t), testsuite.ReplayOptions{Dir: project(t, ""), Model: "new/small", Models: map[string]plait.Model{"new": model}})
	}
	result := try("refund(amount=42.5, id=7)", "order(7)", "order(7)")
	require.Equal(t, "the answer", result.FinalAnswer, result.Message)
	for _, task := range result.Tasks {
		require.Equal(t, plait.TaskCompleted, task.State)
	}
	require.Equal(t, "new/small", result.Calls[0].Attempts[0].Model)
	require.Equal(t, []string{`the recorded run answered "Zoë got 42.50 back."`}, result.Warnings)
	require.Equal(t, plait.CodeToolReplayMiss, try("order(8)").FailureCode)
}

func TestALiveModelUsesOnlyAConfirmedFilesProviders(t *testing.T) {
	options := testsuite.ReplayOptions{Model: "own/x", Dir: project(t, `providers: {own: {base_url: "http://127.0.0.1:1/v1", api_key_env: UNSET_KEY}}`)}
	require.Equal(t, plait.CodeNotConfirmed, replay(t, version1(t), options).FailureCode)
	options.Trust = true
	require.Contains(t, replay(t, version1(t), options).Message, "set UNSET_KEY")
}

func BenchmarkReplayALoopOf10000(b *testing.B) {
	const elements = plait.MaxTasks
	frozen := edit(b, version1(b), func(r *recording.Recording) {
		ids, order := make([]int, elements), recording.Tool{Name: "order"}
		for i := range ids {
			ids[i] = i
			order.Cases = append(order.Cases, recording.Case{Step: fmt.Sprintf("task-1.%d", i+1), Arguments: fmt.Appendf(nil, `{"id":%d}`, i), Output: []byte("1")})
		}
		r.Request.Plan, r.Request.Controls.MaxTasks = plan("order($item) for $item in "+string(jsonx.Must(ids)), `finish("done")`), new(elements)
		r.Responses, r.Tools = nil, []recording.Tool{order}
	})
	for b.Loop() {
		require.Equal(b, elements, replay(b, frozen, testsuite.ReplayOptions{}).Usage.ToolCalls)
	}
}
