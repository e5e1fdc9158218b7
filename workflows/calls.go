package workflows

import (
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/asks"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/retry"
	"github.com/plait-run/plait/internal/engine/schedule"
	"github.com/plait-run/plait/internal/engine/spec"
)

// call is a step that has begun. All that it needs to go on is here, so it can
// stop between activities and start again in the next history.
type call struct {
	// Serial tells this use of the step's name from a dropped one.
	Serial int          `json:"serial"`
	Step   string       `json:"step"`
	Key    schedule.Key `json:"key,omitzero"`
	Tool   string       `json:"tool,omitempty"`
	Round  int          `json:"round"`
	// Role is empty unless a model does the work.
	Role plait.Role `json:"role,omitempty"`
	// Once marks a write, which is never sent again on Plait's own say.
	Once bool `json:"once,omitempty"`

	Ledger retry.Ledger `json:"ledger,omitzero"`
	// Model is the position in the role's list of models.
	Model     int              `json:"model,omitempty"`
	Repair    *protocol.Repair `json:"repair,omitempty"`
	NotBefore time.Time        `json:"not_before,omitzero"`
	Parks     int              `json:"parks,omitempty"`
	// Lack is what the worker of the last try was missing.
	Lack   string     `json:"lack,omitempty"`
	Record plait.Call `json:"call,omitzero"`
	// Moved says that an attempt was cut off for continue-as-new.
	Moved bool `json:"moved,omitempty"`
	// Counted identifies the arguments with which the call is in its tool's totals.
	Counted string `json:"counted,omitempty"`
	// Waived says that a change of mode approved it, which is not enough for ask_if.
	Waived bool `json:"waived,omitempty"`
	// Code and Message are the failure that the call stopped at.
	Code    plait.Code     `json:"code,omitempty"`
	Message protocol.Value `json:"message,omitzero"`

	// Undo is set for an undo, once Claimant has claimed it. Its tool may be a sub-agent's.
	Undo     *protocol.UndoCall `json:"undo,omitempty"`
	Claimant string             `json:"claimant,omitempty"`

	asks.Case

	verdict retry.Verdict
	// weight is the size of a task's next command, and weighed says that it has been counted.
	weight  int
	weighed bool
	// executing says that an activity or a sub-agent is under way.
	executing bool
	// movable says that it may be cut off.
	movable bool
	dropped bool
	ended   bool
	cancel  workflow.CancelFunc
	child   *child
	// deeds is what its sub-agent left, until the undoer has taken that.
	deeds *protocol.Packed[protocol.Deeds]
}

func (c *call) isTask() bool { return c.Role != plait.RolePlanner && c.Role != plait.RoleJoiner }

// startAgain forgets a failure, and restores the budgets.
func (c *call) startAgain() {
	c.Ledger.Refresh()
	c.Counted = ""
	c.Model, c.Repair, c.Code, c.Message, c.Record.Status = 0, nil, "", protocol.Value{}, ""
}

// upTo is the call's record at a time.
func (c *call) upTo(now time.Time) plait.Call {
	record := c.Record
	record.Step, record.Round = c.Step, c.Round
	if record.StartedAt.IsZero() {
		record.StartedAt = now
	}
	if record.Attempts == nil {
		record.Attempts = []plait.Attempt{}
	}
	for _, attempt := range record.Attempts {
		record.ServiceTime += attempt.ServiceTime
	}
	// The two clocks are on different machines, so the difference can be negative.
	record.QueueTime = max(0, now.Sub(record.StartedAt)-record.ServiceTime)
	record.TotalTime = record.QueueTime + record.ServiceTime
	return record
}

// calls keeps the calls that are open, and the records of those that have ended.
type calls struct {
	*scope
	pace  *pace
	inbox *inbox

	Open  map[string]*call `json:"jobs"`
	Count int              `json:"job_count"`
	// Ended holds this history's records, and Archive the keys of earlier ones'.
	Ended   []plait.Call `json:"calls,omitempty"`
	Archive []string     `json:"archive,omitempty"`
	// Owed holds, by step, the calls that were approved and have not been made. Unsent has the warnings of those that never were.
	Owed   map[string]schedule.Key `json:"owed,omitempty"`
	Unsent []string                `json:"unsent,omitempty"`
	// running holds the calls that have a coroutine, by serial.
	running map[int]*call
}

// begin finds or opens a step's call.
func (cs *calls) begin(step string, role plait.Role) *call {
	c := cs.Open[step]
	if c == nil {
		cs.Count++
		c = &call{Serial: cs.Count, Step: step, Round: cs.rounds.Round, Role: role}
		if c.isTask() {
			c.Round = cs.rounds.TaskRound()
		}
		cs.Open[step] = c
		cs.desk.Enter(step, &c.Case)
	}
	return c
}

// policy is that of a call's tool.
func (cs *calls) policy(c *call) spec.Policy {
	if c.Undo != nil {
		return c.Undo.Policy
	}
	return cs.Admission.Tools[c.Tool]
}

// inOrder lists the open calls as they began.
func (cs *calls) inOrder() []*call {
	open := make([]*call, 0, len(cs.Open))
	for _, step := range workflow.DeterministicKeys(cs.Open) {
		open = append(open, cs.Open[step])
	}
	slices.SortFunc(open, func(a, b *call) int { return a.Serial - b.Serial })
	return open
}

// launch runs a call until it ends, waits for a person, or yields to continue-as-new.
func (cs *calls) launch(c *call, body func(workflow.Context, *call)) {
	ctx := cs.work
	if protocol.IsUndo(c.Step) {
		ctx = cs.lasting
	}
	ctx, cancel := workflow.WithCancel(ctx)
	c.cancel, cs.running[c.Serial] = cancel, c
	cs.spawn(ctx, func(ctx workflow.Context) {
		if c.Record.StartedAt.IsZero() {
			c.Record.StartedAt = workflow.Now(ctx)
			cs.record(journal.Event{Kind: journal.Call, Round: c.Round, Step: c.Step})
		}
		if ctx.Err() == nil {
			body(ctx, c)
		}
		delete(cs.running, c.Serial)
		if c.dropped {
			cs.end(c, plait.CallCancelled)
		}
		cancel()
	})
}

// end files a call's record.
func (cs *calls) end(c *call, status plait.CallStatus) {
	if c.ended {
		return
	}
	if c.Ask != nil {
		cs.asksChanged()
	}
	c.ended = true
	cs.forget(c)
	record := c.upTo(workflow.Now(cs.root))
	record.Status, record.Dropped = status, c.dropped
	if len(record.Attempts) > 0 || record.Reused {
		delete(cs.Owed, c.Step)
	}
	switch {
	case status != plait.CallCancelled:
	case c.dropped:
		record.CancellationReason = plait.ExecutorRetired
	case cs.ending != nil && cs.ending.status == plait.StatusCancelled:
		record.CancellationReason = plait.SubmitterCancelled
	default:
		record.CancellationReason = plait.QueueClosed
	}
	cs.Ended = append(cs.Ended, record)
	cs.record(journal.Event{Kind: journal.Call, Round: c.Round, Step: c.Step, State: string(status)})
}

// forget frees a call's step.
func (cs *calls) forget(c *call) {
	if cs.Open[c.Step] == c {
		delete(cs.Open, c.Step)
		cs.desk.Leave(&c.Case)
	}
}

// dropDraft stops the calls of this round's tasks, and marks their records.
func (cs *calls) dropDraft() {
	for _, c := range cs.inOrder() {
		if !c.isTask() {
			continue
		}
		if c.dropped = true; cs.running[c.Serial] != nil {
			cs.forget(c)
			c.cancel()
		} else {
			cs.end(c, plait.CallCancelled)
		}
	}
	for i, record := range cs.Ended {
		if record.Round == cs.rounds.TaskRound() && strings.HasPrefix(record.Step, "task-") {
			cs.Ended[i].Dropped = true
		}
	}
}

// maxLacks bounds what a run says of the things that its workers are missing.
const maxLacks = 5

// lacks says what the last workers to try its open steps, and its sub-agents', were missing.
func (cs *calls) lacks() (lacks []string) {
	add := func(lack string) {
		if lack != "" && len(lacks) < maxLacks && !slices.Contains(lacks, lack) {
			lacks = append(lacks, lack)
		}
	}
	add(cs.admissionLack)
	for _, lack := range cs.choreLacks {
		add(lack)
	}
	for _, c := range cs.inOrder() {
		if add(c.Lack); c.child != nil {
			for _, lack := range c.child.report.Lacks {
				add(lack)
			}
		}
	}
	return lacks
}

// records lists this history's calls, with the open ones up to now.
func (cs *calls) records() []plait.Call {
	records := append([]plait.Call{}, cs.Ended...)
	for _, c := range cs.inOrder() {
		if !c.Record.StartedAt.IsZero() {
			records = append(records, c.upTo(workflow.Now(cs.root)))
		}
	}
	protocol.SortCalls(records)
	return records
}
