package recording_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/runtime/recording"
	"github.com/plait-run/plait/internal/serve/embedded"
	"github.com/plait-run/plait/internal/store/statedir"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite"
	"github.com/plait-run/plait/worker"
)

// server is a real Temporal server, since only that writes histories.
var server client.Client

func TestMain(m *testing.M) {
	temporalworker.SetBinaryChecksum("test") // or the first worker hashes the whole executable
	if err := withServer(func() { m.Run() }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withServer(run func()) error {
	dir, err := os.MkdirTemp("", "plait-recording-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	state, err := statedir.Open(dir)
	if err != nil {
		return err
	}
	link, err := embedded.Join(context.Background(), embedded.Options{State: state})
	if err != nil {
		return err
	}
	defer link.Close()
	if server, err = client.Dial(link.ClientOptions()); err != nil {
		return err
	}
	defer server.Close()
	run()
	return nil
}

const (
	finish = "Thought: done.\nAction: Finish(the answer)"
	replan = "Thought: not yet.\nAction: Replan(look further)"
	key    = "sk-test-0123456789abcdef"
)

func plan(steps ...string) string {
	var out strings.Builder
	for i, step := range steps {
		fmt.Fprintf(&out, "%d. %s\n", i+1, step)
	}
	return out.String()
}

// live is a worker of one test's own, and the run that it is about to make.
type live struct {
	*testing.T
	id      string
	model   *testsuite.Model
	agent   plait.Agent
	others  []plait.Agent
	tools   []plait.Tool
	request plait.Request
	// steer settles one open ask at a time, until the run ends.
	steer func(plait.Ask)
	runs  *starter.Client
}

func newLive(t *testing.T) *live {
	l := &live{
		T: t, id: starter.NewID(), model: new(testsuite.Model), request: plait.Request{Agent: "a", Input: "a question, é <&>"},
		agent: plait.Agent{
			Name: "a", Model: "test/main", Builtin: []string{"calculator", "llm", "ask_user"}, GoTools: []string{"*"}, Approval: plait.ApprovalAuto,
			Retry: plait.Retry{InitialBackoff: time.Millisecond, MaxBackoff: time.Millisecond},
		},
	}
	l.tool("echo", plait.EffectRead, "value").Does(func(_ context.Context, arguments json.RawMessage) (any, error) {
		var call struct{ Value json.RawMessage }
		err := json.Unmarshal(arguments, &call)
		return call.Value, err
	})
	return l
}

// script queues one plan, and a joiner that always finishes.
func (l *live) script(steps ...string) {
	l.model.Planner(plan(steps...)).Always(plait.RoleJoiner, testsuite.Text(finish))
}

func (l *live) tool(name string, effect plait.Effect, parameters ...string) *testsuite.Tool {
	tool := testsuite.NewTool(name, effect, parameters...)
	l.tools = append(l.tools, tool)
	return tool
}

func (l *live) subAgent(agent plait.Agent) {
	agent.Retry, agent.GoTools = l.agent.Retry, []string{"*"}
	l.agent.Agents, l.others = append(l.agent.Agents, agent.Name), append(l.others, agent)
}

func (l *live) start() {
	if l.runs != nil {
		return
	}
	queue := "queue-" + l.id
	w, err := worker.New(server, worker.Options{
		TaskQueue: queue, Dir: l.TempDir(), Log: zap.NewNop(), Env: []string{"OPENAI_API_KEY=" + key, "PLAIT_CONFIG=" + l.TempDir()},
		Agents: append(l.others, l.agent), Tools: l.tools, Models: map[string]plait.Model{"test": l.model},
	})
	require.NoError(l, err)
	require.NoError(l, w.Start())
	l.Cleanup(w.Stop)
	l.runs = starter.New(server, starter.Options{TaskQueue: queue})
}

func (l *live) run() plait.Result {
	l.start()
	l.request.Interactive = l.request.Interactive || l.steer != nil
	_, err := l.runs.Start(l.Context(), l.id, l.request)
	require.NoError(l, err)
	if l.steer == nil {
		result, err := l.runs.Wait(l.Context(), l.id)
		require.NoError(l, err)
		return result
	}
	seen := map[string]bool{}
	result, err := l.runs.Watch(l.Context(), l.id, starter.WatchOptions{Interval: 20 * time.Millisecond}, func(result plait.Result) {
		for _, ask := range result.Waiting {
			if !seen[ask.Step+ask.AskID] {
				seen[ask.Step+ask.AskID] = true
				l.steer(ask)
				return
			}
		}
	})
	require.NoError(l, err)
	return result
}

// decide has a person settle each ask.
func (l *live) decide(choose func(plait.Ask) plait.Decision) {
	l.steer = func(ask plait.Ask) {
		switch d := choose(ask); ask.Kind {
		case plait.AskQuestion:
			require.NoError(l, l.runs.Answer(l.Context(), l.id, plait.AnswerSignal{Step: ask.Step, AskID: ask.AskID, Answer: &d.Answer}))
		case plait.AskApproval, plait.AskChanges:
			answer := plait.AnswerSignal{Step: ask.Step, AskID: ask.AskID, Approve: &d.Proceed, Reason: d.Reason, By: d.By}
			answer.Amendment = &plait.Amendment{Arguments: d.Arguments, Drop: d.Drop, Edits: d.Edits}
			require.NoError(l, l.runs.Answer(l.Context(), l.id, answer))
		default:
			retry := plait.RetrySignal{Step: ask.Step, ExpectedFailedAttempt: ask.FailedAttempt, Arguments: d.Arguments, Skip: !d.Proceed}
			require.NoError(l, l.runs.Retry(l.Context(), l.id, retry))
		}
	}
}

func (l *live) freeze() []byte {
	frozen, err := l.runs.Freeze(l.Context(), l.id)
	require.NoError(l, err)
	return frozen
}

func replay(t testing.TB, frozen []byte, options testsuite.ReplayOptions) plait.Result {
	t.Helper()
	result, err := testsuite.Replay(t.Context(), frozen, options)
	require.NoError(t, err)
	return result
}

// edit returns a recording after a change.
func edit(t testing.TB, frozen []byte, change func(*recording.Recording)) []byte {
	t.Helper()
	r, err := recording.Parse(frozen)
	require.NoError(t, err)
	change(r)
	return jsonx.Must(r)
}
