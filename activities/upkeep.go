package activities

import (
	"context"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// hook runs one of an agent's hooks, and returns a warning if it fails.
func (a *activities) hook(ctx context.Context, input protocol.HookInput) (string, error) {
	agent, err := a.Store.Agent(ctx, input.Run)
	if err != nil {
		return "", err
	}
	event := input.Event
	event.Simulated = input.Run.Simulate
	if event.Context = input.Run.Context; input.Shown != nil {
		shown, err := input.Shown.Fill(func(keys []string) ([][]byte, error) {
			return protocol.Fetch(keys, func(load protocol.LoadInput) (protocol.Page, error) { return a.Store.Page(ctx, load) })
		})
		if err != nil {
			return "", err
		}
		event.Input, event.FinalAnswer, event.Waiting = shown.Input, shown.FinalAnswer, shown.Waiting
	}
	return a.Keeper.Hook(ctx, agent.Agent, input.Run.Workspace, event), nil
}

func (a *activities) queue(context.Context, struct{}) (plait.Queue, error) {
	return a.Keeper.Queue(), nil
}

// freeze stores a run's recording, for the client to read in pages.
func (a *activities) freeze(ctx context.Context, input protocol.FreezeInput) (protocol.Value, error) {
	recording, err := a.Freeze(ctx, input.ID)
	if err != nil {
		return protocol.Value{}, err
	}
	return a.Store.Keep(ctx, protocol.Run{Root: input.ID}, recording, 0)
}
