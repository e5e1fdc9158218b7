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
			lines = append(lines, s.change(label, change, amendment.Edits[change.Step], roomy)...)
		}
		last = change
	}
	lines = append(append(lines, more(len(ask.Changes)+ask.MoreChanges-len(shown))...), "")
	if ask.MoreChanges > 0 {
		lines = append(lines, "  To send: "+outline.Count(len(ask.Changes)+ask.MoreChanges, "change")+".")
	} else {
		lines = append(lines, "  "+s.total(ask.Changes, left))
	}
	if _, notes, ok := strings.Cut(ask.Prompt, "\n"); ok {
		lines = append(lines, block("  "+s.paint(yellow, "!")+" ", notes)...)
	}
	return lines
}

// change shows one write, with its edit if it has one.
func (s screen) change(label string, change plait.Change, edit json.RawMessage, roomy bool) (lines []string) {
	mark, facts := s.paint(green, "+"), s.paint(faint, escaped(outline.Undoing(change)))
	if change.Undo == "" {
		facts = s.paint(yellow, outline.Undoing(change))
	}
	notes := outline.Notes(change, edit)
	if edit != nil { // the diff and the test of ask_if were of the planned arguments
		change.Arguments, change.Diff, change.Why = edit, "", ""
		mark, facts = s.paint(yellow, "~"), s.paint(yellow, "edited")+dot+facts
	}
	if head := "  " + mark + " " + label; roomy {
		lines = []string{head + "  " + facts}
		for _, line := range append(s.arguments(besideDiff(change), notes), s.diff(change.Diff)...) {
			lines = append(lines, "  "+line)
		}
	} else {
		if len(change.References) > 0 && edit == nil {
			facts = s.paint(faint, escaped(strings.Join(change.References, ", "))+" "+outline.Referred) + dot + facts
		}
		lines = []string{head + " " + escaped(outline.Compact(change.Arguments)) + "  " + facts}
	}
	if change.Why != "" {
		lines = append(lines, "    "+s.paint(yellow, "! "+escaped(change.Why)))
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
		return line + "Each has an undo."
	case len(sent):
		return line + s.paint(yellow, "None can be undone.")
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
