// Package backend gives a program the Temporal server that a project uses, and
// sees to it that the runs which the program follows have a worker.
package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"

	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/history"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/worker"
)

// Config says which server to reach, and what this process's workers are like.
type Config struct {
	// Dir is the project directory, and TaskQueue where its standing workers poll.
	Dir, TaskQueue string

	// Join and Hosting are used if no cluster is configured, or with Local.
	Join    Join
	Hosting Hosting
	Local   bool

	// Trust, Protected, StateDir, Store and Metrics are as in [worker.Options].
	Trust     bool
	Protected []string
	StateDir  string
	Store     string
	Metrics   prometheus.Registerer
	// HeartbeatTimeout is the least there is by default, if the server is the project's own.
	HeartbeatTimeout time.Duration
	// Deployment is the standing worker's.
	Deployment temporalworker.DeploymentOptions
	// Demo has the agents, tools and models of the demo's runs.
	Demo func() worker.Options
	// Console, if set, gets the log too.
	Console zapcore.Core

	// Notice is told what a person should know, such as why they are waiting.
	Notice func(string)
	// Fail is told, from any goroutine, that the server or a worker has broken
	// down. Calls that need it will not return, so it should end their contexts.
	Fail func(error)
}

// ErrUnusable marks an error that comes from settings in the environment.
var ErrUnusable = errors.New("cannot be used")

// Backend is a connection to Temporal, with the workers that this process has
// started on it. It is safe for concurrent use.
type Backend struct {
	// Address is where the server was first reached.
	Address string

	config    Config
	client    client.Client
	namespace string
	// server is nil for a cluster.
	server  Server
	options worker.Options
	// open ends when Close begins.
	open context.Context
	end  context.CancelFunc

	// ownQueue takes this process's services when there is no standing worker.
	ownQueue string
	// adopted holds the queues that this process serves, or waits to, and
	// observed those on which it answers queries.
	adopted, observed sync.Map

	mu      sync.Mutex
	closers []func()
}

// StateDir is a project's own state directory.
func StateDir(project string) string { return filepath.Join(project, ".plait") }

// Connect reaches the configured cluster, or else hosts or joins the project's own server.
func Connect(ctx context.Context, config Config) (*Backend, error) {
	b := &Backend{config: config, ownQueue: privateQueue(starter.NewID()), options: worker.Options{
		Dir: config.Dir, Trust: config.Trust, Protected: config.Protected, StateDir: config.StateDir, Store: config.Store, Metrics: config.Metrics, Log: zap.NewNop(),
	}}
	b.open, b.end = context.WithCancel(context.Background())
	if err := b.connect(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Backend) connect(ctx context.Context) (err error) {
	var options client.Options
	if UsesCluster() && !b.config.Local {
		if options, err = b.cluster(); err != nil {
			return fmt.Errorf("the Temporal settings %w: %w", ErrUnusable, err)
		}
		b.Address = cmp.Or(options.HostPort, client.DefaultHostPort)
	} else if options, err = b.embed(ctx); err != nil {
		return err
	}
	if b.options.HeartbeatTimeout = b.config.HeartbeatTimeout; b.Embedded() { // it bills nothing
		b.options.HeartbeatTimeout = cmp.Or(b.options.HeartbeatTimeout, protocol.MinHeartbeatTimeout)
	}
	if b.config.Console != nil {
		b.options.Log = zap.New(zapcore.NewTee(b.options.Log.Core(), b.config.Console))
	}
	options.Logger, b.namespace = temporalLog{b.options.Log.Sugar()}, options.Namespace
	options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions, grpc.WithChainUnaryInterceptor(escapeResource))
	if err := b.trace(ctx, &options); err != nil {
		return err
	}
	dialing, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	switch b.client, err = client.DialContext(dialing, options); {
	case err == nil:
		b.later(b.client.Close)
		return nil
	case b.Embedded():
		return fmt.Errorf("this project's server does not answer; resume or end the plait command that hosts it: %w", err)
	default:
		return fmt.Errorf("no Temporal server answers at %s; check it and the TEMPORAL_ variables, or unset them to use the embedded server: %w", b.Address, err)
	}
}

// Client is a client for the standing workers' queue. It starts no worker.
func (b *Backend) Client() *starter.Client { return b.starter(b.config.TaskQueue) }

func (b *Backend) starter(queue string) *starter.Client {
	return starter.New(b.client, starter.Options{TaskQueue: queue, Namespace: b.namespace, Codec: b.options.Codec})
}

// History reads runs' histories.
func (b *Backend) History() history.Reader { return history.NewReader(b.client, b.options.Codec) }

// Ping reports whether Temporal can be reached. It makes the call that dialling
// does, as Temporal Cloud refuses gRPC's health check to an API key.
func (b *Backend) Ping(ctx context.Context) error {
	_, err := b.client.WorkflowService().GetSystemInfo(ctx, &workflowservice.GetSystemInfoRequest{})
	return err
}

// later registers something for Close to do, last in first out.
func (b *Backend) later(release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closers = append(b.closers, release)
}

// Close stops this process's workers, whose running calls get 30 seconds, and
// then leaves the server. No other call may be under way.
func (b *Backend) Close() {
	b.end()
	for _, release := range slices.Backward(b.closers) {
		release()
	}
	b.closers = nil
}
