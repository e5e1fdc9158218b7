// Package report writes a run as one HTML page that needs no script and no network.
package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/starter"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	stylesheet string
)

// The most that the page shows.
const (
	headlineBytes = 240
	textBytes     = 100_000
	shownNotices  = 20
)

// Detail is how much of each large value the page needs. Values are fetched as
// JSON, which is longer than the text that it holds.
var Detail = starter.Detail{Answer: 2 * textBytes, Request: 2 * textBytes, Asks: 2 * greatestValue, Steps: 2 * greatestValue, Outputs: 2 * greatestValue}

// Write writes the report of a run, which may still be open.
func Write(w io.Writer, r plait.Result) error { return write(w, r, time.Now()) }

func write(w io.Writer, r plait.Result, now time.Time) error {
	out := bufio.NewWriter(w)
	if err := parsed.Execute(out, pageOf(r, now)); err != nil {
		return err
	}
	return out.Flush()
}

// page is what the template shows.
type page struct {
	Style  template.CSS
	Policy string

	ID, Headline, Byline string
	Status               plait.Status
	Code                 string
	// Simulation is set for a simulated run.
	Simulation *notice
	// Input is set when the headline is not all of it.
	Input, Answer, Message, Plan excerpt
	Notices                      []notice
	Figures                      []figure
	Timeline                     *timeline
	Drawings                     []drawing
	Steps                        paged[entry]
	SpecDigest, Fingerprint      string
}

type notice struct {
	Kind, Title string
	Body        excerpt
}

type figure struct{ Label, Value, Note string }

func pageOf(r plait.Result, now time.Time) page {
	run := outline.Of(r, now)
	path, o := criticalPath(run), overlapOf(run)
	p := page{
		ID: line(r.RequestID), Headline: text.Line(r.Input, headlineBytes), Byline: byline(r, run),
		Status: r.Status, Code: line(r.FailureCode), SpecDigest: line(r.SpecDigest), Fingerprint: line(r.EnvironmentFingerprint),
		Answer: excerptOf(r.FinalAnswer, textBytes), Message: excerptOf(r.Message, textBytes), Plan: excerptOf(r.Plan, textBytes),
		Notices: noticesOf(r), Figures: figuresOf(r, run, o),
		Timeline: timelineOf(run, path, o), Drawings: drawingsOf(run, path), Steps: entriesOf(run),
	}
	if p.Headline != strings.TrimSpace(r.Input) {
		p.Input = excerptOf(r.Input, textBytes)
	}
	if r.Simulated {
		var list []string
		for _, write := range r.SimulatedWrites {
			list = append(list, outline.SimulatedWrite(write, 600))
		}
		p.Simulation = &notice{"warning", outline.Simulation(r), excerptOf(strings.Join(list, "\n"), textBytes)}
	}
	if len(r.Output) > 0 {
		p.Answer = valueOf(r.Output, textBytes)
	}
	// A browser hashes the style after it has turned CRLF, as a Windows checkout may have, into LF.
	style := strings.ReplaceAll(stylesheet, "\r\n", "\n")
	sum := sha256.Sum256([]byte(style))
	p.Style = template.CSS(style)
	p.Policy = "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'; base-uri 'none'; form-action 'none'"
	return p
}

// line is a short text from outside. The template escapes markup; this spells
// out the characters that are invisible or reorder text.
func line[T ~string](s T) string { return text.Line(string(s), 600) }

func byline(r plait.Result, run *outline.Run) string {
	parts := []string{line(r.RequestID)}
	if r.ForkedFrom != "" {
		parts = append(parts, "fork of "+line(r.ForkedFrom))
	}
	if r.Agent != "" {
		parts = append(parts, "agent "+line(r.Agent))
	}
	if values := outline.Context(r); values != "" {
		parts = append(parts, "context "+values)
	}
	if r.Session != "" {
		parts = append(parts, "session "+line(r.Session))
	}
	if !run.Start.IsZero() {
		parts = append(parts, run.Start.UTC().Format("2 Jan 2006, 15:04:05 UTC"))
	}
	return outline.Join(" · ", parts...)
}

func figuresOf(r plait.Result, run *outline.Run, o overlap) []figure {
	if run.Start.IsZero() && r.Usage == (plait.Usage{}) {
		return nil
	}
	elapsed := figure{"Elapsed", outline.Duration(run.Elapsed()), outline.Count(len(r.Tasks), "task") + " in " + outline.Count(len(run.Rounds), "round")}
	if !r.Status.Done() {
		elapsed.Label = "Elapsed so far"
	}
	u := r.Usage
	tokens := figure{"Tokens", outline.Number(u.InputTokens + u.OutputTokens), outline.TokenParts(u)}
	if u.Incomplete {
		tokens.Label = "Tokens, at least"
	}
	figures := []figure{
		elapsed,
		{"Saved by overlap", outline.Duration(o.saved()), outline.Duration(o.sequence) + " of calls ran in " + outline.Duration(o.busy)},
		{"Calls", outline.Number(u.ModelCalls + u.ToolCalls), outline.Number(u.ModelCalls) + " to models, " + outline.Number(u.ToolCalls) + " to tools"},
		tokens,
	}
	if cost := (figure{"Cost", outline.Dollars(u.Cost.USD), "of model calls, in US dollars"}); u.Cost.Known {
		if u.Incomplete {
			cost.Label = "Cost, at least"
		}
		figures = append(figures, cost)
	}
	return figures
}

func noticesOf(r plait.Result) []notice {
	var notices []notice
	some := func(kind, noun string, count int, nth func(int) (title, body string)) {
		for i := range min(count, shownNotices) {
			title, body := nth(i)
			notices = append(notices, notice{kind, line(title), excerptOf(body, greatestValue)})
		}
		if count > shownNotices {
			notices = append(notices, notice{Kind: kind, Title: "And " + outline.Count(count-shownNotices, "more "+noun)})
		}
	}
	if r.Truncated {
		notices = append(notices, notice{Kind: "warning", Title: "This is a summary of a large run. The times and drawings cover only its latest tasks and calls."})
	}
	some("ask", "open ask", len(r.Waiting), func(i int) (string, string) {
		return fmt.Sprintf("%s waits for a person (%s)", r.Waiting[i].Step, r.Waiting[i].Kind), askText(r.Waiting[i])
	})
	if len(r.Decisions) > 0 {
		notices = append(notices, notice{"decision", outline.Count(len(r.Decisions), "decision"), excerptOf(decisionsText(r.Decisions), greatestValue)})
	}
	if undone := slices.DeleteFunc(slices.Clone(r.Undos), func(u plait.Undo) bool { return u.State != plait.UndoDone }); len(undone) > 0 {
		var list []string
		for _, undo := range undone {
			list = append(list, undo.Write+" by "+outline.UndoCall(undo, 160))
		}
		notices = append(notices, notice{"warning", outline.Count(len(undone), "write") + " undone", excerptOf(strings.Join(list, "\n"), greatestValue)})
	}
	some("warning", "warning", len(r.Warnings), func(i int) (string, string) { return "Warning", r.Warnings[i] })
	some("warning", "ignored signal", len(r.IgnoredSignals), func(i int) (string, string) {
		signal := r.IgnoredSignals[i]
		return "Ignored signal: " + outline.Join(" for ", signal.Signal, signal.Step), signal.Reason
	})
	return notices
}

// mark has a shape for each state, so that colour is never needed.
func mark(state plait.TaskState) string {
	switch state {
	case plait.TaskCompleted:
		return "✓"
	case plait.TaskFailed:
		return "✗"
	case plait.TaskRunning:
		return "▸"
	case plait.TaskWaiting:
		return "?"
	case plait.TaskSkipped:
		return "–"
	case plait.TaskCancelled:
		return "⊘"
	default:
		return "○"
	}
}
