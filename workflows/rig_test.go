package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	temporaltest "go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite"
	"github.com/plait-run/plait/workflows"
)

const finish = "Thought: done.\nAction: Finish(the answer)"

// rig runs an agent on the harness, through as many histories as it takes,
// beside a script. The script runs on the environment's own loop, between
// workflow tasks, so neither the clock nor the machine's load decides an order.
type rig struct {
	*testing.T
	agent   plait.Agent
	others  []plait.Agent
	request plait.Request
	model   *testsuite.Model
	// get is a read and put a write. Both return their argument.
	get, put *testsuite.Tool
	// tools are offered beside them.
	tools []plait.Tool
	// activities are registered by name, in place of any of Plait's own.
	activities map[string]any
	// byUpdate sends commands as Updates, and not as signals.
	byUpdate bool
	// onHistory sees each environment before it starts, and onWorkflow each workflow.
	onHistory  func()
	onWorkflow func(workflow.Context)

	env        *temporaltest.TestWorkflowEnvironment
	histories  int
	carry      *protocol.Carry
	stateDir   string
	resume     func()
	pause      func()
	over, woke bool
}

// newRig makes an interactive run whose planner writes the steps, and whose joiner finishes.
func newRig(t *testing.T, steps ...string) *rig {
	r := &rig{
		T: t, model: new(testsuite.Model).Always(plait.RoleJoiner, testsuite.Text(finish)), activities: map[string]any{}, stateDir: t.TempDir(),
		get: testsuite.NewTool("get", plait.EffectRead, "x").Does(echo), put: testsuite.NewTool("put", plait.EffectWrite, "x").Does(echo),
		agent: newAgent("main"), request: plait.Request{Agent: "main", Input: "a question", Interactive: true},
	}
	if len(steps) > 0 {
		r.model.Planner(lines(steps...))
	}
	return r
}

// newAgent has a short backoff, as the environment skips time only while nothing is running.
func newAgent(name string) plait.Agent {
	return plait.Agent{
		Name: name, Builtin: []string{"llm", "ask_user"}, GoTools: []string{"get", "put"}, Approval: plait.ApprovalAuto,
		Retry: plait.Retry{MaxBackoff: time.Millisecond},
	}
}

func lines(steps ...string) string { return strings.Join(steps, "\n") + "\n" }

func echo(_ context.Context, arguments json.RawMessage) (any, error) {
	var call struct{ X json.RawMessage }
	err := json.Unmarshal(arguments, &call)
	return call.X, err
}

// bothWays runs a test with signals, and again with Updates.
func bothWays(t *testing.T, test func(*rig), steps ...string) {
	for name, byUpdate := range map[string]bool{"signal": false, "update": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, steps...)
			r.byUpdate = byUpdate
			test(r)
		})
	}
}

// run plays the script, which may be nil, and returns the whole result.
func (r *rig) run(script func()) plait.Result {
	r.Helper()
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		r.pause = func() { r.over = !yield(struct{}{}) || r.over }
		if script != nil {
			script()
		}
	})
	defer stop()
	r.resume = func() { next() }
	h := testsuite.Harness{
		ID: "run", Model: r.model, Agents: append(r.others, r.agent), Tools: append(r.tools, r.get, r.put), Dir: r.TempDir(), StateDir: r.stateDir,
		Before: func(env *temporaltest.TestWorkflowEnvironment) { r.begin(env, r.carry) },
	}
	for {
		result, err := h.Run(r.Context(), r.request)
		if continued, ok := errors.AsType[*workflow.ContinueAsNewError](err); ok {
			r.carry = nil
			require.NoError(r, converter.GetDefaultDataConverter().FromPayloads(continued.Input, new(json.RawMessage), &r.carry))
			continue
		}
		require.NoError(r, err)
		r.over = true
		r.resume()
		requireConsistent(r.T, result)
		return result
	}
}

type agentRun = func(workflow.Context, json.RawMessage, *protocol.Carry) (plait.Result, error)

type catcher struct{ agentRun }

func (c *catcher) RegisterWorkflowWithOptions(w any, options workflow.RegisterOptions) {
	if options.Name == plait.WorkflowType {
		c.agentRun = w.(agentRun)
	}
}

// begin wraps AgentRun, to hand it the last history's state and to wake the script after each workflow task.
func (r *rig) begin(env *temporaltest.TestWorkflowEnvironment, carried *protocol.Carry) {
	if r.env != nil {
		env.SetStartTime(r.env.Now())
	}
	r.env, r.woke = env, false
	r.histories++
	var actual catcher
	workflows.Register(&actual)
	env.RegisterWorkflowWithOptions(func(ctx workflow.Context, request json.RawMessage, carry *protocol.Carry) (plait.Result, error) {
		info := workflow.GetInfo(ctx)
		if info.ParentWorkflowExecution == nil {
			carry = carried
			watching, _ := workflow.NewDisconnectedContext(ctx)
			workflow.Go(watching, func(ctx workflow.Context) { _ = workflow.Await(ctx, r.wake) })
		}
		if carry != nil && carry.State != nil {
			info.ContinuedExecutionRunID = "the last"
		}
		if r.onWorkflow != nil {
			r.onWorkflow(ctx)
		}
		return actual.agentRun(ctx, request, carry)
	}, workflow.RegisterOptions{Name: plait.WorkflowType, DisableAlreadyRegisteredCheck: true})
	for name, function := range r.activities {
		env.RegisterActivityWithOptions(function, activity.RegisterOptions{Name: name, DisableAlreadyRegisteredCheck: true})
	}
	if r.onHistory != nil {
		r.onHistory()
	}
}

// wake is a condition that never holds, and is evaluated in every workflow task.
func (r *rig) wake() bool {
	if !r.woke {
		r.woke = true
		r.env.RegisterDelayedCallback(func() { r.woke = false; r.resume() }, 0)
	}
	return false
}

// until lets the run go on until the condition holds.
func (r *rig) until(condition func() bool) {
	r.Helper()
	for !condition() {
		require.False(r, r.over, "the run ended while the script was waiting")
		r.pause()
	}
}

// sleep lets the workflow's clock move on. With 0, it lets all that was sent arrive.
func (r *rig) sleep(d time.Duration) {
	env, done := r.env, false
	env.RegisterDelayedCallback(func() { done = true; r.resume() }, d)
	r.until(func() bool { return done || r.over || r.env != env })
}

// stall holds the calls that reach it until they are released or cancelled.
type stall struct {
	rig      *rig
	arrived  atomic.Int32
	released chan struct{}
}

func (r *rig) stall() *stall { return &stall{rig: r, released: make(chan struct{})} }

func (s *stall) wait(ctx context.Context) error {
	env, resume := s.rig.env, s.rig.resume
	s.arrived.Add(1)
	env.RegisterDelayedCallback(resume, 0)
	select {
	case <-s.released:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *stall) tool(ctx context.Context, arguments json.RawMessage) (any, error) {
	if err := s.wait(ctx); err != nil {
		return nil, err
	}
	return echo(ctx, arguments)
}

func (s *stall) reply(ctx context.Context, _ plait.ModelRequest, _ func(plait.Delta)) (plait.ModelReply, error) {
	return plait.ModelReply{}, s.wait(ctx)
}

// reached waits for n calls to arrive.
func (s *stall) reached(n int32) {
	s.rig.Helper()
	s.rig.until(func() bool { return s.arrived.Load() >= n })
}

func (s *stall) release() { close(s.released) }
