package demo

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

func run(t *testing.T, data *company) plait.Result {
	t.Helper()
	o := options(data, pace{})
	r, err := testsuite.Harness{Model: o.Models["scripted"], Agents: o.Agents, Tools: o.Tools}.Run(t.Context(), Request())
	require.NoError(t, err)
	require.Equal(t, plait.StatusOK, r.Status, r.Message)
	return r
}

func TestDemoReplansAndCompletesEveryTask(t *testing.T) {
	r := run(t, load())
	assert.Equal(t, "Ship from Milan for €654: 40 × telescope (480 kg) reach Lisbon on day 4 of 4.\n"+
		"Lyon quotes €528, but needs 6 days with a hauliers' strike at Perpignan.", r.FinalAnswer)
	assert.Equal(t, 1, r.Replans)
	require.Len(t, r.Tasks, 8)
	for _, task := range r.Tasks {
		assert.Equal(t, plait.TaskCompleted, task.State, task.ToolName)
	}
	assert.Equal(t, []int{1, 7}, r.Tasks[7].Dependencies, "the second plan uses the first one's results")
	assert.Equal(t, 17, r.Usage.ToolCalls)
	assert.Equal(t, 3, r.Usage.ModelCalls, "the joiner writes the second plan")
	assert.Positive(t, r.Usage.InputTokens)
	assert.Positive(t, r.Usage.OutputTokens)
	assert.False(t, r.Usage.Incomplete)
}

func TestAnswerFollowsTheData(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(*company)
		want    string
		replans int
	}{
		"no strike":          {func(c *company) { c.Alerts = nil }, "Ship from Lyon for €528", 0},
		"a strike elsewhere": {func(c *company) { c.Alerts[0].Place = "Genoa" }, "Ship from Lyon for €528", 1},
		"a small order":      {func(c *company) { c.Orders[0].Quantity = 5 }, "Ship from Madrid for €84: 5 × telescope (60 kg)", 1},
		"a dearer route":     {func(c *company) { c.Routes[3].EURPerKG = 2 }, "Ship from Rotterdam for €804", 1},
		"more time":          {func(c *company) { c.Orders[0].DueDays = 7 }, "Ship from Gdansk for €426", 1},
		"too little stock":   {func(c *company) { c.Orders[0].Quantity = 500 }, "No warehouse can get 500 × telescope to Lisbon by day 4.", 0},
	} {
		t.Run(name, func(t *testing.T) {
			data := load()
			test.change(data)
			r := run(t, data)
			assert.Contains(t, r.FinalAnswer, test.want)
			assert.Equal(t, test.replans, r.Replans)
		})
	}
}

func TestModelInventsNothing(t *testing.T) {
	for _, step := range []string{"join-1", "replan-3"} {
		_, err := model{0, script}.Generate(t.Context(), plait.ModelRequest{Step: step}, func(plait.Delta) { t.Error("it replied") })
		var refusal *plait.ModelError
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, plait.ReasonPermanent, refusal.Reason)
	}
}

func TestModelStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := model{time.Hour, script}.Generate(ctx, plait.ModelRequest{Step: "plan-1"}, func(plait.Delta) {})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestTheBookingIsWhatAPersonApproved(t *testing.T) {
	edit := json.RawMessage(`{"from": "Lyon", "to": "Lisbon", "item": "telescope", "units": 5}`)
	for want, decision := range map[string]plait.Decision{
		"Booked 40 × telescope from Milan to Lisbon.": {Proceed: true},
		"Booked 5 × telescope from Lyon to Lisbon.":   {Proceed: true, Kind: plait.AskApproval, Arguments: edit},
		"Nothing was booked.":                         {},
	} {
		o := options(load(), pace{})
		h := testsuite.Harness{Model: o.Models["booking"], Agents: o.Agents, Tools: o.Tools, OnAsk: func(plait.Ask) plait.Decision { return decision }}
		r, err := h.Run(t.Context(), BookingRequest())
		require.NoError(t, err)
		assert.Equal(t, want, r.FinalAnswer, r.Message)
	}
}
