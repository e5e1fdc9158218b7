// Package plait is the vocabulary that every part of Plait shares: what a run
// is asked ([Request]), what it reports ([Result]), the signals that steer it,
// and the [Tool] and [Model] interfaces that extend it.
//
// Plait runs an LLM agent as a durable plan on Temporal. A planner model writes
// a graph of tool calls, tasks start while the plan still streams, and a joiner
// model answers or plans further. Package worker runs agents, package
// starter starts and follows runs, and package testsuite tests them.
//
// Releases add fields, codes and states, and remove none. So write struct literals
// with field names, and give a switch over a code or a state a default case.
package plait

// Names that Temporal clients in any language use.
const (
	// WorkflowType is the workflow that runs an agent. Its input is a [Request]
	// and its result a [Result].
	WorkflowType = "AgentRun"
	// DefaultTaskQueue is where workers poll unless told otherwise.
	DefaultTaskQueue = "plait"
	// QueryStatus returns the [Result] so far.
	QueryStatus = "status"
)

// Limits that no setting lifts. A later release may raise them.
const (
	// MaxTextBytes bounds an input, a fixed plan, an agent file and one model reply.
	MaxTextBytes = 1 << 20
	// MaxDepth bounds nesting in a plan argument or a JSON input.
	MaxDepth = 64
	// MaxResultBytes bounds one tool result.
	MaxResultBytes = 32 << 20
	// MaxResultDepth bounds nesting in a tool result. A deeper one is kept as text.
	MaxResultDepth = 500
	// MaxTasks bounds the tasks of a run, loop elements included.
	MaxTasks = 10_000
	// MaxConcurrency keeps a run well under Temporal's 2,000 pending activities.
	MaxConcurrency = 1000
)
