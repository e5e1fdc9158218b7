package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/store/session"
	"github.com/plait-run/plait/internal/tool"
)

// recapWait bounds the wait for other runs to say what they did, as they may have no worker.
const recapWait = 5 * time.Second

// await gives a run that is in line its memory, once it is its turn.
func (a *activities) await(ctx context.Context, input protocol.AwaitInput) (protocol.Value, error) {
	if err := a.Store.Check(input.Run.Store); err != nil {
		return protocol.Value{}, err
	}
	place, err := a.Keeper.Await(ctx, input.Run.Session, session.Holder{ID: workflowID(ctx), Execution: input.Execution}, input.Run.Started)
	if err != nil {
		return protocol.Value{}, err
	}
	if place.Behind != "" {
		return protocol.Value{}, temporal.NewApplicationErrorWithOptions("it is behind run "+place.Behind, "PlaitQueued",
			temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
	}
	turns, err := a.turns(ctx, input.Run.Session, place)
	if err != nil {
		return protocol.Value{}, err
	}
	return a.memory(ctx, input.Run, turns, true)
}

// turns is what a run sees of its session. It settles for the runs that died, and adds those that are open.
func (a *activities) turns(ctx context.Context, name string, place session.Place) ([]plait.Turn, error) {
	asking, cancel := context.WithTimeout(ctx, recapWait)
	defer cancel()
	record := session.Record{Session: plait.Session{Turns: place.Turns}, Seats: place.Dead}
	for _, seat := range place.Dead {
		turn, known, err := a.recall(ctx, asking, seat)
		if err != nil {
			return nil, err
		}
		if turn.Lost = !known && !seat.Arrived.IsZero(); !known || turn.Status != "" && !turn.Status.Done() {
			turn.Status, turn.Waiting = plait.StatusCancelled, ""
		}
		if turn.Calls != nil {
			*turn.Calls = slices.DeleteFunc(*turn.Calls, func(call plait.TurnCall) bool { return call.Outcome == plait.OutcomePending })
		}
		if err := a.Keeper.Remember(ctx, name, seat.ID, &turn); err != nil {
			return nil, err
		}
		record.Remember(turn)
	}
	for _, seat := range place.Open {
		turn, known, err := a.recall(ctx, asking, seat)
		if err != nil {
			return nil, err
		}
		if !known {
			turn.Status, turn.Question = plait.StatusRunning, "(not known)"
		}
		record.Turns = append(record.Turns, session.Fit([]plait.Turn{turn})...)
	}
	return record.Turns, nil
}

// recall asks another run for its turn so far. It fails only for a store that may come back, and with it the turn.
func (a *activities) recall(ctx, asking context.Context, seat session.Seat) (_ plait.Turn, known bool, _ error) {
	turn := plait.Turn{RequestID: seat.ID, At: seat.Arrived.Truncate(time.Millisecond)}
	if a.Recap == nil {
		return turn, false, nil
	}
	recap, err := a.Recap(asking, seat.ID)
	switch {
	case err != nil:
	case recap.Execution != seat.Execution:
		err = errors.New("its id has been used again")
	case recap.Question.IsZero(): // it has not begun
		turn.Status = recap.Status
		return turn, recap.Status.Done(), nil
	default:
		var told plait.Turn
		if told, err = a.Store.Turn(ctx, seat.ID, recap); err == nil {
			return told, true, nil
		} else if resolve.IsOutage(err) {
			return turn, false, err
		}
	}
	a.log(ctx, "admit").Warn("another run of the session did not say what it has done", zap.String("other", seat.ID), zap.Error(err))
	return turn, false, nil
}

// memory stores the earlier turns for a run's prompts. In a live run, a mark in them may stand for a secret.
func (a *activities) memory(ctx context.Context, run protocol.Run, turns []plait.Turn, live bool) (protocol.Value, error) {
	if len(turns) == 0 {
		return protocol.Value{}, nil
	}
	marked := slices.ContainsFunc(turns, func(turn plait.Turn) bool { return secret.Marked(jsonx.Must([]any{turn.Answer, turn.Calls})) })
	if err := a.noteRedaction(ctx, run, censor{redacted: live && marked}); err != nil {
		return protocol.Value{}, err
	}
	return a.Store.Keep(ctx, run, jsonx.Unescape(jsonx.Must(turns)), protocol.InlineBytes)
}

// remember adds a run's turn to its session.
func (a *activities) remember(ctx context.Context, input protocol.RememberInput) (remembered bool, err error) {
	if err := a.Store.Check(input.Run.Store); err != nil {
		return false, err
	}
	recap := protocol.Recap{Run: input.Run, Question: input.Question, Answer: input.Answer}
	if input.Recap != nil {
		if recap, err = resolve.Unpack(ctx, a.Store, *input.Recap); err != nil {
			return false, err
		}
	} else if input.Answer.IsZero() {
		return false, a.Keeper.Remember(ctx, input.Run.Session, workflowID(ctx), nil)
	}
	turn, err := a.Store.Turn(ctx, workflowID(ctx), recap)
	if err != nil {
		return false, err
	}
	if err := a.Keeper.Remember(ctx, input.Run.Session, turn.RequestID, &turn); err != nil {
		return false, &tool.Lack{Err: err}
	}
	return true, nil
}
