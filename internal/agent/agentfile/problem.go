package agentfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/text"
)

// maxReported is how many problems one error shows.
const maxReported = 20

// problem is one thing wrong with a file. Line 0 means the file as a whole.
type problem struct {
	line    int
	message string
}

// template is a value that may hold variables. The environment can change
// while the file does not, so templates are checked on every load.
type template struct {
	line  int
	path  string
	text  string
	check func(expanded string) (complaint string) // may be nil
}

// reader gathers what reading one file turns up.
type reader struct {
	fromCode  bool // durations are nanoseconds, as encoding/json writes them
	problems  []problem
	templates []template
}

func (r *reader) fail(line int, format string, args ...any) {
	r.problems = append(r.problems, problem{line, fmt.Sprintf(format, args...)})
}

// expect reports whether n is of the wanted kind. It never shows a value, which
// could be a credential.
func (r *reader) expect(n *node, path string, want kind, description string) bool {
	if n.kind == want {
		return true
	}
	hint := ""
	if want == kindText && (n.kind == kindNumber || n.kind == kindBool) {
		hint = "; put it in quotes"
	}
	r.fail(n.line, "%s must be %s, not %s%s", cmp.Or(path, "an agent file"), description, n.kind, hint)
	return false
}

// check returns the file's problems in the given environment. When the
// environment is only a stand-in, expanded values are not judged.
func (p *parsed) check(lookup func(string) (string, bool), actual bool) []problem {
	problems := slices.Clone(p.problems)
	for _, t := range p.templates {
		value, err := secret.Expand(t.text, lookup)
		if err != nil {
			problems = append(problems, problem{t.line, fmt.Sprintf("%s: %v", t.path, err)})
		} else if t.check != nil && (actual || value == t.text) {
			if complaint := t.check(value); complaint != "" {
				problems = append(problems, problem{t.line, t.path + " " + complaint})
			}
		}
	}
	return problems
}

// report writes one problem a line, in the file's order.
func report(where string, problems []problem) string {
	slices.SortStableFunc(problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var lines []string
	for i, p := range problems {
		if i == maxReported {
			lines = append(lines, fmt.Sprintf("%s: and %d more problems", where, len(problems)-i))
			break
		}
		at := where
		if p.line > 0 {
			at += ":" + strconv.Itoa(p.line)
		}
		lines = append(lines, at+": "+text.Line(p.message, 500))
	}
	return strings.Join(lines, "\n")
}

func quote(s string) string { return strconv.Quote(text.Clip(s, 80)) }

// advise suggests the nearest choice, or else lists them all.
func (r *reader) advise(word string, choices []string) string {
	if len(r.problems) > maxReported { // counted but not shown, so spare the search
		return "see the documentation"
	}
	if near := text.Closest(word, choices); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "use one of: " + strings.Join(choices, ", ")
}
