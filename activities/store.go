package activities

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/resolve"
)

// maxListBytes bounds a loop's list, which is built in memory.
const maxListBytes = 8 * plait.MaxResultBytes

// gather builds a loop's list, with null where an element has no result.
func (a *activities) gather(ctx context.Context, input protocol.GatherInput) (list protocol.Finished, err error) {
	if err := a.Store.Check(input.Run.Store); err != nil {
		return list, err
	}
	elements, err := resolve.Unpack(ctx, a.Store, input.Elements)
	if err != nil {
		return list, err
	}
	size := len("null,") * input.Length
	for _, element := range elements {
		size += element.Size + len(element.JSON)
	}
	if size > maxListBytes {
		return protocol.Finished{Problem: fmt.Sprintf("the loop's results come to more than %d MiB; loop over less", maxListBytes>>20)}, nil
	}
	data := append(make([]byte, 0, size+2), '[')
	for item := 1; item <= input.Length; item++ {
		element := json.RawMessage("null")
		if value, ok := elements[item]; ok {
			if element, err = a.Store.Read(ctx, value); err != nil {
				return list, err
			}
		}
		if item > 1 {
			data = append(data, ',')
		}
		data = append(data, element...)
	}
	list.Value, err = a.Store.Keep(ctx, input.Run, append(data, ']'), input.Inline)
	return list, err
}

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
		data = a.Secrets.JSON(data)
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
		if err != nil || protocol.Fits(result) {
			return result, err
		}
	}
	rest, err := a.Store.Keep(ctx, input.Run, input.Snapshot, 0)
	summary := snapshot.Summary()
	summary.Truncated, summary.Rest = true, rest.Key
	return summary, err
}
