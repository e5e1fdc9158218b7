package outline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// Duration is a time to two or three figures, such as 85ms, 1.2s or 3m05s.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(format string, big, small time.Duration) string {
		rounded := d.Round(small)
		return fmt.Sprintf(format, int64(rounded/big), int64(rounded%big/small))
	}
	switch {
	case d <= 0:
		return "0ms"
	case d < time.Millisecond:
		return "<1ms"
	case d.Round(time.Millisecond) < time.Second:
		return fmt.Sprintf("%dms", d.Round(time.Millisecond).Milliseconds())
	case d.Round(100*time.Millisecond) < time.Minute:
		return two("%d.%ds", time.Second, 100*time.Millisecond)
	case d.Round(time.Second) < time.Hour:
		return two("%dm%02ds", time.Minute, time.Second)
	case d.Round(time.Minute) < day:
		return two("%dh%02dm", time.Hour, time.Minute)
	default:
		return two("%dd%02dh", day, time.Hour)
	}
}

// Number groups the digits of a count in threes.
func Number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0 && n > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count is a number of things, such as "1 task" or "5,000 tasks".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Join joins the parts that are not empty.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// Tokens is a run's total, marked when it is only a floor.
func Tokens(u plait.Usage) string {
	total := Count(u.InputTokens+u.OutputTokens, "token")
	if u.Incomplete {
		return "at least " + total
	}
	return total
}

// TokenParts divides that total, such as "900 in, 800 of them cached, 40 out".
func TokenParts(u plait.Usage) string {
	part := func(n int, what string) string {
		if n == 0 {
			return ""
		}
		return Number(n) + " of them " + what
	}
	return Join(", ", Number(u.InputTokens)+" in", part(u.CachedTokens, "cached"), Number(u.OutputTokens)+" out", part(u.ReasoningTokens, "reasoning"))
}

// Cost is a run's cost, marked when it is only a floor. It is "" when unknown.
func Cost(u plait.Usage) string {
	switch {
	case !u.Cost.Known:
		return ""
	case u.Incomplete:
		return "at least " + Dollars(u.Cost.USD)
	default:
		return Dollars(u.Cost.USD)
	}
}

// Dollars shows cents, and as many more digits as it takes to show two of a small amount.
func Dollars(usd float64) string {
	digits := 2
	for scaled := usd; scaled > 0 && scaled < 0.1; scaled *= 10 {
		digits++
	}
	return fmt.Sprintf("$%.*f", digits, usd)
}

// Tally counts steps by state, such as "3 completed, 1 failed".
func Tally(steps []*Step) string {
	counts := map[plait.TaskState]int{}
	for _, step := range steps {
		counts[step.State]++
	}
	var parts []string
	for _, state := range []plait.TaskState{
		plait.TaskCompleted, plait.TaskFailed, plait.TaskSkipped, plait.TaskCancelled,
		plait.TaskRunning, plait.TaskWaiting, plait.TaskReady, plait.TaskPlanned,
	} {
		if counts[state] > 0 {
			parts = append(parts, Number(counts[state])+" "+string(state))
		}
	}
	return strings.Join(parts, ", ")
}

// Progress is a loop's counts, such as "7/10, 1 failed".
func Progress(loop *plait.Loop) string {
	counts := Number(loop.Completed) + "/" + Number(loop.Total)
	if failed := loop.Total - loop.Completed; len(loop.Failures) > 0 {
		counts += ", " + Number(min(failed, len(loop.Failures))) + " failed"
	}
	return counts
}

// Field is one argument of a call.
type Field struct {
	Name  string
	Value json.RawMessage
}

// Fields lists an object's fields in order. It reports false for any other
// value, such as the preview that a summary holds of large arguments.
func Fields(object json.RawMessage) ([]Field, bool) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return nil, false
	}
	var fields []Field
	for decoder.More() {
		key, err := decoder.Token()
		name, _ := key.(string)
		field := Field{Name: name}
		if err != nil || decoder.Decode(&field.Value) != nil {
			return nil, false
		}
		fields = append(fields, field)
	}
	return fields, true
}

// Compact is a JSON value on one line, with no needless escapes.
func Compact(value json.RawMessage) string {
	if normal, err := jsonx.Normal(value); err == nil {
		return string(normal)
	}
	return string(value)
}

var reference = regexp.MustCompile(`^"\$\{?(\d+|item|index|input)(\.[A-Za-z_]\w*|\[-?\d+\])*\}?"$`)

// Signature is a task as a plan would write it, on one safe line of at most limit bytes.
func Signature(task *plait.Task, limit int) string {
	if task.ToolName == "" {
		return "…"
	}
	fields, ok := Fields(task.Arguments)
	parts := make([]string, len(fields))
	for i, field := range fields {
		value := Compact(field.Value)
		if len(value) < limit && reference.MatchString(value) {
			value = jsonx.Text(field.Value)
		}
		parts[i] = text.Clip(value, limit)
		if len(fields) > 1 {
			parts[i] = field.Name + "=" + parts[i]
		}
	}
	if !ok && string(task.Arguments) != "null" {
		parts = []string{jsonx.Text(task.Arguments)}
	}
	return text.Line(task.ToolName+"("+strings.Join(parts, ", ")+")", limit)
}

// Model is the model of a step's latest attempt, if it has one.
func (s *Step) Model() string {
	for _, call := range s.Calls {
		if n := len(call.Attempts); n > 0 {
			return text.Line(call.Attempts[n-1].Model, 100)
		}
	}
	return ""
}

// Problem is the code and message of a task that failed or was skipped, on one safe line.
func Problem(code plait.Code, message string, limit int) string {
	return text.Line(Join(": ", string(code), text.Clip(message, 4*limit)), limit)
}

// Failed reports whether an attempt went wrong by itself, and was not cancelled.
func Failed(a plait.Attempt) bool {
	return a.Status != plait.AttemptSucceeded && a.Status != plait.AttemptCancelled
}

// Eventful reports whether a call has more to tell than one good attempt.
func Eventful(call plait.Call) bool {
	return len(call.Attempts) > 1 || slices.ContainsFunc(call.Attempts, Failed)
}

// Outcome is how an attempt ended, such as "rate_limit (HTTP 429, rate_limit_exceeded)".
func Outcome(a plait.Attempt) string {
	outcome := cmp.Or(string(a.Reason), string(a.Status))
	if f := a.Failure; f != nil {
		cause := Join(" ", string(f.Kind), f.StreamTimeoutPhase)
		switch {
		case f.StatusCode != 0:
			cause = fmt.Sprintf("HTTP %d", f.StatusCode)
		case f.OutputFailureMode != "":
			cause = string(f.OutputFailureMode)
		}
		if cause = Join(", ", cause, f.ProviderErrorCode); cause != "" && cause != outcome {
			outcome += " (" + cause + ")"
		}
	}
	return text.Line(outcome, 200)
}

// Delay is the wait that a failed attempt led to, and what set it.
func Delay(a plait.Attempt) string {
	var parts []string
	if a.PolicyBackoff > 0 {
		parts = append(parts, "backoff "+Duration(a.PolicyBackoff))
	}
	if a.RetryAfter > 0 {
		parts = append(parts, "Retry-After "+Duration(a.RetryAfter))
	}
	causes := strings.Join(parts, ", ")
	switch {
	case !a.WillRetry || a.ScheduledDelay == 0:
		return causes
	case causes == "":
		return "retry in " + Duration(a.ScheduledDelay)
	default:
		return "retry in " + Duration(a.ScheduledDelay) + " (" + causes + ")"
	}
}

// Issue locates a defect in a model's output.
func Issue(issue plait.ValidationIssue) string {
	return text.Line(Join(" at ", Join(": ", issue.Category, issue.ReasonCode), issue.Location), 300)
}

// Envelope is enough of a failure's hash to find it in the worker's log.
func Envelope(f *plait.Failure) string { return text.Safe(text.Head(f.EnvelopeSHA256, 12)) }
