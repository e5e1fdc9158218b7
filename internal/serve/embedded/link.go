// Package embedded runs a project's own Temporal server, on SQLite and
// loopback, inside whichever command needs it first.
//
// One process hosts the server and the others attach to it. When the host
// ends or is suspended, one of them takes over and the rest follow, so no process
// outlives its command and no client notices more than a pause.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/plait-run/plait/internal/store/statedir"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

// Options says which server to join, and how to host it.
type Options struct {
	State *statedir.Dir
	// Host makes this process the standing host: Join waits for an ordinary
	// host to end, and fails if there is another standing one.
	Host bool
	// Port and UIPort are used when this process hosts. Zero picks a free port.
	Port, UIPort int
	// UI serves the Web UI when this process hosts.
	UI bool
	// Notice, if set, is told why Join, or a call to the server, is waiting.
	Notice func(string)
}

// Link is a process's hold on the server. It is safe for concurrent use.
type Link struct {
	options  Options
	election *election
	queues   *queues
	failed   chan error
	// alive ends at Close or at a failure, which is then its cause.
	alive context.Context
	end   context.CancelCauseFunc
	close func() error

	// changing is held to suspend or close the link.
	changing sync.Mutex
	// standDown ends the wait to take over, if there is one.
	standDown func()
	server    *server // nil unless this process hosts; that wait's until it ends
}

// Join hosts the server if nobody does, and else attaches to the process that
// does, ready to take over. The server is ready when Join returns, and ctx has
// no effect after that.
func Join(ctx context.Context, options Options) (*Link, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	dir := filepath.Join(options.State.Path, "server")
	if err := atomicfile.MkdirAll(dir); err != nil {
		return nil, fmt.Errorf("make the server's directory: %w", err)
	}
	l := &Link{options: options, election: newElection(dir), queues: newQueues(dir), failed: make(chan error, 1)}
	l.alive, l.end = context.WithCancelCause(context.Background())
	l.close, l.standDown = sync.OnceValue(l.leave), func() {}
	join := l.hostOrAttach
	if options.Host {
		join = l.hostStanding
	}
	if err := join(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.obeyCtrlZ()
	return l, nil
}

func (o Options) validate() error {
	switch {
	case o.State == nil:
		return errors.New("the embedded server needs a state directory")
	case o.Port < 0 || o.Port > 65535:
		return fmt.Errorf("--port must be from 0 to 65535, not %d", o.Port)
	case o.UIPort < 0 || o.UIPort > 65535:
		return fmt.Errorf("--ui-port must be from 0 to 65535, not %d", o.UIPort)
	case o.UI && o.Port != 0 && o.Port == o.UIPort:
		return fmt.Errorf("--port and --ui-port must differ, and both are %d", o.Port)
	}
	return nil
}

func (l *Link) hostOrAttach(ctx context.Context) error {
	slow, tell := time.Now().Add(patience), l.noticeOnce()
	return poll(ctx, func() (bool, error) {
		host, err := l.election.host()
		if host != nil {
			l.standBy()
		}
		if host != nil || err != nil {
			return true, err
		}
		if time.Now().After(slow) {
			tell("Waiting for another plait command to start this project's server.")
		}
		return l.tryToHost()
	})
}

func (l *Link) hostStanding(ctx context.Context) error {
	if err := l.election.stand(ctx); err != nil {
		return err
	}
	tell := l.noticeOnce()
	return poll(ctx, func() (bool, error) {
		host, err := l.election.host()
		if host != nil {
			tell(fmt.Sprintf("Another plait command (process %d) is hosting this project's server. Waiting for it to end.", host.Process))
		}
		if host != nil || err != nil {
			return false, err
		}
		return l.tryToHost()
	})
}

func (l *Link) noticeOnce() func(string) {
	var once sync.Once
	return func(message string) {
		if l.options.Notice != nil {
			once.Do(func() { l.options.Notice(message) })
		}
	}
}

// standBy takes the server over when its host has gone.
func (l *Link) standBy() {
	ctx, cancel := context.WithCancel(l.alive)
	var group sync.WaitGroup
	l.standDown = func() {
		cancel()
		group.Wait()
	}
	group.Go(func() { l.watchHost(ctx) })
	group.Go(func() {
		defer cancel()
		var err error
		if l.options.Host {
			err = l.hostStanding(ctx)
		} else {
			err = poll(ctx, l.tryToHost)
		}
		if err != nil && ctx.Err() == nil {
			l.fail(fmt.Errorf("take over the project's server: %w", err))
		}
	})
}

// tryToHost starts the server if this process wins the election.
func (l *Link) tryToHost() (bool, error) {
	if won, err := l.election.run(); !won {
		return false, err
	}
	var err error
	if l.server, err = startServer(l.election.dir, l.options, l.fail); err == nil {
		err = l.election.announce(l.server.address, l.server.uiURL)
	}
	if err != nil {
		return false, errors.Join(err, l.stopHosting())
	}
	return true, nil
}

func (l *Link) stopHosting() error {
	err := l.election.withdraw()
	if l.server != nil {
		err = errors.Join(err, l.server.stop())
		l.server = nil
	}
	return errors.Join(err, l.election.resign())
}

func (l *Link) fail(err error) {
	if l.alive.Err() != nil {
		return
	}
	l.end(err)
	select {
	case l.failed <- err:
	default:
	}
}

// Address is the server's host and port. A takeover changes it.
func (l *Link) Address() string { return l.election.latest().Address }

// UIURL is where the host serves the Web UI, or "" if it does not.
func (l *Link) UIURL() string {
	if host, _ := l.election.host(); host != nil {
		return host.UIURL
	}
	return ""
}

// Failed receives an error if a takeover could not start the server, or if
// the server that this process hosts broke down.
func (l *Link) Failed() <-chan error { return l.failed }

// Close stops the server if this process hosts it, without waiting for other
// clients' long polls, and releases this link's queues. Stop workers first.
func (l *Link) Close() error { return l.close() }

func (l *Link) leave() error {
	l.end(errors.New("the link to the project's server is closed"))
	l.changing.Lock()
	defer l.changing.Unlock()
	l.standDown()
	l.queues.releaseAll()
	return l.stopHosting()
}
