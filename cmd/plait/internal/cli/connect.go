package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/plait-run/plait/cmd/plait/internal/demo"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/starter"
)

// connect reaches Temporal until the command ends. config holds what is particular to the command.
func (a *app) connect(ctx context.Context, config backend.Config) error {
	err := a.dial(ctx, config)
	if err == nil && !config.Local {
		a.warnOfStore()
	}
	return err
}

// dial is connect for a standing worker.
func (a *app) dial(ctx context.Context, config backend.Config) (err error) {
	if err := a.chooseStore(config.Local); err != nil {
		return err
	}
	config.Dir, config.TaskQueue, config.Trust, config.Store = a.dir, a.taskQueue, a.trust, a.store
	config.Protected = append(config.Protected, a.envFile)
	config.Join, config.Demo, config.Fail = a.join, demo.Options, a.fail
	config.Notice = func(notice string) { a.sayf("%s", notice) }
	if a.backend, err = backend.Connect(ctx, config); err == nil {
		a.later(a.backend.Close)
	}
	return err
}

// find connects and finds a run, for the commands that take an ID.
func (a *app) find(ctx context.Context, id string) (backend.Run, error) {
	if err := a.connect(ctx, backend.Config{}); err != nil {
		return backend.Run{}, err
	}
	return a.backend.Find(ctx, id)
}

// observed is a run and a client that observes it.
type observed struct {
	backend.Run
	runs *starter.Client
}

func (a *app) observe(ctx context.Context, id string) (o observed, err error) {
	if o.Run, err = a.find(ctx, id); err == nil {
		o.runs, err = o.Observer()
	}
	return o, err
}

// maintain connects, for the commands that work on a worker's state.
func (a *app) maintain(ctx context.Context) (*starter.Client, error) {
	if err := a.connect(ctx, backend.Config{}); err != nil {
		return nil, err
	}
	return a.backend.Services()
}

// logHint says where providers' own error messages are.
func (a *app) logHint() string {
	log := "the worker's log"
	if a.backend != nil && a.backend.Embedded() {
		log = a.backend.LogPath()
	}
	return "the provider's own message is in " + log + ", under that hash"
}

// interruptible is a context that ends, with the given causes, on Ctrl-C or
// SIGTERM. A second signal ends the process.
func interruptible(ctx context.Context, interrupted, terminated error) (context.Context, func()) {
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
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
