package screen

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/starter"
)

// List writes a table of runs.
func List(w io.Writer, runs []starter.Listing, now time.Time) {
	s := open(w)
	if len(runs) == 0 {
		s.print("No runs yet. Start one with plait run, or try plait demo.")
		return
	}
	rows := make([][]string, len(runs))
	for i, run := range runs {
		end := run.EndedAt
		if end.IsZero() {
			end = now
		}
		rows[i] = []string{
			name(run.RequestID), s.standing(run.Standing(), run.FailureCode, run.Simulated), name(run.Agent),
			outline.Ago(now.Sub(run.StartedAt)), outline.Duration(end.Sub(run.StartedAt)), text.Line(run.Input, 200),
		}
	}
	s.print(s.table([]string{"ID", "STATUS", "AGENT", "STARTED", "TIME", "INPUT"}, rows)...)
}

// Queue writes a worker's model calls, in all and by provider.
func Queue(w io.Writer, q plait.Queue) {
	var rows [][]string
	for _, one := range slices.Concat([]plait.Queue{q}, q.Providers) {
		rows = append(rows, []string{
			cmp.Or(one.Provider, "(all)"), strconv.Itoa(one.MaxInFlight), strconv.Itoa(one.MaxPending),
			strconv.Itoa(one.InFlight), strconv.Itoa(one.Pending), strconv.FormatBool(one.Closed),
		})
	}
	Table(w, []string{"provider", "max_in_flight", "max_pending", "in_flight", "pending", "closed"}, rows)
}

// Session writes a session's settings and its turns.
func Session(w io.Writer, session plait.Session) {
	s := open(w)
	lines := s.facts(
		"Session", name(session.Name), "Agent", name(session.Agent), "Workspace", name(session.Workspace),
		"Model", name(session.Model), "In use by", name(session.InUseBy), "Queued", name(strings.Join(session.Queued, ", ")), "Turns", outline.Number(len(session.Turns)),
	)
	for _, turn := range session.Turns {
		at := ""
		if !turn.At.IsZero() {
			at = turn.At.UTC().Format("2006-01-02 15:04 UTC")
		}
		lines = append(lines, "", s.paint(faint, outline.Join(dot, name(turn.RequestID), at)))
		lines = append(lines, labelled(s.paint(cyan, "Q: "), turn.Question)...)
		for _, call := range turn.Calls.All() {
			lines = append(lines, "   "+s.paint(faint, outline.Join(dot, text.Line(call.Call, 200), name(call.Outcome))))
		}
		if turn.MoreWrites > 0 {
			lines = append(lines, "   "+s.paint(faint, "and "+outline.Count(turn.MoreWrites, "more write")))
		}
		switch {
		case turn.Lost:
			lines = append(lines, "   it ended with no record of its calls")
		case turn.Status != "":
			lines = append(lines, "   no answer: "+verdict(turn.Status, turn.FailureCode))
		default:
			lines = append(lines, labelled(s.paint(green, "A: "), turn.Answer)...)
		}
	}
	if session.Warning != "" {
		lines = append(lines, "", s.warning(session.Warning))
	}
	s.print(lines...)
}

// facts lays out pairs of a label and a safe value, leaving out the empty ones.
func (s screen) facts(pairs ...string) []string {
	var lines []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			lines = append(lines, s.label(pair[0])+pair[1])
		}
	}
	return lines
}

func (s screen) label(label string) string { return padRight(s.paint(bold, label), 11) }

func (s screen) warning(message string) string {
	return s.paint(yellow, "warning:") + " " + text.Line(message, 2000)
}

// Rollback writes what undoing run id would change, or did.
func Rollback(w io.Writer, id string, r plait.Rollback) {
	s := open(w)
	changes, conflicts := r.Omitted, 0
	var list []string
	for _, change := range r.Changes {
		look, line := cyan, escaped(change.Path)
		if change.Action == plait.FileConflict {
			look, conflicts = red, conflicts+1
		} else {
			changes++
		}
		list = append(list, "  "+padRight(s.paint(look, name(string(change.Action))), 10)+outline.Join(": ", line, name(change.Reason)))
	}
	if r.Omitted > 0 {
		list = append(list, "  … and "+outline.Number(r.Omitted)+" more")
	}
	undos := map[plait.UndoState]int{}
	for _, undo := range r.Undos {
		undos[undo.State]++
	}
	if changes += undos[plait.UndoDone]; !r.Applied {
		changes += undos[plait.UndoPending]
	}
	lines := slices.Concat([]string{rollbackHeading(name(id), r, changes)}, list, s.undos(r.Undos, len(r.Undos)))
	if r.UndosOmitted > 0 {
		lines = append(lines, "  … and "+outline.Count(r.UndosOmitted, "earlier write")+", which repeating the rollback reaches")
	}
	if later := slices.DeleteFunc(slices.Clone(r.Runs), func(run string) bool { return run == id }); len(later) > 0 {
		lines = append(lines, "This includes the session's later runs: "+name(strings.Join(later, ", "))+".")
	}
	if conflicts > 0 {
		lines = append(lines, s.warning(outline.Count(conflicts, "file")+" in conflict: left alone."))
	}
	if left := undos[plait.UndoFailed] + undos[plait.UndoUnknown] + undos[plait.UndoImpossible]; left > 0 {
		lines = append(lines, s.warning(outline.Count(left, "write")+" may still stand, and no rollback will change that."))
	}
	if unsent := undos[plait.UndoPending]; unsent > 0 && r.Applied {
		lines = append(lines, s.warning(outline.Count(unsent, "undo")+" not sent. To try again: "+command("rollback --yes", id)))
	}
	if len(r.Untracked) > 0 {
		lines = append(lines, s.warning("changes made by "+strings.Join(r.Untracked, ", ")+" are not tracked, and cannot be undone."))
	}
	if !r.Applied && !r.AlreadyApplied && changes > 0 {
		lines = append(lines, "Nothing has changed yet. To apply: "+s.paint(bold, command("rollback --yes", id)))
	}
	s.print(lines...)
}

func rollbackHeading(id string, r plait.Rollback, changes int) string {
	switch {
	case r.AlreadyApplied:
		return id + " was already rolled back, so nothing changed."
	case changes == 0 && len(r.Undos) > 0:
		return "Nothing of " + id + " was undone:"
	case changes == 0:
		return id + " has no changes that can be undone."
	case r.Applied:
		return "Rolled back " + id + ", with " + outline.Count(changes, "change") + ":"
	default:
		return "Rolling back " + id + " would make " + outline.Count(changes, "change") + ":"
	}
}
