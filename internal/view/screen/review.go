package screen

import (
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/outline"
)

const (
	// roomyChanges is the most changes that get a line for each argument.
	roomyChanges = 8
	// statusChanges and statusDecisions are the most that Status shows.
	statusChanges, statusDecisions = 50, 20
)

// Review shows every change of a review as an amendment would leave it. Nothing is clipped.
func Review(w io.Writer, ask plait.Ask, amendment plait.Amendment) {
	s := open(w)
	s.print(s.review(ask, amendment, len(ask.Changes))...)
}

func (s screen) review(ask plait.Ask, amendment plait.Amendment, most int) []string {
	lines := []string{s.paint(magenta, "?") + " " + s.paint(bold, name(ask.Step)+" "+wants(ask))}
	left, shown := outline.Left(ask.Changes, amendment.Drop), ask.Changes[:min(len(ask.Changes), most)]
	width := 0
	for _, change := range shown {
		width = max(width, cells(name(change.Step)))
	}
	var last plait.Change
	for _, change := range shown {
		edit, edited := amendment.Edits[change.Step]
		if edited {
			change.Arguments, change.Diff = edit, ""
		}
		roomy := len(ask.Changes) <= roomyChanges || change.Diff != ""
		if roomy || change.Tool != last.Tool || last.Diff != "" {
			lines = append(lines, "")
		}
		label := s.paint(cyan, padRight(name(change.Step), width)) + "  " + s.paint(bold, name(change.Tool))
		switch cause := left[change.Step]; {
		case cause == change.Step:
			lines = append(lines, "  "+s.paint(red, "-")+" "+label+"  "+s.paint(red, "dropped"))
		case cause != "":
			lines = append(lines, "  "+s.paint(red, "-")+" "+label+"  "+s.paint(red, "not sent, as it needs "+name(cause)))
		default:
			lines = append(lines, s.change(label, change, edited, roomy)...)
		}
		last = change
	}
	lines = append(append(lines, more(len(ask.Changes)-len(shown))...), "", "  "+s.total(ask.Changes, left))
	if _, notes, ok := strings.Cut(ask.Prompt, "\n"); ok {
		lines = append(lines, block("  "+s.paint(yellow, "!")+" ", notes)...)
	}
	return lines
}

func (s screen) change(label string, change plait.Change, edited, roomy bool) []string {
	mark, undo := s.paint(green, "+"), s.paint(faint, name(outline.Undoing(change)))
	if change.Undo == "" {
		undo = s.paint(yellow, outline.Undoing(change))
	}
	var facts []string
	if edited {
		mark, facts = s.paint(yellow, "~"), append(facts, s.paint(yellow, "edited"))
	}
	if len(change.References) > 0 && !edited {
		facts = append(facts, s.paint(faint, name(strings.Join(change.References, ", "))+" from an earlier change"))
	}
	head := "  " + mark + " " + label
	if !roomy {
		return []string{outline.Join("  ", head+" "+escaped(outline.Compact(change.Arguments)), outline.Join(dot, append(facts, undo)...))}
	}
	lines := []string{head + "  " + outline.Join(dot, append(facts, undo)...)}
	for _, line := range append(s.arguments(besideDiff(change)), s.diff(change.Diff)...) {
		lines = append(lines, "  "+line)
	}
	return lines
}

// besideDiff leaves out the texts that a whole diff shows better.
func besideDiff(change plait.Change) json.RawMessage {
	fields, ok := outline.Fields(change.Arguments)
	if !ok || !strings.Contains(change.Diff, "\n@@") || strings.Contains(change.Diff, "\n… ") {
		return change.Arguments
	}
	var short []string
	for _, field := range fields {
		if field.Value[0] != '"' || !strings.Contains(string(field.Value), `\n`) {
			key, _ := json.Marshal(field.Name)
			short = append(short, string(key)+":"+string(field.Value))
		}
	}
	return json.RawMessage("{" + strings.Join(short, ",") + "}")
}

// total says what would be sent, and how much of that is for good.
func (s screen) total(changes []plait.Change, left map[string]string) string {
	sent := slices.DeleteFunc(slices.Clone(changes), func(c plait.Change) bool { return left[c.Step] != "" })
	if len(sent) == 0 {
		return "Nothing to send."
	}
	line := "To send: " + name(outline.Changes(sent)) + ". "
	switch final := len(slices.DeleteFunc(sent, func(c plait.Change) bool { return c.Undo != "" })); final {
	case 0:
		return line + "All of it can be undone."
	case len(sent):
		return line + s.paint(yellow, "None of it can be undone.")
	default:
		return line + s.paint(yellow, outline.Number(final)+" of "+outline.Number(len(sent))+" cannot be undone.")
	}
}

func (s screen) decisions(decisions []plait.Decision) []string {
	var lines []string
	for _, decision := range decisions[max(0, len(decisions)-statusDecisions):] {
		headline, details := outline.Decided(decision)
		lines = append(lines, "  "+name(headline))
		for _, detail := range details[:min(len(details), statusDecisions)] {
			lines = append(lines, "    "+text.Line(detail, 1100))
		}
		lines = append(lines, more(len(details)-statusDecisions)...)
	}
	return append(lines, more(len(decisions)-statusDecisions)...)
}
