package telemetry

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/plait-run/plait"
)

var (
	modelStep = Step{
		RunID: "r", Step: "plan-1", Agent: "support", Session: "alice", Role: plait.RolePlanner, Model: "openrouter/acme/large",
		System: "Be brief.", Messages: []plait.Message{{Role: "user", Content: "Refund order 7"}},
	}
	toolStep = Step{RunID: "r", Step: "task-2", Agent: "support", Tool: "refund", Arguments: []byte(`{"order":7}`)}
)

// observe returns the span of one attempt, and its attributes as text.
func observe(t *testing.T, config Config, step Step, attempt plait.Attempt, output string) (sdktrace.ReadOnlySpan, map[string]string) {
	t.Helper()
	recorder := tracetest.NewSpanRecorder()
	config.Traces = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	observer, err := New(config)
	require.NoError(t, err)

	ctx, end := observer.Begin(t.Context(), step)
	end(attempt, output)

	require.Len(t, recorder.Ended(), 1)
	span, attributes := recorder.Ended()[0], map[string]string{}
	assert.Equal(t, span.SpanContext(), trace.SpanContextFromContext(ctx), "what the call traces goes under its span")
	for _, attribute := range span.Attributes() {
		attributes[string(attribute.Key)] = attribute.Value.String()
	}
	return span, attributes
}

func TestAModelCallsSpanHasNoContentByDefault(t *testing.T) {
	attempt := plait.Attempt{Number: 2, Variant: plait.VariantRepair, ProviderAttemptID: "gen-1", Tokens: &plait.Tokens{Input: 100, Output: 7}}

	span, attributes := observe(t, Config{}, modelStep, attempt, "1. join()")

	assert.Equal(t, "chat acme/large", span.Name())
	assert.Equal(t, trace.SpanKindClient, span.SpanKind())
	assert.Equal(t, codes.Unset, span.Status().Code)
	assert.Equal(t, map[string]string{
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openrouter", "gen_ai.request.model": "acme/large",
		"gen_ai.agent.name": "support", "gen_ai.conversation.id": "alice", "gen_ai.response.id": "gen-1",
		"gen_ai.usage.input_tokens": "100", "gen_ai.usage.output_tokens": "7", "gen_ai.response.finish_reasons": `["stop"]`,
		"plait.request_id": "r", "plait.step": "plan-1", "plait.role": "planner", "plait.attempt": "2", "plait.variant": "repair",
	}, attributes)
}

func TestAFailedToolCallsSpan(t *testing.T) {
	attempt := plait.Attempt{Number: 1, Variant: plait.VariantOriginal, Reason: plait.ReasonTimeout, Failure: &plait.Failure{SafeMessage: "too slow"}}

	span, attributes := observe(t, Config{}, toolStep, attempt, "")

	assert.Equal(t, "execute_tool refund", span.Name())
	assert.Equal(t, sdktrace.Status{Code: codes.Error, Description: "too slow"}, span.Status())
	assert.Equal(t, map[string]string{
		"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund", "gen_ai.tool.call.id": "task-2", "gen_ai.agent.name": "support",
		"plait.request_id": "r", "plait.step": "task-2", "plait.attempt": "1", "plait.variant": "original", "error.type": "timeout",
	}, attributes)
}

func TestContentIsAddedOnRequest(t *testing.T) {
	_, model := observe(t, Config{Content: true}, modelStep, plait.Attempt{}, "1. join()")
	assert.JSONEq(t, `[{"type":"text","content":"Be brief."}]`, model["gen_ai.system_instructions"])
	assert.JSONEq(t, `[{"role":"user","parts":[{"type":"text","content":"Refund order 7"}]}]`, model["gen_ai.input.messages"])
	assert.JSONEq(t, `[{"role":"assistant","parts":[{"type":"text","content":"1. join()"}],"finish_reason":"stop"}]`, model["gen_ai.output.messages"])

	_, tool := observe(t, Config{Content: true}, toolStep, plait.Attempt{}, `"done"`)
	assert.JSONEq(t, `{"order":7}`, tool["gen_ai.tool.call.arguments"])
	assert.JSONEq(t, `"done"`, tool["gen_ai.tool.call.result"])
}

// A secret that the cut would split must not leave its first half behind.
func TestContentIsRedactedAndThenClipped(t *testing.T) {
	const secret = "sk-0123456789abcdefghijklmnopqrstuvwxyz"
	long := secret + strings.Repeat("é", (contentBytes-len(secret)-20)/2) + secret + strings.Repeat("é", contentBytes)
	config := Config{Content: true, Redact: strings.NewReplacer(secret, "[redacted]").Replace}

	for _, step := range []Step{
		{Role: plait.RoleLLM, Model: "a/b", System: long, Messages: []plait.Message{{Role: "user", Content: long}}},
		{Tool: "send", Arguments: []byte(long)},
	} {
		_, attributes := observe(t, config, step, plait.Attempt{}, long)
		for key, value := range attributes {
			assert.False(t, strings.Contains(value, "sk-0"), key)
			assert.Less(t, len(value), contentBytes+100, key)
			if strings.HasSuffix(key, ".messages") {
				assert.True(t, json.Valid([]byte(value)), key)
			}
		}
	}
}

func TestNothingIsObservedUnlessConfigured(t *testing.T) {
	observer, err := New(Config{Content: true})
	require.NoError(t, err)
	require.Nil(t, observer)

	ctx, end := observer.Begin(t.Context(), modelStep)
	end(plait.Attempt{}, "")
	observer.Admitted("")
	observer.FirstTask("a", 0)
	assert.Equal(t, t.Context(), ctx)
}

func TestASpanHasTheCostAndTheConventionsNames(t *testing.T) {
	tokens := &plait.Tokens{Input: 100, Output: 7, Cached: 80, CacheWrite: 10, Reasoning: 5, Cost: plait.Cost{USD: 0.5, Known: true}}
	attempt := plait.Attempt{Tokens: tokens, Failure: &plait.Failure{OutputFailureMode: plait.OutputTokenCap}}
	_, attributes := observe(t, Config{}, Step{Role: plait.RoleJoiner, Model: "gemini/flash"}, attempt, "")
	assert.Subset(t, attributes, map[string]string{
		"gen_ai.provider.name": "gcp.gemini", "gen_ai.response.finish_reasons": `["length"]`, "plait.cost_usd": "0.5",
		"gen_ai.usage.cache_read.input_tokens": "80", "gen_ai.usage.cache_creation.input_tokens": "10", "gen_ai.usage.reasoning.output_tokens": "5",
	})
}
