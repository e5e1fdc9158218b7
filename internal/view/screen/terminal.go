// Package screen shows runs to people, on a terminal or as plain text. It never
// reads from the terminal, and all text from outside is made safe first.
package screen

import (
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/plait-run/plait/internal/base/text"
)

// IsTerminal reports whether w is a file that is a terminal.
func IsTerminal(w any) bool {
	file, ok := w.(*os.File)
	return ok && file != nil && term.IsTerminal(int(file.Fd()))
}

// screen is where output goes, and what it can show.
type screen struct {
	out    io.Writer
	colour bool
	// size is nil unless out is a terminal that obeys escape sequences.
	size func() (width, height int)
}

func open(w io.Writer) screen {
	file, _ := w.(*os.File)
	if !IsTerminal(w) || os.Getenv("TERM") == "dumb" || !enableEscapes(file) {
		return screen{out: w}
	}
	return screen{out: w, colour: os.Getenv("NO_COLOR") == "", size: func() (int, int) {
		width, height, err := term.GetSize(int(file.Fd()))
		if err != nil || width <= 0 || height <= 0 {
			return 80, 24
		}
		return width, height
	}}
}

// width is how many cells a line may take before it is cut.
func (s screen) width() int {
	if s.size == nil {
		return 160
	}
	width, _ := s.size()
	return width
}

// print writes lines in one piece. A person who has closed the pipe needs no error.
func (s screen) print(lines ...string) {
	if len(lines) > 0 {
		_, _ = io.WriteString(s.out, strings.Join(lines, "\n")+"\n")
	}
}

// style is an SGR parameter. Only the terminal's own palette is used, and
// neither black nor white, so that any background works.
type style string

const (
	plain   style = ""
	bold    style = "1"
	faint   style = "2"
	red     style = "31"
	green   style = "32"
	yellow  style = "33"
	magenta style = "35"
	cyan    style = "36"
)

func (s screen) paint(style style, content string) string {
	if !s.colour || style == plain || content == "" {
		return content
	}
	return "\x1b[" + string(style) + "m" + content + "\x1b[m"
}

func cells(s string) int { return ansi.StringWidth(s) }

func cut(s string, width int) string { return ansi.Truncate(s, max(width, 0), "…") }

func padRight(s string, width int) string { return s + strings.Repeat(" ", max(0, width-cells(s))) }

func padLeft(s string, width int) string { return strings.Repeat(" ", max(0, width-cells(s))) + s }

// name is a short text from outside, such as an id, on one safe line.
func name[T ~string](s T) string { return text.Line(string(s), 1000) }

// block is a text from outside, whole. Each line is set in, so that none can
// pass for one of Plait's own.
func block(prefix, content string) []string {
	lines := strings.Split(strings.TrimRight(text.Safe(content), "\n"), "\n")
	for i, line := range lines {
		if lines[i] = prefix + line; line == "" {
			lines[i] = strings.TrimRight(prefix, " ")
		}
	}
	return lines
}

// labelled is a block whose first line starts with a label.
func labelled(label, content string) []string {
	indent := strings.Repeat(" ", cells(label))
	lines := block(indent, content)
	lines[0] = label + strings.TrimPrefix(lines[0], indent)
	return lines
}
