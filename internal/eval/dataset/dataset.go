// Package dataset reads questions with expected answers and writes from JSON, JSON Lines,
// CSV and TSV, as editors and spreadsheets save them. It names every row that
// it cannot use, and refuses a file that could be read in two ways.
package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/match"
	"github.com/plait-run/plait/internal/eval/score"
)

// Options settle what a file leaves open. The zero value suits most files.
type Options struct {
	// Question, Answer, ID and Writes name columns or keys, in place of the usual names.
	Question, Answer, ID, Writes string
	Decimal                      Decimal
}

// Row is one question.
type Row struct {
	// Number counts rows from 1, bad ones included.
	Number int `json:"row"`
	Line   int `json:"line"`
	// ID is the file's own, or else Number.
	ID       string `json:"id"`
	Question string `json:"question"`
	// Expected holds the answers that count as correct. With none, any does.
	Expected []string `json:"expected"`
	// Writes are those that the run must make, and no others. Nil leaves them unchecked.
	Writes []match.Call `json:"writes,omitzero"`
}

// Problem says why a row, or the whole file, cannot be used.
type Problem struct {
	File string `json:"file"`
	// Line and Row are 0 where they do not apply.
	Line int `json:"line,omitempty"`
	Row  int `json:"row,omitempty"`
	// Message gives the cause and the fix.
	Message string `json:"message"`
}

func (p *Problem) Error() string {
	where := p.File
	if p.Line > 0 {
		where += ":" + strconv.Itoa(p.Line)
	}
	if p.Row > 0 {
		where += ": row " + strconv.Itoa(p.Row)
	}
	return text.Safe(where + ": " + p.Message)
}

func problemAt(line int, format string, args ...any) *Problem {
	return &Problem{Line: line, Message: fmt.Sprintf(format, args...)}
}

// Set is what a file holds. Rows and Bad are not both empty.
type Set struct {
	Rows []Row
	Bad  []*Problem
	// Notes tell of what was assumed or passed over.
	Notes []string
}

// sheet is a file's rows in any format, before they are checked.
type sheet struct {
	records []record
	notes   []string
	// semicolons marks a table from a locale that may write decimal commas.
	semicolons bool
}

func (s *sheet) note(note string) {
	if note != "" {
		s.notes = append(s.notes, note)
	}
}

type record struct {
	line         int
	id, question string
	answers      []answer
	writes       []match.Call
	// defect is set by a format that could not make out the row.
	defect error
}

type answer struct {
	text string
	// typed marks a JSON number, whose decimal mark is not in doubt.
	typed bool
}

// A dataset is held in memory, where each row costs about 500 bytes beyond its text.
const maxFileBytes, maxRows = 256 << 20, 1_000_000

func tooManyRows() *Problem {
	return problemAt(0, "the file is over the limit of 1,000,000 rows; split it")
}

// Read is [Parse] for the file at path.
func Read(path string, options Options) (*Set, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the dataset: %w", err)
	}
	defer file.Close()
	tooLarge := &Problem{File: path, Message: "the file is over the limit of 256 MiB; split it"}
	if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the dataset: %w", err)
	}
	if len(data) > maxFileBytes { // a pipe has no size
		return nil, tooLarge
	}
	return Parse(path, data, options)
}

// Parse reads a dataset. Its error is a [*Problem] with the whole file.
func Parse(name string, data []byte, options Options) (*Set, error) {
	s, problem := readSheet(name, data, options)
	if problem == nil && len(s.records) == 0 {
		problem = problemAt(0, "the file has no questions; add a row for each, with its expected answer")
	}
	if problem == nil {
		s.dropWorking()
		problem = s.settleDecimals(options.Decimal)
	}
	if problem != nil {
		problem.File = name
		return nil, problem
	}
	return s.check(name), nil
}

func readSheet(name string, data []byte, options Options) (*sheet, *Problem) {
	source, problem := decode(data)
	if problem != nil {
		return nil, problem
	}
	if source = unfence(source); strings.TrimSpace(source) == "" {
		return new(sheet), nil
	}
	if extension := strings.ToLower(filepath.Ext(name)); isJSON(extension, source) {
		return readJSON(source, extension, options)
	}
	return readTable(source, options)
}

// unfence takes off the Markdown fence of a file pasted from a chat, and keeps the line numbers.
func unfence(source string) string {
	const fence = "```"
	inside, closed := strings.CutSuffix(strings.TrimSpace(source), "\n"+fence)
	if !closed || !strings.HasPrefix(source, fence) {
		return source
	}
	return inside[len(firstLine(inside)):]
}

func isJSON(extension, source string) bool {
	if slices.Contains([]string{".csv", ".tsv"}, extension) {
		return false
	}
	return slices.Contains([]string{".json", ".jsonl", ".ndjson"}, extension) || strings.ContainsAny(strings.TrimSpace(source)[:1], "[{")
}

// dropWorking keeps only the result of each answer that marks one.
func (s *sheet) dropWorking() {
	marked := 0
	for _, r := range s.records {
		for i, a := range r.answers {
			if result, ok := score.MarkedResult(a.text); ok {
				r.answers[i].text = result
				marked++
			}
		}
	}
	if marked > 0 {
		s.notes = append(s.notes, fmt.Sprintf("only what follows #### is expected, in %d of the answers", marked))
	}
}

func (s *sheet) check(file string) *Set {
	set, lineOfID := &Set{Notes: s.notes}, map[string]int{}
	for i, r := range s.records {
		row := Row{Number: i + 1, Line: r.line, ID: trim(r.id), Question: trim(r.question), Expected: []string{}, Writes: r.writes}
		for _, a := range r.answers {
			if expected := trim(a.text); expected != "" {
				row.Expected = append(row.Expected, expected)
			}
		}
		defect := cmp.Or(r.defect, row.check())
		if line, taken := lineOfID[row.ID]; taken && defect == nil {
			defect = fmt.Errorf("the id %s is also on line %d; give each row its own", quote(row.ID), line)
		}
		if defect != nil {
			set.Bad = append(set.Bad, &Problem{File: file, Line: row.Line, Row: row.Number, Message: defect.Error()})
			continue
		}
		if row.ID != "" {
			lineOfID[row.ID] = row.Line
		}
		row.ID = cmp.Or(row.ID, strconv.Itoa(row.Number))
		set.Rows = append(set.Rows, row)
	}
	return set
}

var formulaErrors = []string{"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"}

func (r Row) check() error {
	for _, cell := range append([]string{r.Question}, r.Expected...) {
		if slices.Contains(formulaErrors, cell) {
			return fmt.Errorf("%s is a spreadsheet's error; mend the formula and save again", cell)
		}
	}
	switch {
	case r.Question == "":
		return errors.New("there is no question; add one, or remove the row")
	case len(r.Question) > plait.MaxTextBytes:
		return errors.New("the question is over 1 MiB; put large data in a file that a tool can read")
	case len(r.Expected) == 0 && r.Writes == nil:
		return fmt.Errorf("%s has no expected answer; add one, or remove the row", quote(r.Question))
	}
	return nil
}

// trim also removes the invisible characters that pasted text brings along.
func trim(s string) string {
	return strings.TrimSpace(strings.Trim(strings.TrimSpace(s), "\u200b\ufeff"))
}

func quote(s string) string { return `"` + text.Line(s, 60) + `"` }
