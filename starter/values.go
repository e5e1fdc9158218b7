package starter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// reading gets stored values from a worker as answers to a query, which Temporal
// passes on and does not keep. A query needs a workflow, so it runs an empty one.
type reading struct {
	*Client
	run client.WorkflowRun
	// byActivity is for a worker that is too old to know the query.
	byActivity bool

	// values holds what was read, and lost why the rest was not, by key.
	values map[string][]byte
	lost   map[string]string
}

func (c *Client) read() *reading {
	return &reading{Client: c, values: map[string][]byte{}, lost: map[string]string{}}
}

func (r *reading) close(ctx context.Context) {
	if r.run != nil {
		r.discard(ctx, r.run)
	}
}

func (r *reading) page(ctx context.Context, input protocol.LoadInput) (page protocol.Page, err error) {
	if r.run == nil {
		if r.run, err = r.call(ctx, protocol.ActivityLoad, protocol.LoadInput{}, nil); err != nil {
			return page, err
		}
	}
	if !r.byActivity {
		err = r.query(ctx, r.run.GetID(), protocol.QueryPage, &page, input)
		if _, r.byActivity = errors.AsType[*serviceerror.QueryFailed](err); !r.byActivity {
			return page, err
		}
	}
	run, err := r.call(ctx, protocol.ActivityLoad, input, &page)
	if run != nil {
		r.discard(ctx, run) // its history is a copy of the page
	}
	return page, err
}

// fetch reads values, each up to bound.
func (r *reading) fetch(ctx context.Context, keys []string, bound int) error {
	values, err := protocol.Fetch(keys, func(input protocol.LoadInput) (protocol.Page, error) {
		if input.Lenient = true; bound != All {
			input.Limit = bound
		}
		page, err := r.page(ctx, input)
		maps.Copy(r.lost, page.Lost)
		return page, err
	})
	for i, value := range values {
		r.values[keys[i]] = value
	}
	return err
}

// one reads a value that its caller cannot do without.
func (r *reading) one(ctx context.Context, key string) ([]byte, error) {
	if err := r.fetch(ctx, []string{key}, All); err != nil {
		return nil, err
	}
	if why, lost := r.lost[key]; lost {
		return nil, &plait.Error{Code: plait.CodeStorageFailed, Message: why}
	}
	return r.values[key], nil
}

// rest completes the summary of a finished run.
func (r *reading) rest(ctx context.Context, summary plait.Result) (plait.Result, error) {
	var snapshot protocol.Snapshot
	stored, err := r.one(ctx, summary.Rest)
	if err == nil {
		err = json.Unmarshal(stored, &snapshot)
	}
	if err != nil {
		return summary, fmt.Errorf("reading the rest of a large result: %w", err)
	}
	return r.fill(ctx, &snapshot)
}

// fill puts as much of a snapshot's stored values in place as the client wants.
func (r *reading) fill(ctx context.Context, snapshot *protocol.Snapshot) (plait.Result, error) {
	bounds := map[string]int{}
	for _, hole := range snapshot.Holes {
		bounds[hole.Key] = max(bounds[hole.Key], r.detail.bound(hole.Field, snapshot.Result.Termination))
	}
	if r.detail.Steps > 0 {
		for _, key := range snapshot.Archive {
			bounds[key] = All
		}
	}
	byBound := map[int][]string{}
	for key, bound := range bounds {
		byBound[bound] = append(byBound[bound], key)
	}
	delete(byBound, 0)
	for bound, keys := range byBound {
		if err := r.fetch(ctx, keys, bound); err != nil {
			return snapshot.Summary(), err
		}
	}
	return r.place(snapshot, bounds)
}

// lostWarnings is how many unreadable values a result names.
const lostWarnings = 10

// place fills in what was read. What was not keeps its preview.
func (r *reading) place(snapshot *protocol.Snapshot, bounds map[string]int) (plait.Result, error) {
	var damage error
	for i, key := range slices.Sorted(maps.Keys(r.lost)) {
		if i < lostWarnings {
			snapshot.Result.Warnings = append(snapshot.Result.Warnings, r.lost[key])
		}
		if bounds[key] == All && (r.detail.Steps == All || !slices.Contains(snapshot.Archive, key)) {
			snapshot.Result.Truncated, damage = true, &plait.Error{Code: plait.CodeStorageFailed, Message: r.lost[key]}
		}
	}
	unread := func(key string) bool { return len(r.values[key]) == 0 }
	snapshot.Archive = slices.DeleteFunc(snapshot.Archive, unread)
	snapshot.Holes = slices.DeleteFunc(snapshot.Holes, func(hole protocol.Hole) bool { return unread(hole.Key) })
	result, err := snapshot.Fill(func(keys []string) ([][]byte, error) {
		values := make([][]byte, len(keys))
		for i, key := range keys {
			values[i] = r.values[key]
		}
		return values, nil
	})
	return result, errors.Join(err, damage)
}
