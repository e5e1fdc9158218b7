package telemetry

import (
	"cmp"
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plait-run/plait"
)

type metrics struct {
	admissions, attempts, tokens *prometheus.CounterVec
	seconds, firstTask           *prometheus.HistogramVec
}

func newMetrics(registry prometheus.Registerer, queue func() plait.Queue) (*metrics, error) {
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
		seconds:    histogram("plait_attempt_seconds", "Time spent in a call, without waiting for a slot.", "role", "target"),
		firstTask:  histogram("plait_first_task_seconds", "Time from a run's start to the start of its first task.", "agent"),
	}
	var errs []error
	for _, collector := range []prometheus.Collector{m.admissions, m.attempts, m.tokens, m.seconds, m.firstTask, queueGauges(queue)} {
		errs = append(errs, registry.Register(collector))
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
