package rounds_test

import (
	"slices"
	"testing"

	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/rounds"
	"github.com/plait-run/plait/internal/sys/transcript"
)

func TestTranscripts(t *testing.T) {
	transcript.Play(t, func() func(transcript.Event) { return (&player{rounds: new(rounds.Rounds)}).play })
}

type player struct {
	rounds   *rounds.Rounds
	finished bool
	failed   []int
	// due is the work last shown, as a model's call stays due until it is reported.
	due rounds.Work
}

func (p *player) Finished() bool         { return p.finished }
func (p *player) Failed(_, _ []int) bool { return len(p.failed) > 0 }
func (p *player) Completed(id int) bool  { return !slices.Contains(p.failed, id) }

func (p *player) play(e transcript.Event) {
	var drop, take bool
	attempt := e.Number(e.Option("attempt"))
	read := rounds.Read{Tool: "get", Digest: e.Option("of"), Value: protocol.Inline("kept")}
	switch r := p.rounds; e.Verb {
	case "begin":
		r.Begin()
		p.finished = false
	case "steps":
		drop, take = r.Streamed(attempt, e.Option("stream"), e.Number(e.Option("from")))
	case "failed":
		drop = r.AttemptFailed(attempt)
	case "read":
		r.Drafted(read)
	case "late":
		r.Salvage(e.Number(e.Option("round")), read)
	case "reuse":
		e.Say("found=%t", !r.Reusable[read.Tool][read.Digest].IsZero())
	case "plan":
		plan := protocol.Planned{Stream: e.Option("stream"), Finish: e.Has("finish"), End: protocol.Step{Uses: e.Numbers(e.Option("uses"))}}
		if e.Has("uses") {
			plan.End.Source = protocol.Inline("its last line")
		}
		r.Arrived()
		drop = r.Accept(plan)
	case "converse":
		e.Say("opens=%t", r.Converse(0))
	case "continue":
		r.Continue()
		r.Arrived()
		drop, p.finished = r.Accept(protocol.Planned{Stream: e.Option("stream")}), false
	case "ended":
		p.finished, p.failed = true, e.Numbers(e.Option("failed"))
	case "concluded":
		answer := r.Concluded(protocol.Finished{Value: protocol.Inline(e.Option("value")), Problem: e.Option("problem")})
		e.Say("answer=%t note=%q", answer, r.Note.Text())
	case "replan":
		r.Replan(protocol.Inline(e.Args[0]))
		e.Say("%d reasons", len(r.Reasons))
	case "continue-as-new":
		p.rounds, p.due = transcript.RoundTrip(e, r), rounds.Work{}
	default:
		e.Fatalf("unknown event %q", e.Verb)
	}
	if drop {
		e.Say("drop the tasks so far")
	}
	if take {
		e.Say("take the steps")
	}
	work := p.rounds.Next(p)
	if work.Action == rounds.Conclude {
		e.Say("-> conclude")
	} else if work != p.due && work.Action != rounds.Wait {
		e.Say("-> %s", work.Step)
	}
	p.due = work
}
