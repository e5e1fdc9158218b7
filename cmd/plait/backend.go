package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/plait-run/plait/internal/serve/embedded"
	"github.com/plait-run/plait/internal/store/statedir"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/worker"
)

// backend is the Temporal server that a command talks to.
type backend struct {
	*app
	client    client.Client
	namespace string
	address   string
	// link is nil unless the server is the project's embedded one.
	link    *embedded.Link
	options worker.Options
}

// connection says how a command reaches a server.
type connection struct {
	embedded.Options
	// local ignores any configured server.
	local bool
	// loud logs to stderr as well as to the log file.
	loud bool
}

func (a *app) stateDir() string { return filepath.Join(a.dir, ".plait") }

func usesCluster() bool {
	return cmp.Or(os.Getenv("TEMPORAL_ADDRESS"), os.Getenv("TEMPORAL_PROFILE"), os.Getenv("TEMPORAL_CONFIG_FILE")) != ""
}

// connect reaches the configured Temporal server, or else hosts or joins the embedded one.
func (a *app) connect(ctx context.Context, how connection) (*backend, error) {
	b := &backend{app: a, options: worker.Options{Dir: a.dir, Trust: a.trust}}
	var options client.Options
	var err error
	if usesCluster() && !how.local {
		if options, err = b.cluster(); err != nil {
			return nil, usagef("the Temporal settings cannot be used: %w", err)
		}
		b.address, b.options.Log = cmp.Or(options.HostPort, client.DefaultHostPort), zap.NewNop()
	} else if options, err = b.embed(ctx, how.Options); err != nil {
		return nil, err
	}
	if how.loud {
		b.options.Log = a.alsoToStderr(b.options.Log)
	}
	options.Logger, b.namespace = temporalLog{b.options.Log.Sugar()}, options.Namespace
	options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions, grpc.WithChainUnaryInterceptor(escapeResource))
	if err := b.trace(ctx, &options); err != nil {
		return nil, err
	}
	dialing, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if b.client, err = client.DialContext(dialing, options); err != nil {
		return nil, fmt.Errorf("no Temporal server answers at %s; check it and the TEMPORAL_ variables, or unset them to use the embedded server: %w", b.address, err)
	}
	a.later(b.client.Close)
	return b, nil
}

func (b *backend) embed(ctx context.Context, options embedded.Options) (client.Options, error) {
	// The SDK would keep 10,000 runs in memory, most of them waiting for a person.
	// The embedded server cannot keep a tenth as many busy.
	temporalworker.SetStickyWorkflowCacheSize(1000)
	var err error
	if options.State, err = statedir.Open(b.stateDir()); err != nil {
		return client.Options{}, err
	}
	if b.options.Log, err = b.openLog(); err != nil {
		return client.Options{}, err
	}
	options.Notice = func(notice string) { b.sayf("%s", notice) }
	if b.link, err = embedded.Join(ctx, options); err != nil {
		return client.Options{}, err
	}
	b.address = b.link.Address()
	b.later(func() {
		if err := b.link.Close(); err != nil {
			b.sayf("plait: stopping the embedded server: %v", err)
		}
	})
	return b.link.ClientOptions(), nil
}

// failed reports an embedded server that could not be taken over.
func (b *backend) failed() <-chan error {
	if b.link == nil {
		return nil
	}
	return b.link.Failed()
}

func (b *backend) starter(queue string) *starter.Client {
	return starter.New(b.client, starter.Options{TaskQueue: queue, Namespace: b.namespace, Codec: b.options.Codec})
}

// logHint says where providers' own error messages are.
func (b *backend) logHint() string {
	if b.link == nil {
		return "the provider's own message is in the worker's log, under that hash"
	}
	return "the provider's own message is in " + b.logPath() + ", under that hash"
}

// interruptible is a context that ends, with the given causes, on Ctrl-C or
// SIGTERM, or when the embedded server fails. A second signal ends the process.
func (b *backend) interruptible(ctx context.Context, interrupted, terminated error) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer signal.Stop(signals)
		select {
		case received := <-signals:
			if received == os.Interrupt {
				cancel(interrupted)
			} else {
				cancel(terminated)
			}
		case err := <-b.failed():
			cancel(err)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
