package session

import (
	"maps"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// The bounds of a session's memory. The oldest turns go first.
const (
	maxTurns      = 20
	memoryBytes   = 24 << 10
	questionBytes = 2 << 10
	answerBytes   = 4 << 10
	// Turns keep their results within resultBytes, and older ones their bare writes within writeBytes.
	resultBytes = 24 << 10
	writeBytes  = 12 << 10
)

// Record is a stored session.
type Record struct {
	Version int `json:"version"`
	plait.Session
	// Source is the agent as a request names it: a name or a path.
	Source string `json:"source"`
	// Pinned means that a person chose Model, so it overrides the agent's.
	Pinned bool `json:"pinned,omitempty"`
	// Seats are in order of arrival.
	Seats []Seat `json:"seats,omitempty"`
	// Founder is the run that made the session.
	Founder Holder `json:"founder"`
	// Context has a digest of each context value, as it was first given.
	Context map[string]string `json:"context,omitempty"`
	// EncodedTurns takes the place of Turns on disk when the store has a codec.
	EncodedTurns []byte `json:"encoded_turns,omitempty"`
}

// Keep notes the context values that the session meets for the first time. It
// returns the name of one that has changed, or "".
func (r *Record) Keep(values plait.Context) (changed string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		digest := jsonx.SHA256(jsonx.Must([]any{r.Name, values[name]}))
		if first, known := r.Context[name]; known && first != digest {
			return name
		}
		if r.Context == nil {
			r.Context = map[string]string{}
		}
		r.Context[name] = digest
	}
	return ""
}

// Unused reports whether a run made the session, and nothing else has happened in it.
func (r *Record) Unused(id string) bool {
	return len(r.Turns) == 0 && len(r.Seats) == 1 && r.Seats[0].Holder == r.Founder && r.Founder.ID == id
}

// Earlier is the turns but for a run's own, which it has if Temporal has reset it.
func (r *Record) Earlier(id string) []plait.Turn {
	turns := slices.Clone(r.Turns)
	if seat := r.seat(id); seat != nil && seat.Told {
		for i, turn := range slices.Backward(turns) {
			if turn.RequestID == id {
				return slices.Delete(turns, i, i+1)
			}
		}
	}
	return turns
}

// Remember sets the one turn of a run that has a seat. A turn is kept only if it answered or may have written.
func (r *Record) Remember(turn plait.Turn) {
	seat := r.seat(turn.RequestID)
	if seat == nil {
		return
	}
	seat.Settled = true
	if turn.Status == "" || turn.Lost || slices.ContainsFunc(turn.Calls.All(), func(call plait.TurnCall) bool { return call.Write }) {
		r.Turns, seat.Told = Fit(append(r.Earlier(turn.RequestID), turn)), true
	}
}

// Fit cuts turns to a session's bounds. Results are forgotten first, and writes last.
func Fit(turns []plait.Turn) (kept []plait.Turn) {
	var said, results, writes int
	for _, turn := range slices.Backward(turns) {
		turn.Question, turn.Answer = text.Clip(turn.Question, questionBytes), text.Clip(turn.Answer, answerBytes)
		if said += len(turn.Question) + len(turn.Answer); said > memoryBytes || len(kept) == maxTurns {
			break
		}
		for _, call := range turn.Calls.All() {
			results += len(call.Call) + len(call.Result)
		}
		if results > resultBytes && len(kept) > 0 {
			turn = bareWrites(turn, &writes)
		}
		kept = append(kept, turn)
	}
	slices.Reverse(kept)
	return kept
}

func bareWrites(turn plait.Turn, size *int) plait.Turn {
	var bare plait.TurnCalls
	for _, call := range turn.Calls.All() {
		if !call.Write {
			continue
		}
		if call.Outcome == plait.OutcomeCompleted { // any other message may name a sub-agent's writes
			call.Result = ""
		}
		if *size += len(call.Call) + len(call.Result); *size > writeBytes {
			turn.MoreWrites++
		} else {
			bare = append(bare, call)
		}
	}
	if turn.Calls = nil; bare != nil {
		turn.Calls = &bare
	}
	return turn
}
