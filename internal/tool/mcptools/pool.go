package mcptools

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/plait-run/plait"
)

// impatience divides the grace of a server that has already failed to answer.
const impatience = 10

type limits struct {
	// setup bounds opening a session and listing tools, unless the server's
	// timeout is longer. fallback bounds each second way of opening.
	setup, fallback time.Duration
	ping            time.Duration
	idle            time.Duration
	// grace is a server's time for each step of closing.
	grace time.Duration
	// pause grows by this much before each further round of a call.
	pause time.Duration
	// message bounds the bytes kept of one message.
	message int
}

var defaultLimits = limits{
	setup: 30 * time.Second, fallback: 5 * time.Second, ping: 2 * time.Second,
	idle: 10 * time.Minute, grace: time.Second, pause: 50 * time.Millisecond,
	// A result may come twice, as text and as structured content, and escaping
	// what is not ASCII more than triples each copy.
	message: 8 * plait.MaxResultBytes,
}

// Pool keeps a connection to each server in use. It is safe for concurrent use.
type Pool struct {
	log     *zap.Logger
	limits  limits
	http    *http.Transport
	life    context.Context
	end     context.CancelFunc
	keepers sync.WaitGroup

	mu sync.Mutex
	// byName has the connections that take new calls.
	byName map[string][]*connection
}

// connection is a session and its users. One goroutine, keep, owns its life.
type connection struct {
	server *Server
	// opened closes once session or err is set.
	opened  chan struct{}
	session *session
	err     error
	// wake tells keep to look at the fields below, which the pool's mutex guards.
	wake chan struct{}

	users    int
	lastUsed time.Time
	// retired means no new users: it closes when the last one leaves.
	retired bool
	// checked is set while a ping is due or out. New users wait for it to close.
	checked chan struct{}
}

// NewPool returns a pool that has no connections yet. Close it when done.
func NewPool(log *zap.Logger) *Pool {
	if log == nil {
		log = zap.NewNop()
	}
	life, end := context.WithCancel(context.Background())
	return &Pool{log: log, limits: defaultLimits, http: newHTTPTransport(), life: life, end: end, byName: map[string][]*connection{}}
}

// Close fails the calls in flight and returns once every server has stopped.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.keepers.Wait()
	p.http.CloseIdleConnections()
}

// use runs work once on the server's session, and acts on how it failed.
func (p *Pool) use(ctx context.Context, server *Server, work func(*session) error) error {
	c, err := p.acquire(ctx, server)
	if err != nil {
		return err
	}
	defer func() { p.release(c, err) }()
	select {
	case <-c.opened:
	case <-ctx.Done():
		return notSent(interrupted(ctx))
	}
	if c.err != nil {
		return c.err
	}
	err = work(c.session)
	return err
}

// acquire joins a connection, which may still be opening.
func (p *Pool) acquire(ctx context.Context, server *Server) (*connection, error) {
	for ctx.Err() == nil {
		p.mu.Lock()
		if p.life.Err() != nil {
			p.mu.Unlock()
			return nil, notSent(transient(errClosed))
		}
		c := p.find(server)
		checked := c.checked
		if checked == nil {
			c.users++
			p.mu.Unlock()
			return c, nil
		}
		p.mu.Unlock()
		select {
		case <-checked:
		case <-ctx.Done():
		}
	}
	return nil, notSent(interrupted(ctx))
}

// find returns a connection that is not known to be dead. The caller holds the mutex.
func (p *Pool) find(server *Server) *connection {
	for _, c := range p.byName[server.Name] {
		if !c.server.equal(server) {
			continue
		}
		if c.checked != nil || c.session == nil || !c.session.broken() {
			return c
		}
		p.retire(c)
		break
	}
	c := &connection{server: server.clone(), opened: make(chan struct{}), wake: make(chan struct{}, 1)}
	p.byName[c.server.Name] = append(p.byName[c.server.Name], c)
	p.keepers.Go(func() { p.keep(c) })
	return c
}

func (p *Pool) release(c *connection, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.users--
	c.lastUsed = time.Now()
	switch {
	case c.retired || spoils(err):
		p.retire(c)
	case errors.Is(err, context.DeadlineExceeded) && c.checked == nil:
		c.checked = make(chan struct{})
		c.nudge()
	}
}

// retire leaves the calls in flight alone. The caller holds the mutex.
func (p *Pool) retire(c *connection) {
	c.retired = true
	c.nudge()
	name := c.server.Name
	p.byName[name] = slices.DeleteFunc(p.byName[name], func(other *connection) bool { return other == c })
	if len(p.byName[name]) == 0 {
		delete(p.byName, name)
	}
}

func (c *connection) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}
