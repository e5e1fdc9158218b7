package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

const maxFlaws = 8

// Defect says why a model's reply cannot be used.
type Defect struct {
	Code plait.Code
	// Message says what is wrong, where, and how to mend it. It quotes the reply.
	Message string
	// Issues say the same with none of the model's text.
	Issues []plait.ValidationIssue
}

func (d *Defect) Error() string { return d.Message }

// reason is the closed vocabulary of [Defect.Issues].
type reason struct{ category, code string }

var (
	badSyntax       = reason{"syntax", "malformed_step"}
	strayCall       = reason{"syntax", "unnumbered_call"}
	strayClause     = reason{"syntax", "detached_clause"}
	tooDeep         = reason{"limit", "too_deep"}
	tooManyTasks    = reason{"limit", "too_many_tasks"}
	noReplanLeft    = reason{"limit", "no_replan_left"}
	noStep          = reason{"structure", "no_step"}
	openReasoning   = reason{"structure", "unclosed_reasoning"}
	badID           = reason{"structure", "bad_id"}
	repeatedID      = reason{"structure", "repeated_id"}
	badEnd          = reason{"structure", "bad_end"}
	notAtomic       = reason{"structure", "write_after_final_write"}
	unknownTool     = reason{"tool", "unknown_tool"}
	badArguments    = reason{"arguments", "bad_arguments"}
	unknownArgument = reason{"arguments", "unknown_argument"}
	schemaMismatch  = reason{"schema", "schema_mismatch"}
	unknownRef      = reason{"reference", "unknown_reference"}
	malformedRef    = reason{"reference", "malformed_reference"}
	ambiguousRef    = reason{"reference", "ambiguous_reference"}
	noAction        = reason{"verdict", "no_action"}
	badAction       = reason{"verdict", "malformed_action"}
	emptyAnswer     = reason{"verdict", "empty_answer"}
	noJSON          = reason{"json", "no_json"}
	severalValues   = reason{"json", "several_values"}
)

// pos is a byte offset in a reply.
type pos int

// nowhere is the position of a flaw in the reply as a whole.
const nowhere pos = -1

func (p pos) position() pos { return p }

// flaw is one thing wrong with a reply.
type flaw struct {
	at      pos
	reason  reason
	message string
}

func flawf(at pos, why reason, format string, args ...any) flaw {
	return flaw{at, why, fmt.Sprintf(format, args...)}
}

// flaws keeps the first few, which is all that a repair prompt can use.
type flaws []flaw

func (f *flaws) full() bool { return len(*f) >= maxFlaws }

func (f *flaws) add(at pos, why reason, format string, args ...any) {
	if !f.full() {
		*f = append(*f, flawf(at, why, format, args...))
	}
}

// newDefect words the flaws of a reply, in the order in which they appear.
func newDefect(code plait.Code, reply string, found ...flaw) *Defect {
	found = slices.Clone(found)
	slices.SortStableFunc(found, func(a, b flaw) int { return cmp.Compare(a.at, b.at) })
	defect := &Defect{Code: code}
	var messages []string
	for _, f := range found[:min(len(found), maxFlaws)] {
		location, message := "reply", text.Line(f.message, 1000)
		if f.at != nowhere {
			var line string
			location, line = locate(reply, int(f.at))
			message = location + ": " + message + "\n    " + line
		}
		messages = append(messages, message)
		defect.Issues = append(defect.Issues, plait.ValidationIssue{
			Category: f.reason.category, Location: location, ReasonCode: f.reason.code,
		})
	}
	defect.Message = strings.Join(messages, "\n")
	return defect
}

// locate names a place, and quotes the part of its line around it.
func locate(reply string, at int) (location, excerpt string) {
	const context = 100
	start := strings.LastIndexByte(reply[:at], '\n') + 1
	location = fmt.Sprintf("line %d, column %d", strings.Count(reply[:at], "\n")+1, utf8.RuneCountInString(reply[start:at])+1)
	line, _, _ := strings.Cut(reply[start:], "\n")
	if skip := len(text.Head(line, at-start-context)); skip > 0 {
		line = "…" + line[skip:]
	}
	return location, text.Line(line, 2*context)
}

// quote is a piece of the model's text, short enough for a message.
func quote(s string) string { return `"` + text.Clip(s, 60) + `"` }

// listing joins the first of many names.
func listing(names []string) string {
	const most = 30
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, text.Line(name, 60))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}

// suggest offers the name that was probably meant, or else all of them.
func suggest(name string, names []string) string {
	if len(names) == 0 {
		return "there are none"
	}
	if closest := text.Closest(name, names); closest != "" {
		return "did you mean " + quote(closest) + "?"
	}
	return "use one of: " + listing(names)
}
