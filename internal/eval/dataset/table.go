package dataset

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
)

const (
	delimiters = ",;\t|"
	// headerLines is how far down a header is looked for.
	headerLines = 100
)

var sepLine = regexp.MustCompile(`(?i)^"?sep=([[:punct:]\t])"?[,;\t ]*\n`)

// header is a row that may name the columns, and the text after it.
type header struct {
	names []string
	line  int
	body  splitter
	// above counts the lines of text before it.
	above int
}

func readTable(source string, options Options) (*sheet, *Problem) {
	h := findHeader(source, options)
	at, err := options.columns(h.names)
	if err != nil {
		return nil, problemAt(h.line, "%v", err)
	}
	s := &sheet{semicolons: h.body.delimiter == ';'}
	if s.note(at.note); h.above > 0 {
		s.notes = append(s.notes, fmt.Sprintf("the header is on line %d, and the text above it was taken as a title", h.line))
	}
	for h.body.rest != "" {
		line := h.body.line
		cells, err := h.body.next()
		if cells = trimRow(cells); err != nil {
			s.records = append(s.records, record{line: line, defect: err})
		} else if len(cells) > 0 && !slices.Equal(cells, h.names) { // joined files repeat their header
			s.records = append(s.records, h.record(line, cells, at))
		}
		if len(s.records) > maxRows {
			return nil, tooManyRows()
		}
	}
	return s, nil
}

// findHeader returns the first row that names a question, and an answer or writes, with
// whichever delimiter. Failing that it returns the likeliest, to complain about.
func findHeader(source string, options Options) header {
	question, answer, _, writes := options.roles()
	candidates, line, above := delimiters, 1, 0
	if match := sepLine.FindStringSubmatch(source); match != nil {
		source, candidates, line = source[len(match[0]):], match[1], 2
	}
	best, most := header{line: line}, 0
	for ; source != "" && line <= headerLines; line++ {
		for _, delimiter := range []byte(candidates) {
			h := header{line: line, above: above, body: splitter{source, delimiter, line}}
			cells, err := h.body.next()
			if h.names = trimRow(cells); err != nil {
				continue
			}
			asks, answers := slices.ContainsFunc(h.names, question.fits), slices.ContainsFunc(h.names, answer.fits) || slices.ContainsFunc(h.names, writes.fits)
			if asks && answers {
				return h
			}
			likeness := min(len(h.names), 2)
			if asks || answers {
				likeness *= 2
			}
			if likeness > most {
				best, most = h, likeness
			}
		}
		passed, rest, _ := strings.Cut(source, "\n")
		if source = rest; strings.Trim(passed, delimiters+`" `) != "" {
			above++
		}
	}
	return best
}

// trimRow trims each cell and drops the empty ones at the end.
func trimRow(cells []string) []string {
	for i := range cells {
		cells[i] = trim(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func (h header) record(line int, cells []string, at columns) record {
	if len(cells) > len(h.names) {
		return record{line: line, defect: fmt.Errorf("there are %d cells under a header of %d; put quotes around a cell that holds %q",
			len(cells), len(h.names), h.body.delimiter)}
	}
	cell := func(i int) string {
		if i < 0 || i >= len(cells) {
			return ""
		}
		if match := textFormula.FindStringSubmatch(cells[i]); match != nil {
			return match[1]
		}
		return cells[i]
	}
	r := record{line: line, id: cell(at.id), question: cell(at.question), answers: cellAnswers(cell(at.answer))}
	r.writes, r.defect = readWrites(jsonx.Must(cell(at.writes)))
	return r
}

const listItem = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

var (
	// textFormula is how exports keep a spreadsheet from dropping leading zeros.
	textFormula = regexp.MustCompile(`^="([^"]*)"$`)
	listItems   = regexp.MustCompile(listItem)
	list        = regexp.MustCompile(`^\[\s*(?:(?:` + listItem + `)[,\s]*)*\]$`)
	pythonQuote = strings.NewReplacer(`\\`, `\`, `\'`, `'`)
)

// cellAnswers reads a list of strings as JSON or Python writes it. Anything
// else, such as [1, 2, 3], is one answer.
func cellAnswers(cell string) []answer {
	if !list.MatchString(cell) {
		return []answer{{text: cell}}
	}
	var answers []answer
	for _, item := range listItems.FindAllString(cell, -1) {
		var a answer
		if json.Unmarshal([]byte(item), &a.text) != nil {
			a.text = pythonQuote.Replace(item[1 : len(item)-1])
		}
		answers = append(answers, a)
	}
	return answers
}
