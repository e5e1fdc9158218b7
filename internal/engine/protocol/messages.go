package protocol

import (
	"fmt"
	"time"

	"github.com/plait-run/plait"
)

// The safe messages that both the workflow and its activities give an attempt.
const (
	WorkerLost = "the worker stopped or lost contact during the call"
	// RanUnread is a write that ran, and failed only for want of its result.
	RanUnread  = "the call ran, but its result was lost"
	ToolFailed = "the tool reported an error"
	// ToolPanicked is a write that broke off, and may have taken effect.
	ToolPanicked = "the tool panicked"
	// WasRefused and WasDropped end a replay's call as an approval, or a review, did in its recording.
	WasRefused = "the call was not approved in the recording"
	WasDropped = "the call was dropped from a review in the recording"
)

// ToolTimedOut is the safe message of a call that took too long.
func ToolTimedOut(timeout time.Duration) string {
	return fmt.Sprintf("the tool did not answer within its timeout of %s", timeout)
}

// TooManyTasks fails a step that does not fit. The joiner reads it, so it says
// nothing of the room that was left, which depends on timing.
func TooManyTasks(more, limit int) plait.Error {
	return plait.Error{Code: plait.CodeTaskLimitExceeded, Message: fmt.Sprintf(
		"%d more tasks would take the run past its limit of %d; narrow the list, or raise controls.max_tasks", more, limit)}
}
