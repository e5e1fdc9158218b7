package screen

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/outline"
)

// Ask shows all that a person needs to settle an ask other than a [Review]. Nothing is clipped.
func Ask(w io.Writer, ask plait.Ask) {
	s := open(w)
	s.print(s.ask(ask)...)
}

// Edited is [Ask] for an approval whose arguments a person has changed.
func Edited(w io.Writer, ask plait.Ask, arguments json.RawMessage) {
	s := open(w)
	s.print(s.paint(magenta, "?") + " " + s.paint(bold, name(ask.Step)+" "+wants(ask)) + "  " + s.paint(yellow, "edited"))
	s.print(s.arguments(arguments, outline.Notes(plait.Change{Arguments: ask.Arguments, Bound: ask.Bound}, arguments))...)
}

// Asks shows a loop's approvals, one line each. Arguments are clipped only
// where a diff shows the change.
func Asks(w io.Writer, asks []plait.Ask) {
	s := open(w)
	s.print(s.asks(asks)...)
}

func (s screen) ask(ask plait.Ask) []string {
	if ask.Kind == plait.AskChanges {
		return s.review(ask, plait.Amendment{}, statusChanges)
	}
	lines := []string{s.paint(magenta, "?") + " " + s.paint(bold, name(ask.Step)+" "+wants(ask))}
	if ask.Kind != plait.AskApproval || ask.Always {
		lines = append(lines, block("  ", ask.Prompt)...)
	}
	for i, choice := range ask.Choices {
		lines = append(lines, labelled(s.paint(cyan, fmt.Sprintf("  %2d. ", i+1)), choice)...)
	}
	if ask.Kind != plait.AskQuestion {
		lines = append(lines, s.arguments(ask.Arguments, outline.Notes(plait.Change{Arguments: ask.Arguments, Bound: ask.Bound}, nil))...)
	}
	return append(lines, s.diff(ask.Diff)...)
}

func wants(ask plait.Ask) string {
	switch {
	case ask.Kind == plait.AskQuestion:
		return "asks"
	case ask.Kind == plait.AskApproval:
		return "needs approval to call " + name(ask.Tool)
	case ask.Kind == plait.AskChanges:
		return "needs approval for the round's changes"
	case ask.Tool != "":
		return fmt.Sprintf("is paused after attempt %d to call %s", ask.FailedAttempt, name(ask.Tool))
	default:
		return fmt.Sprintf("is paused after attempt %d", ask.FailedAttempt)
	}
}

// gist is an ask on one line.
func gist(ask plait.Ask) string {
	if ask.Kind == plait.AskChanges { // it may have only the first of its changes
		return name(ask.Step) + " needs approval, and plait status shows for what. " + text.Line(ask.Prompt, 1000)
	}
	if ask.Always {
		return name(ask.Step) + " needs approval to call " + call(ask, 400) + ". " + text.Line(ask.Prompt, 400)
	}
	if ask.Kind == plait.AskApproval {
		return name(ask.Step) + " needs approval to call " + call(ask, 400)
	}
	line := name(ask.Step) + " " + wants(ask) + ": " + text.Line(ask.Prompt, 1000)
	if len(ask.Choices) > 0 {
		line += " [" + text.Line(strings.Join(ask.Choices, " | "), 400) + "]"
	}
	return line
}

func call(ask plait.Ask, limit int) string {
	return outline.Signature(&plait.Task{ToolName: ask.Tool, Arguments: ask.Arguments}, limit)
}

// arguments has a line or a block for each. The notes are by name, and may be of one that is gone.
func (s screen) arguments(object json.RawMessage, notes map[string]string) []string {
	fields, ok := outline.Fields(object)
	if !ok && len(object) > 0 {
		return block("    ", string(object))
	}
	var lines []string
	for _, field := range fields {
		label := "    " + s.paint(cyan, escaped(field.Name)+":")
		value, first := outline.Compact(field.Value), len(lines)
		switch content := jsonx.Text(field.Value); {
		case value[0] == '"' && strings.Contains(strings.TrimRight(content, "\n"), "\n"):
			lines = append(append(lines, label), block("      "+s.paint(faint, "│")+" ", content)...)
		case len(value) > 60 && json.Valid([]byte(value)):
			body := block("    ", string(jsonx.Indent([]byte(value))))
			lines = append(append(lines, label+" "+strings.TrimSpace(body[0])), body[1:]...)
		default:
			lines = append(lines, label+" "+text.Safe(value))
		}
		if note := notes[field.Name]; note != "" {
			lines[first] += "  " + s.paint(faint, "("+escaped(note)+")")
		}
	}
	for _, gone := range slices.Sorted(maps.Keys(notes)) {
		if notes[gone] == outline.Removed {
			lines = append(lines, "    "+s.paint(faint, escaped(gone)+"  ("+outline.Removed+")"))
		}
	}
	return lines
}

// escaped is a text on one line with nothing left out.
func escaped(s string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(text.Safe(s))
}

func (s screen) diff(diff string) []string {
	if diff == "" {
		return nil
	}
	lines, inHunk := block("", diff), false
	for i, line := range lines {
		look := plain
		switch {
		case strings.HasPrefix(line, "@@"):
			look, inHunk = cyan, true
		case !inHunk:
			look = bold
		case strings.HasPrefix(line, "+"):
			look = green
		case strings.HasPrefix(line, "-"):
			look = red
		}
		lines[i] = "    " + s.paint(look, line)
	}
	return lines
}

func (s screen) asks(asks []plait.Ask) []string {
	if len(asks) == 0 {
		return nil
	}
	width := 0
	for _, ask := range asks {
		width = max(width, cells(name(ask.Step)))
	}
	lines := []string{s.paint(magenta, "?") + " " + s.paint(bold, "Approval is needed for "+outline.Count(len(asks), "call"))}
	for _, ask := range asks {
		line := name(ask.Tool) + " " + escaped(outline.Compact(ask.Arguments))
		if ask.Diff != "" {
			line = cut(line, max(s.width()-width-4, 40))
		}
		lines = append(lines, "  "+s.paint(cyan, padRight(name(ask.Step), width))+"  "+line)
		if ask.Always {
			lines = append(lines, block("    ", ask.Prompt)...)
		}
		lines = append(lines, s.diff(ask.Diff)...)
	}
	return lines
}
