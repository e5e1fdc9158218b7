package screen

import (
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/outline"
)

// undoRows is how many of a round's undos the graph shows.
const undoRows = 5

// appendUndos shows a round's undos from the one under way, or else the first that went wrong.
func (g graph) appendUndos(rows []row, undos []outline.Undo) []row {
	from := slices.IndexFunc(undos, func(u outline.Undo) bool { return u.State == plait.UndoRunning })
	if from < 0 {
		from = slices.IndexFunc(undos, func(u outline.Undo) bool { return u.State != plait.UndoDone })
	}
	from = max(0, min(from, len(undos)-undoRows))
	for _, undo := range undos[from:min(len(undos), from+undoRows)] {
		what := g.mark(outline.UndoMark(undo.State)) + " " + g.paint(bold, name(undo.Step)) + " " + outline.UndoCall(undo.Undo, 400)
		rows = append(rows, row{what: what, time: timeOf(&undo.Timing)})
	}
	if len(undos) > undoRows {
		rows = append(rows, row{note: g.paint(faint, "  … and "+outline.Count(len(undos)-undoRows, "more undo"))})
	}
	return rows
}

// undos lists at most limit undos: which write, what takes it back, and why that has not.
func (s screen) undos(undos []plait.Undo, limit int) (lines []string) {
	for _, undo := range undos[:min(len(undos), limit)] {
		look, write := red, name(undo.Write)+" "+name(undo.WriteTool)
		if undo.Message == "" {
			look = cyan
		}
		if undo.RequestID != undos[len(undos)-1].RequestID {
			write += " of " + name(undo.RequestID)
		}
		if undo.State != plait.UndoImpossible {
			write += " → " + outline.UndoCall(undo, 1000)
		}
		lines = append(lines, "  "+padRight(s.paint(look, outline.UndoVerdict(undo.State)), 12)+write)
		if undo.Message != "" {
			lines = append(lines, padRight("", 14)+outline.Problem(undo.FailureCode, undo.Message, 600))
		}
	}
	return append(lines, more(len(undos)-limit)...)
}

// noteUndos tells of each undo that is done. The warnings tell of the others.
func (j *journal) noteUndos(undos []outline.Undo) {
	for _, undo := range undos {
		if undo.State != plait.UndoDone || !j.news(undo.Step, "") {
			continue
		}
		owner := outline.Owner(undo.Step)
		switch j.told[owner]++; {
		case j.told[owner] <= loopLines:
			j.lines = append(j.lines, name(undo.Step)+" took back "+name(undo.Write)+dot+outline.UndoCall(undo.Undo, 120))
		case j.told[owner] == loopLines+1:
			j.lines = append(j.lines, name(owner)+" takes back more, which plait status shows")
		}
	}
}
