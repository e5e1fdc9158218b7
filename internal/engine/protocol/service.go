package protocol

import "time"

// WorkflowService runs one of the activities below for a client, which needs
// only Temporal to reach a worker's state. It takes the activity's name and input.
const WorkflowService = "PlaitService"

// The activities that clients may ask for, besides [ActivityLoad].
const (
	ActivityRollback = "PlaitRollback"
	ActivitySession  = "PlaitSession"
	ActivityQueue    = "PlaitQueue"
	ActivityAgents   = "PlaitAgents"
	ActivityFreeze   = "PlaitFreeze"
	ActivityPrune    = "PlaitPrune"
)

// ErrorType marks an application error whose details are a plait.Error.
const ErrorType = "PlaitError"

// RollbackInput previews or applies a rollback.
type RollbackInput struct {
	ID    string `json:"id"`
	Run   Run    `json:"run"`
	Apply bool   `json:"apply,omitempty"`
}

// The operations on a session.
const (
	SessionShow   = "show"
	SessionDelete = "delete"
	SessionModel  = "model"
)

// SessionInput is an operation on a session.
type SessionInput struct {
	Op    string `json:"op"`
	Name  string `json:"name"`
	Model string `json:"model,omitempty"`
}

// FreezeInput asks for a run's recording. The activity returns it as a [Value].
type FreezeInput struct {
	ID string `json:"id"`
}

// PruneInput removes what no retained run needs.
type PruneInput struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// ServiceTimeout bounds a service activity.
const ServiceTimeout = 10 * time.Minute

// RefusedType marks the application error of an Update that cannot apply.
const RefusedType = "Refused"
