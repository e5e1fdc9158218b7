// Package fork decides what a run inherits from an ended one. It has no clock or I/O.
//
// [Decide] says, before anything runs, which of the source's tasks are inherited and which
// run again. Whether a write that runs again is the same write is known only once it has
// its arguments, and the [Ledger] says that.
package fork

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/review"
	"github.com/plait-run/plait/internal/engine/spec"
)

// SourceVersion is the format of a stored Source.
const SourceVersion = 1

// Source is an ended run, whole: it refers to nothing in the store.
type Source struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Family names the run that is no fork, and from which this one descends.
	Family string `json:"family"`
	// Request has the context as it was admitted, and for a fork all that was carried over.
	Request plait.Request `json:"request"`
	Agent   string        `json:"agent"`
	Code    plait.Code    `json:"failure_code,omitempty"`
	Atomic  bool          `json:"atomic,omitempty"`
	Turns   []plait.Turn  `json:"turns,omitempty"`
	Rounds  []Round       `json:"rounds,omitempty"`
	Tasks   []Task        `json:"tasks,omitempty"`
	// Writes has those of its sub-agents, each after the call that led to it, and those of the rest of its family.
	Writes []Write `json:"writes,omitempty"`
	// Vetoed has the tools of which a call was denied, or changed by its approver.
	Vetoed []Tool `json:"vetoed,omitempty"`
	// Redacted means that it holds a mark that may stand for a secret.
	Redacted bool `json:"redacted,omitempty"`
}

// Round is an accepted plan's text, and the joiner's reason if it said Replan.
type Round struct {
	Plan   string `json:"plan"`
	Reason string `json:"reason,omitempty"`
}

// Tool identifies a tool, whatever an agent calls it.
type Tool struct {
	Source string `json:"source"`
	Name   string `json:"name"`
	Read   bool   `json:"read,omitempty"`
}

// ToolOf identifies an agent's tool.
func ToolOf(t spec.Tool) Tool {
	return Tool{Source: t.Policy.Source, Name: t.Original, Read: t.Policy.Effect == plait.EffectRead}
}

// Task is a task of an accepted plan.
type Task struct {
	plait.Task
	Tool  Tool           `json:"tool"`
	Loops bool           `json:"loops,omitempty"`
	About protocol.About `json:"about,omitzero"`
	// Done has the elements that completed, numbered from 1.
	Done    []int          `json:"done,omitempty"`
	Remarks map[int]Remark `json:"remarks,omitempty"`
	// Excused says that it lacks only what a person dropped from a review.
	Excused bool `json:"excused,omitempty"`
}

func (t *Task) step() string { return protocol.TaskStep(t.TaskID, 0) }

func (t *Task) failed() bool {
	return t.State == plait.TaskFailed || t.Loop != nil && len(t.Loop.Failures) > 0
}

// Remark is what a person changed or said on letting a call go.
type Remark struct {
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Reason    string          `json:"reason,omitempty"`
}

// Write is what one step's attempts with one set of arguments came to, if that is more than nothing.
type Write struct {
	// Run made it, at Step. Home is the step that stands for it in the source, if any does.
	Run  string `json:"run"`
	Step string `json:"step"`
	Home string `json:"home,omitempty"`
	// Firing is the run's, under cron.
	Firing string `json:"firing,omitempty"`
	Tool   Tool   `json:"tool"`
	// Arguments were sent. Free is them without the bound ones, and Planned is what a person changed.
	Arguments json.RawMessage `json:"arguments"`
	Free      json.RawMessage `json:"free"`
	Planned   json.RawMessage `json:"planned,omitempty"`
	// Outcome is completed, unknown or undone. Output is absent if the result was lost.
	Outcome plait.CallOutcome `json:"outcome"`
	Output  json.RawMessage   `json:"output,omitempty"`
	About   protocol.About    `json:"about,omitzero"`
	// Undo is how it is taken back.
	Undo spec.UndoKind `json:"undo,omitempty"`
	// Delegated marks the call of a sub-agent that wrote.
	Delegated bool `json:"delegated,omitempty"`
	// Superseded marks another run's write that the source did not inherit. Its home shows something else.
	Superseded bool `json:"superseded,omitempty"`
}

// Name tells the write from those of other runs.
func (w Write) Name() string { return protocol.ChildID(w.Run, w.Step) }

// Task is the id of the task that the write's home is in, or 0.
func (w Write) Task() int {
	outer, _, _ := strings.Cut(w.Home, "/")
	return review.KeyOf(outer).ID
}

// Within reports whether a step is another, or one of its elements, or a step of a sub-agent that those call.
func Within(step, outer string) bool {
	rest, ok := strings.CutPrefix(step, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '/')
}

// Vetoes reports whether a tool's calls need a person in a fork, so that a laxer one cannot send what a person would not.
func (s *Source) Vetoes(tool spec.Tool) bool { return slices.Contains(s.Vetoed, ToolOf(tool)) }

// Task finds a task, or returns nil.
func (s *Source) Task(id int) *Task {
	if i, found := slices.BinarySearchFunc(s.Tasks, id, func(t Task, id int) int { return t.TaskID - id }); found {
		return &s.Tasks[i]
	}
	return nil
}

// Knows reports whether the source has the writes of a run.
func (s *Source) Knows(run string) bool {
	return run == s.ID || slices.ContainsFunc(s.Writes, func(w Write) bool { return w.Run == run })
}

// Learn adds what another fork of its family wrote, and what people refused there. A write
// keeps its home only where the two have the same plans.
func (s *Source) Learn(other *Source) {
	shared := 0
	for shared < min(len(s.Rounds), len(other.Rounds)) && s.Rounds[shared].Plan == other.Rounds[shared].Plan {
		shared++
	}
	for _, w := range other.Writes {
		if t := other.Task(w.Task()); t == nil || t.Round > shared {
			w.Home = ""
		}
		if w.Superseded = true; w.Run == other.ID {
			s.Writes = append(s.Writes, w)
		}
	}
	s.Veto(other.Vetoed...)
}

// Veto adds to Vetoed, which it keeps in order.
func (s *Source) Veto(tools ...Tool) {
	s.Vetoed = append(s.Vetoed, tools...)
	slices.SortFunc(s.Vetoed, func(a, b Tool) int {
		return cmp.Or(strings.Compare(a.Source, b.Source), strings.Compare(a.Name, b.Name))
	})
	s.Vetoed = slices.Compact(s.Vetoed)
}

// TakeBack notes what undos have made of a run's writes. An undo that got no answer leaves its write in doubt.
func (s *Source) TakeBack(run string, undo func(Write) plait.UndoState) {
	for i := range s.Writes {
		var outcome plait.CallOutcome
		switch w := s.Writes[i]; {
		case w.Run != run || w.Outcome == plait.OutcomeUndone:
		case undo(w) == plait.UndoDone:
			outcome = plait.OutcomeUndone
		case undo(w) == plait.UndoUnknown || undo(w) == plait.UndoRunning:
			outcome = plait.OutcomeUnknown
		}
		for j := range s.below(i) + 1 { // a sub-agent's call may have one undo for all that it did
			s.Writes[i+j].Outcome = cmp.Or(outcome, s.Writes[i+j].Outcome)
		}
	}
	for i := range slices.Backward(s.Writes) { // its answer is no longer true if any of that has changed
		below := s.Writes[i+1 : i+1+s.below(i)]
		if slices.ContainsFunc(below, func(w Write) bool { return w.Outcome != plait.OutcomeCompleted }) {
			s.Writes[i].Output = nil
		}
		if len(below) > 0 && !slices.ContainsFunc(below, func(w Write) bool { return w.Outcome != plait.OutcomeUndone }) {
			s.Writes[i].Outcome = plait.OutcomeUndone
		}
	}
}

// below counts the writes that follow a sub-agent's call, and are that sub-agent's.
func (s *Source) below(i int) (n int) {
	for s.Writes[i].Delegated && i+n+1 < len(s.Writes) && Within(s.Writes[i+n+1].Name(), s.Writes[i].Name()) {
		n++
	}
	return n
}

// RolledBack notes a rollback of a run, given what is left of it to undo.
func (s *Source) RolledBack(run string, left []protocol.Deed) {
	states := map[string]plait.UndoState{}
	for _, deed := range left {
		states[deed.Step] = deed.State
	}
	covered := "" // the writes below a call that has an undo of its own are not listed
	s.TakeBack(run, func(w Write) plait.UndoState {
		state, listed := states[w.Step]
		switch {
		case listed:
			covered = w.Step
			return state
		case covered != "" && Within(w.Step, covered) || w.Undo != spec.UndoCall && w.Undo != spec.UndoFile:
			return ""
		}
		return plait.UndoDone
	})
}
