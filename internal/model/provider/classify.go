package provider

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/sys/failure"
)

// class is a cause of failure, with our own words for it.
type class struct {
	reason  plait.Reason
	message string
}

var (
	badKey       = class{plait.ReasonPermanent, "the provider did not accept the API key; check the variable that holds it"}
	forbidden    = class{plait.ReasonPermanent, "the provider denied access; check that the key may use this model, and that no proxy is in the way"}
	noCredit     = class{plait.ReasonPermanent, "the account is out of credit, or at its budget or spending limit; check its billing"}
	noQuota      = class{plait.ReasonPermanent, "the account has no quota at all for this model; use another model, or check its plan and billing"}
	strayCall    = class{plait.ReasonOutputInvalid, strayCallHelp}
	notFound     = class{plait.ReasonPermanent, "the provider has no such model or path; check the model's name, and that the base URL ends in /v1"}
	overflow     = class{plait.ReasonPermanent, "the prompt is larger than the model's context size; use a smaller prompt or a larger context"}
	tooLarge     = class{plait.ReasonPermanent, "the request is larger than the provider or the account allows; use a smaller prompt or a lower max_tokens"}
	filtered     = class{plait.ReasonPermanent, "the model or its content filter refused; reword the request or use another model"}
	badRequest   = class{plait.ReasonPermanent, "the provider refused the request; check the model's name and settings"}
	redirected   = class{plait.ReasonPermanent, "the server redirected the request, which Plait does not follow; set the base URL to the final address"}
	rateLimited  = class{plait.ReasonRateLimit, "the provider's rate limit was reached; if this persists, lower max_in_flight or raise the account's limit"}
	timedOut     = class{plait.ReasonTimeout, "the provider timed out"}
	overloaded   = class{plait.ReasonTransient, "the provider is overloaded or not ready; if this persists, name a fallback model"}
	serverFailed = class{plait.ReasonTransient, "the provider failed; if this persists, name a fallback model"}
)

// decisive codes mean the same under any status.
var decisive = map[string]class{
	"insufficient_quota": noCredit, "billing_error": noCredit, "billing_hard_limit_reached": noCredit,
	"payment_required": noCredit, "token_limit_exceeded": noCredit, "budget_exceeded": noCredit,
	"insufficient_balance": noCredit, "exceeded_current_quota_error": noCredit,
	"tool_use_failed": strayCall, "output_parse_failed": strayCall,
	"context_length_exceeded": overflow, "exceed_context_size_error": overflow,
	"request_too_large": tooLarge, "payload_too_large": tooLarge, "string_too_long": tooLarge,
	"content_filter": filtered, "content_policy_violation": filtered, "refusal": filtered,
	"invalid_api_key": badKey, "authentication_error": badKey, "authentication": badKey, "unauthenticated": badKey,
	"permission_error": forbidden, "permission_denied": forbidden, "model_not_found": notFound, "model_decommissioned": notFound,
	"rate_limit_error": rateLimited, "rate_limit_exceeded": rateLimited, "resource_exhausted": rateLimited,
	"overloaded_error": overloaded, "provider_overloaded": overloaded, "provider_unavailable": overloaded,
	"unavailable_error": overloaded, "timeout_error": timedOut, "timeout": timedOut,
}

// vague codes are used for many things, so they count only when there is no status.
var vague = map[string]int{
	"invalid_request_error": 400, "invalid_request": 400, "invalid_argument": 400, "invalid_prompt": 400,
	"invalid_value": 400, "unknown_parameter": 400, "unsupported_parameter": 400, "unsupported_value": 400,
	"unprocessable": 422, "not_found_error": 404, "not_found": 404,
}

var (
	spendLimitWording = regexp.MustCompile(`(?i)spend(ing)? (limit|cap)`)
	noCreditWording   = regexp.MustCompile(`(?i)credit balance|spend(ing)? (limit|cap)|usage limits?|` + spentWording.String())
	spentWording      = regexp.MustCompile(`(?i)budget (has been |is )?exceeded|exceeded ?budget|insufficient (account )?(balance|credit|funds)`)
	noQuotaWording    = regexp.MustCompile(`(?i)\blimit:? 0([^.\d]|\.\D)`)
	tooLargeWording   = regexp.MustCompile(`(?i)request (is )?too large`)
	requestedWording  = regexp.MustCompile(`Limit:? (\d+),.*Requested:? (\d+)`)
	strayCallWording  = regexp.MustCompile(`(?i)pars(e|ing) tool call|model called a tool`)
	unservedWording   = regexp.MustCompile(`(?i)not a valid model|(invalid|unknown|no such) model|` +
		`\bmodel\b.{0,80}(not found|does not exist|no longer available|has been (deprecated|decommissioned|retired|shut down))`)
	overflowWording = regexp.MustCompile(`(?i)context (length|size|window|limit)|prompt is too long`)
	rateWording     = regexp.MustCompile(`(?i)rate.?limit|too many requests`)
	badKeyWording   = regexp.MustCompile(`(?i)api[ _]key`)
)

func (c *complaint) classify(header http.Header) *plait.ModelError {
	class := c.explained(header)
	failed := &plait.ModelError{
		Reason:     class.reason,
		Kind:       plait.KindProviderError,
		Message:    class.message,
		StatusCode: cmp.Or(c.status, c.innerStatus),
		RetryAfter: c.retryDelay,
		Envelope:   c.raw,
	}
	if c.status != 0 {
		failed.Kind, failed.Message = plait.KindHTTPStatus, fmt.Sprintf("HTTP %d: %s", c.status, class.message)
	}
	if class == strayCall {
		failed.Kind, failed.OutputMode = plait.KindOutputInvalid, plait.OutputUnexpectedStop
	} else if class == noCredit && affordWording.MatchString(c.wording) {
		failed.Message += ", or lower max_tokens"
	}
	if i := slices.IndexFunc(c.codes, failure.KnownCode); i >= 0 {
		failed.ProviderCode = c.codes[i]
	}
	return failed
}

func (c *complaint) explained(header http.Header) class {
	class, sure := c.class()
	if sure {
		return class
	}
	return obey(header.Get("X-Should-Retry"), c.explain(class))
}

// class goes by codes, then by status. Sure means that a code decided.
func (c *complaint) class() (_ class, sure bool) {
	status := c.likelyStatus()
	var coded []class
	for _, code := range c.codes {
		if class, ok := decisive[code]; ok {
			coded = append(coded, class)
		}
	}
	switch {
	case slices.Contains(coded, noCredit):
		return noCredit, true
	case status == 0 && strings.HasPrefix(c.wording, "Unexpected endpoint"):
		return notFound, true // LM Studio answers a wrong path with a 200
	case c.generation != "" || strayCallWording.MatchString(c.wording):
		return strayCall, true
	}
	found := append(coded, byStatus(status))[0]
	if found == rateLimited {
		found = c.limit(status)
		return found, len(coded) > 0 || found != rateLimited
	}
	return found, len(coded) > 0
}

// limit tells a rate limit from those that no wait will lift, which only their wording does.
func (c *complaint) limit(status int) class {
	var allowed, requested int
	if found := requestedWording.FindStringSubmatch(c.wording); found != nil {
		allowed, _ = strconv.Atoi(found[1]) // out of range is the largest int
		requested, _ = strconv.Atoi(found[2])
	}
	switch {
	case spentWording.MatchString(c.wording), slices.Contains(c.codes, "rate_limit_error") && spendLimitWording.MatchString(c.wording):
		return noCredit
	case noQuotaWording.MatchString(c.wording):
		return noQuota
	case status == http.StatusRequestEntityTooLarge || tooLargeWording.MatchString(c.wording) || requested > allowed:
		return tooLarge
	}
	return rateLimited
}

func (c *complaint) likelyStatus() int {
	status := cmp.Or(c.innerStatus, c.status)
	for _, code := range c.codes {
		status = cmp.Or(status, vague[code])
	}
	return status
}

func byStatus(status int) class {
	switch status {
	case http.StatusUnauthorized:
		return badKey
	case http.StatusPaymentRequired:
		return noCredit
	case http.StatusForbidden, http.StatusProxyAuthRequired:
		return forbidden
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone:
		return notFound
	case http.StatusRequestTimeout:
		return timedOut
	case http.StatusRequestEntityTooLarge:
		return tooLarge
	case http.StatusTooManyRequests:
		return rateLimited
	case http.StatusServiceUnavailable, 529:
		return overloaded
	case http.StatusConflict, http.StatusTooEarly:
		return serverFailed
	}
	switch status / 100 {
	case 3:
		return redirected
	case 4:
		return badRequest
	}
	return serverFailed
}

// explain goes by the wording of a plain refusal, or of an error that has nothing else.
func (c *complaint) explain(found class) class {
	switch {
	case found != badRequest && c.likelyStatus() != 0:
		return found
	case unservedWording.MatchString(c.wording):
		return notFound
	case noCreditWording.MatchString(c.wording):
		return noCredit
	case overflowWording.MatchString(c.wording):
		return overflow
	case found != badRequest && rateWording.MatchString(c.wording):
		return rateLimited
	case badKeyWording.MatchString(c.wording):
		return badKey
	}
	return found
}

// obey applies the x-should-retry header of OpenAI and Anthropic.
func obey(shouldRetry string, found class) class {
	switch {
	case shouldRetry == "true" && found.reason == plait.ReasonPermanent:
		found.reason = plait.ReasonTransient
	case shouldRetry == "false":
		found.reason = plait.ReasonPermanent
	}
	return found
}

// aboutRequest reports whether the server objected to the request's shape.
func (c *complaint) aboutRequest() bool {
	class, _ := c.class()
	return class == badRequest
}
