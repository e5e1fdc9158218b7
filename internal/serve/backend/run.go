package backend

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	temporalworker "go.temporal.io/sdk/worker"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/runtime/history"
	"github.com/plait-run/plait/internal/runtime/host"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/internal/store/statedir"
	"github.com/plait-run/plait/starter"
)

// Run is a run that Temporal retains.
type Run struct {
	ID string
	// Open is as of when the run was found.
	Open bool

	backend *Backend
	queue   string
}

// Find looks a run up. Its error may be [starter.ErrNotFound].
func (b *Backend) Find(ctx context.Context, id string) (Run, error) {
	description, err := b.client.DescribeWorkflowExecution(ctx, id, "")
	if history.IsNotFound(err) {
		return Run{}, fmt.Errorf("%w: %q; `plait list` shows the runs of this directory or server", starter.ErrNotFound, id)
	}
	info := description.GetWorkflowExecutionInfo()
	return Run{id, info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, b, info.GetTaskQueue()}, err
}

// Orphaned reports whether the run is open and has no worker.
func (r Run) Orphaned() bool {
	return r.Open && r.backend.adoptable(r.queue) && !r.backend.server.Served(r.queue)
}

// Observer is a client that can query and steer the run, and never runs a task.
func (r Run) Observer() (*starter.Client, error) {
	b := r.backend
	if !b.Embedded() || r.Open && !b.adoptable(r.queue) {
		return b.starter(r.queue), nil
	}
	if r.Orphaned() {
		if _, already := b.observed.LoadOrStore(r.queue, true); !already {
			w, err := b.startWorker(r.queue, b.options, temporalworker.Options{LocalActivityWorkerOnly: true, DisableEagerActivities: true})
			if err != nil {
				return nil, err
			}
			b.later(w.Stop)
		}
	}
	return b.Services()
}

// Follower is a client that carries the run on if its worker is gone.
func (r Run) Follower(ctx context.Context) (*starter.Client, error) {
	b := r.backend
	if r.Open && b.adoptable(r.queue) && !strings.HasPrefix(r.queue, demoPrefix) {
		switch lack := r.lacks(ctx); {
		case lack != nil && r.Orphaned():
			return nil, fmt.Errorf("this command cannot carry the run on, and has left it open: %w", lack)
		case lack != nil: // follow its worker, but never take over from it
			return b.starter(r.queue), nil
		}
	}
	if r.Open || !b.Embedded() {
		return b.serving(r.queue)
	}
	return b.Services()
}

// Forker is [Backend.Runner] for a fork of the run. Unless a queue was chosen, it goes to the workers that have the run's agent.
func (r Run) Forker(id string) (*starter.Client, error) {
	switch b := r.backend; {
	case strings.HasPrefix(r.queue, demoPrefix):
		return b.DemoRunner(id)
	case b.config.TaskQueue == plait.DefaultTaskQueue && !b.adoptable(r.queue):
		return b.starter(r.queue), nil
	default:
		return b.Runner(id)
	}
}

// endedWait is how long an ended run whose command has gone is answered for, each time that it is reached.
const endedWait = time.Minute

// Reach is a run's [Run.Observer], which can also read its events once it has ended.
func (b *Backend) Reach(ctx context.Context, id string) (*starter.Client, error) {
	run, err := b.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if run.Open || !b.adoptable(run.queue) || b.server.Served(run.queue) {
		return run.Observer()
	}
	if _, already := b.observed.LoadOrStore("ended "+run.queue, true); !already {
		w, err := b.startWorker(run.queue, b.options, temporalworker.Options{LocalActivityWorkerOnly: true, DisableEagerActivities: true})
		if err != nil {
			return nil, err
		}
		time.AfterFunc(endedWait, func() {
			b.observed.Delete("ended " + run.queue)
			w.Stop()
		})
	}
	return run.Observer()
}

// Resume carries on a run that has been steered, if its worker is gone.
func (b *Backend) Resume(ctx context.Context, id string) error {
	run, err := b.Find(ctx, id)
	if err != nil || !run.Orphaned() {
		return err
	}
	// The query makes the run take a cancel first, so that the worker finds no task to run.
	runs, err := run.Observer()
	if err == nil {
		_, err = runs.Showing(starter.Detail{}).Status(ctx, id)
	}
	if err == nil {
		_, err = run.Follower(ctx)
	}
	return err
}

// lacks names a key or variable that the run was admitted with and this process
// has not. Its worker could only wait for another.
func (r Run) lacks(ctx context.Context) error {
	b := r.backend
	opening, err := b.History().Opening(ctx, r.ID, false)
	if err != nil || opening.Accepted == nil {
		return nil
	}
	state, err := statedir.Open(StateDir(b.config.Dir))
	if err != nil {
		return nil
	}
	shared, err := home.Open(ctx, state, b.config.Store)
	if err != nil {
		return nil // its worker will say so
	}
	defer shared.Close()
	h, err := Inspector(b.config.Dir, b.config.Trust)
	if err != nil {
		return nil
	}
	defer h.Close()
	agent, err := resolve.NewStore(opening.Run.Store, blob.NewShelf(shared, nil)).Agent(ctx, opening.Run)
	if err != nil {
		return nil
	}
	return h.Lacks(ctx, agent.Agent, opening.Run)
}

// Inspector reads a project's agent files as its worker would, with no Temporal.
func Inspector(dir string, trust bool) (*host.Host, error) {
	return host.New(host.Config{Dir: dir, StateDir: StateDir(dir), Environ: os.Environ(), Trust: trust, Log: zap.NewNop()})
}

// cancelWait covers a write's grace and the run_end hook, once a heartbeat has carried the cancellation.
const cancelWait = 34 * time.Second

// Cancel stops the run and returns the summary of its end, or nil if that has to wait for a worker.
func (r Run) Cancel(ctx context.Context, signal plait.CancelSignal) (*plait.Result, error) {
	runs, err := r.Observer()
	if err != nil {
		return nil, err
	}
	runs = runs.Showing(starter.Detail{})
	if err := runs.Cancel(ctx, r.ID, signal); err != nil {
		return nil, err
	}
	if r.Orphaned() && strings.HasPrefix(r.queue, privatePrefix) {
		// The query makes the run take the cancel first, so that the worker
		// that follows finds no task to run, only the run_end hook.
		if _, err := runs.Status(ctx, r.ID); err != nil {
			return nil, err
		}
		if _, err := r.backend.serving(r.queue); err != nil {
			return nil, err
		}
	}
	if r.Orphaned() {
		return nil, nil
	}
	opening, _ := r.backend.History().Opening(ctx, r.ID, false) // without it the wait is only shorter
	waiting, stop := context.WithTimeout(ctx, opening.Run.HeartbeatTimeout()+cancelWait)
	defer stop()
	result, err := r.backend.History().Result(waiting, r.ID)
	if err != nil {
		return nil, ctx.Err()
	}
	return &result, nil
}
