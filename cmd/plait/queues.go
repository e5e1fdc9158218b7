package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/cmd/plait/internal/demo"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/history"
	"github.com/plait-run/plait/internal/runtime/resolve"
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

// standing reports whether new runs have a worker that outlives this command.
// A queue that the user chose is taken to have one.
func (b *backend) standing() bool {
	return b.link == nil || b.taskQueue != plait.DefaultTaskQueue || b.link.Served(standingMark(b.taskQueue))
}

// adoptable reports whether a queue's runs need nothing but the CLI's own worker.
func (b *backend) adoptable(queue string) bool {
	return b.link != nil && (queue == plait.DefaultTaskQueue || strings.HasPrefix(queue, privatePrefix))
}

// runner is a client for new runs, with a worker behind it until the command
// ends. Commands that give the same key share a private queue.
func (b *backend) runner(ctx context.Context, key string) (*starter.Client, error) {
	if b.standing() {
		return b.serving(ctx, b.taskQueue)
	}
	return b.serving(ctx, privateQueue(key))
}

// serving is a client for a queue, which this command serves whenever nobody else does.
func (b *backend) serving(ctx context.Context, queue string) (*starter.Client, error) {
	if !b.adoptable(queue) {
		return b.starter(queue), nil
	}
	served := b.link.Served(queue)
	waiting, stop := context.WithCancel(context.WithoutCancel(ctx))
	started, stopped := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(stopped)
		release, err := b.link.Adopt(waiting, queue)
		if err != nil {
			started <- err
			return
		}
		defer release()
		w, err := b.startWorker(queue, temporalworker.Options{})
		if started <- err; err == nil {
			<-waiting.Done()
			w.Stop()
		}
	}()
	b.later(func() {
		stop()
		<-stopped
	})
	if served {
		return b.starter(queue), nil
	}
	select {
	case err := <-started:
		return b.starter(queue), err
	case <-time.After(2 * time.Second): // another command adopted it first
		return b.starter(queue), nil
	}
}

func (b *backend) startWorker(queue string, temporal temporalworker.Options) (*worker.Worker, error) {
	options := b.options
	if strings.HasPrefix(queue, demoPrefix) {
		scripted := demo.Options()
		options.Agents, options.Tools, options.Models = scripted.Agents, scripted.Tools, scripted.Models
	}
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

// services is a client for sessions, rollbacks and stored values. It runs no task.
func (b *backend) services(ctx context.Context) (*starter.Client, error) {
	if b.standing() {
		return b.starter(b.taskQueue), nil
	}
	return b.serving(ctx, privateQueue(starter.NewID()))
}

// place is where a run is.
type place struct {
	queue string
	open  bool
}

func (b *backend) find(ctx context.Context, id string) (place, error) {
	description, err := b.client.DescribeWorkflowExecution(ctx, id, "")
	if history.IsNotFound(err) {
		return place{}, fmt.Errorf("%w: %q; `plait list` shows the runs of this directory or server", starter.ErrNotFound, id)
	}
	info := description.GetWorkflowExecutionInfo()
	return place{info.GetTaskQueue(), info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING}, err
}

// orphaned reports whether a run is open and has no worker.
func (b *backend) orphaned(p place) bool {
	return p.open && b.adoptable(p.queue) && !b.link.Served(p.queue)
}

// follower is a client that carries a run on if its worker is gone.
func (b *backend) follower(ctx context.Context, id string, p place) (*starter.Client, error) {
	if p.open && b.adoptable(p.queue) && !strings.HasPrefix(p.queue, demoPrefix) {
		switch lack := b.lacks(ctx, id); {
		case lack != nil && b.orphaned(p):
			return nil, usagef("this command cannot carry the run on, and has left it open: %w", lack)
		case lack != nil: // follow its worker, but never take over from it
			return b.starter(p.queue), nil
		}
	}
	if p.open || b.link == nil {
		return b.serving(ctx, p.queue)
	}
	return b.services(ctx)
}

// lacks names a key or variable that a run was admitted with and this command
// has not. Its worker would fail the run for good.
func (b *backend) lacks(ctx context.Context, id string) *plait.Error {
	opening, err := history.NewReader(b.client, nil).Opening(ctx, id, false)
	if err != nil || opening.Accepted == nil {
		return nil
	}
	h, err := b.inspector()
	if err != nil {
		return nil
	}
	agent, err := resolve.NewStore(opening.Run.Store, h.Blobs).Agent(ctx, opening.Run)
	if err != nil {
		return nil
	}
	var request plait.Request
	_ = json.Unmarshal(opening.Request, &request) // it is gone once the run has continued as new
	if err := h.Ready(agent.Agent, request.Plan == ""); err != nil {
		return spec.Coded(err, plait.CodeEngineNotReady)
	}
	return nil
}

// observer is a client that can query and steer a run, and never runs a task.
func (b *backend) observer(ctx context.Context, p place) (*starter.Client, error) {
	if b.link == nil || p.open && !b.adoptable(p.queue) {
		return b.starter(p.queue), nil
	}
	if b.orphaned(p) {
		w, err := b.startWorker(p.queue, temporalworker.Options{LocalActivityWorkerOnly: true, DisableEagerActivities: true})
		if err != nil {
			return nil, err
		}
		b.later(w.Stop)
	}
	return b.services(ctx)
}

// observed is a run and a client that observes it.
type observed struct {
	*backend
	place
	runs *starter.Client
}

// observe connects and finds a run, for the commands that take an ID.
func (a *app) observe(ctx context.Context, id string) (o observed, err error) {
	if o.backend, err = a.connect(ctx, connection{}); err != nil {
		return o, err
	}
	if o.place, err = o.find(ctx, id); err != nil {
		return o, err
	}
	o.runs, err = o.observer(ctx, o.place)
	return o, err
}

// maintain connects, for the commands that work on a worker's state.
func (a *app) maintain(ctx context.Context) (*starter.Client, error) {
	b, err := a.connect(ctx, connection{})
	if err != nil {
		return nil, err
	}
	return b.services(ctx)
}
