package modelcall

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/plait-run/plait"
)

// hangUpGrace is how long a cancelled model has to hand back its token count.
const hangUpGrace = 500 * time.Millisecond

// stream runs a model on a goroutine of its own, so that one which ignores its
// context can be left behind.
type stream struct {
	deltas chan plait.Delta // unbuffered, so every delta is taken before the ending
	ended  chan ending
	cancel context.CancelFunc
}

type ending struct {
	reply plait.ModelReply
	err   error
}

func open(ctx context.Context, model plait.Model, request plait.ModelRequest) *stream {
	ctx, cancel := context.WithCancel(ctx)
	s := &stream{deltas: make(chan plait.Delta), ended: make(chan ending, 1), cancel: cancel}
	go s.run(ctx, model, request)
	return s
}

func (s *stream) run(ctx context.Context, model plait.Model, request plait.ModelRequest) {
	returned := false
	defer func() {
		if !returned { // a panic, or runtime.Goexit
			s.ended <- ending{err: &plait.ModelError{
				Reason:   plait.ReasonInternal,
				Message:  "the model's Generate method panicked; the stack is in the worker's log",
				Envelope: fmt.Sprintf("panic: %v\n%s", recover(), debug.Stack()),
			}}
		}
	}()
	thinking := false
	reply, err := model.Generate(ctx, request, func(delta plait.Delta) {
		if delta.Text == "" && delta.Thinking == thinking {
			return
		}
		thinking = delta.Thinking
		select {
		case s.deltas <- delta:
		case <-ctx.Done():
		}
	})
	returned = true
	s.ended <- ending{reply, err}
}

func (s *stream) hangUp() ending {
	s.cancel()
	select {
	case end := <-s.ended:
		return end
	case <-time.After(hangUpGrace):
		return ending{}
	}
}
