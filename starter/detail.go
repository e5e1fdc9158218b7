package starter

import (
	"math"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// All is the bound of a [Detail] that cuts nothing.
const All = math.MaxInt

// Detail bounds, in bytes, how much of each large value a [Client] fetches from
// the workers' store. A value over its bound arrives as a string: its start and
// an ellipsis. A bound of 0 fetches nothing, and leaves a short preview.
type Detail struct {
	// Answer is for the answer, and in plan mode the plan.
	Answer int
	// Request is for the input and the plan.
	Request int
	// Asks is for the prompts, arguments and diffs of open asks. A review's
	// changes come whole, or else only the first few.
	Asks int
	// Steps is for tasks' arguments and messages. At 0, a long run's early calls are left out too.
	Steps int
	// Outputs is for tasks' outputs, and the values in decisions.
	Outputs int
}

var whole = Detail{All, All, All, All, All}

// Showing returns a Client whose results hold only so much. A stored value that
// is missing or damaged then costs only a warning, unless its bound is [All].
func (c *Client) Showing(detail Detail) *Client {
	showing := *c
	showing.detail = detail
	return &showing
}

func (d Detail) bound(field protocol.Field, termination plait.Termination) int {
	switch field {
	case protocol.FieldAnswer, protocol.FieldOutput:
		return d.Answer
	case protocol.FieldPlan:
		if termination == plait.TerminationPlannerComplete {
			return max(d.Answer, d.Request)
		}
		return d.Request
	case protocol.FieldInput:
		return d.Request
	case protocol.FieldAskPrompt, protocol.FieldAskArguments, protocol.FieldAskDiff, protocol.FieldAskChanges:
		return d.Asks
	case protocol.FieldTaskArguments, protocol.FieldTaskMessage, protocol.FieldUndoArguments, protocol.FieldWriteArguments:
		return d.Steps
	default:
		return d.Outputs
	}
}
