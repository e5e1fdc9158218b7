// Package workflows drives a run durably. It is deterministic, does no I/O and
// calls activities by name.
//
// Use package worker to run these workflows and package starter to start them.
// [Register] is for Temporal's WorkflowReplayer and test environment.
//
// # Words
//
//   - A round is one plan, its tasks, and the joiner's verdict on them.
//   - A draft is a plan that is still streaming. Its reads may run, and it may be dropped.
//   - A task is one numbered line of a plan.
//   - A call is one use of a model or a tool: the planner's, the joiner's, a task's, or
//     that of one element of a loop. Its name, such as task-3.1, is its step.
//   - An attempt is one try at a call.
//   - A deed is a write that ran or may have. It falls when it must not stand, and its undo is a call too.
//   - A precedent is a write of a fork's source. A call that is the same inherits it.
//   - A chore is an activity of Plait's own, such as storing a value.
//
// # Owners
//
// The pure machines in internal/engine decide: schedule, rounds, asks, review,
// undos, budget, retry and fork. The types here carry that out, and each owns its part of the
// state. One uses only those above it.
//
//	scope       what was admitted, the coroutines, the journal, and how the run ends
//	pace        Temporal's limits on a workflow task and on a history
//	inbox       signals as they arrive, and those that were ignored
//	chores      Plait's own activities
//	calls       the open calls and their attempts
//	bookkeeper  the writes that ran or may have: here, in sub-agents and in a fork's source
//	tasks       each task's arguments and result, and the writes that a simulation lists
//	reviews     the one ask for all of a round's writes
//	people      the calls that wait for a person
//	scales      ask_if, and the totals that it reads
//	pager       the waiting hook
//	loans       the limits that a run shares with its sub-agents
//	subAgents   child runs
//	foreign     activities on other people's workers
//	undoer      what it takes to undo each write, and the undos themselves
//	dispatcher  starts the tasks that may start, each in its tool's way
//	planner     the planner's and the joiner's calls
//	commands    what people send
//	uplink      what a sub-agent tells its parent
//	view        the result, for queries and the Web UI
//	run         admission, the main loop, continue-as-new, the unwinding and the close
//
// An owner's exported fields are carried over continue-as-new.
package workflows
