package provider

import (
	"fmt"
	"strings"

	"github.com/plait-run/plait"
)

// verdict judges a reply that has ended by why the model stopped. Gateways
// pass either API's words through the other, so there is one list.
func (r *reply) verdict() *plait.ModelError {
	reason, _, _ := strings.Cut(strings.ToLower(r.stopReason), ":") // Gemini adds its own after a colon
	switch strings.TrimSpace(reason) {
	case "", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed":
		return nil
	case "tool_calls", "tool_use", "function_call":
		if len(r.calls) > 0 {
			return nil
		}
	case "length", "max_tokens":
		return r.tokenCap()
	case "model_context_window_exceeded", "model_length":
		return invalid(plait.OutputContextWindow, r.stopEnvelope,
			"the reply was cut when the model's context window filled; use a smaller prompt or a model with a larger one")
	case "refusal", "content_filter", "safety", "recitation", "prohibited_content", "sensitive",
		"blocklist", "spii", "content_filtered", "guardrail_intervened":
		return failf(plait.ReasonPermanent, plait.KindRefusal, r.stopEnvelope, "%s", filtered.message)
	case "error", "network_error", "insufficient_system_resource", "abort":
		return failf(plait.ReasonTransient, plait.KindProviderError, r.stopEnvelope, "the provider failed while the model was writing")
	}
	return invalid(plait.OutputUnexpectedStop, r.stopEnvelope,
		"the model stopped before it finished, as if to call a tool; it must write its whole reply as text")
}

func (r *reply) tokenCap() *plait.ModelError {
	limit := "the default token cap; the reply must be shorter, or max_tokens set higher"
	if r.request.MaxTokens > 0 {
		limit = fmt.Sprintf("the token cap of %d; the reply must be shorter, or max_tokens higher", r.request.MaxTokens)
	}
	if r.started && !r.spoke && len(r.calls) == 0 {
		limit += "; reasoning took all of it, so a lower effort would help"
	}
	return invalid(plait.OutputTokenCap, r.stopEnvelope, "the reply was cut at "+limit)
}
