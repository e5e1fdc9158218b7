package protocol

import "errors"

// Version is how the workflow behaves. A run keeps the one that it began with,
// through every history and in its sub-agents, and new behaviour hangs on
// version >= a name below. A new name goes last.
//
// A change needs a version if it can alter the commands that an old history gives
// or the events in its journal. A field that is added to the carried state or to
// the result can, since their sizes decide whether they are stored.
type Version int

// The versions.
const (
	// VersionFirst is that of the first release, whose histories record none.
	VersionFirst Version = iota
	// VersionSharedRest has large calls wait for room on one timer, where each had its own.
	VersionSharedRest
	// VersionRounds keeps the rounds of tasks and calls in the carried state and the result.
	VersionRounds
	// VersionLoans has sub-agents borrow their tasks, tokens and concurrency.
	VersionLoans
	// VersionSteady keeps continue-as-new from waiting for slow calls, and a paused worker from using up a call's retries.
	VersionSteady
	// VersionConversation lets the planner answer and the joiner plan, where they have one model.
	VersionConversation
	// VersionWrites keeps a book of writes, which later rounds and parents go by.
	VersionWrites
	// VersionTrust records who decided and when, tells hooks more, and can review and undo a round's writes.
	VersionTrust
	// VersionServe is for applications: answers that stream, runs that can be found, chat and cost.
	VersionServe
	// VersionSystems simulates and forks, and spares a cluster that bills for heartbeats.
	VersionSystems

	LatestVersion Version = iota - 1
)

// ErrNewer is wrapped by an error about data that a newer Plait wrote. It never
// fails a run: the work waits for a worker that can do it.
var ErrNewer = errors.New("it needs a newer Plait")

// NewerType marks the application error of a chore that met [ErrNewer].
const NewerType = "NeedsNewerWorker"
