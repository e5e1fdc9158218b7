// Package failure turns errors into records that are safe to keep for good:
// our own words, closed vocabularies and hashes, and never a provider's text.
package failure

import (
	"cmp"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

const maxMessageBytes = 512

// FromModel classifies the error of one model call. An error with no
// [*plait.ModelError] in its chain is internal, and none of its text is kept.
func FromModel(err error) (plait.Reason, plait.Failure) {
	known := ModelError(err)
	if known == nil {
		return plait.ReasonInternal, plait.Failure{
			Kind:        plait.KindUnknown,
			SafeMessage: "the model failed with an error that has no class; its text is in the worker's log. A Go model classifies a failure by returning a *plait.ModelError",
			Provenance:  Provenance(err),
		}
	}
	reason := cmp.Or(oneOf(known.Reason, reasons), plait.ReasonInternal)
	record := plait.Failure{
		Kind:              cmp.Or(oneOf(known.Kind, kinds), likelyKind(reason, known.StatusCode)),
		Retryable:         reason != plait.ReasonPermanent && reason != plait.ReasonInternal,
		SafeMessage:       cmp.Or(text.Line(known.Message, maxMessageBytes), "the model call failed: "+string(reason)),
		StatusCode:        known.StatusCode,
		ProviderErrorCode: oneOf(known.ProviderCode, providerCodes),
		OutputFailureMode: oneOf(known.OutputMode, outputModes),
	}
	if known.Envelope != "" {
		record.EnvelopeSHA256 = jsonx.SHA256(known.Envelope)
	}
	return reason, record
}

// ModelError finds the classified error in err's chain, or returns nil.
// Unlike errors.As, it ends on a chain that loops.
func ModelError(err error) *plait.ModelError {
	const searched = 256
	for _, link := range chain(err, searched) {
		if known, ok := link.err.(*plait.ModelError); ok && known != nil { //nolint:errorlint // chain has unwrapped it
			return known
		}
	}
	return nil
}

// KnownCode reports whether a provider's error code may be kept in a record.
func KnownCode(code string) bool { return slices.Contains(providerCodes, code) }

func likelyKind(reason plait.Reason, status int) plait.FailureKind {
	switch {
	case reason == plait.ReasonOutputInvalid:
		return plait.KindOutputInvalid
	case status >= 300:
		return plait.KindHTTPStatus
	case reason == plait.ReasonInternal:
		return plait.KindUnknown
	}
	return plait.KindProviderError
}

// oneOf is value if the vocabulary has it, and otherwise empty.
func oneOf[T ~string](value T, vocabulary []T) T {
	if slices.Contains(vocabulary, value) {
		return value
	}
	return ""
}
