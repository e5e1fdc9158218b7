package screen

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

var bareWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// Quote makes arg one word for a POSIX shell, and leaves a plain word alone.
// The result is one line that is safe to print.
func Quote(arg string) string {
	switch {
	case bareWord.MatchString(arg):
		return arg
	case text.Safe(arg) == arg && !strings.ContainsAny(arg, "\n\t"):
		return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	var out strings.Builder
	for _, b := range []byte(arg) {
		if b < ' ' || b >= utf8.RuneSelf-1 || b == '\'' || b == '\\' {
			fmt.Fprintf(&out, `\%03o`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return "$'" + out.String() + "'"
}

// command is a plait command to paste. The verb may carry flags.
func command(verb string, args ...string) string {
	words := []string{"plait", verb}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		words = append(words, "--")
	}
	for _, arg := range args {
		words = append(words, Quote(arg))
	}
	return strings.Join(words, " ")
}

// remedies are the commands that settle an ask.
func remedies(id string, ask plait.Ask) []string {
	switch ask.Kind {
	case plait.AskQuestion:
		return []string{command("answer", id, ask.Step, "TEXT")}
	case plait.AskChanges:
		return []string{command("approve", id, ask.Step) + "    # with any --drop STEP or --edit STEP=JSON", command("deny", id, ask.Step) + "       # with a --reason"}
	case plait.AskApproval:
		return []string{command("approve", id, ask.Step), command("deny", id, ask.Step)}
	default:
		return []string{command("retry", id, ask.Step)}
	}
}

// loopOf is the step that settles an approval along with the rest of its loop's, or "".
func loopOf(ask plait.Ask) string {
	loop, _, found := strings.Cut(ask.Step, ".")
	if !found || ask.Kind != plait.AskApproval || strings.Contains(ask.Step, "/") {
		return ""
	}
	return loop
}
