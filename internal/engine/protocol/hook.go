package protocol

import (
	"encoding/json"
	"time"

	"github.com/plait-run/plait"
)

// The events that hooks hear.
const (
	HookRunStart     = "run_start"
	HookWaiting      = "waiting"
	HookRunEnd       = "run_end"
	HookSessionStart = "session_start"
	HookSessionEnd   = "session_end"
)

// HookTimeout bounds a hook, so that none can wedge a run.
const HookTimeout = 10 * time.Second

// HookEvent is a hook's standard input.
type HookEvent struct {
	Event       string       `json:"event"`
	RequestID   string       `json:"request_id,omitempty"`
	Agent       string       `json:"agent"`
	Session     string       `json:"session,omitempty"`
	Simulated   bool         `json:"simulated,omitempty"`
	Status      plait.Status `json:"status,omitempty"`
	FailureCode plait.Code   `json:"failure_code,omitempty"`
	Usage       *plait.Usage `json:"usage,omitempty"`
	// The activity fills in the rest, which may be large.
	Input       string          `json:"input,omitempty"`
	Context     json.RawMessage `json:"context,omitempty"`
	FinalAnswer string          `json:"final_answer,omitempty"`
	Waiting     []plait.Ask     `json:"waiting,omitempty"`
}

// HookInput runs a hook. The activity returns a warning, or "".
type HookInput struct {
	Run   Run       `json:"run"`
	Event HookEvent `json:"event"`
	// Shown has the input, and the answer or the asks.
	Shown *Snapshot `json:"shown,omitempty"`
}

// HookCommand is the command that an agent runs on an event, if any.
func HookCommand(hooks plait.Hooks, event string) []string {
	switch event {
	case HookRunStart:
		return hooks.RunStart
	case HookWaiting:
		return hooks.Waiting
	case HookRunEnd:
		return hooks.RunEnd
	case HookSessionStart:
		return hooks.SessionStart
	default:
		return hooks.SessionEnd
	}
}
