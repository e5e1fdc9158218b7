package budget_test

import (
	"testing"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/budget"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/sys/transcript"
)

// The budget goes through JSON before every event.
func TestTranscripts(t *testing.T) {
	transcript.Play(t, func() func(transcript.Event) {
		b, limits, reports := new(budget.Budget), spec.Controls{}, map[string]protocol.ChildReport{}
		return func(e transcript.Event) {
			b = transcript.RoundTrip(e, b)
			b.Limits = limits
			tasks, tokens := e.Number(e.Option("tasks")), e.Number(e.Option("tokens"))
			cost := plait.Cost{USD: float64(e.Number(e.Option("cents"))) / 100, Known: e.Has("cents")}
			var failure *plait.Error
			switch e.Verb {
			case "limit":
				limits = spec.Controls{MaxTasks: tasks, MaxTokens: tokens, MaxCostUSD: cost.USD}
			case "reserve":
				e.Say("fits=%t, %d left", b.Reserve(tasks), b.TasksLeft())
			case "round":
				b.BeginRound()
			case "drop":
				b.Refund()
				e.Say("%d left", b.TasksLeft())
			case "tool":
				b.Charge("", plait.Attempt{})
			case "model":
				attempt := plait.Attempt{Tokens: &plait.Tokens{Input: tokens - 1, Output: 1, Cost: cost}}
				if e.Has("fails") {
					attempt = plait.Attempt{Failure: &plait.Failure{Kind: plait.FailureKind(e.Option("fails"))}}
				}
				if e.Has("uncounted") {
					attempt = plait.Attempt{Status: plait.AttemptSucceeded}
				}
				b.Charge(plait.RolePlanner, attempt)
			case "share":
				tasks, tokens := b.Share()
				e.Say("tasks=%d tokens=%d", tasks, tokens)
			case "report":
				now := protocol.ChildReport{Tasks: tasks, Usage: plait.Usage{ToolCalls: tasks, InputTokens: tokens, Cost: cost, Incomplete: e.Has("incomplete")}}
				failure, reports[e.Args[0]] = b.Absorb(reports[e.Args[0]], now), now
			case "usage":
				e.Say("%s", jsonx.Must(b.Usage))
				failure = b.OutOfTokens()
			case "hold":
				b.Hold(e.Number(e.Args[0]))
				e.Say("inline up to %d bytes", b.InlineLimit())
			default:
				e.Fatalf("unknown event %q", e.Verb)
			}
			if failure != nil {
				e.Say("%v", failure)
			}
		}
	})
}
