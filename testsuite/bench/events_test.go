package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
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
			for !word.Reached() && rig.Sleep(b.Context(), time.Millisecond) == nil {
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

// BenchmarkIdleStreams holds a stream open on each of 1,000 waiting runs. It reports this
// process's peak memory, and the share of one core that `plait dev` uses without and with them.
func BenchmarkIdleStreams(b *testing.B) {
	const streams, atOnce, window = 1000, 10, 30 * time.Second
	for b.Loop() {
		s := startServer(b)
		s.Agent("a", "builtin: [ask_user]")
		runs := starter.New(s.client, starter.Options{})
		each := func(do func(id string) error) {
			for first := 0; first < streams; first += atOnce {
				failures := make(chan error)
				for i := range atOnce {
					go func() { failures <- do(fmt.Sprint("run-", first+i)) }()
				}
				for range atOnce {
					require.NoError(b, <-failures)
				}
			}
		}
		load := func(unit string) {
			time.Sleep(window / 3)
			before := cpuSeconds(s.dev.PID())
			time.Sleep(window)
			b.ReportMetric(100*(cpuSeconds(s.dev.PID())-before)/window.Seconds(), unit)
		}
		each(func(id string) error {
			_, err := runs.Start(b.Context(), id, plait.Request{Agent: "a", Plan: `1. ask_user("Go on?")`, Interactive: true})
			return err
		})
		load("%core-without")
		each(func(id string) error {
			waits := make(chan error, 1)
			tell := sync.OnceFunc(func() { close(waits) })
			go func() {
				for event, err := range runs.Events(b.Context(), id, 0) {
					if err != nil && b.Context().Err() == nil {
						b.Error(err)
					}
					if err != nil || event.Type == starter.EventWaiting {
						tell()
					}
				}
			}()
			return <-waits
		})
		load("%core-with")
		b.ReportMetric(peakMiB(os.Getpid()), "reader-MiB")
		s.reportMemory(b)
	}
}

// cpuSeconds is the processor time that a live process has used. Only Linux tells.
func cpuSeconds(pid int) float64 {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var user, system float64
	if fields := strings.Fields(string(stat)); len(fields) > 14 {
		_, _ = fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
	}
	return (user + system) / 100
}
