package screen

import (
	"io"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/starter"
)

// Progress follows one run. It is for one goroutine at a time.
type Progress interface {
	// Update shows the run so far.
	Update(plait.Result)
	// Say sets the answer so far, which a terminal shows from the next Update until Finish.
	Say(answer string)
	// Clear makes room for other output, until the next Update.
	Clear()
	// Finish shows where the run ended and its warnings, but not its answer or
	// failure message. It needs no Update before it.
	Finish(plait.Result)
}

// NewProgress redraws the task graph in place if w is a terminal, and otherwise
// prints each change once.
func NewProgress(w io.Writer) Progress {
	s := open(w)
	if s.size == nil {
		return newJournal(s, time.Now)
	}
	return &live{screen: s, now: time.Now}
}

const dot = " · "

func statusStyle(status plait.Status) style {
	switch status {
	case plait.StatusOK:
		return green
	case plait.StatusError, plait.StatusRejected:
		return red
	case plait.StatusCancelled, starter.StatusWaiting:
		return yellow
	default:
		return cyan
	}
}

func verdict(status plait.Status, code plait.Code) string {
	if code == "" || string(code) == string(status) {
		return name(status)
	}
	return name(status) + " (" + name(code) + ")"
}

// summary is a run on one line.
func (s screen) summary(r plait.Result, run *outline.Run) string {
	parts := []string{elapsed(run)}
	if r.Usage.ToolCalls > 0 {
		parts = append(parts, outline.Count(r.Usage.ToolCalls, "tool call"))
	}
	if r.Usage.ModelCalls > 0 {
		parts = append(parts, outline.Tokens(r.Usage), outline.Cost(r.Usage))
	}
	if parts = append(parts, name(r.RequestID)); r.ForkedFrom != "" {
		parts = append(parts, "fork of "+name(r.ForkedFrom))
	}
	facts := s.paint(faint, outline.Join(dot, parts...))
	return outline.Join(s.paint(faint, dot), s.standing(r.Status, r.FailureCode, r.Simulated), facts)
}

func elapsed(run *outline.Run) string {
	if run.Start.IsZero() {
		return ""
	}
	return outline.Duration(run.Elapsed())
}
