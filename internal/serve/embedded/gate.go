package embedded

import (
	"context"
	"path"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"google.golang.org/grpc"
)

const (
	// deliveryTime is enough for a task that has been started to reach its poller.
	deliveryTime = 10 * time.Millisecond
	drainLimit   = 500 * time.Millisecond
)

var errStopping = serviceerror.NewUnavailable("the server's host is stopping")

// gate lets a server stop at once without losing work. Nearly any call can be
// cut short and sent again to the next host. The exception is one that hands a
// task to a worker: if its reply is lost, the task waits out a timeout.
type gate struct {
	open context.Context
	cut  context.CancelFunc

	mu        sync.Mutex
	closing   bool
	handovers int
	delivered time.Time // when the last task will have reached its poller
}

func newGate() *gate {
	g := new(gate)
	g.open, g.cut = context.WithCancel(context.Background())
	return g
}

// frontend intercepts the calls of clients.
func (g *gate) frontend(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if method := path.Base(info.FullMethod); method == "RespondWorkflowTaskCompleted" || method == "StartWorkflowExecution" {
		if !g.enter() {
			return nil, errStopping
		}
		defer g.leave(0)
	}
	ctx, release := g.untilClosed(ctx)
	defer release()
	reply, err := handle(ctx, request)
	if err != nil && g.open.Err() != nil {
		return nil, errStopping
	}
	return reply, err
}

// internal intercepts the calls between services.
func (g *gate) internal(ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if strings.HasSuffix(method, "TaskStarted") {
		if !g.enter() {
			return serviceerror.ToStatus(errStopping).Err()
		}
		defer g.leave(deliveryTime)
	}
	// A cancel command for a worker that has gone waits 10 s, and stopping would too.
	if strings.HasSuffix(method, "DispatchNexusTask") {
		var release func()
		ctx, release = g.untilClosed(ctx)
		defer release()
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

func (g *gate) untilClosed(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(g.open, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (g *gate) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closing {
		g.handovers++
	}
	return !g.closing
}

func (g *gate) leave(delivery time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.handovers--
	if at := time.Now().Add(delivery); at.After(g.delivered) {
		g.delivered = at
	}
}

// close refuses new handovers, waits for those under way, and ends all other
// calls with an error that clients retry.
func (g *gate) close() {
	defer g.cut()
	ctx, cancel := context.WithTimeout(context.Background(), drainLimit)
	defer cancel()
	_ = poll(ctx, func() (bool, error) { // past the limit, timeouts recover the tasks
		g.mu.Lock()
		defer g.mu.Unlock()
		g.closing = true
		return g.handovers == 0 && time.Now().After(g.delivered), nil
	})
}
