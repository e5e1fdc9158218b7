package workflows

import (
	"cmp"
	"encoding/json"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// openIndex sets the search attributes, once admission has found that the namespace
// has them. Without them Temporal would refuse this workflow task for ever.
func (s *scope) openIndex(ctx workflow.Context, raw json.RawMessage) {
	var request plait.Request
	_ = json.Unmarshal(raw, &request) // index what there is of a bad request
	s.Indexed = plait.StatusRunning
	if s.ending != nil {
		s.Indexed = plait.StatusAdmitting
	}
	upsert(ctx,
		keyword(protocol.AttributeAgent, cmp.Or(s.Admission.Agent, request.Agent, "default")),
		keyword(protocol.AttributeSession, request.Session),
		keyword(protocol.AttributeStatus, s.Indexed),
		keyword(protocol.AttributeFailure, ""), // a cron firing inherits the last one's
	)
}

// index keeps the status true of an open run. A sub-agent's ask is its top run's to show.
func (s *scope) index(ctx workflow.Context) {
	status := plait.StatusRunning
	if s.Parent == nil && s.ending == nil && s.desk.Waits() {
		status = protocol.Waiting
	}
	if s.admitted && s.Indexed != "" && s.Indexed != status {
		s.Indexed = status
		upsert(ctx, keyword(protocol.AttributeStatus, status))
	}
}

func (s *scope) closeIndex(ctx workflow.Context) {
	if s.Indexed != "" {
		upsert(ctx, keyword(protocol.AttributeStatus, s.ending.status), keyword(protocol.AttributeFailure, s.ending.code))
	}
}

func keyword[T ~string](name string, value T) temporal.SearchAttributeUpdate {
	if value == "" {
		return temporal.NewSearchAttributeKeyKeyword(name).ValueUnset()
	}
	return temporal.NewSearchAttributeKeyKeyword(name).ValueSet(protocol.Keyword(string(value)))
}

func upsert(ctx workflow.Context, updates ...temporal.SearchAttributeUpdate) {
	_ = workflow.UpsertTypedSearchAttributes(ctx, updates...) // it refuses only reserved names
}
