package telemetry

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plait-run/plait"
)

type metrics struct {
	admissions, attempts, tokens, parts, cost, unpriced *prometheus.CounterVec
	seconds, firstTask                                  *prometheus.HistogramVec
}

func newMetrics(config Config) (*metrics, error) {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		buckets := prometheus.ExponentialBuckets(0.01, 2, 16) // 10 ms to 5 minutes
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	m := &metrics{
		admissions: counter("plait_admissions_total", "Requests answered, by accepted or rejection code.", "result"),
		attempts:   counter("plait_attempts_total", "Calls to models and tools, by ok, cancelled or reason for failing.", "role", "target", "reason"),
		tokens:     counter("plait_tokens_total", "Tokens that providers reported.", "model", "type"),
		parts:      counter("plait_token_parts_total", "Those of the tokens that were cached, written to a cache, or reasoning.", "model", "type"),
		cost:       counter("plait_cost_usd_total", "What the calls that have a price cost.", "agent", "model"),
		unpriced:   counter("plait_unpriced_calls_total", "Model calls that were counted, and whose cost is unknown.", "agent", "model"),
		seconds:    histogram("plait_attempt_seconds", "Time spent in a call, without waiting for a slot.", "role", "target"),
		firstTask:  histogram("plait_first_task_seconds", "Time from a run's start to the start of its first task.", "agent"),
	}
	var errs []error
	for _, collector := range []prometheus.Collector{m.admissions, m.attempts, m.tokens, m.parts, m.cost, m.unpriced, m.seconds, m.firstTask, queueGauges(config.Queue), waitingGauge(config.Waiting)} {
		errs = append(errs, config.Metrics.Register(collector))
	}
	return m, errors.Join(errs...)
}

func (m *metrics) count(step Step, attempt plait.Attempt) {
	if m == nil {
		return
	}
	role, target, reason := cmp.Or(string(step.Role), "tool"), cmp.Or(step.Model, step.Tool), cmp.Or(string(attempt.Reason), "ok")
	if attempt.Status == plait.AttemptCancelled {
		reason = "cancelled"
	}
	m.attempts.WithLabelValues(role, target, reason).Inc()
	m.seconds.WithLabelValues(role, target).Observe(attempt.ServiceTime.Seconds())
	if tokens := attempt.Tokens; tokens != nil {
		m.tokens.WithLabelValues(step.Model, "input").Add(float64(max(tokens.Input, 0)))
		m.tokens.WithLabelValues(step.Model, "output").Add(float64(max(tokens.Output, 0)))
		for part, n := range map[string]int{"cached": tokens.Cached, "cache_write": tokens.CacheWrite, "reasoning": tokens.Reasoning} {
			m.parts.WithLabelValues(step.Model, part).Add(float64(max(n, 0)))
		}
		if tokens.Cost.Known {
			m.cost.WithLabelValues(step.Agent, step.Model).Add(max(tokens.Cost.USD, 0))
		} else {
			m.unpriced.WithLabelValues(step.Agent, step.Model).Inc()
		}
	}
}

// queueGauges reads the providers' queues when scraped.
type queueGauges func() plait.Queue

var (
	inFlight = prometheus.NewDesc("plait_queue_in_flight", "Open requests to a provider.", []string{"provider"}, nil)
	pending  = prometheus.NewDesc("plait_queue_pending", "Calls waiting for a provider slot.", []string{"provider"}, nil)
)

func (queueGauges) Describe(out chan<- *prometheus.Desc) {
	out <- inFlight
	out <- pending
}

func (read queueGauges) Collect(out chan<- prometheus.Metric) {
	for _, q := range read().Providers {
		out <- prometheus.MustNewConstMetric(inFlight, prometheus.GaugeValue, float64(q.InFlight), q.Provider)
		out <- prometheus.MustNewConstMetric(pending, prometheus.GaugeValue, float64(q.Pending), q.Provider)
	}
}

// waitingGauge asks Temporal when scraped, as no worker sees every run. Without an answer it has no value.
type waitingGauge func(context.Context) (int64, error)

var waiting = prometheus.NewDesc("plait_runs_waiting", "Runs on the task queue that wait for a person.", nil, nil)

func (waitingGauge) Describe(out chan<- *prometheus.Desc) { out <- waiting }

func (count waitingGauge) Collect(out chan<- prometheus.Metric) {
	if count == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if n, err := count(ctx); err == nil {
		out <- prometheus.MustNewConstMetric(waiting, prometheus.GaugeValue, float64(n))
	}
}
