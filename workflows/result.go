package workflows

import (
	"bytes"
	"compress/gzip"
	"errors"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
)

func (r *run) liveStatus() plait.Status {
	if r.admitted {
		return plait.StatusRunning
	}
	return plait.StatusAdmitting
}

// status answers the status query.
func (r *run) status() (plait.Result, error) {
	if r.final != nil {
		return *r.final, nil
	}
	summary := r.snapshot(r.liveStatus()).Summary()
	summary.Truncated = summary.Truncated || !r.ready
	return summary, nil
}

// packedSnapshot answers the query through which clients get all of an open run.
func (r *run) packedSnapshot() ([]byte, error) {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, err := writer.Write(jsonx.Must(r.snapshot(r.liveStatus())))
	if err := errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	if out.Len() > 3*protocol.PageBytes/2 {
		return nil, errors.New("the run is too large to read whole while it is open")
	}
	return out.Bytes(), nil
}

func (r *run) snapshot(status plait.Status) *protocol.Snapshot {
	s := &protocol.Snapshot{Version: protocol.SnapshotVersion, Archive: r.Archive, Result: plait.Result{
		Status: status, RequestID: r.info.WorkflowExecution.ID, Agent: r.Admission.Agent, Session: r.Run.Session,
		SpecDigest: r.Admission.SpecDigest, EnvironmentFingerprint: r.Admission.Fingerprint,
		Streaming: r.Admission.Controls.Streaming, Replans: max(0, r.Round-1), RawPlanHash: r.Plan.Hash,
		Consumed:        r.Usage.ModelCalls+r.Usage.ToolCalls > 0,
		SchedulerEvents: append([]plait.SchedulerEvent{}, r.Graph.Events...),
		IgnoredSignals:  append([]plait.IgnoredSignal{}, r.Ignored...),
		Calls:           r.calls(), Usage: r.Usage, Warnings: r.Warnings,
	}}
	s.Put(protocol.FieldInput, 0, r.Admission.Input)
	s.Put(protocol.FieldPlan, 0, r.Plan.Text)
	if status.Done() {
		s.Result.Termination, s.Result.FailureCode, s.Result.Message = r.ending.termination, r.ending.code, r.ending.message
		if r.Admission.Structured {
			s.Put(protocol.FieldOutput, 0, r.ending.answer)
		} else {
			s.Put(protocol.FieldAnswer, 0, r.ending.answer)
		}
	}
	r.putTasks(s)
	r.putAsks(s)
	return s
}

func (r *run) calls() []plait.Call {
	calls := append([]plait.Call{}, r.Calls...)
	for _, j := range r.openJobs() {
		if !j.Call.StartedAt.IsZero() {
			calls = append(calls, j.record(workflow.Now(r.root)))
		}
	}
	protocol.SortCalls(calls)
	return calls
}

func (r *run) putTasks(s *protocol.Snapshot) {
	s.Result.Tasks = make([]plait.Task, len(r.Graph.Tasks))
	for i, node := range r.Graph.Tasks {
		t := r.Tasks[node.ID]
		s.Result.Tasks[i] = plait.Task{
			TaskID: t.ID, ToolName: t.Tool, Dependencies: append([]int{}, t.Deps...), State: node.State, FailureCode: t.Code, Loop: t.Counts,
		}
		s.Put(protocol.FieldTaskArguments, i, t.Arguments)
		s.Put(protocol.FieldTaskOutput, i, t.Output)
		s.Put(protocol.FieldTaskMessage, i, t.message(node))
	}
}

func (r *run) putAsks(s *protocol.Snapshot) {
	s.Result.Waiting = []plait.Ask{}
	if r.ending == nil {
		for i, ask := range r.waiting() {
			s.Result.Waiting = append(s.Result.Waiting, ask.Ask)
			s.Put(protocol.FieldAskPrompt, i, ask.Text)
			s.Put(protocol.FieldAskArguments, i, ask.Args)
			s.Put(protocol.FieldAskDiff, i, ask.Changes)
		}
	}
	s.Result.Decisions = slices.Grow(s.Result.Decisions, len(r.Decisions))
	for i, d := range r.Decisions {
		s.Result.Decisions = append(s.Result.Decisions, plait.Decision{Step: d.Step, Kind: d.Kind, Proceed: d.Proceed})
		if d.Kind == plait.AskQuestion {
			s.Put(protocol.FieldDecisionAnswer, i, d.Value)
		} else {
			s.Put(protocol.FieldDecisionArguments, i, d.Value)
		}
	}
}
