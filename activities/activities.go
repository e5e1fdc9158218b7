// Package activities holds a run's side effects, one to an activity: Admit,
// Plan, Task, Join, Replan, hooks, rollback and the store.
//
// Packages worker and testsuite register them. There is nothing here for other
// programs to call.
package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/tool"
)

// Registry is a Temporal worker or test environment.
type Registry interface {
	RegisterActivityWithOptions(activity any, options activity.RegisterOptions)
}

type activities struct{ world.Setup }

// Register adds the activities to a registry.
func Register(registry Registry, setup world.Setup) {
	a := &activities{setup}
	all := map[string]any{
		protocol.ActivityAdmit:   a.admit,
		protocol.ActivityPlan:    step(a, a.plan),
		protocol.ActivityReplan:  step(a, a.plan),
		protocol.ActivityTask:    step(a, a.task),
		protocol.ActivityJoin:    step(a, a.join),
		protocol.ActivityResolve: chore(a, a.resolve),
		protocol.ActivityWeigh:   chore(a, a.weigh),
		protocol.ActivityGather:  chore(a, a.Store.Gather),
		protocol.ActivityFinish:  chore(a, a.finish),
		protocol.ActivitySave:    chore(a, a.save),
		protocol.ActivityLoad:    chore(a, a.Store.Page),
		protocol.ActivityReport:  chore(a, a.report),
		protocol.ActivityReview:  chore(a, a.review),
	}
	all[protocol.ActivityNoteWrite], all[protocol.ActivityNoteUndo] = chore(a, a.noteWrite), chore(a, a.noteUndo)
	if a.Keeper != nil {
		all[protocol.ActivityHook] = chore(a, a.hook)
		all[protocol.ActivityRemember] = chore(a, a.remember)
		all[protocol.ActivityAwait] = chore(a, a.await)
		all[protocol.ActivitySession] = chore(a, a.Keeper.Session)
		all[protocol.ActivityRollback] = chore(a, a.rollback)
		all[protocol.ActivityQueue] = chore(a, a.queue)
		all[protocol.ActivityAgents] = chore(a, a.Keeper.Agents)
		all[protocol.ActivityPrune] = chore(a, a.Keeper.Prune)
		all[protocol.ActivityPreviewFork] = chore(a, a.previewFork)
		all[protocol.ActivityFreeze] = chore(a, a.freeze)
	}
	for name, function := range all {
		registry.RegisterActivityWithOptions(function, activity.RegisterOptions{Name: name})
	}
}

// chore keeps an activity alive, and makes its coded errors final, but for what its worker lacks.
func chore[In, Out any](a *activities, run func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, input In) (Out, error) {
		defer a.keepAlive(ctx)()
		output, err := run(ctx, input)
		return output, a.final(ctx, err)
	}
}

func (a *activities) final(ctx context.Context, err error) error {
	if errors.Is(err, protocol.ErrNewer) {
		return temporal.NewApplicationError(err.Error(), protocol.NewerType)
	}
	coded, ok := errors.AsType[*plait.Error](err)
	if !ok {
		return err
	}
	safe := plait.Error{Code: coded.Code, Message: a.Secrets.String(coded.Message)}
	if _, lacking := errors.AsType[*tool.Lack](err); lacking {
		a.log(ctx, activity.GetInfo(ctx).ActivityType.Name).Warn(leftToAnother, zap.String("lack", safe.Message))
		return temporal.NewApplicationError(text.Clip(safe.Message, 512), protocol.LackType, safe)
	}
	return temporal.NewNonRetryableApplicationError(string(safe.Code), protocol.ErrorType, nil, safe)
}

// keepAlive heartbeats until the returned function is called, at the pace of the activity's
// own timeout, whoever chose it. An activity that ends before one is due costs none.
func (a *activities) keepAlive(ctx context.Context) (stop func()) {
	info := activity.GetInfo(ctx)
	if info.IsLocalActivity {
		return func() {}
	}
	// A cancelled write goes on for a while, and must not look dead.
	alive, cancel := context.WithCancel(context.WithoutCancel(ctx))
	every := protocol.HeartbeatEvery(info.HeartbeatTimeout)
	first := time.AfterFunc(every, func() {
		for alive.Err() == nil {
			next := time.After(every)
			// A verdict ends the activity. A beat that was lost is soon made up for.
			if soon := time.After(time.Second); a.Temporal.Heartbeat(alive) != nil && ctx.Err() == nil {
				next = soon
			}
			select {
			case <-next:
			case <-alive.Done():
			}
		}
	})
	return func() {
		first.Stop()
		cancel()
	}
}

func workflowID(ctx context.Context) string { return activity.GetInfo(ctx).WorkflowExecution.ID }

func (a *activities) log(ctx context.Context, step string) *zap.Logger {
	return a.Log.With(zap.String("run", workflowID(ctx)), zap.String("step", step))
}
