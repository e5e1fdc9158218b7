package provider

import (
	"fmt"
	"strings"

	"github.com/plait-run/plait"
)

// verdict judges a reply that has ended by why the model stopped. Gateways
// pass either API's words through the other, so there is one list.
func (r *reply) verdict() *plait.ModelError {
	switch strings.ToLower(r.stopReason) {
	case "", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed":
		return nil
	case "length", "max_tokens":
		return r.tokenCap()
	case "model_context_window_exceeded", "model_length":
		return invalid(plait.OutputContextWindow, r.stopEnvelope,
			"the reply was cut when the model's context window filled; use a smaller prompt or a model with a larger one")
	case "refusal", "content_filter", "safety", "recitation", "prohibited_content", "sensitive":
		return failf(plait.ReasonPermanent, plait.KindRefusal, r.stopEnvelope, "%s", filtered.message)
	case "error", "network_error", "insufficient_system_resource", "abort":
		return failf(plait.ReasonTransient, plait.KindProviderError, r.stopEnvelope, "the provider failed while the model was writing")
	}
	return invalid(plait.OutputUnexpectedStop, r.stopEnvelope,
		"the model stopped before it finished, as if to call a tool; it must write its whole reply as text")
}

func (r *reply) tokenCap() *plait.ModelError {
	limit := "the default token cap; the reply must be shorter, or max_tokens set higher"
	if r.maxTokens > 0 {
		limit = fmt.Sprintf("the token cap of %d; the reply must be shorter, or max_tokens higher", r.maxTokens)
	}
	return invalid(plait.OutputTokenCap, r.stopEnvelope, "the reply was cut at "+limit)
}
