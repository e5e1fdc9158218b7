package writes_test

import (
	"cmp"
	"testing"

	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/writes"
	"github.com/plait-run/plait/internal/sys/transcript"
)

// The book goes through JSON before every event. A write is STEP CALL, and its print is its call unless it is exempt.
func TestTranscripts(t *testing.T) {
	fates := map[string]writes.Fate{"ran": writes.Ran, "unknown": writes.Unknown, "refused": writes.NotMade}
	transcript.Play(t, func() func(transcript.Event) {
		b, child := new(writes.Book), &writes.Book{Below: true}
		var pages []writes.Page
		return func(e transcript.Event) {
			b, child = transcript.RoundTrip(e, b), transcript.RoundTrip(e, child)
			switch e.Verb {
			case "ran", "unknown", "refused", "sending":
				book, w := b, protocol.Write{Step: e.Args[0], Call: e.Args[1], Print: e.Args[1], Again: e.Has("again")}
				if e.Has("exempt") {
					w.Print = ""
				}
				if e.Has("below") {
					book = child
				}
				if book.Begin(w); e.Verb != "sending" {
					book.End(w, fates[e.Verb])
				}
				b.Hear(child.Tell()...)
			case "vanish":
				b.Vanished(e.Args[0])
			case "round":
				pages = append(pages, b.Page())
				b.Turn(len(pages)+1, "key")
			case "waive":
				b.Earlier.Repeated = append(b.Earlier.Repeated, e.Args[0])
			case "plan":
				warning, refusal := writes.Judge(writes.Repeats(b.Earlier, pages, e.Args[0]), e.Has("again"), !e.Has("headless"))
				if refusal != nil {
					e.Say("%s: %s", refusal.Code, refusal.Message)
				} else {
					e.Say("%s", cmp.Or(warning, "send"))
				}
			case "close":
				account := b.Close(e.Args[0])
				e.Say("%s(%s)", account, []string{"not made", "ran", "unknown"}[account.Fate()])
			default:
				e.Fatalf("no such event: %s", e.Verb)
			}
		}
	})
}
