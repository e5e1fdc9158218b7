package protocol

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// The queries that only Plait's clients make.
const (
	// QuerySnapshot returns a gzipped [Snapshot] of an open run.
	QuerySnapshot = "plait_snapshot"
	// QueryJournal takes a cursor and returns a journal.Page.
	QueryJournal = "plait_journal"
)

// Snapshot is a Result whose stored parts are not filled in yet.
type Snapshot struct {
	Version int          `json:"version"`
	Result  plait.Result `json:"result"`
	Holes   []Hole       `json:"holes,omitempty"`
	// Archive holds the keys of the calls that earlier histories made.
	Archive []string `json:"archive,omitempty"`
}

// SnapshotVersion is the format of a stored Snapshot.
const SnapshotVersion = 1

// DecodeSnapshot reads an answer to [QuerySnapshot].
func DecodeSnapshot(packed []byte) (*Snapshot, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	snapshot := new(Snapshot)
	return snapshot, json.NewDecoder(reader).Decode(snapshot)
}

// Field is a part of a Result that may be stored.
type Field string

// The fields. From FieldTaskArguments on, they take an index into their list.
const (
	FieldInput             Field = "input"
	FieldAnswer            Field = "answer"
	FieldOutput            Field = "output"
	FieldPlan              Field = "plan"
	FieldTaskArguments     Field = "task_arguments"
	FieldTaskOutput        Field = "task_output"
	FieldTaskMessage       Field = "task_message"
	FieldUndoArguments     Field = "undo_arguments"
	FieldWriteArguments    Field = "write_arguments"
	FieldEditArguments     Field = "edit_arguments"
	FieldAskPrompt         Field = "ask_prompt"
	FieldAskArguments      Field = "ask_arguments"
	FieldAskDiff           Field = "ask_diff"
	FieldAskChanges        Field = "ask_changes"
	FieldDecisionEdits     Field = "decision_edits"
	FieldDecisionAnswer    Field = "decision_answer"
	FieldDecisionArguments Field = "decision_arguments"
)

// Hole is a field that holds only a preview.
type Hole struct {
	Field Field  `json:"field"`
	Index int    `json:"index,omitempty"`
	Key   string `json:"key"`
	Size  int    `json:"size"`
}

// Put sets a field, and notes a hole if the value is stored.
func (s *Snapshot) Put(field Field, index int, value Value) {
	if value.IsZero() {
		return
	}
	s.set(field, index, jsonx.Unescape(value.Shown()))
	if value.Key != "" {
		s.Holes = append(s.Holes, Hole{field, index, value.Key, value.Size})
	}
}

func (s *Snapshot) set(field Field, i int, data json.RawMessage) {
	switch r := &s.Result; field {
	case FieldInput:
		r.Input = jsonx.Text(data)
	case FieldAnswer:
		r.FinalAnswer = jsonx.Text(data)
	case FieldOutput:
		r.Output, r.FinalAnswer = data, string(data)
	case FieldPlan:
		r.Plan = jsonx.Text(data)
	case FieldTaskArguments:
		r.Tasks[i].Arguments = data
	case FieldTaskOutput:
		r.Tasks[i].Output = data
	case FieldTaskMessage:
		r.Tasks[i].Message = jsonx.Text(data)
	case FieldUndoArguments:
		r.Undos[i].Arguments = data
	case FieldWriteArguments:
		r.SimulatedWrites[i].Arguments = data
	case FieldEditArguments:
		r.ForkEdits[i].Arguments = data
	case FieldAskPrompt:
		r.Waiting[i].Prompt = jsonx.Text(data)
	case FieldAskArguments:
		r.Waiting[i].Arguments = data
	case FieldAskDiff:
		r.Waiting[i].Diff = jsonx.Text(data)
	case FieldAskChanges:
		var changes []plait.Change
		if json.Unmarshal(data, &changes) == nil { // a preview is text
			r.Waiting[i].Changes, r.Waiting[i].MoreChanges = changes, 0
		}
	case FieldDecisionEdits:
		_ = json.Unmarshal(data, &r.Decisions[i].Edits) // likewise
	case FieldDecisionAnswer:
		r.Decisions[i].Answer = jsonx.Text(data)
	case FieldDecisionArguments:
		r.Decisions[i].Arguments = data
	}
}

// Whole reports whether nothing is stored elsewhere.
func (s *Snapshot) Whole() bool { return len(s.Holes)+len(s.Archive) == 0 }

// Fill reads the stored parts and returns the whole Result.
func (s *Snapshot) Fill(fetch func(keys []string) ([][]byte, error)) (plait.Result, error) {
	if s.Version > SnapshotVersion {
		return s.Result, fmt.Errorf("the result has format %d: %w", s.Version, ErrNewer)
	}
	keys, position := slices.Clone(s.Archive), map[string]int{}
	for _, hole := range s.Holes {
		if _, seen := position[hole.Key]; !seen {
			position[hole.Key] = len(keys)
			keys = append(keys, hole.Key)
		}
	}
	values, err := fetch(keys)
	if err != nil {
		return s.Result, err
	}
	var calls []plait.Call
	for _, data := range values[:len(s.Archive)] {
		var segment []plait.Call
		if err := json.Unmarshal(data, &segment); err != nil {
			return s.Result, fmt.Errorf("reading stored calls: %w", err)
		}
		calls = append(calls, segment...)
	}
	if len(calls) > 0 {
		s.Result.Calls = append(calls, s.Result.Calls...)
		SortCalls(s.Result.Calls)
	}
	for _, hole := range s.Holes {
		s.set(hole.Field, hole.Index, values[position[hole.Key]])
	}
	s.Holes, s.Archive = nil, nil
	InferRounds(&s.Result)
	return s.Result, nil
}

// SortCalls orders calls by their start, with those of dropped tasks last.
func SortCalls(calls []plait.Call) {
	rank := func(c plait.Call) int {
		if c.Dropped {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(calls, func(a, b plait.Call) int {
		return cmp.Or(rank(a)-rank(b), a.StartedAt.Compare(b.StartedAt))
	})
}

// Fits reports whether Temporal can hold the result as it is.
func Fits(result plait.Result) bool {
	data, err := json.Marshal(result) // as Temporal's converter does, with its escapes
	return err == nil && len(data) <= SummaryBytes
}

// Summary is the Result within [SummaryBytes], marked if anything is missing.
// Detail goes first, and the answer last.
func (s *Snapshot) Summary() plait.Result {
	r := s.Result
	r.Truncated = !s.Whole()
	for items, width := 512, 2048; items > 0 && !Fits(r); items, width = items/4, width/2 {
		r = shrink(s.Result, items, width)
	}
	return r
}

// shrink keeps the open asks, the tasks around the first that is open, the
// latest of each other list, and the start of each text.
func shrink(r plait.Result, items, width int) plait.Result {
	clip := func(data json.RawMessage) json.RawMessage { return ClipJSON(data, width) }
	r.Truncated = true
	r.Input, r.Plan = text.Clip(r.Input, width), text.Clip(r.Plan, 4*width)
	r.FinalAnswer = text.Clip(r.FinalAnswer, 16*width)
	if len(r.Output) > 16*width {
		r.Output = nil
	}
	r.SchedulerEvents, r.Decisions, r.ForkEdits = tail(r.SchedulerEvents, items), nil, nil
	r.Calls, r.IgnoredSignals = tail(r.Calls, items/4), tail(r.IgnoredSignals, items/4)
	r.Warnings, r.Undos = tail(r.Warnings, items), r.Undos[:min(len(r.Undos), items/4)]
	first := len(r.Tasks)
	if open := slices.IndexFunc(r.Tasks, func(t plait.Task) bool { return !t.State.Done() }); open >= 0 {
		first = open - items/4
	}
	first = max(0, min(first, len(r.Tasks)-items))
	r.Tasks = slices.Clone(r.Tasks[first:min(first+items, len(r.Tasks))])
	for i := range r.Tasks {
		t := &r.Tasks[i]
		t.Arguments, t.Output, t.Message = clip(t.Arguments), clip(t.Output), text.Clip(t.Message, width)
		if t.Loop != nil {
			t.Loop = &plait.Loop{Total: t.Loop.Total, Completed: t.Loop.Completed, Failures: tail(t.Loop.Failures, 3)}
		}
	}
	r.SimulatedWrites = slices.Clone(r.SimulatedWrites[:min(len(r.SimulatedWrites), items/4)])
	for i := range r.SimulatedWrites {
		r.SimulatedWrites[i].Arguments = clip(r.SimulatedWrites[i].Arguments)
	}
	r.Waiting = slices.Clone(r.Waiting[:min(len(r.Waiting), items)])
	for i := range r.Waiting {
		w := &r.Waiting[i]
		w.Prompt, w.Arguments, w.Diff = text.Clip(w.Prompt, width), clip(w.Arguments), text.Clip(w.Diff, width)
		w.Changes, w.MoreChanges = FirstChanges(w.Changes, items/4, width), w.MoreChanges+max(0, len(w.Changes)-items/4)
	}
	return r
}

// ClipJSON is a value or, if that is longer than width, a string of its start.
func ClipJSON(data json.RawMessage, width int) json.RawMessage {
	if len(data) <= width {
		return data
	}
	return jsonx.Must(text.Clip(jsonx.Text(data), width))
}

func tail[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }

// ReportInput turns the last snapshot into the workflow's result. It travels
// as a [SaveInput] does.
type ReportInput struct {
	Run      Run             `json:"run"`
	Snapshot json.RawMessage `json:"snapshot"`
}

// Blank is a result with nothing in it. Its lists are empty, not null, in JSON.
func Blank(id string, status plait.Status) plait.Result {
	return plait.Result{
		Status: status, RequestID: id, Tasks: []plait.Task{}, SchedulerEvents: []plait.SchedulerEvent{},
		Waiting: []plait.Ask{}, IgnoredSignals: []plait.IgnoredSignal{}, Calls: []plait.Call{},
	}
}

// Rejected is the result of a request that no workflow saw.
func Rejected(id string, cause *plait.Error) plait.Result {
	result := Blank(id, plait.StatusRejected)
	result.FailureCode, result.Message = cause.Code, cause.Message
	return result
}
