package dataset

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/plait-run/plait/internal/base/text"
)

// role is what a column, or a JSON key, is for.
type role struct {
	name string
	// given is the name from the options, which replaces the usual ones.
	given string
	usual []string
}

func (o Options) roles() (question, answer, id, writes role) {
	question = role{"question", o.Question, []string{"question", "questions", "input", "prompt", "query", "instruction", "problem"}}
	answer = role{"answer", o.Answer, []string{
		"answer", "answers", "expected", "expectedanswer", "expectedanswers", "expectedoutput", "correctanswer", "finalanswer",
		"output", "target", "targets", "ideal", "groundtruth",
	}}
	id = role{"id", o.ID, []string{"id", "qid", "questionid", "taskid"}}
	writes = role{"writes", o.Writes, []string{"writes", "expectedwrites"}}
	for _, r := range []*role{&question, &answer, &id, &writes} {
		r.usual = slices.DeleteFunc(r.usual, func(name string) bool {
			return name == fold(o.Question) || name == fold(o.Answer) || name == fold(o.ID) || name == fold(o.Writes)
		})
	}
	return question, answer, id, writes
}

// fold reduces a name to its letters and digits, in lower case.
func fold(name string) string {
	folded := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(name))
	if folded == "" { // such as #
		return strings.TrimSpace(name)
	}
	return folded
}

func (r role) fits(name string) bool {
	if r.given != "" {
		return fold(name) == fold(r.given)
	}
	return slices.Contains(r.usual, fold(name))
}

// find returns the position of the role's only column.
func (r role) find(names []string) (int, error) {
	first := slices.IndexFunc(names, r.fits)
	if first < 0 {
		return -1, r.missing(names)
	}
	next := slices.IndexFunc(names[first+1:], r.fits)
	if next < 0 {
		return first, nil
	}
	a, b := names[first], names[first+1+next]
	if fold(a) == fold(b) {
		return -1, fmt.Errorf("two columns are named %s; rename or remove one", quote(a))
	}
	return -1, fmt.Errorf("both %s and %s could be the %s; choose one with --%s-column", quote(a), quote(b), r.name, r.name)
}

// expected reports whether an optional role must have its column.
func (r role) expected(names []string) bool {
	return r.given != "" || slices.ContainsFunc(names, r.fits)
}

func (r role) missing(names []string) error {
	found := text.Line(strings.Join(names, ", "), 200)
	if r.given != "" {
		return fmt.Errorf("--%s-column names %s, which is not among the columns: %s", r.name, quote(r.given), found)
	}
	return fmt.Errorf("no column is named %q (found: %s); give the file such a column, or name another with --%s-column", r.name, found, r.name)
}

// columns are positions in a list of names. One that is absent is -1.
type columns struct {
	question, answer, id, writes int
	// note tells of a column that was passed over.
	note string
}

func (o Options) columns(names []string) (columns, error) {
	question, answer, id, writes := o.roles()
	var c columns
	var err error
	if c.question, err = question.find(names); err != nil {
		return c, err
	}
	if c.writes, err = writes.find(names); err != nil && writes.expected(names) {
		return c, err
	}
	if c.answer, err = answer.find(names); err != nil && (c.writes < 0 || answer.expected(names)) {
		return c, err
	}
	for i, name := range names {
		if i != c.writes && i != c.question && i != c.answer && text.Closest(fold(name), writes.usual) != "" { // unread, it lets any write pass
			c.note = fmt.Sprintf(`the column %s is not checked; if it lists the writes, name it "writes"`, quote(name))
		}
	}
	if c.question == c.answer {
		return c, fmt.Errorf("%s cannot be both the question and the answer; name two columns", quote(names[c.answer]))
	}
	if id.given != "" {
		c.id, err = id.find(names)
		return c, err
	}
	for _, usual := range id.usual { // an id only labels its row, so the most usual name will do
		if c.id = slices.IndexFunc(names, func(name string) bool { return fold(name) == usual }); c.id >= 0 {
			return c, nil
		}
	}
	c.id = -1
	return c, nil
}
