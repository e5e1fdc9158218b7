package screen

import (
	"io"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/text"
)

// Table writes rows in columns, each cell on one line. On a terminal the last
// column is cut to fit.
func Table(w io.Writer, header []string, rows [][]string) {
	clean := func(row []string) []string {
		row = slices.Clone(row)
		for i, cell := range row {
			row[i] = text.Line(cell, 4000)
		}
		return row
	}
	safe := make([][]string, len(rows))
	for i, row := range rows {
		safe[i] = clean(row)
	}
	s := open(w)
	s.print(s.table(clean(header), safe)...)
}

// leastLast is the room that the last column keeps, even if the line then wraps.
const leastLast = 16

// table lays out cells that are already safe.
func (s screen) table(header []string, rows [][]string) []string {
	if len(header) > 0 {
		rows = slices.Concat([][]string{header}, rows)
	}
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], cells(cell))
		}
	}
	lines, width := make([]string, len(rows)), s.width()
	for r, row := range rows {
		line := ""
		for i, cell := range row {
			if i < len(widths)-1 {
				cell = padRight(cell, widths[i]+2)
			} else if s.size != nil {
				cell = cut(cell, max(width-cells(line), leastLast))
			}
			line += cell
		}
		lines[r] = strings.TrimRight(line, " ")
	}
	if len(header) > 0 {
		lines[0] = s.paint(bold, lines[0])
	}
	return lines
}
