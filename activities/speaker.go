package activities

import (
	"context"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/lang/plan"
)

// A signal costs four history events, and an answer may cost 100. So the first pieces
// go promptly, and each later one waits longer, which makes them last 80 seconds.
const (
	maxPieces, promptPieces = 24, 10
	pieceGap, gapGrowth     = 200 * time.Millisecond, 1.4
	pieceBytes              = 32 << 10
	// glance is the least time between two readings of the reply.
	glance = 10 * time.Millisecond
)

// speaker sends an answer to the workflow while a model writes it, without ever
// making the model's stream wait. What it leaves unsent comes with the outcome.
type speaker struct {
	secrets    *secret.Redactor
	conversing bool
	send       func(journal.Piece) error

	mu    sync.Mutex
	reply strings.Builder
	grown chan struct{}
}

// speak returns what takes the reply's text, which it passes on to next, and what stops it.
func (a *activities) speak(ctx context.Context, t *attempt, next func(string)) (onText func(string), hush func()) {
	job, number, step := t.Job, t.Outcome.Attempt.Number, t.Step
	s := &speaker{secrets: t.secrets, conversing: t.agent.Conversation, grown: make(chan struct{}, 1), send: func(piece journal.Piece) error {
		return a.Temporal.Signal(ctx, protocol.Progress{Job: job, Attempt: number, Answer: &piece})
	}}
	speaking, hush := context.WithCancel(ctx)
	go func() {
		if err := a.guarded(ctx, step, func() error { return s.run(speaking) }); err != nil && ctx.Err() == nil {
			a.log(ctx, step).Warn("the answer was not streamed, and waits for the whole reply", zap.Error(err))
		}
	}()
	return func(chunk string) {
		if s.write(chunk); next != nil {
			next(chunk)
		}
	}, hush
}

func (s *speaker) write(chunk string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reply.WriteString(chunk)
	s.stir()
}

func (s *speaker) stir() {
	select {
	case s.grown <- struct{}{}:
	default:
	}
}

// answer is redacted as the whole reply will be: as written, and again as read.
func (s *speaker) answer() string {
	s.mu.Lock()
	reply := s.reply.String()
	s.mu.Unlock()
	reply = s.secrets.Start(reply)
	space := reply[len(strings.TrimRight(reply, " \n")):] // it shows that "is" does not begin "sk-"
	return strings.TrimRight(s.secrets.Start(plan.Answering(reply, s.conversing)+space), " \n")
}

func (s *speaker) run(ctx context.Context) error {
	stream, sent, gap := newStream(), "", pieceGap
	for pieces, rest := 0, time.Duration(0); pieces < maxPieces; {
		due := time.After(rest)
		select {
		case <-s.grown:
		case <-ctx.Done():
			return nil
		}
		time.Sleep(linger) // which spares a reply that comes all at once any signal
		select {
		case <-due:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return nil
		}
		began := time.Now()
		answer := s.answer()
		rest = max(glance, 10*time.Since(began)) // each reading is of the whole reply
		if strings.HasPrefix(sent, answer) {     // less is only held back; if it is no answer after all, the outcome says so
			continue
		}
		if !strings.HasPrefix(answer, sent) {
			sent = ""
		}
		piece := journal.Piece{Stream: stream, From: len(sent), Text: text.Head(answer[len(sent):], pieceBytes)}
		if err := s.send(piece); err != nil {
			return err
		}
		if sent += piece.Text; sent != answer {
			s.stir()
		}
		if pieces++; pieces > promptPieces {
			gap = time.Duration(float64(gap) * gapGrowth)
		}
		rest = max(rest, gap-time.Since(began))
	}
	return nil
}
