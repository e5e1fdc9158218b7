//go:build interop

package interop

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// upgrading is a project whose commands are the release's, until it is upgraded.
type upgrading struct {
	*rig.Project
	t   *testing.T
	dev *rig.Dev
}

var largeValue = strings.Repeat("é<\"\n", 30_000)

// everyKey is an agent whose digest and fingerprint cover each kind of tool and setting.
const everyKey = `
description: Has one of everything.
instructions: Be brief.
planner: {temperature: 0.5, max_tokens: 900, examples: [an example]}
fallback: [rig/spare]
builtin: [calculator, llm, ask_user, fetch, read_file, list_files, write_file, edit_file, delete_file, shell]
activities: {score: {task_queue: scoring, effect: idempotent, input_schema: {type: object, properties: {text: {type: string}}}}}
agents: [expert]
tools: {broken: {enabled: false}, nap: {timeout: 5s, argument_order: [seconds, text]}, fetch: {allow_hosts: [docs.example]}, "s*": {parallel: true}}
controls: {max_replans: 1, direct_finish: true}
hooks: {session_end: [./notify.sh]}
output_schema: {type: object, properties: {n: {maximum: 9007199254740993}}}
`

func released(t *testing.T) *upgrading {
	p := &upgrading{Project: rig.NewProject(t), t: t}
	p.Binary = os.Getenv("PLAIT_RELEASED")
	require.FileExists(t, p.Binary, "PLAIT_RELEASED must be the absolute path of the last release's binary, which .ci/run builds")
	delete(p.Env, "PLAIT_TRUST")
	p.Agent("a", "{builtin: [write_file, ask_user], agents: [expert], tools: {send: {approval: ask}}}")
	p.Agent("expert", "{model: rig/expert, builtin: [ask_user]}")
	p.Script("expert", rig.Plan(`ask_user("Which colour?")`, "search($1)"))
	p.SetTool("large", rig.Tool{ReadOnly: true, Run: func(context.Context, rig.Call) (any, error) { return largeValue, nil }})
	return p
}

// serve confirms the agents, which only the release is ever asked to do, and starts its server.
func (p *upgrading) serve(agents ...string) {
	for _, name := range agents {
		p.exits(0, "confirm", name, "--yes")
	}
	p.dev = p.Dev()
}

func (p *upgrading) upgrade() {
	p.dev.Kill()
	p.Binary = ""
	p.dev = p.Dev()
}

func (p *upgrading) exits(code int, args ...string) rig.Exit {
	p.t.Helper()
	exit := p.Plait(args...)
	require.Equal(p.t, code, exit.Code, "plait %v: %s", args, exit.Stderr)
	return exit
}

func (p *upgrading) ok(args ...string) plait.Result {
	p.t.Helper()
	return p.exits(0, append(args, "--json")...).Result()
}

// detach starts a run of fixed steps, in a session of its own name.
func (p *upgrading) detach(id string, steps ...string) {
	p.t.Helper()
	p.Write("fixed.plan", string(rig.Plan(steps...)))
	p.exits(0, "run", "-a", "a", "--id", id, "--session", id, "--plan", "fixed.plan", "--interactive", "--detach", "q")
}

func (p *upgrading) untilAsks(id string, n int) {
	p.t.Helper()
	p.Until(id+" to ask", func() bool { return len(p.ok("status", id).Waiting) == n })
}

// continueAsNew fills a run's history with signals that it ignores, and waits for the next history.
func (p *upgrading) continueAsNew(id string) {
	c, ctx := dial(p.t, client.Options{HostPort: p.dev.Address}), patient(p.t)
	first := c.GetWorkflow(ctx, id, "").GetRunID()
	require.NotEmpty(p.t, first)
	for range 6 {
		require.NoError(p.t, c.SignalWorkflow(ctx, id, "", "filler", strings.Repeat("x", 1_500_000)))
	}
	p.Until(id+" to continue as new", func() bool {
		// The size that a workflow task is told can lag behind, so bring on another.
		require.NoError(p.t, c.SignalWorkflow(ctx, id, "", "filler", nil))
		latest := c.GetWorkflow(ctx, id, "").GetRunID()
		return latest != "" && latest != first
	})
	p.untilAsks(id, 1)
}

// remember runs a command that prints word, and returns a check that it still prints all that it did.
func (p *upgrading) remember(command, word string) (check func()) {
	printed := func() any {
		output := p.Plait(strings.Fields(command + " --json")...).Stdout
		require.Contains(p.t, output, word, command)
		value, err := jsonx.Decode([]byte(output))
		require.NoError(p.t, err, command)
		return value
	}
	before := printed()
	return func() { assert.Equal(p.t, before, withFieldsOf(before, printed()), command) }
}

// withFieldsOf drops from now the fields that before lacks, as a later version may add some.
func withFieldsOf(before, now any) any {
	switch now := now.(type) {
	case map[string]any:
		fields, _ := before.(map[string]any)
		for name := range now {
			if field, had := fields[name]; had {
				now[name] = withFieldsOf(field, now[name])
			} else {
				delete(now, name)
			}
		}
	case []any:
		items, _ := before.([]any)
		for i := range min(len(items), len(now)) {
			now[i] = withFieldsOf(items[i], now[i])
		}
	}
	return now
}

func TestUpgradeKeepsWhatTheReleaseFinished(t *testing.T) {
	p := released(t)
	p.Agent("every-key", everyKey)
	p.Write("notify.sh", "#!/bin/sh\n")
	p.Write("note.txt", "before")
	p.Write("search.plan", string(rig.Plan(`search("x")`)))
	p.Script("planner", rig.Plan(`search("a")`, `write_file("note.txt", $1)`, "large()"), rig.Refusal(401, "invalid_api_key", "no"), rig.Plan(`search("b")`))
	p.serve("expert", "a", "every-key")
	pins := func() plait.Pins {
		result := p.ok("run", "-a", "every-key", "--plan", "search.plan", "--plan-only")
		return plait.Pins{SpecDigest: result.SpecDigest, EnvironmentFingerprint: result.EnvironmentFingerprint}
	}
	first := []string{"run", "-a", "a", "--id", "done", "--session", "s", "My name is Quill."}
	done, pinned := p.ok(first...), pins()
	require.NotEmpty(t, pinned.EnvironmentFingerprint)
	require.Equal(t, "<a>", p.Read("note.txt"))
	p.exits(1, "run", "-a", "a", "--id", "failed", "q")
	p.exits(0, "freeze", "done", "-o", "before.json")
	checks := []func(){
		p.remember("status done", rig.Answer), p.remember("status failed", "model_failed"),
		p.remember("session show s", "Quill"), p.remember("rollback done", "note.txt"),
	}

	p.upgrade()
	p.Forget()
	for _, check := range checks {
		check()
	}
	assert.Equal(t, done.Usage, p.ok(first...).Usage, "the same request is the same run")
	p.exits(0, "prune", "--yes") // it must spare all that follows
	p.exits(0, "freeze", "done", "-o", "after.json")
	for _, recording := range []string{"before.json", "after.json"} {
		replayed := p.ok("replay", recording)
		assert.Equal(t, rig.Answer, replayed.FinalAnswer, recording)
		assert.True(t, jsonx.Text(replayed.Tasks[2].Output) == largeValue, "the large value in %s", recording)
	}
	assert.Empty(t, append(p.ModelCalls(""), p.ToolCalls("")...))

	assert.Equal(t, pinned, pins())
	next := p.ok("run", "-a", "a", "--session", "s", "Who am I?")
	assert.Contains(t, p.ModelCalls("planner")[0].Prompt, "My name is Quill.")
	assert.Equal(t, []string{done.SpecDigest, done.EnvironmentFingerprint}, []string{next.SpecDigest, next.EnvironmentFingerprint})
	p.exits(0, "rollback", "done", "--yes")
	assert.Equal(t, "before", p.Read("note.txt"))
}

func TestUpgradeForksWhatTheReleaseFinished(t *testing.T) {
	p := released(t)
	p.Agent("a", "{builtin: [write_file], agents: [expert]}")
	p.Script("expert", rig.Plan(`send("below")`))
	p.Script("planner", rig.Plan(`search("a")`, "large()", `send("${1} ${item}") for $item in ["x", "y"]`, `expert("Send ${1}.")`), rig.PlanFrom(6, `write_file("note.txt", $1)`))
	p.Script("joiner", rig.Finish("sent"), rig.Replan("note it"), rig.Refusal(400, "invalid_request", "no"), rig.Finish(rig.Answer))
	p.serve("expert", "a")
	p.exits(1, "run", "-a", "a", "--id", "r", "q")
	require.Len(t, p.ToolCalls("send"), 3)

	p.upgrade()
	p.Forget()
	mended := p.ok("fork", "r", "--from", "join-2")
	assert.Equal(t, rig.Answer, mended.FinalAnswer)
	assert.True(t, jsonx.Text(mended.Tasks[1].Output) == largeValue, "the large value")
	assert.Equal(t, []int{1, 0}, []int{len(p.ModelCalls("")), len(p.ToolCalls(""))})

	again := p.ok("fork", "r", "--from", "task-1")
	assert.True(t, again.Tasks[2].Inherited && again.Tasks[3].Inherited, "the loop and the sub-agent have the same arguments")
	changed := p.ok("fork", "r", "--from", "task-1", "--arguments", `{"query": "b"}`)
	assert.Equal(t, plait.CodeApprovalRequired, changed.Tasks[2].FailureCode)
	assert.Empty(t, p.ToolCalls("send"))
	p.exits(0, "freeze", again.RequestID, "-o", "fork.json")
	assert.Equal(t, rig.Answer, p.ok("replay", "fork.json").FinalAnswer)
}

func TestUpgradeCarriesOnWhatTheReleaseLeftOpen(t *testing.T) {
	const elements = 20
	p := released(t)
	read, write, planning := p.GatedTool("read", true), p.GatedTool("write", false), rig.NewGate()
	p.Script("planner", rig.Say(rig.Text("1. search(\"early\")\n2. se"), planning, rig.Text("arch($1)\n3. join()\n")))
	p.serve("expert", "a")

	p.detach("long", `nap("x", 0) for $item in `+string(jsonx.Must(make([]int, elements))), `ask_user("Go on?") after $1`, "echo($2)")
	p.untilAsks("long", 1)
	p.continueAsNew("long")
	p.detach("waiting", "large()", "send($1)", `expert("Choose.")`)
	p.untilAsks("waiting", 2)
	asks := p.ok("status", "waiting").Waiting
	p.detach("calling", "read()")
	p.detach("writing", "write()")
	p.exits(0, "run", "-a", "a", "--id", "planning", "--detach", "q")
	p.Until("the calls", func() bool { return read.Reached() && write.Reached() && planning.Reached() })

	p.upgrade()
	for _, gate := range []*rig.Gate{read, write, planning} {
		gate.Open()
	}
	refused := p.exits(2, "run", "-a", "a", "--session", "waiting", "--json", "q").Result()
	assert.Equal(t, plait.CodeSessionInUse, refused.FailureCode)

	waiting := p.ok("status", "waiting").Waiting
	require.Len(t, waiting, len(asks))
	for i, ask := range waiting {
		assert.Equal(t, []string{asks[i].Step, asks[i].AskID, asks[i].Prompt}, []string{ask.Step, ask.AskID, ask.Prompt})
	}
	p.exits(0, "approve", "waiting", "task-2")
	p.exits(0, "answer", "waiting", "task-3/task-1", "blue")
	assert.Equal(t, rig.Answer, jsonx.Text(p.ok("watch", "waiting").Tasks[2].Output))
	require.Len(t, p.ToolCalls("send"), 1)
	assert.True(t, rig.Arg[string](p.ToolCalls("send")[0], "text") == largeValue, "the large value was sent whole")
	assert.Len(t, p.ToolCalls("large"), 1)
	assert.Len(t, p.ModelCalls("expert"), 1)

	p.exits(0, "answer", "long", "task-2", "yes")
	long := p.ok("watch", "long")
	assert.Equal(t, "yes", jsonx.Text(long.Tasks[2].Output))
	assert.Equal(t, elements, long.Tasks[0].Loop.Completed)
	assert.Equal(t, elements+3, len(long.Calls), "with the calls of the release's history")
	assert.Equal(t, elements, len(p.ToolCalls("nap")))

	assert.Equal(t, "<<early>>", jsonx.Text(p.ok("watch", "planning").Tasks[1].Output))
	p.ok("watch", "calling")
	reads := p.ToolCalls("read")
	require.Len(t, reads, 2)
	assert.Equal(t, reads[0].Key, reads[1].Key, "the idempotency key")

	p.untilAsks("writing", 1)
	p.exits(0, "retry", "writing", "task-1", "--skip")
	assert.Equal(t, plait.CodeOutcomeUnknown, p.ok("watch", "writing").Tasks[0].FailureCode)
	assert.Len(t, p.ToolCalls("write"), 1)
}

// The release knows nothing of simulate, ask_if or review, so its workflow would send the write.
func TestUpgradeLeavesTheReleaseNoNewerRun(t *testing.T) {
	p := released(t)
	release := p.Binary
	p.Binary = ""
	p.serve("expert", "a")
	p.Use(p.dev.Address, "mixed")
	worker := p.Worker()
	p.Write("fixed.plan", string(rig.Plan(`ask_user("What?")`, `write_file("note.txt", $1)`)))
	p.exits(0, "run", "-a", "a", "--id", "r", "--simulate", "--plan", "fixed.plan", "--interactive", "--detach", "q")
	p.untilAsks("r", 1)
	worker.Kill()

	p.Binary = release
	worker = p.Worker()
	c := dial(t, client.Options{HostPort: p.dev.Address})
	require.NoError(t, c.SignalWorkflow(patient(t), "r", "", plait.SignalAnswer, map[string]string{"step": "task-1", "answer": "x"}))
	worker.UntilSaid("TMPRL1100") // it cannot replay the history
	worker.Kill()

	p.Binary = ""
	p.Worker()
	assert.Len(t, p.ok("watch", "r").SimulatedWrites, 1)
	assert.NoFileExists(t, p.Path("note.txt"))
}
