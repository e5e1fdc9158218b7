package backend

import (
	"context"

	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait/internal/store/statedir"
)

// Server is a process's hold on the project's own server. Package embedded
// has the real one, and describes the methods.
type Server interface {
	ClientOptions() client.Options
	Address() string
	UIURL() string
	Failed() <-chan error
	Serve(queue string) (release func(), err error)
	Served(queue string) bool
	Adopt(ctx context.Context, queue string) (release func(), err error)
	Close() error
}

// Hosting is package embedded's options. [Connect] sets State and Notice.
type Hosting struct {
	State        *statedir.Dir
	Host         bool
	Port, UIPort int
	UI           bool
	Notice       func(string)
}

// Join hosts the project's server, or attaches to the process that does.
type Join func(context.Context, Hosting) (Server, error)

func (b *Backend) embed(ctx context.Context) (options client.Options, err error) {
	// The SDK would keep 10,000 runs in memory, most of them waiting for a person.
	// The embedded server cannot keep a tenth as many busy.
	temporalworker.SetStickyWorkflowCacheSize(1000)
	hosting := b.config.Hosting
	hosting.Notice = b.config.Notice
	if hosting.State, err = statedir.Open(StateDir(b.config.Dir)); err != nil {
		return options, err
	}
	if b.options.Log, err = b.openLog(); err != nil {
		return options, err
	}
	if b.server, err = b.config.Join(ctx, hosting); err != nil {
		return options, err
	}
	b.Address = b.server.Address()
	b.later(func() {
		if err := b.server.Close(); err != nil {
			b.config.Notice("plait: stopping the embedded server: " + err.Error())
		}
	})
	go func() {
		select {
		case err := <-b.server.Failed():
			b.config.Fail(err)
		case <-b.open.Done():
		}
	}()
	return b.server.ClientOptions(), nil
}

// Embedded reports whether the server is the project's own.
func (b *Backend) Embedded() bool { return b.server != nil }

// UIURL is where the project's own server has its Web UI, or "".
func (b *Backend) UIURL() string {
	if b.server == nil {
		return ""
	}
	return b.server.UIURL()
}
