package dataset

import (
	"errors"
	"strings"
)

// splitter cuts delimited text into rows. encoding/csv will not do: it either
// refuses an inch mark in a bare cell or, with LazyQuotes, lets an unclosed
// quote swallow the rows after it without a word.
type splitter struct {
	rest      string
	delimiter byte
	// line is where rest begins.
	line int
}

var errQuote = errors.New(`a cell opens with " and does not end with one; put the whole cell in quotes, and double the quotes inside it`)

// next returns a row's cells. After an error it goes on from the next line.
func (s *splitter) next() ([]string, error) {
	var cells []string
	var err error
	end := 0
	for {
		cell, size, ok := s.cell(s.rest[end:])
		if !ok {
			size, err = len(firstLine(s.rest[end:])), errQuote
		}
		cells, end = append(cells, cell), end+size
		if end == len(s.rest) {
			break
		}
		if end++; s.rest[end-1] == '\n' {
			break
		}
	}
	s.line += strings.Count(s.rest[:end], "\n")
	s.rest = s.rest[end:]
	return cells, err
}

// cell reads up to a delimiter or the end of the row.
func (s *splitter) cell(source string) (cell string, size int, ok bool) {
	ends := string([]byte{s.delimiter, '\n'})
	bare := source
	if at := strings.IndexAny(source, ends); at >= 0 {
		bare = source[:at]
	}
	inside, quoted := strings.CutPrefix(strings.TrimLeft(source, " "), `"`)
	if !quoted {
		return bare, len(bare), true
	}
	if at := closingQuote(inside); at >= 0 {
		if after := strings.TrimLeft(inside[at+1:], " "); after == "" || strings.ContainsAny(after[:1], ends) {
			return strings.ReplaceAll(inside[:at], `""`, `"`), len(source) - len(after), true
		}
	}
	// Tab-separated files often quote nothing, so a cell may just begin with a quotation.
	return bare, len(bare), s.delimiter == '\t' && strings.Count(bare, `"`)%2 == 0
}

func closingQuote(s string) int {
	for at := 0; at < len(s); at++ {
		if strings.HasPrefix(s[at:], `""`) {
			at++
		} else if s[at] == '"' {
			return at
		}
	}
	return -1
}

func firstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}
