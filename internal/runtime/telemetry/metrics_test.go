package telemetry

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func scrape(registry *prometheus.Registry) []string {
	response := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	return strings.Split(response.Body.String(), "\n")
}

func TestMetrics(t *testing.T) {
	registry, queue := prometheus.NewPedanticRegistry(), plait.Queue{}
	observer, err := New(Config{Metrics: registry, Queue: func() plait.Queue { return queue }})
	require.NoError(t, err)
	attempt := func(step Step, attempt plait.Attempt) {
		_, end := observer.Begin(t.Context(), step)
		end(attempt, "")
	}

	observer.Admitted("")
	observer.Admitted(plait.CodeEngineBusy)
	observer.FirstTask("support", 250*time.Millisecond)
	attempt(modelStep, plait.Attempt{Reason: plait.ReasonRateLimit})
	attempt(modelStep, plait.Attempt{Reason: plait.ReasonOutputInvalid, Tokens: &plait.Tokens{Input: 100, Output: 5}})
	attempt(modelStep, plait.Attempt{Tokens: &plait.Tokens{Input: 120, Output: -1}}) // a counter panics on a negative
	attempt(toolStep, plait.Attempt{WaitTime: time.Hour, ServiceTime: 2 * time.Second})
	attempt(Step{Agent: "a", Role: plait.RoleLLM, Model: "p/m"}, plait.Attempt{Tokens: &plait.Tokens{Input: 9, Cached: 8, Cost: plait.Cost{USD: 0.25, Known: true}}})
	attempt(toolStep, plait.Attempt{Status: plait.AttemptCancelled})
	queue.Providers = []plait.Queue{{Provider: "openrouter", InFlight: 3, Pending: 9}}

	assert.Subset(t, scrape(registry), []string{
		`plait_admissions_total{result="accepted"} 1`,
		`plait_admissions_total{result="engine_busy"} 1`,
		`plait_first_task_seconds_sum{agent="support"} 0.25`,
		`plait_attempts_total{reason="rate_limit",role="planner",target="openrouter/acme/large"} 1`,
		`plait_attempts_total{reason="output_invalid",role="planner",target="openrouter/acme/large"} 1`,
		`plait_attempts_total{reason="ok",role="planner",target="openrouter/acme/large"} 1`,
		`plait_attempts_total{reason="ok",role="tool",target="refund"} 1`,
		`plait_attempts_total{reason="cancelled",role="tool",target="refund"} 1`,
		`plait_attempt_seconds_sum{role="tool",target="refund"} 2`,
		`plait_tokens_total{model="openrouter/acme/large",type="input"} 220`,
		`plait_tokens_total{model="openrouter/acme/large",type="output"} 5`,
		`plait_token_parts_total{model="p/m",type="cached"} 8`,
		`plait_cost_usd_total{agent="a",model="p/m"} 0.25`,
		`plait_unpriced_calls_total{agent="support",model="openrouter/acme/large"} 2`,
		`plait_queue_in_flight{provider="openrouter"} 3`,
		`plait_queue_pending{provider="openrouter"} 9`,
	})
}

func TestTwoWorkersShareARegistryUnderDifferentLabels(t *testing.T) {
	registry := prometheus.NewRegistry()
	register := func(queue string) (*Observer, error) {
		labelled := prometheus.WrapRegistererWith(prometheus.Labels{"task_queue": queue}, registry)
		return New(Config{Metrics: labelled, Queue: func() plait.Queue { return plait.Queue{} }})
	}
	for _, queue := range []string{"a", "b"} {
		observer, err := register(queue)
		require.NoError(t, err)
		observer.Admitted("")
		assert.Contains(t, scrape(registry), `plait_admissions_total{result="accepted",task_queue="`+queue+`"} 1`)
	}

	_, err := register("a")
	assert.ErrorContains(t, err, "duplicate")
}
