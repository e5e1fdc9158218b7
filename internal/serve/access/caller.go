// Package access says who a caller of the HTTP server is, and holds what they
// do with runs to what their token allows. The API and the console share it.
package access

import (
	"errors"
	"fmt"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

// Right is one thing that a token can do.
type Right string

// The rights.
const (
	Run     Right = "run"     // start and cancel runs, and answer their questions
	Read    Right = "read"    // list, show and follow runs
	Approve Right = "approve" // settle approvals, reviews and retries, and send approval, plan, or a fork's arguments or resend
)

var rights = []Right{Run, Read, Approve}

// ErrForbidden is wrapped by the error for what a token may not do.
var ErrForbidden = errors.New("the token may not do this")

// Caller is the holder of a token. The zero Caller can do nothing.
type Caller struct {
	// Name is empty where there are no tokens.
	Name string
	Can  []Right
	// Agents is nil for every agent.
	Agents []string
}

// Anyone is every caller of a server that has no tokens.
func Anyone() Caller { return Caller{Can: slices.Clone(rights)} }

// Has reports whether the caller has a right.
func (c Caller) Has(right Right) bool { return slices.Contains(c.Can, right) }

// Need is [Caller.Has] as an error. purpose is such as "starting a run".
func (c Caller) Need(right Right, purpose string) error {
	if c.Has(right) {
		return nil
	}
	return fmt.Errorf("%w: %s needs %q, which %s does not have", ErrForbidden, purpose, right, c.Name)
}

// Sees reports whether an agent's runs are the caller's to see and steer.
func (c Caller) Sees(agent string) bool { return c.Agents == nil || slices.Contains(c.Agents, agent) }

func (c Caller) needAgent(agent string) error {
	if c.Sees(agent) {
		return nil
	}
	return fmt.Errorf("%w: %q is not among the agents of %s", ErrForbidden, text.Clip(agent, 100), c.Name)
}

// Veil rewords a rejection whose message can name another agent, or its run or
// workspace, unless the caller sees every agent.
func (c Caller) Veil(result plait.Result) plait.Result {
	if message, tells := veiled[result.FailureCode]; tells && c.Agents != nil && result.Status == plait.StatusRejected {
		result.Message = message
	}
	return result
}

var veiled = map[plait.Code]string{
	plait.CodeAgentNotFound:   "the worker has no such agent",
	plait.CodeSpecChanged:     "the session belongs to another agent, or the agent is not the one that pins names; use another session, or take the pins from a new result",
	plait.CodeSessionChanged:  "the session began with another model or context; use another session",
	plait.CodeSessionInUse:    "the session is in use by another run; wait for that run, or use another session",
	plait.CodeWorkspaceLocked: "the session belongs to another workspace; use that workspace or another session",
}
