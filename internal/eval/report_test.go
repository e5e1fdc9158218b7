package eval

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
)

func TestReport(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	took := func(answer string, seconds time.Duration, attempts ...plait.Attempt) plait.Result {
		result := said(answer)
		result.Usage = plait.Usage{ModelCalls: 2, ToolCalls: 1, InputTokens: 300, OutputTokens: 20}
		result.Calls = []plait.Call{
			{Step: "plan-1", StartedAt: start, TotalTime: time.Second / 2, Attempts: attempts},
			{Step: "join-1", StartedAt: start.Add(time.Second), TotalTime: (seconds - 1) * time.Second},
		}
		return result
	}
	results := map[string]plait.Result{
		"1": took("1", 2, plait.Attempt{Reason: plait.ReasonOutputInvalid},
			plait.Attempt{Variant: plait.VariantRepair, Reason: plait.ReasonRateLimit}, plait.Attempt{Variant: plait.VariantRepair}),
		"2": took("It is\n2.\x1b[2J", 4),
		"3": took("3", 900, plait.Attempt{Failure: &plait.Failure{Kind: plait.KindWorkerLost}}),
		"4": failed(plait.CodePlanInvalid),
	}
	structured := took(`"5"`, 3)
	structured.Output, structured.Replans, structured.Usage.Incomplete = []byte(`"\u0035"`), 2, true
	results["5"] = structured
	withEngine(t, func(t *testing.T, runs *engine) {
		runs.reply = func(r plait.Request) plait.Result { return results[r.Input] }
		report := finish(t, evaluation(5), runs)
		report.Dataset = "d.csv"
		var out strings.Builder
		report.Print(&out)
		assert.Equal(t, `ID  RUN  VERDICT  EXPECTED  GOT
2   e-2  wrong    2         It is 2.\u001b[2J
4   e-4  failed   4         plan_invalid: it went badly

Evaluation  e, d.csv, agent a
Scoring     exact match, ignoring case, punctuation and articles; numbers within 0.1%, whole numbers equal
Accuracy    60.0% (3 of 5 correct, 1 wrong, 1 failed)
Latency     p50 3.0s, p90 4.0s, p95 4.0s, p99 4.0s, max 4.0s (3 answered runs, without 1 that waited for a worker)
Tokens      at least 1,280 (1,200 in, 80 out)
Calls       8 model, 4 tool
Cost        not known; set prices in the agent file
Replans     2
Repairs     1
`, out.String())
		assert.Equal(t, []string{
			"--match contains would accept 1 more answer, and needs no new run.", "--retry-failed would repeat 1 failed run.",
		}, report.Advice())
		assert.Equal(t, report.Latency, finish(t, evaluation(5), runs).Latency)
	})
}

func TestAStallIsATimeInWhichNothingRanOrBackedOff(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for want, first := range map[bool]plait.Attempt{
		true:  {StartedAt: start, ServiceTime: time.Second},
		false: {StartedAt: start, WaitTime: 20 * time.Second, ServiceTime: 20 * time.Second, ScheduledDelay: 19 * time.Second},
	} {
		call := plait.Call{StartedAt: start, TotalTime: time.Minute, Attempts: []plait.Attempt{first, {StartedAt: start.Add(time.Minute)}}}
		assert.Equal(t, want, stalled(plait.Result{Status: plait.StatusOK, Calls: []plait.Call{call}}))
	}
}

func TestPercentiles(t *testing.T) {
	var times []time.Duration
	for d := time.Duration(200); d > 0; d-- {
		times = append(times, d)
	}
	assert.Equal(t, Latency{Runs: 200, P50: 100, P90: 180, P95: 190, P99: 198, Max: 200}, percentiles(times))
	assert.Zero(t, percentiles(nil))
	assert.Equal(t, "99.9%", Percent(9999, 10000))
}

func TestPlainProgressIsSparse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p := NewProgress(&out, 1000)
		for range 250 {
			p.Add(Outcome{Verdict: Correct})
		}
		time.Sleep(90 * time.Second)
		assert.Equal(t, 250, p.Stop())
		assert.Equal(t, "100/1000  100 correct, 0 wrong, 0 failed  0s\n200/1000  200 correct, 0 wrong, 0 failed  0s\n"+
			"250/1000  250 correct, 0 wrong, 0 failed  1m0s\n", out.String())
	})
}

func TestTheBarFitsAndIsTakenAway(t *testing.T) {
	for width, want := range map[int]string{48: "[###----] 1/2  0 correct, 1 wrong, 0 failed  0s", 10: "1/2  0 co"} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			p := newProgress(&out, 2, func() int { return width })
			p.Add(Outcome{Verdict: Wrong})
			p.Stop()
			assert.Equal(t, []string{want, strings.Repeat(" ", width-1), ""}, strings.Split(out.String(), "\r")[2:])
		})
	}
}
