package workflows

import (
	"bytes"
	"compress/gzip"
	"errors"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

// view shows a run to those who look, and changes nothing.
type view struct {
	*scope
	inbox *inbox
	calls *calls
	tasks *tasks

	final *plait.Result
}

func (v *view) serve(ctx workflow.Context) error {
	return errors.Join(
		workflow.SetQueryHandlerWithOptions(ctx, plait.QueryStatus, v.status, workflow.QueryHandlerOptions{Description: "The result so far."}),
		workflow.SetQueryHandler(ctx, protocol.QuerySnapshot, v.packedSnapshot),
		workflow.SetQueryHandler(ctx, protocol.QueryRecap, func() (protocol.Recap, error) { return v.recap(), nil }),
		workflow.SetQueryHandler(ctx, protocol.QueryJournal, func(after int) (journal.Page, error) { return v.journal.Read(after), nil }),
	)
}

func (v *view) liveStatus() plait.Status {
	if v.admitted {
		return plait.StatusRunning
	}
	return plait.StatusAdmitting
}

func (v *view) status() (plait.Result, error) {
	if v.final != nil {
		return *v.final, nil
	}
	summary := v.snapshot(v.liveStatus()).Summary()
	summary.Truncated = summary.Truncated || !v.ready
	return summary, nil
}

// packedSnapshot answers the query through which clients get all of an open run.
func (v *view) packedSnapshot() ([]byte, error) {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, err := writer.Write(jsonx.Must(v.snapshot(v.liveStatus())))
	if err := errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	if out.Len() > 3*protocol.PageBytes/2 {
		return nil, errors.New("the run is too large to read whole while it is open")
	}
	return out.Bytes(), nil
}

func (v *view) snapshot(status plait.Status) *protocol.Snapshot {
	usage := v.budget.Usage
	s := &protocol.Snapshot{Version: protocol.SnapshotVersion, Archive: v.calls.Archive, Result: plait.Result{
		Status: status, RequestID: v.info.WorkflowExecution.ID, Agent: v.Admission.Agent, Session: v.Run.Session, ForkedFrom: v.Admission.ForkedFrom,
		SpecDigest: v.Admission.SpecDigest, EnvironmentFingerprint: v.Admission.Fingerprint,
		Streaming: v.Admission.Controls.Streaming, Replans: max(0, v.rounds.Round-1), RawPlanHash: v.rounds.Plan.Hash,
		Consumed:        usage.ModelCalls+usage.ToolCalls > 0,
		SchedulerEvents: append([]plait.SchedulerEvent{}, v.tasks.Graph.Events...),
		IgnoredSignals:  append([]plait.IgnoredSignal{}, v.inbox.Ignored...),
		Calls:           v.calls.records(), Usage: usage, Warnings: v.Warnings,
	}}
	if v.Run.Context != nil {
		s.Result.Context = new(spec.ContextOf(v.Run.Context))
	}
	s.Put(protocol.FieldInput, 0, v.Admission.Input)
	s.Put(protocol.FieldPlan, 0, v.rounds.Plan.Text)
	if status.Done() {
		s.Result.Termination, s.Result.FailureCode, s.Result.Message = v.ending.termination, v.ending.code, v.ending.message
		s.Result.Warnings = append(slices.Clip(s.Result.Warnings), v.tasks.bookkeeper.Ledger.Warnings(v.Admission.ForkedFrom, v.Undos.Fell != 0)...)
		v.putAnswer(s)
	} else {
		s.Result.Warnings = append(slices.Clip(s.Result.Warnings), v.queueNotice()...)
		for _, lack := range v.calls.lacks() {
			s.Result.Warnings = append(slices.Clip(s.Result.Warnings), "a step is being retried, at no cost, until a worker can run it: "+lack)
		}
	}
	v.putTasks(s)
	v.putUndos(s)
	v.putSimulated(s)
	v.putAsks(s)
	return s
}

func (s *scope) putAnswer(to *protocol.Snapshot) {
	if s.Admission.Structured {
		to.Put(protocol.FieldOutput, 0, s.ending.answer)
	} else {
		to.Put(protocol.FieldAnswer, 0, s.ending.answer)
	}
}

func (v *view) putUndos(s *protocol.Snapshot) {
	r := &s.Result
	for i, d := range v.Undos.Fallen() {
		r.Undos = append(r.Undos, d.Shown())
		s.Put(protocol.FieldUndoArguments, i, d.Arguments)
	}
	r.Warnings = append(slices.Clip(r.Warnings), v.Undos.Warnings(r.Status.Done())...)
	tallies := v.Undos.Tallies()
	for i := range r.Tasks {
		t, tally := &r.Tasks[i], tallies[r.Tasks[i].TaskID]
		if t.Undone = t.Undone || tally.Undone; t.Loop != nil && len(tally.Items) > 0 {
			t.Loop = new(*t.Loop)
			t.Loop.Undone = tally.Items
		}
	}
}

func (v *view) putTasks(s *protocol.Snapshot) {
	s.Result.Tasks = make([]plait.Task, len(v.tasks.Graph.Tasks))
	for i, node := range v.tasks.Graph.Tasks {
		t := v.tasks.ByID[node.ID]
		s.Result.Tasks[i] = plait.Task{
			TaskID: t.ID, Round: t.Round, ToolName: t.Tool, Dependencies: append([]int{}, t.Deps...), State: node.State, FailureCode: t.Code, Loop: t.Counts,
			Simulated: t.Simulated != nil, Inherited: t.Inherited, Undone: t.Undone,
		}
		s.Put(protocol.FieldTaskArguments, i, t.Arguments)
		s.Put(protocol.FieldTaskOutput, i, t.Output)
		s.Put(protocol.FieldTaskMessage, i, t.message(node))
		if v.Admission.ForkedFrom != "" { // in any other run, its decisions have every edit
			t.putEdits(s)
		}
	}
}

func (t *task) putEdits(s *protocol.Snapshot) {
	for _, item := range workflow.DeterministicKeys(t.Remarks) {
		if edit := t.Remarks[item].Arguments; !edit.IsZero() {
			s.Result.ForkEdits = append(s.Result.ForkEdits, plait.ForkEdit{Step: protocol.TaskStep(t.ID, item)})
			s.Put(protocol.FieldEditArguments, len(s.Result.ForkEdits)-1, edit)
		}
	}
}

func (v *view) putSimulated(s *protocol.Snapshot) {
	s.Result.Simulated = v.Run.Simulate
	for i, w := range v.tasks.simulated() {
		s.Result.SimulatedWrites = append(s.Result.SimulatedWrites, plait.SimulatedWrite{Step: w.Step, ToolName: w.Tool, Undone: w.Undone})
		s.Put(protocol.FieldWriteArguments, i, w.Arguments)
	}
}

func putWaiting(s *protocol.Snapshot, asks []protocol.Question) {
	for i, ask := range asks {
		ask.Changes = ask.Start
		s.Result.Waiting = append(s.Result.Waiting, ask.Ask)
		s.Put(protocol.FieldAskPrompt, i, ask.Text)
		s.Put(protocol.FieldAskArguments, i, ask.Args)
		s.Put(protocol.FieldAskDiff, i, ask.Patch)
		s.Put(protocol.FieldAskChanges, i, ask.List)
	}
}

func (v *view) putAsks(s *protocol.Snapshot) {
	s.Result.Waiting = []plait.Ask{}
	if v.ending == nil {
		putWaiting(s, v.desk.Waiting())
	}
	for i, d := range v.desk.Decisions {
		s.Result.Decisions = append(s.Result.Decisions, plait.Decision{
			Step: d.Step, Kind: d.Kind, Proceed: d.Proceed, Drop: d.Drop, Reason: d.Reason, By: d.By, At: d.At,
		})
		switch d.Kind {
		case plait.AskQuestion:
			s.Put(protocol.FieldDecisionAnswer, i, d.Value)
		case plait.AskChanges:
			s.Put(protocol.FieldDecisionEdits, i, d.Value)
		default:
			s.Put(protocol.FieldDecisionArguments, i, d.Value)
		}
	}
}
