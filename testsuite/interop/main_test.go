package interop

import (
	"context"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
	"github.com/plait-run/plait/worker"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// libraryQueue is a queue that the worker of `plait dev` does not poll.
const libraryQueue = "library"

// patient bounds a test's waits, so that a run that is stuck fails the test.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*rig.Patience)
	t.Cleanup(cancel)
	return ctx
}

func dial(t *testing.T, options client.Options) client.Client {
	t.Helper()
	options.Logger = slog.New(slog.DiscardHandler)
	c, err := client.DialContext(patient(t), options)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// program is a user's Go program, connected to a server of its own.
type program struct {
	*rig.Project
	t       *testing.T
	ctx     context.Context
	address string
	client  client.Client
	// own is the program's Temporal worker, to register on before serve.
	own  temporalworker.Worker
	runs *starter.Client
	// state is the worker's state directory.
	state string
}

func newProgram(t *testing.T, options client.Options) *program {
	t.Helper()
	p := &program{Project: rig.NewProject(t), t: t, ctx: patient(t), state: t.TempDir()}
	p.address = p.Dev().Address
	options.HostPort = p.address
	p.client = dial(t, options)
	p.own = temporalworker.New(p.client, libraryQueue, worker.Tune(temporalworker.Options{}))
	return p
}

// serve adds Plait to the program's worker, and starts it.
func (p *program) serve(options worker.Options) *worker.Worker {
	p.t.Helper()
	options.Dir, options.StateDir = p.t.TempDir(), p.state
	w, err := worker.Register(p.own, p.client, options)
	require.NoError(p.t, err)
	p.t.Cleanup(w.Stop)
	require.NoError(p.t, w.Start())
	p.runs = starter.New(p.client, starter.Options{TaskQueue: libraryQueue, Codec: options.Codec})
	return w
}

func (p *program) run(id string, request plait.Request) plait.Result {
	p.t.Helper()
	result, err := p.runs.Run(p.ctx, id, request)
	require.NoError(p.t, err)
	return result
}

// clerk is an agent in code that may call every Go tool, and retries quickly.
func clerk() []plait.Agent {
	return []plait.Agent{{
		Name: "clerk", Model: "mine/large", GoTools: []string{"*"}, Builtin: []string{"ask_user"}, Approval: plait.ApprovalAuto,
		Retry: plait.Retry{InitialBackoff: 10 * time.Millisecond},
	}}
}

// textTool is a Go tool with the one parameter text.
func textTool(name string, effect plait.Effect, call func(context.Context, string) (string, error)) plait.Tool {
	type input struct {
		Text string `json:"text"`
	}
	return worker.NewTool(name, "", effect, func(ctx context.Context, in input) (string, error) { return call(ctx, in.Text) })
}

func echoTool() plait.Tool {
	return textTool("echo", plait.EffectRead, func(_ context.Context, text string) (string, error) { return text, nil })
}

// heldTool is the tool hold, which answers once the gate is open.
func heldTool(effect plait.Effect, gate *rig.Gate) plait.Tool {
	return textTool("hold", effect, func(ctx context.Context, text string) (string, error) { return text, gate.Wait(ctx) })
}

// untilAsk polls a run until it waits for a person.
func untilAsk(p *rig.Project, status func() plait.Result) plait.Ask {
	var waiting []plait.Ask
	p.Until("the run to ask", func() bool {
		waiting = status().Waiting
		return len(waiting) > 0
	})
	return waiting[0]
}

// statusOf reads a run with `plait status`.
func statusOf(p *rig.Project, id string) func() plait.Result {
	return func() plait.Result {
		result, _ := p.Result("status", id)
		return result
	}
}

// runPlan runs a fixed plan with `plait run`.
func runPlan(p *rig.Project, id, plan string, args ...string) plait.Result {
	p.Write(id+".plan", plan)
	result, _ := p.Result(append([]string{"run", "-a", "a", "--id", id, "--plan", id + ".plan", "question"}, args...)...)
	return result
}

func requireOK(t *testing.T, result plait.Result) {
	t.Helper()
	require.Equal(t, plait.StatusOK, result.Status, "%s: %s: %s", result.RequestID, result.FailureCode, result.Message)
}

// reasons lists a step's attempts by why they failed, with "" for one that did not.
func reasons(result plait.Result, step string) (all []plait.Reason) {
	for _, call := range result.Calls {
		if call.Step == step {
			for _, attempt := range call.Attempts {
				all = append(all, attempt.Reason)
			}
		}
	}
	return all
}
