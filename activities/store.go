package activities

import (
	"context"
	"encoding/json"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/tool"
)

// save stores what the workflow holds.
func (a *activities) save(ctx context.Context, input protocol.SaveInput) (protocol.Value, error) {
	if err := a.Store.Check(input.Run.Store); err != nil {
		return protocol.Value{}, err
	}
	data, err := jsonx.Normal(input.Data)
	if len(input.Data) == 0 {
		data = json.RawMessage("null")
	} else if err != nil {
		data = jsonx.Must(string(input.Data))
	}
	if input.Redact {
		agent, err := a.Store.Agent(ctx, input.Run)
		if err != nil {
			return protocol.Value{}, err
		}
		c := censor{secrets: a.World.SecretsOf(agent.Agent)}
		data = c.hideJSON(data)
		if err := a.noteRedaction(ctx, input.Run, c); err != nil {
			return protocol.Value{}, err
		}
		return a.Store.KeepResult(ctx, input.Run, tool.Result{Value: data}, input.Inline)
	}
	return a.Store.Keep(ctx, input.Run, data, input.Inline)
}

// report makes the workflow's result: whole if Temporal can hold it, and else
// a summary that says where the rest is.
func (a *activities) report(ctx context.Context, input protocol.ReportInput) (plait.Result, error) {
	var snapshot protocol.Snapshot
	if err := json.Unmarshal(input.Snapshot, &snapshot); err != nil {
		return plait.Result{}, err
	}
	if err := a.Store.Check(input.Run.Store); err != nil {
		return plait.Result{}, err
	}
	size := len(input.Snapshot)
	for _, hole := range snapshot.Holes {
		size += hole.Size
	}
	if size <= protocol.SummaryBytes {
		result, err := snapshot.Fill(func(keys []string) ([][]byte, error) {
			return protocol.Fetch(keys, func(load protocol.LoadInput) (protocol.Page, error) { return a.Store.Page(ctx, load) })
		})
		if err == nil && protocol.Fits(result) { // a damaged value must not cost the others
			return result, nil
		}
	}
	rest, err := a.Store.Keep(ctx, input.Run, input.Snapshot, 0)
	summary := snapshot.Summary()
	summary.Truncated, summary.Rest = true, rest.Key
	return summary, err
}
