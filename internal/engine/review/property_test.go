package review_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/asks"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/review"
	"github.com/plait-run/plait/internal/engine/schedule"
)

// TestAWriteIsSentOnlyAsItWasApproved plays random plans, with results, failures,
// answers, cancels and new histories in a random order.
func TestAWriteIsSentOnlyAsItWasApproved(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(3000) {
		w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, 1)), name: fmt.Sprint("seed ", seed), seen: seen}
		w.play()
	}
	for _, what := range []string{"sent", "edited", "dropped", "denied", "asked later", "refused", "cancelled"} {
		require.Greater(t, seen[what], 100, "too few writes or answers were %s for the test to mean much", what)
	}
}

// world drives a graph and its review as the workflow does.
type world struct {
	*testing.T
	*rand.Rand
	name string
	seen map[string]int

	graph  *schedule.Graph
	review *review.Review
	// events are what may happen next, in any order.
	events []func()
	// cleared has the arguments that each call was let go with, and held those that wait for the review.
	cleared map[schedule.Key]string
	held    []schedule.Key

	// approved is what the person believes that they approved, kept apart from the review's own account.
	approved, sent map[schedule.Key]string
	reviews        int
	failures       bool
}

func (w *world) chance(percent int) bool { return w.IntN(100) < percent }

func (w *world) later(event func()) { w.events = append(w.events, event) }

func (w *world) play() {
	w.graph, w.review = &schedule.Graph{Concurrency: 1 + w.IntN(3)}, &review.Review{Round: 1}
	w.cleared, w.approved, w.sent, w.failures = map[schedule.Key]string{}, map[schedule.Key]string{}, map[schedule.Key]string{}, w.chance(50)
	for id, tasks := 1, 1+w.IntN(7); id <= tasks; id++ {
		node := schedule.Node{ID: id, Tool: "tool", Source: fmt.Sprint(w.IntN(2)), Read: w.chance(35), Loop: w.chance(30), Parallel: w.chance(20)}
		for dep := 1; dep < id; dep++ {
			if w.chance(20) {
				node.Deps = append(node.Deps, dep)
			}
		}
		node.Early = node.Read
		w.graph.Add(node)
	}
	w.later(func() { w.graph.Accept() })
	for w.dispatch(); len(w.events) > 0; w.dispatch() {
		if w.chance(1) {
			w.seen["cancelled"]++
			w.graph.Cancel()
			w.events = nil
			_, more := w.graph.Next()
			require.False(w, more, w.name)
			return
		}
		if w.chance(10) {
			w.graph, w.review = roundTrip(w, w.graph), roundTrip(w, w.review)
		}
		i := w.IntN(len(w.events))
		event := w.events[i]
		w.events = slices.Delete(w.events, i, i+1)
		event()
	}
	require.True(w, w.graph.Finished(), "%s: the round is stuck", w.name)
	for key := range w.approved {
		needsLost := slices.ContainsFunc(w.graph.Task(key.ID).Deps, func(id int) bool { return !w.graph.Completed(id) })
		require.True(w, w.sent[key] != "" || w.failures || needsLost, "%s: %v was approved, and nothing stood in its way", w.name, key)
	}
}

func roundTrip[T any](w *world, value *T) *T {
	next := new(T)
	require.NoError(w, json.Unmarshal(jsonx.Must(value), next))
	return next
}

func items(t *schedule.Task) []int {
	if t.Loop {
		return []int{1, 2, 3}
	}
	return []int{0}
}

func (w *world) dispatch() {
	for work, ok := w.graph.Next(); ok; work, ok = w.graph.Next() {
		switch key := work.Key; work.Action {
		case schedule.Prepare:
			w.later(func() { w.expand(w.graph.Task(key.ID)) })
		case schedule.Gather:
			w.later(func() { w.graph.Gathered(key.ID) })
		default:
			w.send(key)
			w.later(func() { w.graph.Done(key, !w.failures || w.chance(75)) })
		}
	}
	if proposed := w.review.Begin(w.graph); len(proposed) > 0 {
		w.reviews++
		require.Equal(w, 1, w.reviews, w.name)
		require.Empty(w, w.events, "%s: the review began while other work could run", w.name)
		require.Empty(w, w.sent, w.name)
		w.later(func() { w.show(proposed) })
	}
}

func (w *world) send(key schedule.Key) {
	if w.graph.Task(key.ID).Read {
		return
	}
	require.NotEmpty(w, w.approved[key], "%s: %v was sent unapproved", w.name, key)
	require.Equal(w, w.approved[key], w.cleared[key], "%s: %v was sent with other arguments", w.name, key)
	require.Empty(w, w.sent[key], "%s: %v was sent twice", w.name, key)
	w.sent[key] = w.cleared[key]
	w.seen["sent"]++
}

func (w *world) expand(t *schedule.Task) {
	if w.graph.Expand(t.ID, items(t), !t.Read, false); t.Read {
		return
	}
	for _, item := range items(t) {
		w.obey(schedule.Key{ID: t.ID, Item: item})
	}
}

func (w *world) obey(key schedule.Key) {
	switch w.review.Verdict(key) {
	case review.Wait:
		w.held = append(w.held, key)
	case review.Send:
		if w.cleared[key] = "planned"; !w.review.Edits[step(key)].IsZero() {
			w.cleared[key] = w.review.Edits[step(key)].Text()
		}
		w.graph.Release(key)
	case review.Drop:
		w.graph.Excuse(key)
	case review.Unlisted:
		w.seen["asked later"]++
		w.later(func() {
			if slices.Contains(w.graph.Task(key.ID).Held, key.Item) {
				w.approved[key], w.cleared[key] = "its own", "its own"
				w.graph.Release(key)
			}
		})
	}
}

func step(key schedule.Key) string { return protocol.TaskStep(key.ID, key.Item) }

func (w *world) show(proposed []protocol.Proposed) {
	var shown []schedule.Key
	listed := map[int][]int{}
	for _, p := range proposed {
		for _, item := range items(w.graph.Task(p.ID)) {
			if w.chance(85) {
				listed[p.ID], shown = append(listed[p.ID], item), append(shown, schedule.Key{ID: p.ID, Item: item})
			}
		}
	}
	if w.review.Show(listed) {
		w.later(func() { w.answer(shown) })
	} else {
		w.release()
	}
}

func (w *world) answer(shown []schedule.Key) {
	amendment, edits := plait.Amendment{Edits: map[string]json.RawMessage{}}, map[string]protocol.Value{}
	approved := map[schedule.Key]string{}
	for _, key := range shown {
		switch {
		case w.chance(20):
			amendment.Drop = append(amendment.Drop, step(key))
		case w.chance(25):
			approved[key] = fmt.Sprint("edit ", w.Int())
			amendment.Edits[step(key)], edits[step(key)] = jsonx.Must(approved[key]), protocol.Inline(approved[key])
		default:
			approved[key] = "planned"
		}
	}
	if stray := (schedule.Key{ID: 1 + w.IntN(8), Item: 1 + w.IntN(4)}); w.chance(20) && !slices.Contains(shown, stray) {
		if w.chance(50) {
			amendment.Drop = append(amendment.Drop, step(stray))
		} else {
			amendment.Edits[step(stray)] = jsonx.Must("stray")
		}
		require.Error(w, w.review.Check(amendment), w.name)
		w.seen["refused"]++
		w.later(func() { w.answer(shown) })
		return
	}
	require.NoError(w, w.review.Check(amendment), w.name)
	if w.chance(15) {
		w.seen["denied"]++
		require.Empty(w, w.review.Decide(asks.Decision{}, nil))
	} else {
		w.approved = approved
		w.seen["dropped"] += len(amendment.Drop)
		w.seen["edited"] += len(edits)
		require.Len(w, w.review.Decide(asks.Decision{Proceed: true, Drop: amendment.Drop}, edits), len(approved), w.name)
	}
	w.release()
}

func (w *world) release() {
	for _, key := range w.held {
		w.obey(key)
	}
}
