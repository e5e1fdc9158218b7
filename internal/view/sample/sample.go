// Package sample builds results with fixed times, for the tests of the packages
// that show them.
package sample

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

// At is a time in a sample run, in milliseconds from its start.
func At(ms int) time.Time { return time.Date(2026, 3, 14, 9, 26, 0, 0, time.UTC).Add(span(ms)) }

func span(ms int) time.Duration { return time.Duration(ms) * time.Millisecond }

// Call is a step that succeeded at its first attempt.
func Call(step string, from, to int) plait.Call {
	return Tried(step, plait.CallSucceeded, from, to, Attempt(from, to))
}

// Tried is a step with the given attempts. It is open if status is empty.
func Tried(step string, status plait.CallStatus, from, to int, attempts ...plait.Attempt) plait.Call {
	call := plait.Call{Step: step, Round: 1, Status: status, StartedAt: At(from), TotalTime: span(to - from), Attempts: attempts}
	for i := range attempts {
		attempts[i].Number = i + 1
		call.ServiceTime += attempts[i].ServiceTime
	}
	call.QueueTime = call.TotalTime - call.ServiceTime
	return call
}

// Attempt is one that succeeded.
func Attempt(from, to int) plait.Attempt {
	return plait.Attempt{Status: plait.AttemptSucceeded, StartedAt: At(from), ServiceTime: span(to - from)}
}

// Limited is an attempt that was told to come back in two seconds.
func Limited(from, to int) plait.Attempt {
	a := Attempt(from, to)
	a.Status, a.Reason, a.WillRetry = plait.AttemptRetryableFailure, plait.ReasonRateLimit, true
	a.PolicyBackoff, a.RetryAfter, a.ScheduledDelay = span(800), span(2000), span(2000)
	a.Failure = &plait.Failure{
		Kind: plait.KindHTTPStatus, Retryable: true, SafeMessage: "the server is limiting requests",
		StatusCode: 429, ProviderErrorCode: "rate_limit_exceeded", EnvelopeSHA256: jsonx.SHA256("slow down"),
	}
	return a
}

// Malformed is an attempt whose reply needed a repair.
func Malformed(from, to int) plait.Attempt {
	a := Attempt(from, to)
	a.Status, a.Reason, a.WillRetry = plait.AttemptRetryableFailure, plait.ReasonOutputInvalid, true
	a.Failure = &plait.Failure{
		Kind: plait.KindOutputInvalid, Retryable: true, SafeMessage: "the reply is not a valid plan", OutputFailureMode: plait.OutputMalformed,
		ValidationIssues: []plait.ValidationIssue{{Category: "plan", Location: "line 2, column 4", ReasonCode: "unknown_tool"}},
	}
	return a
}

// Model makes a call a model's.
func Model(call plait.Call) plait.Call {
	variant := plait.VariantOriginal
	for i := range call.Attempts {
		a := &call.Attempts[i]
		a.Model, a.Variant = "openai/gpt-5-mini", variant
		if a.Reason != plait.ReasonRateLimit {
			a.Tokens = &plait.Tokens{Input: 1200, Output: 90}
		}
		if a.Reason == plait.ReasonOutputInvalid {
			variant = plait.VariantRepair
		}
	}
	return call
}

// Task is a task that has completed.
func Task(id int, tool, arguments string, dependencies ...int) plait.Task {
	return plait.Task{
		TaskID: id, Round: 1, ToolName: tool, Arguments: json.RawMessage(arguments), Dependencies: dependencies,
		State: plait.TaskCompleted, Output: jsonx.Must(fmt.Sprintf("result %d", id)),
	}
}

// In is a task in another state, with no output.
func In(state plait.TaskState, task plait.Task) plait.Task {
	task.State, task.Output = state, nil
	return task
}

// Run is a result whose usage is that of its calls.
func Run(status plait.Status, tasks []plait.Task, calls ...plait.Call) plait.Result {
	r := plait.Result{
		Status: status, RequestID: "vendors-7", Agent: "research", Input: "Which storage vendor is cheapest for 40 TB?", Tasks: tasks, Calls: calls,
	}
	for _, call := range calls {
		for _, a := range call.Attempts {
			if a.Model == "" {
				r.Usage.ToolCalls++
			} else {
				r.Usage.ModelCalls++
			}
			if a.Tokens != nil {
				r.Usage.InputTokens += a.Tokens.Input
				r.Usage.OutputTokens += a.Tokens.Output
			}
		}
	}
	if status == plait.StatusOK {
		r.FinalAnswer = "Acme is cheapest, at $4 a terabyte.\nGlobex did not publish a price."
	}
	return r
}
