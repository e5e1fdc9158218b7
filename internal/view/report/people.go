package report

import (
	"fmt"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/outline"
)

// askText is all that an open ask shows.
func askText(ask plait.Ask) string {
	parts := []string{ask.Prompt, strings.Join(ask.Choices, " | "), outline.Compact(ask.Arguments), ask.Diff}
	for _, change := range ask.Changes {
		head := fmt.Sprintf("%s  %s %s  (%s)", line(change.Step), line(change.Tool), outline.Compact(change.Arguments), outline.Undoing(change))
		parts = append(parts, under(head, change.Why, change.Diff))
	}
	if ask.MoreChanges > 0 {
		parts = append(parts, "and "+outline.Count(ask.MoreChanges, "more change"))
	}
	return outline.Join("\n", parts...)
}

func decisionsText(decisions []plait.Decision) string {
	parts := make([]string, len(decisions))
	for i, decision := range decisions {
		headline, details := outline.Decided(decision)
		parts[i] = under(headline, details...)
	}
	return strings.Join(parts, "\n")
}

// under indents all but a heading's first line, so that no text can pass for the next entry.
func under(heading string, details ...string) string {
	return strings.ReplaceAll(strings.TrimRight(outline.Join("\n", heading, outline.Join("\n", details...)), "\n"), "\n", "\n    ")
}
