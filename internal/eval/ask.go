package eval

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/eval/dataset"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/starter"
)

// Blocked is a run that says nothing of the agent's answers, such as a rejected
// one. Its row is asked again when the evaluation is resumed.
type Blocked struct {
	RunID string
	Cause *plait.Error
}

func (b *Blocked) Error() string { return fmt.Sprintf("%v (run %s)", b.Cause, b.RunID) }
func (b *Blocked) Unwrap() error { return b.Cause }

// blocked knows a rejection, and a provider's refusal of the key, the account or the model's name.
func blocked(result plait.Result) bool {
	return result.Status == plait.StatusRejected && result.FailureCode != plait.CodeCancelled ||
		result.FailureCode == plait.CodeModelFailed && slices.ContainsFunc(result.Calls, lockedOut)
}

func lockedOut(call plait.Call) bool {
	if call.Status != plait.CallTerminalFailure || len(call.Attempts) == 0 {
		return false
	}
	failure := call.Attempts[len(call.Attempts)-1].Failure
	return failure != nil && (failure.ProviderErrorCode == "insufficient_quota" ||
		slices.Contains([]int{http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusNotFound}, failure.StatusCode))
}

// ask returns the result of the row's latest run if that stands, and else of a
// new one. It calls admit once there is no rejection to fear.
func (s *session) ask(ctx context.Context, row dataset.Row, admit func()) (result plait.Result, resumed bool, err error) {
	request := s.Request
	request.Input = row.Question
	tries, err := s.tries(ctx, s.prefix, row)
	if err != nil {
		return result, false, err
	}
	if tries > 0 {
		if result, resumed, err = s.resume(ctx, runID(s.prefix, row, tries), request, admit); resumed || err != nil {
			return result, resumed, err
		}
	}
	id := runID(s.prefix, row, tries+1)
	if result, err = s.run(ctx, id, request, admit); err == nil && blocked(result) {
		err = &Blocked{id, &plait.Error{Code: result.FailureCode, Message: result.Message}}
	}
	return result, false, err
}

// resume waits for an earlier run, and reports whether it stands.
func (s *session) resume(ctx context.Context, id string, request plait.Request, admit func()) (plait.Result, bool, error) {
	if err := s.runs.Adopt(ctx, id); err != nil {
		return plait.Result{}, false, err
	}
	result, err := s.run(ctx, id, request, admit)
	if err != nil || result.FailureCode != plait.CodeRequestConflict {
		return result, err == nil && s.stands(result), err
	}
	// The request may have changed only to mend what blocked it.
	if result, err = s.runs.Wait(ctx, id); err != nil || blocked(result) {
		return result, false, err
	}
	return result, false, &Blocked{id, &plait.Error{
		Code:    plait.CodeRequestConflict,
		Message: fmt.Sprintf("%s began with another question, agent, model, context, timeout or --simulate; start over with --fresh, or choose another --id", s.ID),
	}}
}

func (s *session) stands(result plait.Result) bool {
	switch {
	case result.Status == plait.StatusOK:
		return true
	case s.RetryFailed || blocked(result) || result.FailureCode == plait.CodeCancelled:
		return false
	case result.FailureCode == plait.CodeRunTimeout:
		// A run that ended only on being resumed spent its time without a worker.
		span := outline.Of(result, s.began)
		return !span.End.IsZero() && span.End.Before(s.began)
	}
	return true
}

// cancelWait bounds the wait for a cancelled run to end.
const cancelWait = 10 * time.Second

// run starts or joins a run, and waits for its end.
func (s *session) run(ctx context.Context, id string, request plait.Request, admit func()) (plait.Result, error) {
	if ctx.Err() != nil {
		return plait.Result{}, ctx.Err()
	}
	waiting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), ErrInterrupted) {
			stop()
			return
		}
		time.AfterFunc(cancelWait, stop)
		// The run may not exist yet.
		for errors.Is(s.runs.Cancel(waiting, id, plait.CancelSignal{Reason: "interrupted"}), starter.ErrNotFound) && waiting.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
	})()
	result, err := s.runs.Start(waiting, id, request)
	if err != nil || result.Status.Done() {
		return result, err
	}
	admit()
	return s.runs.Wait(waiting, id)
}
