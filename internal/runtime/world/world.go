// Package world is everything outside a run, as its activities see it. A live
// worker is one World and a recording is another.
package world

import (
	"context"
	"encoding/json"
	"time"

	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/engine/fork"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/model/gate"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/telemetry"
	"github.com/plait-run/plait/internal/store/session"
	"github.com/plait-run/plait/internal/tool"
)

// World admits runs and makes their calls.
type World interface {
	// Admit accepts a request, or rejects it with a *plait.Error. A *tool.Lack
	// leaves it to another worker.
	Admit(ctx context.Context, claim Claim) (Admitted, error)
	// Model finds a provider/model name's client, and the queue in front of it.
	Model(agent *spec.Agent, name string) (plait.Model, *gate.Gate, error)
	// Call runs a tool, with the errors of [plait.Tool]. A *plait.Error fails
	// the task with its code.
	Call(ctx context.Context, call Call) (tool.Result, error)
	// Preview is a diff of the file change that a call would make, or "".
	Preview(call Call) string
	// SecretsOf hides the secrets of an agent's runs: the worker's own, and those
	// of the agent and its kin.
	SecretsOf(agent *spec.Agent) *secret.Redactor
}

// Abort is an error from a model or tool that ends the whole run with its code.
type Abort struct {
	Cause plait.Error
	// MidCall says that a write had been sent, so that its outcome is unknown.
	MidCall bool
}

func (a *Abort) Error() string { return a.Cause.Error() }

// Recorded is an error from a model or tool that repeats a past attempt's
// failure to the letter, whatever today's Plait would make of it.
type Recorded struct {
	Reason     plait.Reason
	Failure    plait.Failure
	RetryAfter time.Duration
	NotSent    bool
	// Code, Message and Reply are those of the attempt's protocol.Outcome.
	Code           plait.Code
	Message, Reply string
}

func (r *Recorded) Error() string { return r.Failure.SafeMessage }

// Claim is a request to admit.
type Claim struct {
	// ID is the workflow id, and Execution that of a [protocol.AdmitInput].
	ID, Execution string
	Started       time.Time
	Request       plait.Request
	Parent        *protocol.Parent
	// Above is the Parent's agent.
	Above *spec.Agent
	// Prepare must be called with the finished agent, before anything is held.
	// It rejects a bad fixed plan, and lists the roles whose models will be needed.
	Prepare func(*spec.Agent) ([]plait.Role, error)
}

// Admitted is what a run gets besides its agent.
type Admitted struct {
	// Workspace is relative to the worker's directory.
	Workspace string
	session.Place
	NewSession bool
	// Redacted means that the run starts out with a mark that may stand for a secret.
	Redacted bool
	// Unreachable is for the [protocol.Run] of a top run.
	Unreachable []string
	// Replay runs one task at a time, and takes decisions from Script.
	Replay bool
	Script []plait.Decision
	// Date, if set, stands for the day on which the run began.
	Date string
}

// Call is one call of a tool.
type Call struct {
	Agent *spec.Agent
	Run   protocol.Run
	// ID is the workflow id.
	ID, Step  string
	Tool      spec.Tool
	Arguments json.RawMessage
	// Undo is set for an undo. If that reverts a file, Tool is the one that changed it, and is not to be called.
	Undo *protocol.UndoCall
}

// Keeper looks after what outlives a run: sessions, file changes and blobs.
type Keeper interface {
	// Hook runs an agent's hook, and returns a warning if it fails.
	Hook(ctx context.Context, agent *spec.Agent, workspace string, event protocol.HookEvent) string
	// Await asks again for the session of a run that is in line.
	Await(ctx context.Context, name string, run session.Holder, arrived time.Time) (session.Place, error)
	// Remember adds a turn to a session. Without one, it removes a session that the run made.
	Remember(ctx context.Context, name, id string, turn *plait.Turn) error
	Session(ctx context.Context, input protocol.SessionInput) (plait.Session, error)
	// Note records how the write behind an undo stands. With a claimant, it does so only
	// if nobody else has claimed the undo, and otherwise returns what is on record.
	Note(ctx context.Context, of protocol.UndoCall, deed protocol.Deed, claimant string) (_ protocol.Deed, noted bool, _ error)
	Rollback(ctx context.Context, input protocol.RollbackInput) (protocol.RollbackOutput, error)
	Queue() plait.Queue
	// Agents has the name, description, context and output schema of each agent that may run.
	Agents(context.Context, struct{}) ([]plait.Agent, error)
	Prune(ctx context.Context, input protocol.PruneInput) (plait.Pruned, error)
}

// Temporal is how an activity reaches its workflow while it runs.
type Temporal interface {
	// Signal sends progress to the activity's workflow.
	Signal(ctx context.Context, progress protocol.Progress) error
	// Heartbeat shows that the activity is alive, and ends ctx if it should stop.
	// Only nil means that the server has heard it, and still wants the activity.
	Heartbeat(ctx context.Context) error
}

// Setup is all that the activities depend on.
type Setup struct {
	World    World
	Temporal Temporal
	Store    *resolve.Store
	// Secrets is for messages that belong to no admitted run.
	Secrets *secret.Redactor
	Log     *zap.Logger
	// HeartbeatTimeout is for the runs that are admitted here.
	HeartbeatTimeout time.Duration
	// Observer may be nil.
	Observer *telemetry.Observer
	// Indexed reports whether an activity's namespace has the search attributes. It may be nil.
	Indexed func(ctx context.Context) bool
	// Keeper and Freeze are nil in a replay, which keeps nothing. Freeze returns
	// a finished run's recording.
	Keeper Keeper
	Freeze func(ctx context.Context, id string) ([]byte, error)
	// Source reads the ended run that a fork starts from. heir is the fork's id, unless
	// it can send nothing. A refusal is a *plait.Error.
	Source func(ctx context.Context, id, heir string) (*fork.Source, error)
	// Recap asks another run what it has done. It is nil where there are no others.
	Recap func(ctx context.Context, id string) (protocol.Recap, error)
}
