package bench

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// BenchmarkFirstWord times the first word of an answer, from the model's server, through
// a worker and Temporal in another process, to a reader of the run's events.
func BenchmarkFirstWord(b *testing.B) {
	s := startServer(b)
	runs := starter.New(s.client, starter.Options{})
	var times []time.Duration
	for b.Loop() {
		word, rest := rig.NewGate(), rig.NewGate()
		s.Script("joiner", rig.Say(rig.Text("Thought: Done.\nAction: Finish("), word, rig.Text("Yes,"), rest, rig.Text(" it has.)")))
		id := starter.NewID()
		_, err := runs.Start(b.Context(), id, plait.Request{Agent: "a", Input: "a question", Stream: true})
		require.NoError(b, err)
		written := make(chan time.Time, 1)
		go func() {
			for !word.Reached() && b.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
			written <- time.Now()
			word.Open()
		}()
		for event, err := range runs.Events(b.Context(), id, 0) {
			require.NoError(b, err)
			if event.Text == "Yes," {
				times = append(times, time.Since(<-written))
				rest.Open()
			}
		}
	}
	b.ReportMetric(median(times).Seconds()*1000, "median-ms")
	b.ReportMetric(slices.Max(times).Seconds()*1000, "max-ms")
}
