package activities

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/lang/plan"
)

const (
	// linger lets steps that arrive together share a signal, and spares a plan
	// that arrives all at once any signal.
	linger = 2 * time.Millisecond
	// batchBytes bounds the source text in one signal.
	batchBytes = 32 << 10
	// maxSignals leaves the tail of a very long plan to the activity's result.
	maxSignals = 200
)

var errHoldsSecret = errors.New("a step holds a secret, and waits to be redacted with the whole plan")

// sender signals a plan's steps to the workflow as they are parsed, without
// ever making the model's stream wait for Temporal.
type sender struct {
	send func(protocol.Progress, []plan.Step) error

	mu            sync.Mutex
	stream        string
	steps         []plan.Step
	sent, signals int
	// restarted means that the workflow holds steps that it must drop.
	restarted, busy, closed bool
}

func (a *activities) newSender(ctx context.Context, t *attempt) *sender {
	job, number, run, name, secrets := t.Job, t.Outcome.Attempt.Number, t.Run, t.Step, t.secrets
	return &sender{stream: newStream(), send: func(progress protocol.Progress, batch []plan.Step) (err error) {
		for _, step := range batch {
			if secrets.String(step.Source) != step.Source {
				return errHoldsSecret
			}
		}
		progress.Job, progress.Attempt = job, number
		if progress.Steps, err = a.steps(ctx, run, batch); err == nil {
			err = a.Temporal.Signal(ctx, progress)
		}
		if err != nil && ctx.Err() == nil {
			a.log(ctx, name).Warn("steps were not streamed, and wait for the whole plan", zap.Error(err))
		}
		return err
	}}
}

func newStream() string { return rand.Text()[:10] }

func (s *sender) add(progress plan.Progress) {
	if !progress.Restart && len(progress.Steps) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if progress.Restart {
		s.stream, s.steps, s.sent, s.restarted = newStream(), nil, 0, s.signals > 0
	}
	s.steps = append(s.steps, progress.Steps...)
	if !s.busy {
		s.busy = true
		time.AfterFunc(linger, s.flush)
	}
}

// flush sends until nothing is left. After a failure it stays busy for good.
func (s *sender) flush() {
	for {
		progress, batch, ok := s.next()
		if !ok || s.send(progress, batch) != nil {
			return
		}
	}
}

func (s *sender) next() (protocol.Progress, []plan.Step, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.signals >= maxSignals || s.sent == len(s.steps) && !s.restarted {
		s.busy = false
		return protocol.Progress{}, nil, false
	}
	from := s.sent
	for bytes := 0; s.sent < len(s.steps) && bytes < batchBytes; s.sent++ {
		bytes += min(len(s.steps[s.sent].Source), protocol.InlineBytes)
	}
	s.signals, s.restarted = s.signals+1, false
	return protocol.Progress{Stream: s.stream, From: from}, s.steps[from:s.sent], true
}

// close stops sending, and returns the tag of the last stream.
func (s *sender) close() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return s.stream
}
