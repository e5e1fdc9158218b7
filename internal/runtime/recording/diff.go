package recording

import (
	"fmt"
	"strings"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/lang/prompt"
)

// A difference is shown in at most this many lines a side, of this many bytes.
const shownLines, shownBytes = 6, 160

// difference shows where a prompt first parts from the recorded one.
func difference(recorded, now prompt.Prompt) string {
	if recorded.System != now.System {
		return "in the system prompt, " + lineDifference(recorded.System, now.System)
	}
	for i := range min(len(recorded.Messages), len(now.Messages)) {
		if was, is := recorded.Messages[i].Content, now.Messages[i].Content; was != is {
			return fmt.Sprintf("in message %d, %s", i+1, lineDifference(was, is))
		}
	}
	if was, is := len(recorded.Messages), len(now.Messages); was != is {
		return fmt.Sprintf("it has %d messages and the recorded one %d, so only one of them asks for a repair", is, was)
	}
	return "its text is the same, so the recording's prompt_sha256 has been edited"
}

func lineDifference(recorded, now string) string {
	was, is := strings.Split(recorded, "\n"), strings.Split(now, "\n")
	line, before := 0, ""
	for len(was) > 0 && len(is) > 0 && was[0] == is[0] {
		line, before, was, is = line+1, was[0], was[1:], is[1:]
	}
	for len(was) > 0 && len(is) > 0 && was[len(was)-1] == is[len(is)-1] {
		was, is = was[:len(was)-1], is[:len(is)-1]
	}
	if len(was) > 0 && len(is) > 0 {
		was[0], is[0] = text.FromChange(was[0], is[0], shownBytes)
	}
	var out strings.Builder
	fmt.Fprintf(&out, "line %d (- recorded, + now):", line+1)
	write := func(mark string, lines ...string) {
		for _, line := range lines[:min(len(lines), shownLines)] {
			out.WriteString("\n" + mark + " " + text.Clip(line, shownBytes))
		}
		if more := len(lines) - shownLines; more > 0 {
			fmt.Fprintf(&out, "\n%s … %d more lines", mark, more)
		}
	}
	if before != "" {
		write(" ", before)
	}
	write("-", was...)
	write("+", is...)
	return out.String()
}
