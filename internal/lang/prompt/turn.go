package prompt

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/plait-run/plait"
)

// The budgets of one earlier turn, in bytes.
const (
	turnResultBytes = 8 << 10
	turnCallBytes   = 400
	shownAsks       = 5
)

// Remembered is a call for later turns to read. Its Result stands if it has no Output.
type Remembered struct {
	plait.TurnCall
	Tool string
	// Arguments are nil if they are not known.
	Arguments json.RawMessage
	Output    Output
}

// Remember words a turn's calls, whose results share a budget.
func Remember(calls []Remembered) *plait.TurnCalls {
	if len(calls) == 0 {
		return nil
	}
	sizes := make([]int, len(calls))
	for i, c := range calls {
		sizes[i] = len(c.Result) + len(c.Output.Value) + len(strings.Join(c.Output.Asides, "\n"))
	}
	share, worded := fairShare(sizes, turnResultBytes), make(plait.TurnCalls, len(calls))
	for i, c := range calls {
		if c.Call, c.Result = c.Tool+"("+named(c.Arguments)+")", ClipText(c.Result, share); len(c.Output.Value) > 0 {
			c.Result = c.Output.clip(share)
		}
		worded[i] = c.TurnCall
	}
	return &worded
}

// Recall words one call, for a list of a few dozen.
func Recall(c Remembered) plait.TurnCall {
	if c.Call = c.Tool + "(" + named(c.Arguments) + ")"; len(c.Output.Value) > 0 {
		c.Result = c.Output.clip(turnCallBytes)
	}
	return c.TurnCall
}

// named writes arguments as a plan does. A long one leaves room for the others.
func named(arguments json.RawMessage) string {
	if len(arguments) == 0 {
		return "…"
	}
	labels, values := split(arguments)
	sizes := make([]int, len(values))
	for i := range values {
		sizes[i] = len(values[i])
	}
	share := max(fairShare(sizes, turnCallBytes), 40)
	for i := range labels {
		labels[i] = strings.Trim(labels[i], `":`) + "=" + clipJSON(values[i], share, 2)
	}
	return ClipText(strings.Join(labels, ", "), 2*turnCallBytes)
}

// Awaited says what a run's open asks need of a person.
func Awaited(asks []plait.Ask) string {
	var needs []string
	for _, ask := range asks {
		need := "approve " + ask.Tool
		switch ask.Kind {
		case plait.AskQuestion:
			need = "answer a question"
		case plait.AskChanges:
			need = "review its changes"
		case plait.AskRetry:
			need = "decide whether to retry a step"
		case plait.AskApproval:
		}
		if len(needs) < shownAsks && !slices.Contains(needs, need) {
			needs = append(needs, need)
		}
	}
	return strings.Join(needs, ", and to ")
}

// HasCalls reports whether any earlier turn shows a call.
func (s Story) HasCalls() bool {
	return slices.ContainsFunc(s.Turns, func(turn plait.Turn) bool { return turn.Calls != nil })
}
