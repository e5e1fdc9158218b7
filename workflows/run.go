package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/schedule"
)

// stateVersion is the format of the state that passes to the next history.
const stateVersion = 1

type phase string

const (
	planning   phase = "planning"
	executing  phase = "executing"
	concluding phase = "concluding"
	joining    phase = "joining"
)

// state is everything that survives continue-as-new.
type state struct {
	Version   int                `json:"version"`
	Run       protocol.Run       `json:"run"`
	Parent    *protocol.Parent   `json:"parent,omitempty"`
	Admission protocol.Admission `json:"admission"`
	// Started is this run's own start. A sub-agent's Run has that of the top run.
	Started time.Time `json:"started"`
	// Approval overrides the agent's mode: the request's, or a later signal's.
	Approval plait.Approval `json:"approval,omitempty"`

	Phase   phase            `json:"phase"`
	Round   int              `json:"round"`
	Reasons []protocol.Value `json:"reasons,omitempty"`
	// Plan is the latest accepted plan, without its steps.
	Plan         protocol.Planned `json:"plan"`
	Note         protocol.Value   `json:"note,omitzero"`
	Graph        schedule.Graph   `json:"graph"`
	Tasks        map[int]*task    `json:"tasks"`
	FirstFailure string           `json:"first_failure,omitempty"`
	// Reusable holds dropped tasks' results, by tool and then by digest.
	Reusable map[string]map[string]protocol.Value `json:"reusable,omitempty"`

	// Jobs are the steps that have begun and not ended, by name.
	Jobs     map[string]*job `json:"jobs"`
	JobCount int             `json:"job_count"`
	// Dispatched says that the run has started a task.
	Dispatched bool `json:"dispatched,omitempty"`
	AskCount   int  `json:"ask_count"`

	// TaskCount counts against max_tasks, and RoundTasks is this round's part.
	TaskCount   int         `json:"task_count"`
	RoundTasks  int         `json:"round_tasks"`
	InlineBytes int         `json:"inline_bytes"`
	Usage       plait.Usage `json:"usage"`

	Calls     []plait.Call          `json:"calls,omitempty"`
	Archive   []string              `json:"archive,omitempty"`
	Decisions []decision            `json:"decisions,omitempty"`
	Ignored   []plait.IgnoredSignal `json:"ignored,omitempty"`
	Applied   map[string]bool       `json:"applied"`
	Warnings  []string              `json:"warnings,omitempty"`
}

// run is one history's view of a run.
type run struct {
	state
	info *workflow.Info
	// root ends when Temporal cancels the workflow, and work when the run stops.
	root, work workflow.Context
	stopWork   workflow.CancelFunc

	// admitted and ready say that the request was accepted, and that the state is loaded.
	admitted, ready bool
	// changed wakes the main loop, and active counts the coroutines it started.
	changed  bool
	active   int
	draining bool
	history  mark
	// signals counts those received, and promised the bytes of large calls begun.
	signals, promised int
	burst             burst

	inbox    []inbox
	running  map[int]*job
	draft    draft
	children int
	openKeys map[string]bool
	toParent uplink
	script   map[string][]plait.Decision

	ending *ending
	final  *plait.Result
}

// ending is how a run ends. The first cause wins.
type ending struct {
	status      plait.Status
	code        plait.Code
	message     string
	answer      protocol.Value
	termination plait.Termination
}

// newRun also returns a context that is never cancelled, since a cancelled run
// still has writes to wait for, a hook to run and a result to report.
func newRun(root workflow.Context) (*run, workflow.Context) {
	ctx, _ := workflow.NewDisconnectedContext(root)
	r := &run{
		state:    state{Version: stateVersion, Tasks: map[int]*task{}, Jobs: map[string]*job{}, Applied: map[string]bool{}},
		info:     workflow.GetInfo(ctx),
		root:     root,
		running:  map[int]*job{},
		openKeys: map[string]bool{},
	}
	r.work, r.stopWork = workflow.WithCancel(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		root.Done().Receive(ctx, nil)
		_ = workflow.Await(ctx, func() bool { return r.ready }) // only then is it known whether the run was accepted
		r.cancel("")
	})
	return r, ctx
}

// spawn runs f beside the main loop, which waits for it before the history ends.
func (r *run) spawn(ctx workflow.Context, f func(workflow.Context)) {
	r.active++
	workflow.Go(ctx, func(ctx workflow.Context) {
		f(ctx)
		r.active--
		r.changed = true
	})
}

func (r *run) stop(e ending) {
	if r.ending == nil {
		r.ending, r.changed = &e, true
		r.stopWork()
	}
}

func (r *run) fail(code plait.Code, message string) {
	status := plait.StatusError
	if !r.admitted {
		status = plait.StatusRejected
	}
	r.stop(ending{status: status, code: code, message: text.Clip(message, 4000)})
}

func (r *run) cancel(reason string) {
	message := "the run was cancelled"
	if reason != "" {
		message += ": " + text.Clip(reason, 1000)
	}
	if r.admitted {
		r.stop(ending{status: plait.StatusCancelled, code: plait.CodeCancelled, message: message})
	} else {
		r.fail(plait.CodeCancelled, message)
	}
}

func (r *run) tokens() int { return r.Usage.InputTokens + r.Usage.OutputTokens }

func (r *run) checkTokens() {
	if limit := r.Admission.Controls.MaxTokens; limit > 0 && r.tokens() >= limit {
		r.fail(plait.CodeTokenLimitExceeded, fmt.Sprintf("the run reached its limit of %d tokens; raise controls.max_tokens", limit))
	}
}

func (r *run) watchDeadline() {
	limit := time.Duration(r.Admission.Controls.TimeoutSeconds) * time.Second
	if limit == 0 || r.ending != nil {
		return
	}
	workflow.Go(r.work, func(ctx workflow.Context) {
		left := max(0, r.Started.Add(limit).Sub(workflow.Now(ctx)))
		if workflow.NewTimerWithOptions(ctx, left, workflow.TimerOptions{Summary: "run deadline"}).Get(ctx, nil) == nil {
			r.fail(plait.CodeRunTimeout, fmt.Sprintf("the run did not end within %s; raise controls.timeout_seconds", limit))
		}
	})
}

func (r *run) warn(message string) {
	if message != "" {
		r.Warnings = append(r.Warnings, text.Clip(message, 2000))
	}
}
