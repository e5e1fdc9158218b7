package embedded

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
)

func working(b *testing.B) client.Client {
	c := connect(b, join(b, Options{State: newState(b)}))
	work(b, c)
	require.NoError(b, start(b, c, Stages, []int{1}).Get(b.Context(), nil))
	return c
}

// timings reports a median, which a busy machine moves less than a mean.
type timings []time.Duration

func (s *timings) since(t time.Time) { *s = append(*s, time.Since(t)) }

func (s timings) report(b *testing.B, unit string, per float64) {
	slices.Sort(s)
	b.ReportMetric(s[len(s)/2].Seconds()*1000/per, unit)
	b.ReportMetric(s[len(s)-1].Seconds()*1000/per, "worst-"+unit)
}

func BenchmarkChain(b *testing.B) {
	c := working(b)
	var runs timings
	for b.Loop() {
		began := time.Now()
		require.NoError(b, start(b, c, Stages, slices.Repeat([]int{1}, 20)).Get(b.Context(), nil))
		runs.since(began)
	}
	runs.report(b, "ms/activity", 20)
}

func BenchmarkSignalToActivity(b *testing.B) {
	c := working(b)
	var waits timings
	for b.Loop() {
		run := park(b, c)
		sent := time.Now()
		waits = append(waits, wake(b, c, run).Sub(sent))
	}
	waits.report(b, "ms/signal", 1)
}

func BenchmarkThroughput(b *testing.B) {
	const runs = 200
	c := working(b)
	for b.Loop() {
		var group sync.WaitGroup
		for range runs {
			group.Go(func() { assert.NoError(b, start(b, c, Stages, []int{1, 8, 1}).Get(b.Context(), nil)) })
		}
		group.Wait()
	}
	b.ReportMetric(float64(runs*b.N)/b.Elapsed().Seconds(), "runs/s")
}

// BenchmarkCommand is what a command pays to host the server.
func BenchmarkCommand(b *testing.B) {
	state := newState(b)
	var joins, firsts, closes timings
	for b.Loop() {
		began := time.Now()
		link := join(b, Options{State: state})
		joins.since(began)
		c := connect(b, link)
		w := work(b, c)
		require.NoError(b, start(b, c, Stages, []int{1}).Get(b.Context(), nil))
		firsts.since(began)
		w.Stop()
		c.Close()
		began = time.Now()
		require.NoError(b, link.Close())
		closes.since(began)
	}
	joins.report(b, "ms/join", 1)
	firsts.report(b, "ms/result", 1)
	closes.report(b, "ms/close", 1)
}

func BenchmarkAttach(b *testing.B) {
	state := newState(b)
	join(b, Options{State: state})
	for b.Loop() {
		link := join(b, Options{State: state})
		connect(b, link).Close()
		require.NoError(b, link.Close())
	}
}

// BenchmarkTakeover times a parked workflow's result from the host's death.
func BenchmarkTakeover(b *testing.B) {
	state := newState(b)
	var pauses timings
	for b.Loop() {
		host := spawn(b, role{Options: Options{State: state}})
		link := join(b, Options{State: state})
		c := connect(b, link)
		w := work(b, c)
		run := park(b, c)
		began := time.Now()
		host.kill()
		wake(b, c, run)
		pauses.since(began)
		w.Stop()
		require.NoError(b, link.Close())
	}
	pauses.report(b, "ms/takeover", 1)
}

// BenchmarkLostWorker times a workflow whose sticky worker was killed.
func BenchmarkLostWorker(b *testing.B) {
	state := newState(b)
	c := connect(b, join(b, Options{State: state}))
	var pauses timings
	for b.Loop() {
		first := spawn(b, role{Options: Options{State: state}, Work: true})
		run := park(b, c)
		began := time.Now()
		first.kill()
		w := work(b, c)
		wake(b, c, run)
		pauses.since(began)
		w.Stop()
	}
	pauses.report(b, "ms/resume", 1)
}
