// Package telemetry reports attempts as OpenTelemetry spans and Prometheus metrics.
package telemetry

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// contentBytes bounds a prompt, reply or result in a span.
const contentBytes = 16 << 10

// Config turns the two on. Either may be left nil.
type Config struct {
	Traces trace.TracerProvider
	// Content adds prompts, replies, arguments and results to spans.
	Content bool
	// Redact removes secrets from that content.
	Redact  func(string) string
	Metrics prometheus.Registerer
	// Queue and Waiting are read at each scrape.
	Queue   func() plait.Queue
	Waiting func(context.Context) (int64, error)
}

// Observer watches attempts. A nil Observer does nothing.
type Observer struct {
	tracer  trace.Tracer
	content bool
	redact  func(string) string
	metrics *metrics
}

// New returns nil when there is nothing to report to.
func New(config Config) (*Observer, error) {
	if config.Traces == nil && config.Metrics == nil {
		return nil, nil
	}
	o := &Observer{content: config.Content, redact: config.Redact, tracer: noop.Tracer{}}
	if config.Traces != nil {
		o.tracer = config.Traces.Tracer("github.com/plait-run/plait")
	}
	var err error
	if config.Metrics != nil {
		o.metrics, err = newMetrics(config)
	}
	return o, err
}

// Step says what an attempt is for. It has a Model and Role, or else a Tool.
type Step struct {
	RunID, Step, Agent, Session string
	Role                        plait.Role
	Model, Tool                 string
	// System and Messages are a model's input, and Arguments a tool's.
	System    string
	Messages  []plait.Message
	Arguments []byte
}

// Begin opens an attempt's span. The function that it returns closes the span
// with the attempt's record and its output.
func (o *Observer) Begin(ctx context.Context, step Step) (context.Context, func(plait.Attempt, string)) {
	if o == nil {
		return ctx, func(plait.Attempt, string) {}
	}
	name, kind, attributes := describe(step)
	ctx, span := o.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
	return ctx, func(attempt plait.Attempt, output string) {
		defer span.End()
		o.metrics.count(step, attempt)
		span.SetAttributes(attribute.Int("plait.attempt", attempt.Number), attribute.String("plait.variant", string(attempt.Variant)))
		if attempt.Tokens != nil {
			span.SetAttributes(usage(*attempt.Tokens)...)
		}
		if step.Role != "" {
			span.SetAttributes(attribute.StringSlice("gen_ai.response.finish_reasons", []string{finishReason(attempt)}))
		}
		if attempt.ProviderAttemptID != "" {
			span.SetAttributes(attribute.String("gen_ai.response.id", attempt.ProviderAttemptID))
		}
		if attempt.Failure != nil {
			span.SetAttributes(attribute.String("error.type", string(attempt.Reason)))
			span.SetStatus(codes.Error, attempt.Failure.SafeMessage)
		}
		if o.content && span.IsRecording() {
			span.SetAttributes(o.contents(step, output, finishReason(attempt))...)
		}
	}
}

// FirstTask notes how long after its start a run began its first task.
func (o *Observer) FirstTask(agent string, after time.Duration) {
	if o != nil && o.metrics != nil {
		o.metrics.firstTask.WithLabelValues(agent).Observe(after.Seconds())
	}
}

// Admitted counts an answered request. The code is empty when it was accepted.
func (o *Observer) Admitted(code plait.Code) {
	if o != nil && o.metrics != nil {
		o.metrics.admissions.WithLabelValues(cmp.Or(string(code), "accepted")).Inc()
	}
}

// describe follows OpenTelemetry's conventions for generative AI.
func describe(step Step) (string, trace.SpanKind, []attribute.KeyValue) {
	attributes := []attribute.KeyValue{
		attribute.String("gen_ai.agent.name", step.Agent),
		attribute.String("plait.request_id", step.RunID),
		attribute.String("plait.step", step.Step),
	}
	if step.Session != "" {
		attributes = append(attributes, attribute.String("gen_ai.conversation.id", step.Session))
	}
	if step.Role == "" {
		return "execute_tool " + step.Tool, trace.SpanKindInternal, append(attributes,
			attribute.String("gen_ai.operation.name", "execute_tool"),
			attribute.String("gen_ai.tool.name", step.Tool),
			attribute.String("gen_ai.tool.call.id", step.Step))
	}
	provider, model, _ := strings.Cut(step.Model, "/")
	provider = cmp.Or(providerNames[provider], provider)
	return "chat " + model, trace.SpanKindClient, append(attributes,
		attribute.String("gen_ai.operation.name", "chat"),
		attribute.String("gen_ai.provider.name", provider),
		attribute.String("gen_ai.request.model", model),
		attribute.String("plait.role", string(step.Role)))
}

// providerNames has those that the conventions spell otherwise.
var providerNames = map[string]string{"gemini": "gcp.gemini", "mistral": "mistral_ai", "xai": "x_ai"}

func usage(t plait.Tokens) []attribute.KeyValue {
	attributes := []attribute.KeyValue{attribute.Int("gen_ai.usage.input_tokens", t.Input), attribute.Int("gen_ai.usage.output_tokens", t.Output)}
	for _, part := range []attribute.KeyValue{
		attribute.Int("gen_ai.usage.cache_read.input_tokens", t.Cached),
		attribute.Int("gen_ai.usage.cache_creation.input_tokens", t.CacheWrite),
		attribute.Int("gen_ai.usage.reasoning.output_tokens", t.Reasoning),
	} {
		if part.Value.AsInt64() > 0 {
			attributes = append(attributes, part)
		}
	}
	if t.Cost.Known {
		attributes = append(attributes, attribute.Float64("plait.cost_usd", t.Cost.USD))
	}
	return attributes
}

// finishReason is why a model stopped, in the conventions' words.
func finishReason(attempt plait.Attempt) string {
	switch f := cmp.Or(attempt.Failure, new(plait.Failure)); {
	case f.OutputFailureMode == plait.OutputTokenCap || f.OutputFailureMode == plait.OutputContextWindow:
		return "length"
	case f.Kind == plait.KindRefusal:
		return "content_filter"
	case f.OutputFailureMode == plait.OutputMalformed || attempt.Failure == nil && attempt.Status != plait.AttemptCancelled:
		return "stop"
	default:
		return "error"
	}
}

// Invoked makes a workflow's span the invoke_agent span of its run, which has ended.
func Invoked(span trace.Span, result plait.Result) {
	u := result.Usage
	span.SetName(strings.TrimSpace("invoke_agent " + result.Agent))
	span.SetAttributes(attribute.String("gen_ai.operation.name", "invoke_agent"), attribute.String("gen_ai.agent.name", result.Agent),
		attribute.String("plait.request_id", result.RequestID), attribute.String("plait.status", string(result.Status)))
	span.SetAttributes(usage(plait.Tokens{Input: u.InputTokens, Output: u.OutputTokens, Cached: u.CachedTokens, Reasoning: u.ReasoningTokens, Cost: u.Cost})...)
	if result.Session != "" {
		span.SetAttributes(attribute.String("gen_ai.conversation.id", result.Session))
	}
	if result.FailureCode != "" {
		span.SetAttributes(attribute.String("error.type", string(result.FailureCode)))
	}
}

type part struct {
	Type    string `json:"type"`
	Content string `json:"content"`
}

type message struct {
	Role   string `json:"role"`
	Parts  []part `json:"parts"`
	Finish string `json:"finish_reason,omitempty"`
}

// show redacts before it clips, as half a secret would no longer be recognised.
func (o *Observer) show(s string) string {
	if o.redact != nil {
		s = o.redact(s)
	}
	return text.Clip(s, contentBytes)
}

func (o *Observer) contents(step Step, output, finish string) []attribute.KeyValue {
	if step.Role == "" {
		return []attribute.KeyValue{
			attribute.String("gen_ai.tool.call.arguments", o.show(string(step.Arguments))),
			attribute.String("gen_ai.tool.call.result", o.show(output)),
		}
	}
	parts := func(s string) []part { return []part{{"text", o.show(s)}} }
	var input []message
	for _, m := range step.Messages {
		input = append(input, message{Role: m.Role, Parts: parts(m.Content)})
	}
	return []attribute.KeyValue{
		attribute.String("gen_ai.system_instructions", string(jsonx.Must(parts(step.System)))),
		attribute.String("gen_ai.input.messages", string(jsonx.Must(input))),
		attribute.String("gen_ai.output.messages", string(jsonx.Must([]message{{"assistant", parts(output), finish}}))),
	}
}
