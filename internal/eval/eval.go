// Package eval asks an agent a dataset's questions and reports how it did.
//
// It keeps no state of its own. Each row's request id follows from the
// evaluation's id, and a request is answered once, so an evaluation that is
// started again finds its finished runs and joins its open ones.
package eval

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/eval/dataset"
	"github.com/plait-run/plait/internal/eval/score"
)

// Runs is the part of starter.Client that an evaluation uses, and two ways to find earlier runs.
type Runs interface {
	Start(ctx context.Context, id string, request plait.Request) (plait.Result, error)
	Wait(ctx context.Context, id string) (plait.Result, error)
	Cancel(ctx context.Context, id string, signal plait.CancelSignal) error
	Freeze(ctx context.Context, id string) ([]byte, error)
	Exists(ctx context.Context, id string) (bool, error)
	// Adopt sees to it that an existing run has a worker, if it is open.
	Adopt(ctx context.Context, id string) error
}

// Evaluation is what to ask, and how.
type Evaluation struct {
	// ID begins every request id.
	ID string
	// Rows must not be empty.
	Rows []dataset.Row
	// Request is every row's, but for its input.
	Request     plait.Request
	Rule        score.Rule
	Concurrency int
	// Fresh sets the earlier runs aside, and RetryFailed only those that failed.
	Fresh, RetryFailed bool
	// Observe, if set, is told of each row as it ends, one at a time.
	Observe func(Outcome)
}

// ErrInterrupted, as the cause that ends an evaluation's context, also cancels
// the open runs. Any other cause leaves them open.
var ErrInterrupted = errors.New("interrupted")

// session is one go at an evaluation.
type session struct {
	Evaluation
	runs   Runs
	prefix string
	began  time.Time

	// next is the index of the next row to hand out.
	next     atomic.Int64
	mu       sync.Mutex
	outcomes []Outcome
	digest   string
	// stop is the first reason to start no more runs.
	stop error
}

// Run asks every question that has no answer yet. When a run is [*Blocked], it
// lets the open ones finish and returns that error.
func (e Evaluation) Run(ctx context.Context, runs Runs) (*Report, error) {
	s := &session{Evaluation: e, runs: runs, began: time.Now(), outcomes: make([]Outcome, len(e.Rows))}
	if err := s.chooseTake(ctx); err != nil {
		return nil, causeOr(ctx, err)
	}
	// The first row is admitted alone: its run marks the take, and a rejection costs one request.
	admitted := make(chan struct{})
	admit := sync.OnceFunc(func() { close(admitted) })
	var group sync.WaitGroup
	for i := range min(max(e.Concurrency, 1), len(e.Rows)) {
		group.Go(func() {
			if i > 0 {
				<-admitted
			}
			defer admit()
			s.work(ctx, admit)
		})
	}
	group.Wait()
	if err := causeOr(ctx, s.stop); err != nil {
		return nil, err
	}
	return s.report(), nil
}

func causeOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *session) work(ctx context.Context, admit func()) {
	for ctx.Err() == nil && !s.stopped() {
		i := int(s.next.Add(1)) - 1
		if i >= len(s.Rows) {
			return
		}
		result, resumed, err := s.ask(ctx, s.Rows[i], admit)
		var did conduct
		if err == nil {
			did, err = s.conduct(ctx, result, s.Rows[i].Writes != nil)
		}
		if ctx.Err() != nil {
			return
		}
		var outcome Outcome
		if err == nil {
			outcome = judge(s.Rows[i], result, did, s.Rule)
			outcome.Resumed = resumed
		}
		s.record(i, outcome, result.SpecDigest, err)
	}
}

func (s *session) stopped() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stop != nil
}

func (s *session) record(i int, outcome Outcome, digest string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.digest == "" {
		s.digest = digest
	}
	if err == nil && digest != "" && digest != s.digest { // only a request without a pin can come to this
		err = &Blocked{RunID: outcome.RunID, Cause: &plait.Error{
			Code: plait.CodeSpecChanged, Message: "the agent is not the one that answered the other rows; start over with --fresh",
		}}
	}
	if err != nil {
		if s.stop == nil {
			s.stop = err
		}
		return
	}
	if s.outcomes[i] = outcome; s.Observe != nil {
		s.Observe(outcome)
	}
}
