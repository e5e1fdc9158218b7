package activities_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/activities"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/host"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/store/blob"
)

const apiKey = "sk-test-4f9a1c20b7d44f9a1c20"

// rig runs single activities on a real host. It stands in for the server and the disk.
type rig struct {
	*testing.T
	env   *testsuite.TestActivityEnvironment
	store *resolve.Store
	logs  *observer.ObservedLogs
	disk  disk

	stateDir string

	// age is how long ago the server started each activity, by the worker's clock.
	age time.Duration
	// verdict answers each heartbeat, and beats counts them.
	verdict          error
	beats            atomic.Int32
	heartbeatTimeout time.Duration

	mu      sync.Mutex
	signals []protocol.Progress
}

type disk struct {
	blob.Memory
	full bool
}

func (d *disk) Put(ctx context.Context, owner, key string, data []byte) error {
	if d.full {
		return errors.New("no space left on device")
	}
	return d.Memory.Put(ctx, owner, key, data)
}

// newRig has an agent called "a", with all the given tools.
func newRig(t *testing.T, agent plait.Agent, tools ...plait.Tool) *rig {
	r := &rig{T: t, stateDir: t.TempDir()}
	if agent.Name = "a"; len(tools) > 0 {
		agent.GoTools = []string{"*"}
	}
	core, logs := observer.New(zap.InfoLevel)
	h, err := host.New(host.Config{
		Dir: t.TempDir(), StateDir: r.stateDir, ConfigDir: t.TempDir(), Runs: noRuns{}, Log: zap.New(core),
		Environ: []string{"OPENAI_API_KEY=" + apiKey}, Agents: []plait.Agent{agent}, Tools: tools,
	})
	require.NoError(t, err)
	t.Cleanup(h.Close)
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	r.logs, r.store, r.env = logs, resolve.NewStore("here", &r.disk), suite.NewTestActivityEnvironment()
	r.env.SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{&ageing{rig: r}}})
	activities.Register(r.env, world.Setup{World: h, Keeper: h, Temporal: r, Store: r.store, Secrets: h.Secrets, Log: h.Log})
	return r
}

type noRuns struct{ host.Runs }

func (noRuns) Namespace(context.Context) (string, error) { return "test", nil }

func (r *rig) Signal(_ context.Context, progress protocol.Progress) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.signals = append(r.signals, progress)
	return nil
}

func (r *rig) Heartbeat(context.Context) error {
	r.beats.Add(1)
	return r.verdict
}

// run runs an activity that must succeed.
func run[Out any](r *rig, name string, input ...any) (output Out) {
	r.Helper()
	value, err := r.env.ExecuteActivity(name, input...)
	require.NoError(r, err)
	require.NoError(r, value.Get(&output))
	return output
}

func (r *rig) admit(request plait.Request) protocol.AdmitOutput {
	request.Agent = "a"
	return run[protocol.AdmitOutput](r, protocol.ActivityAdmit, jsonx.Must(request), protocol.AdmitInput{})
}

func unpack[T any](r *rig, packed protocol.Packed[T]) T {
	value, err := resolve.Unpack(r.Context(), r.store, packed)
	require.NoError(r, err)
	return value
}

// step admits a plan of one call, and returns what a workflow would send to make it.
func (r *rig) step(call string) protocol.TaskInput {
	admitted := r.admit(plait.Request{Plan: "1. " + call + "\n2. join()"})
	require.Nil(r, admitted.Rejection)
	step := unpack(r, unpack(r, admitted.Admission).Fixed.Steps)[0]
	return protocol.TaskInput{
		Try: protocol.Try{Run: admitted.Run, Step: "task-1"}, Binding: protocol.Binding{Tool: step.Tool, Source: step.Source}, Inline: protocol.InlineBytes,
	}
}

// task makes an attempt, and says whether Temporal would make another.
func (r *rig) task(input protocol.TaskInput) (outcome protocol.Outcome, retried bool) {
	r.Helper()
	value, err := r.env.ExecuteActivity(protocol.ActivityTask, input)
	if err == nil {
		require.NoError(r, value.Get(&outcome))
		return outcome, false
	}
	var failed *temporal.ApplicationError
	require.ErrorAs(r, err, &failed)
	require.NoError(r, failed.Details(&outcome))
	return outcome, !failed.NonRetryable()
}

// ageing moves each activity's start back by the rig's age.
type ageing struct {
	interceptor.WorkerInterceptorBase
	rig *rig
}

func (a *ageing) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &agedInbound{interceptor.ActivityInboundInterceptorBase{Next: next}, a.rig}
}

type agedInbound struct {
	interceptor.ActivityInboundInterceptorBase
	rig *rig
}

func (a *agedInbound) Init(next interceptor.ActivityOutboundInterceptor) error {
	return a.Next.Init(&agedOutbound{interceptor.ActivityOutboundInterceptorBase{Next: next}, a.rig})
}

type agedOutbound struct {
	interceptor.ActivityOutboundInterceptorBase
	rig *rig
}

func (a *agedOutbound) GetInfo(ctx context.Context) activity.Info {
	info := a.Next.GetInfo(ctx)
	info.StartedTime, info.Deadline = time.Now().Add(-a.rig.age), time.Now().Add(time.Hour-a.rig.age)
	info.HeartbeatTimeout = a.rig.heartbeatTimeout
	return info
}

// probe is a tool that counts its calls.
type probe struct {
	plait.ToolSpec
	answer func(context.Context) (json.RawMessage, error)
	calls  atomic.Int32
}

func newProbe(effect plait.Effect, answer func(context.Context) (json.RawMessage, error)) *probe {
	return &probe{ToolSpec: plait.ToolSpec{Name: "probe", Effect: effect}, answer: answer}
}

func gives(result string, err error) func(context.Context) (json.RawMessage, error) {
	return func(context.Context) (json.RawMessage, error) { return json.RawMessage(result), err }
}

func (p *probe) Spec() plait.ToolSpec { return p.ToolSpec }

func (p *probe) Call(ctx context.Context, _ json.RawMessage) (json.RawMessage, error) {
	p.calls.Add(1)
	return p.answer(ctx)
}
