// Package worker runs agents: on a Temporal worker of its own ([New]), or on
// one that your program already has ([Register]).
package worker

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	temporalworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/activities"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/codec"
	"github.com/plait-run/plait/internal/runtime/history"
	"github.com/plait-run/plait/internal/runtime/host"
	"github.com/plait-run/plait/internal/runtime/recording"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/telemetry"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/internal/store/statedir"
	"github.com/plait-run/plait/workflows"
)

// Options configure a worker. The zero value runs the agent files of the
// current directory.
type Options struct {
	// TaskQueue is for [New], where the default is [plait.DefaultTaskQueue]. [Register]
	// uses it only to count the runs that wait, for Metrics.
	TaskQueue string
	// Dir holds agents/ and is the workspace. The default is the current directory.
	Dir string
	// StateDir holds large values, sessions and undo data. Workers on one task
	// queue must share it, unless they have a Store. The default is .plait in Dir.
	StateDir string
	// Store is a URL: s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or file:///DIRECTORY. It takes
	// all but the undo data of file tools out of StateDir. The default is PLAIT_STORE.
	// For a bucket, import package [github.com/plait-run/plait/worker/buckets].
	Store string
	// Env adds NAME=value entries to the process's environment, for Plait alone.
	Env []string
	// Protected names more files and directories that the file tools may not list,
	// read or change, such as a file of keys.
	Protected []string
	// Trust runs agent files without confirmation, as does PLAIT_TRUST=1.
	Trust bool
	// StandIn is for a worker that only helps out on another's task queue. A request
	// that it lacks a key, variable or Go tool for waits, and is not rejected.
	StandIn bool
	// HeartbeatTimeout is how soon a dead worker is noticed, in the runs that this one
	// admits: from 6 seconds to 5 minutes, and by default 20 seconds. A call sends
	// two heartbeats in that time, and Temporal Cloud bills for each.
	HeartbeatTimeout time.Duration
	// Deployment is for [New]; with [Register], your worker has its own. On a versioned
	// worker with no default behaviour, runs upgrade automatically.
	Deployment temporalworker.DeploymentOptions

	// Agents are defined in code. They hide files of the same name, and need no confirmation.
	Agents []plait.Agent
	// Tools are offered to the agents that name them in [plait.Agent.GoTools].
	Tools []plait.Tool
	// Models adds providers: the model "mine/large" goes to Models["mine"].
	Models map[string]plait.Model
	// Codec encodes the large values and session turns in StateDir or Store. It must be
	// the client's codec, which encodes history: see [WithCodec].
	Codec converter.PayloadCodec

	// Log gets providers' own error messages, among others. The default is zap.L().
	Log *zap.Logger
	// Traces gets a span for each attempt. TraceContent adds prompts and results.
	// Temporal's tracing interceptor, on the client, makes a run's spans one trace.
	Traces       trace.TracerProvider
	TraceContent bool
	// Metrics gets Plait's Prometheus collectors.
	Metrics prometheus.Registerer
}

// Worker is Plait on a Temporal worker.
type Worker struct {
	temporal temporalworker.Worker
	host     *host.Host
}

// New makes a Temporal worker that runs agents and nothing else.
func New(c client.Client, options Options) (*Worker, error) {
	options.TaskQueue = cmp.Or(options.TaskQueue, plait.DefaultTaskQueue)
	return Register(temporalworker.New(c, options.TaskQueue, Tune(temporalworker.Options{DeploymentOptions: options.Deployment})), c, options)
}

// Register adds Plait to your own Temporal worker, which c made. Pass that
// worker's options through [Tune], and stop it with [Worker.Stop].
func Register(w temporalworker.Worker, c client.Client, options Options) (*Worker, error) {
	heartbeat := cmp.Or(options.HeartbeatTimeout, protocol.DefaultHeartbeatTimeout)
	if err := protocol.CheckHeartbeatTimeout(heartbeat); err != nil {
		return nil, err
	}
	dir := cmp.Or(options.Dir, ".")
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("the project directory cannot be used: %w", err)
	}
	state, err := statedir.Open(options.stateDir())
	if err != nil {
		return nil, err
	}
	shared, err := home.Open(context.Background(), state, options.store())
	if err != nil {
		return nil, err
	}
	options.Codec = codec.Retrying(options.Codec)
	reader := history.NewReader(c, options.Codec)
	trusted, _ := strconv.ParseBool(os.Getenv("PLAIT_TRUST")) // anything else is no
	h, err := host.New(host.Config{
		Dir: dir, StateDir: state.Path, StateID: state.ID, Home: shared, Runs: reader, Environ: append(os.Environ(), options.Env...), Trust: options.Trust || trusted, StandIn: options.StandIn,
		Protected: options.Protected,
		Agents:    options.Agents, Tools: options.Tools, Models: options.Models, Codec: options.Codec, Log: cmp.Or(options.Log, zap.L()),
	})
	if err != nil {
		return nil, err
	}
	observer, err := telemetry.New(telemetry.Config{
		Traces: options.Traces, Content: options.TraceContent, Redact: h.Secrets.String, Metrics: options.Metrics, Queue: h.Queue,
		Waiting: waitingOn(c, options.TaskQueue),
	})
	if err != nil {
		h.Close()
		return nil, err
	}
	store := resolve.NewStore(shared.ID, h.Blobs)
	store.HasCopyOf = shared.HasCopyOf
	workflows.Register(paging{tracing{upgrading{w}}, store})
	freezer := recording.Freezer{History: reader, Store: store, Secrets: h.SecretsOf}
	activities.Register(w, world.Setup{
		World: h, Keeper: h, Temporal: link{c}, Store: store, Secrets: h.Secrets, Log: h.Log, Observer: observer, HeartbeatTimeout: heartbeat,
		Indexed: (&attributes{client: c, log: h.Log}).indexed,
		Freeze:  freezer.Freeze,
		Source:  recording.Sources{Freezer: freezer, Rollback: h.Rollback, Shelf: h.Blobs}.Read,
		Recap:   link{c}.recap,
	})
	return &Worker{temporal: w, host: h}, nil
}

// Tune fills in the Temporal worker options that Plait is fast and safe with.
// Those that are already set stay.
func Tune(o temporalworker.Options) temporalworker.Options {
	if o.Tuner == nil {
		// Tools are bounded by each run's concurrency and models by their provider's
		// queue. A low bound here would let either starve the other.
		o.MaxConcurrentActivityExecutionSize = cmp.Or(o.MaxConcurrentActivityExecutionSize, 20_000)
	}
	if o.ActivityTaskPollerBehavior == nil {
		o.MaxConcurrentActivityTaskPollers = cmp.Or(o.MaxConcurrentActivityTaskPollers, 8)
	}
	if o.WorkflowTaskPollerBehavior == nil {
		o.MaxConcurrentWorkflowTaskPollers = cmp.Or(o.MaxConcurrentWorkflowTaskPollers, 8)
	}
	o.MaxEagerActivityReservationsPerWorkflowTask = cmp.Or(o.MaxEagerActivityReservationsPerWorkflowTask, new(64))
	o.WorkerStopTimeout = cmp.Or(o.WorkerStopTimeout, 30*time.Second)
	o.StickyScheduleToStartTimeout = cmp.Or(o.StickyScheduleToStartTimeout, time.Second)
	// Handing over a run of 10,000 tasks encodes megabytes without yielding.
	o.DeadlockDetectionTimeout = cmp.Or(o.DeadlockDetectionTimeout, 8*time.Second)
	return o
}

// Start begins polling, and returns.
func (w *Worker) Start() error { return w.temporal.Start() }

// Stop stops the Temporal worker, also one given to [Register], and then the tool
// servers. Running calls get its WorkerStopTimeout, which [Tune] makes 30 seconds.
func (w *Worker) Stop() {
	w.host.Drain()
	w.temporal.Stop()
	w.host.Close()
}

// Run starts the worker, and stops it when ctx ends. It returns sooner, with the
// cause, if Temporal ends the worker, as when its namespace is deleted.
func (w *Worker) Run(ctx context.Context) error {
	defer w.Stop()
	interrupt := make(chan any)
	defer context.AfterFunc(ctx, func() {
		w.host.Drain()
		close(interrupt)
	})()
	return w.temporal.Run(interrupt)
}
