package rounds

import "github.com/plait-run/plait/internal/engine/protocol"

// draft is a plan that is still streaming. Its reads run on speculation.
type draft struct {
	attempt int
	stream  string
	reads   []Read
}

// Read is the result of a call that a draft began.
type Read struct {
	Tool, Digest string
	Value        protocol.Value
}

// Streamed takes word of steps from a model's attempt, the first of them at
// position from. It says whether to drop the tasks so far, and whether to take the steps.
func (r *Rounds) Streamed(attempt int, stream string, from int) (drop, take bool) {
	if attempt < r.draft.attempt { // it timed out, and is still sending
		return false, false
	}
	if drop = stream != r.draft.stream && from == 0; drop {
		r.Drop()
		r.draft.attempt, r.draft.stream = attempt, stream
	}
	return drop, stream == r.draft.stream
}

// AttemptFailed says whether to drop the tasks so far: not if a later attempt wrote them.
func (r *Rounds) AttemptFailed(attempt int) (drop bool) {
	if drop = attempt >= r.draft.attempt; drop {
		r.Drop()
	}
	return drop
}

// Drop forgets the draft, but for what it has read.
func (r *Rounds) Drop() {
	for _, read := range r.draft.reads {
		r.Salvage(r.TaskRound(), read)
	}
	r.draft = draft{}
}

// Drafted remembers a read, in case the draft is dropped.
func (r *Rounds) Drafted(read Read) { r.draft.reads = append(r.draft.reads, read) }

// Salvage offers a dropped task's result for reuse, unless its round is over.
func (r *Rounds) Salvage(round int, read Read) {
	if round != r.TaskRound() {
		return
	}
	if r.Reusable == nil {
		r.Reusable = map[string]map[string]protocol.Value{}
	}
	if r.Reusable[read.Tool] == nil {
		r.Reusable[read.Tool] = map[string]protocol.Value{}
	}
	r.Reusable[read.Tool][read.Digest] = read.Value
}
