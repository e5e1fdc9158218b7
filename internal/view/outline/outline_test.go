package outline

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/sample"
)

func TestStepsAreArrangedByTheirRound(t *testing.T) {
	r := sample.Replanned()
	r.Tasks[4].Round = 2 // it never ran, so nothing else tells
	var got [][]string
	for _, round := range Of(r, sample.Now).Rounds {
		var names []string
		for _, step := range round.Steps() {
			names = append(names, step.Name)
		}
		got = append(got, names)
	}
	assert.Equal(t, [][]string{{"plan-1", "task-1", "task-2", "task-3", "task-4", "join-1"}, {"replan-2", "task-5", "task-7", "join-2"}}, got)
}

func TestOnlyAnOpenRunIsTimedToThePresent(t *testing.T) {
	later := sample.At(60_000)
	assert.Equal(t, time.Minute, Of(sample.Open(), later).Elapsed())
	assert.Equal(t, 8600*time.Millisecond, Of(sample.Replanned(), later).Elapsed())
	assert.Equal(t, 2*time.Second, Of(sample.Open(), sample.At(-5000)).Elapsed(), "this machine's clock may be behind")
	assert.Zero(t, Of(plait.Result{Status: plait.StatusAdmitting}, later).Elapsed())
}

func TestDuration(t *testing.T) {
	for in, want := range map[string]string{
		"-1s": "0ms", "10us": "<1ms", "85.4ms": "85ms", "999.7ms": "1.0s", "1.25s": "1.3s", "59.97s": "1m00s",
		"185s": "3m05s", "59m59.8s": "1h00m", "23h59m50s": "1d00h", "50h": "2d02h",
	} {
		d, err := time.ParseDuration(in)
		assert.NoError(t, err)
		assert.Equal(t, want, Duration(d), in)
	}
}

func TestSignature(t *testing.T) {
	for arguments, want := range map[string]string{
		``: "t()", `null`: "t()", `{}`: "t()", `{"a": "$1.x[0]"}`: "t($1.x[0])", `{"a":"$1.50"}`: `t("$1.50")`,
		`{"z":[1, 2],"a":"\u003c"}`: `t(z=[1,2], a="<")`, `"{\"a\":…"`: `t({"a":…)`,
		`{"a":"a very long text that will not fit"}`: `t("a very long text that wi…`,
	} {
		assert.Equal(t, want, Signature(&plait.Task{ToolName: "t", Arguments: []byte(arguments)}, 30))
	}
}

func TestAnUnknownCostIsNeverShownAsZero(t *testing.T) {
	for usd, want := range map[float64]string{0: "$0.00", 0.000042: "$0.000042", 0.0512: "$0.051", 12.3: "$12.30"} {
		assert.Equal(t, want, Cost(plait.Usage{Cost: plait.Cost{USD: usd, Known: true}}))
	}
	assert.Equal(t, "at least $1.00", Cost(plait.Usage{Cost: plait.Cost{USD: 1, Known: true}, Incomplete: true}))
	assert.Empty(t, Cost(plait.Usage{InputTokens: 5}))
}
