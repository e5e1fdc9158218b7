package worker_test

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"
	"google.golang.org/grpc"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/worker"
)

// lazyClient is the client of a server that implements nothing, as no worker here polls.
func lazyClient(t *testing.T) client.Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	go server.Serve(listener) //nolint:errcheck // it ends only when stopped
	t.Cleanup(server.Stop)
	c, err := client.NewLazyClient(client.Options{HostPort: listener.Addr().String(), Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestTuneFillsInWhatIsUnset(t *testing.T) {
	tuned := worker.Tune(temporalworker.Options{})

	assert.Equal(t, 30*time.Second, tuned.WorkerStopTimeout)
	assert.Greater(t, tuned.MaxConcurrentActivityExecutionSize, plait.MaxConcurrency, "one run must not take every slot")
	assert.Equal(t, tuned, worker.Tune(tuned))
}

func TestTuneKeepsWhatIsSet(t *testing.T) {
	own := temporalworker.Options{
		Identity: "mine", MaxConcurrentActivityExecutionSize: 3, MaxConcurrentActivityTaskPollers: 2, MaxConcurrentWorkflowTaskPollers: 3,
		MaxEagerActivityReservationsPerWorkflowTask: new(1), WorkerStopTimeout: time.Minute,
		StickyScheduleToStartTimeout: 5 * time.Second, DeadlockDetectionTimeout: time.Second,
	}

	assert.Equal(t, own, worker.Tune(own))
}

// The SDK panics on a tuner or poller behaviour that comes with a fixed size.
func TestTuneAddsNothingThatTheSDKRefuses(t *testing.T) {
	tuner, err := temporalworker.NewFixedSizeTuner(temporalworker.FixedSizeTunerOptions{})
	require.NoError(t, err)
	scaling := temporalworker.NewPollerBehaviorAutoscaling(temporalworker.PollerBehaviorAutoscalingOptions{})
	tuned := worker.Tune(temporalworker.Options{Tuner: tuner, ActivityTaskPollerBehavior: scaling, WorkflowTaskPollerBehavior: scaling})

	assert.Zero(t, tuned.MaxConcurrentActivityTaskPollers)
	assert.Zero(t, tuned.MaxConcurrentWorkflowTaskPollers)
	assert.NotPanics(t, func() { temporalworker.New(lazyClient(t), "q", tuned) })
}

func TestNewRefusesMistakes(t *testing.T) {
	named := func(name string, effect plait.Effect) plait.Tool {
		return worker.NewTool(name, "", effect, func(context.Context, struct{}) (int, error) { return 0, nil })
	}
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	taken := prometheus.NewRegistry()
	taken.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "plait_tokens_total"}))

	for want, options := range map[string]worker.Options{
		"the project directory cannot be used": {Dir: filepath.Join(t.TempDir(), "missing")},
		"must be a directory that you can":     {StateDir: file},
		`cannot call a tool named "a b"`:       {Tools: []plait.Tool{named("a b", "")}},
		`cannot call a tool named "join"`:      {Tools: []plait.Tool{named("join", "")}},
		`"fetch" is taken`:                     {Tools: []plait.Tool{named("fetch", "")}},
		`"twice" is taken`:                     {Tools: []plait.Tool{named("twice", ""), named("twice", "")}},
		"use read, idempotent or write":        {Tools: []plait.Tool{named("get", "readonly")}},
		`two agents are named "a"`:             {Agents: []plait.Agent{{Name: "a"}, {Name: "a"}}},
		"calculatr":                            {Agents: []plait.Agent{{Name: "a", Builtin: []string{"calculatr"}}}},
		"must be from 6s to 5m0s":              {HeartbeatTimeout: 30},
		"plait_tokens_total":                   {Metrics: taken},
	} {
		t.Run(want, func(t *testing.T) {
			if options.Dir == "" {
				options.Dir = t.TempDir()
			}
			_, err := worker.New(lazyClient(t), options)
			require.ErrorContains(t, err, want)
		})
	}
}

// failing is a Temporal worker that starts, and then meets an error that ends it.
type failing struct {
	temporalworker.Worker
	err error
}

func (failing) Start() error           { return nil }
func (f failing) Run(<-chan any) error { return f.err }

func TestRunReturnsTheErrorThatEndsTheWorker(t *testing.T) {
	c := lazyClient(t)
	w, err := worker.Register(failing{temporalworker.New(c, "q", temporalworker.Options{}), assert.AnError}, c, worker.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()

	assert.ErrorIs(t, w.Run(ctx), assert.AnError)
}
