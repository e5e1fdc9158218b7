package backend

import (
	"context"
	"fmt"
	"strings"
	"time"

	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/worker"
)

// Without a standing worker, a command brings its own, on a queue that no other
// run uses. So it never starts work that it will not stay to finish.
const (
	privatePrefix = "plait-own-"
	demoPrefix    = privatePrefix + "demo-"
)

func privateQueue(key string) string { return privatePrefix + jsonx.SHA256(key)[:16] }

// standingMark is held by `plait dev` and `plait worker`, and not by a command
// that has only adopted their queue.
func standingMark(queue string) string { return "standing " + queue }

// Stand makes this process a standing worker until Close.
func (b *Backend) Stand() error {
	queue := b.config.TaskQueue
	if b.Embedded() {
		for _, mark := range []string{queue, standingMark(queue)} {
			release, err := b.server.Serve(mark)
			if err != nil {
				return err
			}
			b.later(release)
		}
	}
	w, err := b.startWorker(queue, b.options, temporalworker.Options{DeploymentOptions: b.config.Deployment})
	if err == nil {
		b.later(w.Stop)
	}
	return err
}

// Standing reports whether new runs have a worker that outlives this command.
// A queue that the user chose is taken to have one.
func (b *Backend) Standing() bool {
	queue := b.config.TaskQueue
	return !b.Embedded() || queue != plait.DefaultTaskQueue || b.server.Served(standingMark(queue))
}

// adoptable reports whether a queue's runs need nothing but the CLI's own worker.
func (b *Backend) adoptable(queue string) bool {
	return b.Embedded() && (queue == plait.DefaultTaskQueue || strings.HasPrefix(queue, privatePrefix))
}

// Runner is a client for new runs, with a worker behind it until Close.
// Commands that give the same key share a private queue.
func (b *Backend) Runner(key string) (*starter.Client, error) {
	if b.Standing() {
		return b.serving(b.config.TaskQueue)
	}
	return b.serving(privateQueue(key))
}

// DemoRunner is [Backend.Runner] for one run of the demo.
func (b *Backend) DemoRunner(id string) (*starter.Client, error) { return b.serving(demoPrefix + id) }

// Services is a client for sessions, rollbacks and stored values. It runs no task.
func (b *Backend) Services() (*starter.Client, error) {
	if b.Standing() {
		return b.Client(), nil
	}
	return b.serving(b.ownQueue)
}

// serving is a client for a queue, which this process serves whenever nobody else does.
func (b *Backend) serving(queue string) (*starter.Client, error) {
	runs := b.starter(queue)
	if !b.adoptable(queue) {
		return runs, nil
	}
	if _, already := b.adopted.LoadOrStore(queue, true); already {
		return runs, nil
	}
	served := b.server.Served(queue)
	adopted, started, stopped := make(chan struct{}), make(chan error, 1), make(chan struct{})
	go func() {
		defer close(stopped)
		if err := b.adopt(b.open, queue, adopted, func() { started <- nil }); err != nil {
			if b.open.Err() == nil {
				b.config.Fail(err) // on a takeover, serving has long since returned
			}
			started <- err
		}
	}()
	b.later(func() { <-stopped })
	if served {
		return runs, nil
	}
	select {
	case <-adopted: // a store may take long to answer, and no run may start without a worker
		return runs, <-started
	case err := <-started:
		return runs, err
	case <-time.After(2 * time.Second): // another command adopted it first
		return runs, nil
	}
}

// adopt waits until a queue has no worker, and is its worker until ctx ends.
func (b *Backend) adopt(ctx context.Context, queue string, adopted chan<- struct{}, started func()) error {
	release, err := b.server.Adopt(ctx, queue)
	if err != nil {
		return err
	}
	defer release()
	close(adopted)
	options := b.options
	options.StandIn = !strings.HasPrefix(queue, privatePrefix) // other people's runs are there too
	w, err := b.startWorker(queue, options, temporalworker.Options{})
	if err != nil {
		return err
	}
	defer w.Stop()
	started()
	<-ctx.Done()
	return nil
}

func (b *Backend) startWorker(queue string, options worker.Options, temporal temporalworker.Options) (*worker.Worker, error) {
	if strings.HasPrefix(queue, demoPrefix) {
		scripted := b.config.Demo()
		options.Agents, options.Tools, options.Models = scripted.Agents, scripted.Tools, scripted.Models
	}
	temporal.OnFatalError, options.TaskQueue = b.config.Fail, queue
	w, err := worker.Register(temporalworker.New(b.client, queue, worker.Tune(temporal)), b.client, options)
	if err != nil {
		return nil, err
	}
	if err := w.Start(); err != nil {
		w.Stop()
		return nil, fmt.Errorf("starting a worker: %w", err)
	}
	return w, nil
}
