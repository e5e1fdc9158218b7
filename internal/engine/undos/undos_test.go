package undos

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/writes"
)

// write is what really became of one.
type write struct {
	step        string
	id, round   int
	fate        writes.Fate
	undoable    bool
	fell, taken bool
	// undo is how its undo ended, once it was handed out.
	undo plait.UndoState
}

// world plays a run against a ledger, and keeps its own account.
type world struct {
	*testing.T
	*rand.Rand
	ledger *Ledger
	writes []*write
}

func pick[T any](w *world, among ...T) T { return among[w.IntN(len(among))] }

// carry is continue-as-new.
func (w *world) carry() {
	next := new(Ledger)
	require.NoError(w, json.Unmarshal(jsonx.Must(w.ledger), next))
	w.ledger = next
}

// begin starts an attempt, and returns what ends it.
func (w *world) begin(l *Ledger, made *write, step string) (end func()) {
	d := l.Begin(protocol.Deed{Step: step, ID: made.id, Round: made.round, Tool: "put"})
	before := made.fate
	made.fate = writes.Unknown
	return func() {
		fate := pick(w, writes.Ran, writes.Ran, writes.NotMade, writes.Unknown)
		if l.End(d, fate); fate != writes.NotMade || before == writes.NotMade {
			made.fate = fate
		}
		if fate == writes.Ran && made.undoable {
			l.Equip(d, protocol.Deed{State: plait.UndoPending, Call: made.step, With: "unput"})
		}
	}
}

func (w *world) add(round int, below string) *write {
	id := len(w.writes) + 1
	made := &write{step: protocol.TaskStep(id, 0) + below, id: id, round: round, fate: writes.NotMade, undoable: w.IntN(5) > 0}
	w.writes = append(w.writes, made)
	return made
}

// write makes one, here or in a sub-agent. A person may retry it.
func (w *world) write(round int) {
	if w.IntN(4) == 0 {
		made, child := w.add(round, "/task-1"), new(Ledger)
		call := w.ledger.Begin(protocol.Deed{Step: protocol.TaskStep(made.id, 0), ID: made.id, Round: round, Tool: "helper"})
		w.begin(child, made, "task-1")()
		w.ledger.Adopt(call, child.Made())
		w.ledger.End(call, writes.NotMade)
		return
	}
	made := w.add(round, "")
	for w.begin(w.ledger, made, made.step)(); made.fate != writes.Ran && w.IntN(2) == 0; {
		w.carry()
		w.begin(w.ledger, made, made.step)()
	}
}

func (w *world) fall(round int) {
	w.ledger.Fall(round)
	for _, made := range w.writes {
		made.fell = made.fell || made.round >= round && made.fate != writes.NotMade
	}
}

// undo sends at most some of the undos, each of which must be the latest that is owed.
func (w *world) undo(most int) {
	for range most {
		var owed *write
		for _, made := range w.writes {
			if made.fell && made.fate == writes.Ran && made.undoable && !made.taken {
				owed = made
			}
		}
		require.Equal(w, owed != nil, w.ledger.Owes())
		d := w.ledger.Next()
		if owed == nil {
			require.Nil(w, d)
			return
		}
		require.NotNil(w, d)
		require.Equal(w, []string{owed.step, owed.step}, []string{d.Step, d.Call})
		owed.taken, owed.undo = true, pick(w, plait.UndoDone, plait.UndoDone, plait.UndoFailed, plait.UndoUnknown, plait.UndoPending)
		w.ledger.Settle(d, owed.undo, "", "why")
	}
}

func TestAnUndoIsSentAtMostOnceAndOnlyForAWriteThatRan(t *testing.T) {
	const all = 100
	ends := map[plait.UndoState]bool{}
	for seed := range uint64(1000) {
		w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), ledger: new(Ledger)}
		round, cancelled := 1, false
		for ; round <= 3 && !cancelled; round++ {
			for range w.IntN(5) {
				w.write(round)
			}
			if cancelled = w.IntN(4) == 0; w.IntN(2) == 0 {
				w.fall(round)
				w.undo(w.IntN(3))
				w.carry()
			}
			if !cancelled {
				w.undo(all)
			}
		}
		if cancelled { // with a write under way, which may answer after the run has stopped waiting
			made := w.add(round, "")
			answer := w.begin(w.ledger, made, made.step)
			w.fall(1)
			if w.undo(w.IntN(3)); w.IntN(2) == 0 {
				answer()
			}
			w.carry()
			w.fall(1)
		}
		w.undo(all)

		warnings, tallies := w.ledger.Warnings(true), w.ledger.Tallies()
		for _, made := range w.writes {
			left := made.fell && made.fate != writes.NotMade && made.undo != plait.UndoDone
			warned := slices.ContainsFunc(warnings, func(warning string) bool { return strings.HasPrefix(warning, made.step+" ") })
			tally := tallies[made.id]
			require.Equal(t, []bool{left, left, made.undo == plait.UndoDone}, []bool{warned, len(tally.Kept) > 0, tally.Undone}, "seed %d: %+v", seed, made)
			require.Equal(t, made.fate != writes.NotMade && !tally.Undone, w.ledger.Stands(made.id, 0), "seed %d: %+v", seed, made)
			ends[made.undo] = true
		}
	}
	require.ElementsMatch(t, []plait.UndoState{"", plait.UndoDone, plait.UndoFailed, plait.UndoUnknown, plait.UndoPending}, slices.Collect(maps.Keys(ends)))
}

func TestALoopIsUndoneElementByElementAndWarningsAreBounded(t *testing.T) {
	var l Ledger
	for item := 1; item <= maxWarnings+5; item++ {
		d := l.Begin(protocol.Deed{Step: protocol.TaskStep(1, item), ID: 1, Item: item, Round: 1, Tool: "put"})
		l.End(d, writes.Ran)
		l.Equip(d, protocol.Deed{State: plait.UndoPending})
	}
	l.Fall(1)
	require.Empty(t, l.Warnings(false), "an undo that is due is no news")
	for range 2 {
		l.Settle(l.Next(), plait.UndoDone, "", "")
	}
	tally, warnings := l.Tallies()[1], l.Warnings(true)
	require.Equal(t, "false [23 24] 23", fmt.Sprint(tally.Undone, tally.Items, len(tally.Kept)))
	require.Equal(t, []string{"3 more writes were not undone; the result's undos list them"}, warnings[maxWarnings:])
}
