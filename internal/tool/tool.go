// Package tool is the interface between Plait and a kind of tool.
//
// A kind is a package below this one and a line in package kinds. From the
// [Source] values that it reads out of an agent's text, Plait works out what
// needs confirming, which variables are secrets, what the digests cover and
// what a replay can stand in for. Package tooltest holds a [Caller] to its duties.
package tool

import (
	"context"
	"encoding/json"

	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/store/undo"
	"github.com/plait-run/plait/internal/tool/oauth"
)

// Kind is one way for an agent to get tools.
type Kind interface {
	// Name marks the kind's tools in stored agents, so it never changes.
	Name() spec.Kind
	// Sources reads an agent's text, in a fixed order. It must be safe on a file
	// that nobody has confirmed.
	Sources(agent plait.Agent) []Source
	// Open readies the kind for a worker, and starts nothing.
	Open(worker Worker) (Driver, error)
}

// External is a Kind whose tools live outside the worker's own program.
type External interface {
	// Remove takes the kind's sources out of an agent, for a test that fakes them.
	Remove(agent *plait.Agent)
}

// Driver is a kind on one worker. It is safe for concurrent use. If it is an
// io.Closer, the worker closes it.
type Driver interface {
	// List says what one of the kind's sources offers now.
	List(ctx context.Context, scope Scope, source Source) (Listing, error)
}

// Caller is a Driver whose tools the worker calls. The workflow runs the others.
type Caller interface {
	// Call has the errors of [plait.Tool]. A *plait.Error fails the task with its code.
	// A call that ran but has no usable result fails with [TooLarge] or [ErrUnreadable].
	Call(ctx context.Context, call Call) (Result, error)
}

// Editor is a Caller with tools that change the workspace's files.
type Editor interface {
	// Tracks reports whether a tool records its changes for rollback.
	Tracks(t spec.Tool) bool
	// Preview is a diff of the change that a call would make, or "".
	Preview(call Call) string
}

// Worker is what a worker lends to every kind.
type Worker struct {
	// Dir is the project directory.
	Dir string
	// Forbidden is the directories that no file tool may enter.
	Forbidden []string
	// Tools are the program's own.
	Tools []plait.Tool
	Undo  *undo.Log
	// Keyring has the OAuth tokens of the worker's user.
	Keyring *oauth.Keyring
	Log     *zap.Logger
}

// Scope is the agent that a driver works for.
type Scope struct {
	// Agent is as written. In a call, it has only what [spec.Wire] keeps.
	// Its Name is the one to give a command, which may be a path.
	Agent plait.Agent
	// Environ is the environment for a command, without secrets.
	Environ []string
	// Expand replaces the variables in a value from Agent.
	Expand func(value string) (string, error)
	// Read returns one of a source's Files as it was confirmed, and its hash. It is nil in a call.
	Read func(name string) (data []byte, hash string, err error)
	// Below finds a sub-agent and lists its tools. It is nil in a call, and at the greatest depth.
	Below func(ctx context.Context, name string) (plait.Agent, []spec.Tool, error)
}

// Listing is what a source offers.
type Listing struct {
	Offers []spec.Offer
	// Withheld is the tools that the source describes and Plait cannot call.
	Withheld []plait.ToolSpec
	// Instructions is the source's own advice on using its tools.
	Instructions string
	// Warnings are whole sentences that name the source.
	Warnings []string
}

// Call is one call of a tool.
type Call struct {
	Scope
	Tool      spec.Tool
	Arguments json.RawMessage
	// Run is the run that calls, and has its workspace.
	Run undo.Run
}

// Result is a tool's answer.
type Result struct {
	Value json.RawMessage
	// Aside is text that came beside structured content, for the joiner.
	Aside string
	// Wraps names the one field of Value, if that field merely wraps the answer.
	Wraps string
}

// Lack is the error of a worker that is missing a key, variable, login or tool which
// another may have. Nothing was sent, and the work is tried again at no cost.
type Lack struct{ Err error }

func (l *Lack) Error() string { return l.Err.Error() }

func (l *Lack) Unwrap() error { return l.Err }
