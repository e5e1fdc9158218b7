package failure

import "github.com/plait-run/plait"

var reasons = []plait.Reason{
	plait.ReasonRateLimit, plait.ReasonTransient, plait.ReasonTimeout,
	plait.ReasonOutputInvalid, plait.ReasonPermanent, plait.ReasonInternal,
}

var kinds = []plait.FailureKind{
	plait.KindHTTPStatus, plait.KindProviderError, plait.KindConnection, plait.KindStreamCut,
	plait.KindStreamTimeout, plait.KindProtocol, plait.KindRefusal, plait.KindOutputInvalid,
	plait.KindToolError, plait.KindToolTimeout, plait.KindWorkerLost, plait.KindUnknown,
}

var outputModes = []plait.OutputFailureMode{
	plait.OutputEmpty, plait.OutputTokenCap, plait.OutputContextWindow,
	plait.OutputTooLarge, plait.OutputUnexpectedStop, plait.OutputMalformed,
}

// providerCodes is closed because a server can put any text in a code field.
var providerCodes = []string{
	// Anthropic
	"api_error", "authentication_error", "billing_error", "invalid_request_error", "not_found_error",
	"overloaded_error", "permission_error", "rate_limit_error", "request_too_large", "timeout_error",

	// OpenAI
	"billing_hard_limit_reached", "content_filter", "content_policy_violation", "context_length_exceeded",
	"insufficient_quota", "invalid_api_key", "invalid_prompt", "invalid_value", "model_not_found",
	"rate_limit_exceeded", "server_error", "unknown_parameter", "unsupported_country_region_territory",
	"unsupported_parameter", "unsupported_value",

	// Groq and LiteLLM
	"budget_exceeded", "model_decommissioned", "output_parse_failed", "tool_use_failed",

	// OpenRouter, less those above and those about images
	"authentication", "invalid_request", "max_tokens_exceeded", "not_found", "payload_too_large",
	"payment_required", "permission_denied", "precondition_failed", "provider_overloaded",
	"provider_unavailable", "refusal", "server", "string_too_long", "timeout", "token_limit_exceeded",
	"unmapped", "unprocessable",
}
