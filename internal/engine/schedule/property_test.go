package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/schedule"
	"github.com/plait-run/plait/internal/sys/transcript"
)

// fate is a task and what will come of it, fixed before any order is drawn.
type fate struct {
	schedule.Node
	unusable, skipped, held, gaps bool
	items, failing                []int
}

type tool struct {
	source         string
	read, parallel bool
	limit          int
}

func randomRounds(r *rand.Rand) (rounds [][]fate) {
	tools := make([]tool, 5)
	for i := range tools {
		tools[i] = tool{fmt.Sprint("source", r.IntN(3)), r.IntN(2) == 0, r.IntN(5) == 0, r.IntN(3)}
	}
	var all []fate
	for range 1 + r.IntN(2) {
		var round []fate
		for range r.IntN(14) {
			round = append(round, randomFate(r, tools, all))
			all = append(all, round[len(round)-1])
		}
		rounds = append(rounds, round)
	}
	return rounds
}

func randomFate(r *rand.Rand, tools []tool, earlier []fate) fate {
	chance := func(in int) bool { return r.IntN(in) == 0 }
	i := r.IntN(len(tools))
	f := fate{unusable: chance(25), held: chance(5), items: []int{0}, Node: schedule.Node{
		ID: 2*len(earlier) + 1 + r.IntN(2), Tool: fmt.Sprint("tool", i), Source: tools[i].source, Read: tools[i].read,
		Parallel: tools[i].parallel, Cap: tools[i].limit, Early: tools[i].read && !chance(5), Loop: chance(2),
	}}
	for _, before := range earlier {
		id := before.ID
		if chance(len(earlier) + 1) {
			if f.Deps = append(f.Deps, id); chance(2) {
				f.Whole = append(f.Whole, id)
			}
			if chance(4) {
				f.Watches = append(f.Watches, id)
			}
		}
	}
	if f.skipped = !f.Loop && chance(12); f.Loop {
		f.items = slices.DeleteFunc([]int{1, 2, 3, 4}, func(int) bool { return chance(3) })
		f.gaps = len(f.items) < 4
	}
	// A loop may run over the one before it, and then has only elements that it made.
	if n := len(earlier); f.Loop && n > 0 && earlier[n-1].Loop && !slices.Contains(f.Deps, earlier[n-1].ID) {
		feeder := earlier[n-1]
		f.Over, f.Deps = feeder.ID, append(f.Deps, feeder.ID)
		f.items = slices.DeleteFunc(f.items, func(item int) bool {
			return !slices.Contains(feeder.items, item) || slices.Contains(feeder.failing, item)
		})
	}
	f.failing = slices.DeleteFunc(slices.Clone(f.items), func(int) bool { return !chance(12) })
	return f
}

// driver runs rounds in a random order, and checks each piece of work as it is handed out.
type driver struct {
	t     *testing.T
	rand  *rand.Rand
	graph *schedule.Graph

	round    []fate
	added    int
	accepted bool
	chores   []schedule.Work
	// Every open call is in one of these.
	pending, running, held []schedule.Key
	// made has the calls that succeeded, and taken those that had a head start.
	made, taken []schedule.Key
}

func (d *driver) play(round []fate) {
	d.graph.Begin()
	d.round, d.added, d.accepted = round, 0, false
	for moves := 0; !d.graph.Finished(); moves++ {
		require.Less(d.t, moves, 10_000, "the round never ends")
		if d.rand.IntN(20) == 0 {
			d.graph = transcript.RoundTrip(d.t, d.graph)
		}
		for work, ok := d.graph.Next(); ok; work, ok = d.graph.Next() {
			d.take(work)
		}
		d.checkNothingIdles()
		possible := d.moves()
		require.NotEmpty(d.t, possible, "the round is stuck")
		possible[d.rand.IntN(len(possible))]()
	}
	require.Empty(d.t, slices.Concat(d.pending, d.running, d.held))
	require.Empty(d.t, d.chores)
}

func (d *driver) moves() (moves []func()) {
	switch {
	case d.added < len(d.round):
		moves = append(moves, func() { d.graph.Add(d.round[d.added].Node); d.added++ })
	case !d.accepted:
		moves = append(moves, func() { d.graph.Accept(); d.accepted = true })
	}
	if !d.accepted && d.rand.IntN(15) == 0 {
		moves = append(moves, func() {
			d.graph.Drop()
			d.added, d.chores, d.pending, d.running, d.held = 0, nil, nil, nil, nil
			d.made, d.taken = nil, nil
		})
	}
	for _, work := range d.chores {
		moves = append(moves, func() { d.chores = without(d.chores, work); d.finishChore(work) })
	}
	for _, key := range d.running {
		moves = append(moves, func() { d.running = without(d.running, key); d.settle(key, true) })
	}
	for _, key := range d.held {
		moves = append(moves, func() { d.held = without(d.held, key); d.settle(key, false) })
	}
	return moves
}

func (d *driver) finishChore(work schedule.Work) {
	switch f := d.fate(work.Key.ID); {
	case work.Action == schedule.Gather:
		d.graph.Gathered(f.ID)
	case work.Action == schedule.Offer && slices.Contains(f.items, work.Key.Item) && d.rand.IntN(6) > 0:
		d.graph.Answer(work.Key, schedule.Take)
		d.pending, d.taken = append(d.pending, work.Key), append(d.taken, work.Key)
	case work.Action == schedule.Offer:
		d.graph.Answer(work.Key, []schedule.Answer{schedule.Pass, schedule.Pass, schedule.Close}[d.rand.IntN(3)])
	case f.unusable:
		d.graph.Fail(f.ID)
	case f.skipped:
		d.graph.Skip(f.ID)
	default:
		rest := slices.DeleteFunc(slices.Clone(f.items), func(item int) bool { return slices.Contains(d.taken, schedule.Key{ID: f.ID, Item: item}) })
		require.Len(d.t, d.graph.Task(f.ID).Taken(), len(f.items)-len(rest))
		d.graph.Expand(f.ID, rest, f.held, f.gaps)
		for _, item := range rest {
			if key := (schedule.Key{ID: f.ID, Item: item}); f.held {
				d.held = append(d.held, key)
			} else {
				d.pending = append(d.pending, key)
			}
		}
	}
}

// settle moves on a call that was running or held. One that is to fail may do so unrun, as when it is denied.
func (d *driver) settle(key schedule.Key, ran bool) {
	fails := slices.Contains(d.fate(key.ID).failing, key.Item)
	switch roll := d.rand.IntN(8); {
	case ran && roll == 0:
		d.graph.Hold(key)
		d.held = append(d.held, key)
	case roll == 1 || !ran && (!fails || roll < 5):
		d.graph.Release(key)
		d.pending = append(d.pending, key)
	default:
		if require.NotContains(d.t, d.made, key); !fails {
			d.made = append(d.made, key)
		}
		for _, item := range d.graph.Done(key, !fails) {
			require.Greater(d.t, item, key.Item)
			given := schedule.Key{ID: key.ID, Item: item}
			d.pending, d.held = without(d.pending, given), without(d.held, given)
		}
	}
}

func (d *driver) take(work schedule.Work) {
	f := d.fate(work.Key.ID)
	if work.Action == schedule.Offer || slices.Contains(d.taken, work.Key) {
		require.True(d.t, f.Read, "%+v is a write with a head start", work)
		require.Contains(d.t, d.made, schedule.Key{ID: f.Over, Item: work.Key.Item})
		f.Deps = without(f.Deps, f.Over)
	}
	require.True(d.t, d.mayStart(f), "%+v is early", work)
	require.False(d.t, d.graph.Serial && len(d.running)+len(d.chores) > 0, "%+v is not alone", work)
	for _, id := range f.Deps {
		require.True(d.t, d.graph.Completed(id) || slices.Contains(f.Watches, id), "%+v lacks an input", work)
	}
	if work.Action != schedule.Run {
		require.NotContains(d.t, d.chores, work)
		busy := func(k schedule.Key) bool {
			return k.ID == f.ID && (work.Action == schedule.Gather || !slices.Contains(d.taken, k))
		}
		require.False(d.t, slices.ContainsFunc(d.open(), busy), "%+v has open calls", work)
		d.chores = append(d.chores, work)
		return
	}
	require.Contains(d.t, d.pending, work.Key)
	require.True(d.t, d.mayRun(work.Key), "%+v breaks a bound or the order", work)
	d.pending, d.running = without(d.pending, work.Key), append(d.running, work.Key)
}

// mayStart is the rule for a task, from its nodes and nothing that the graph derives.
func (d *driver) mayStart(f fate) bool {
	for _, before := range d.round {
		inLine := before.Source == f.Source && !before.Parallel && !f.Parallel && (!before.Read || !f.Read)
		if before.ID < f.ID && (inLine || slices.Contains(f.Deps, before.ID)) && !d.graph.Task(before.ID).State.Done() {
			return false
		}
	}
	return d.accepted || f.Early
}

// mayRun is the rule for a call.
func (d *driver) mayRun(key schedule.Key) bool {
	f, same := d.fate(key.ID), 0
	for _, other := range d.running {
		if d.fate(other.ID).Tool == f.Tool {
			same++
		}
	}
	behind := slices.ContainsFunc(d.open(), func(other schedule.Key) bool { return other.ID == key.ID && other.Item < key.Item })
	return len(d.running) < d.graph.Concurrency && (f.Cap == 0 || same < f.Cap) && (f.Read || f.Parallel || !behind)
}

func (d *driver) checkNothingIdles() {
	if d.graph.Serial {
		return
	}
	for _, key := range d.pending {
		require.False(d.t, d.mayRun(key), "%+v waits for nothing", key)
	}
	for _, f := range d.round[:d.added] {
		choring := slices.ContainsFunc(d.chores, func(w schedule.Work) bool { return w.Key.ID == f.ID })
		piped := d.graph.Task(f.ID).Taken() != nil
		require.False(d.t, d.graph.Task(f.ID).State == plait.TaskPlanned && d.mayStart(f) && !choring && !piped, "task %d waits for nothing", f.ID)
	}
}

func (d *driver) open() []schedule.Key { return slices.Concat(d.pending, d.running, d.held) }

func (d *driver) fate(id int) fate {
	return d.round[slices.IndexFunc(d.round, func(f fate) bool { return f.ID == id })]
}

func without[T comparable](list []T, value T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return v == value })
}

// ends plays the rounds and lists how each task ended.
func ends(t *testing.T, rounds [][]fate, r *rand.Rand) (ends []string, headStarts int) {
	d := &driver{t: t, rand: r, graph: &schedule.Graph{Concurrency: 1 + r.IntN(5), Serial: r.IntN(8) == 0, Pipes: r.IntN(4) > 0}}
	for _, round := range rounds {
		d.play(round)
	}
	last := map[int]plait.TaskState{}
	for i, event := range d.graph.Events {
		require.Equal(t, i, event.Index)
		require.False(t, last[event.TaskID].Done(), "task %d changed after it ended", event.TaskID)
		require.Equal(t, last[event.TaskID] == "", event.State == plait.TaskPlanned)
		last[event.TaskID] = event.State
	}
	require.Len(t, last, len(slices.Concat(rounds...)))
	for _, task := range d.graph.Tasks {
		require.True(t, task.State.Done())
		require.Equal(t, last[task.ID], task.State)
		ends = append(ends, fmt.Sprintln(task.ID, task.State, task.Why, task.Culprit, task.Partial, task.Lost))
	}
	return ends, len(d.taken)
}

func TestAnyGraphInAnyOrderKeepsTheRulesAndEndsTheSame(t *testing.T) {
	headStarts := 0
	for seed := range uint64(800) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			rounds := randomRounds(r)
			one, n := ends(t, rounds, r)
			other, _ := ends(t, rounds, r)
			require.Equal(t, one, other)
			headStarts += n
		})
	}
	require.Greater(t, headStarts, 50, "too few loops were piped to prove much")
}

func TestAFailureSkipsAChainAsLongAsARun(t *testing.T) {
	g := &schedule.Graph{Concurrency: 1}
	g.Add(schedule.Node{ID: 1, Read: true})
	for id := 2; id <= plait.MaxTasks; id++ {
		g.Add(schedule.Node{ID: id, Read: true, Deps: []int{id - 1}})
	}
	g.Accept()
	work, _ := g.Next()
	g.Fail(work.Key.ID)
	require.True(t, g.Finished())
	require.Equal(t, schedule.DependencySkipped, g.Task(plait.MaxTasks).Why)
}
