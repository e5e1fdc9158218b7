package plait

// Code says why a request was rejected, or a run or task failed.
type Code string

// Rejections. A rejected request spends nothing and holds nothing.
const (
	CodeInvalidRequest     Code = "invalid_request"
	CodeRequestConflict    Code = "request_conflict"
	CodeAgentNotFound      Code = "agent_not_found"
	CodeAgentInvalid       Code = "agent_invalid"
	CodeNotConfirmed       Code = "not_confirmed"
	CodeSpecChanged        Code = "spec_changed"
	CodeEnvironmentChanged Code = "environment_changed"
	CodeToolPolicyDenied   Code = "tool_policy_denied"
	CodeEngineNotReady     Code = "engine_not_ready"
	CodeEngineBusy         Code = "engine_busy"
	CodeSessionInUse       Code = "session_in_use"
	CodeSessionChanged     Code = "session_changed"
	CodeSessionNotFound    Code = "session_not_found"
	CodeWorkspaceLocked    Code = "workspace_locked"
	CodeWorkingDirMissing  Code = "working_dir_missing"
)

// Codes of both rejections and failed runs.
const (
	CodePlanInvalid   Code = "plan_invalid"
	CodeStorageFailed Code = "storage_failed"
	CodeCancelled     Code = "cancelled"
	CodeInternalError Code = "internal_error"
)

// Failed runs. A failed task may also carry one of these.
const (
	CodeModelFailed         Code = "model_failed"
	CodeAttemptsExhausted   Code = "attempts_exhausted"
	CodeTaskFailed          Code = "task_failed"
	CodeTokenLimitExceeded  Code = "token_limit_exceeded"
	CodeCostLimitExceeded   Code = "cost_limit_exceeded"
	CodeRunTimeout          Code = "run_timeout"
	CodeEmptyExecutablePlan Code = "empty_executable_plan"
	CodeTaskLimitExceeded   Code = "task_limit_exceeded"
	CodeOutputInvalid       Code = "output_invalid"
	CodeReplanLimitExceeded Code = "replan_limit_exceeded"
)

// Failed tasks.
const (
	CodeToolError        Code = "tool_error"
	CodeInvalidArguments Code = "invalid_arguments"
	CodeOutcomeUnknown   Code = "outcome_unknown"
	CodeDuplicateWrite   Code = "duplicate_write"
	CodeResultTooLarge   Code = "result_too_large"
	CodeApprovalRequired Code = "approval_required"
	CodeNotInteractive   Code = "not_interactive"
	CodeDenied           Code = "denied"
)

// Replays that left their recording.
const (
	CodeModelPromptMismatch  Code = "model_prompt_mismatch"
	CodeModelReplayExhausted Code = "model_replay_exhausted"
	CodeModelReplayUnused    Code = "model_replay_unused"
	CodeToolReplayMiss       Code = "tool_replay_miss"
	CodeWritesDiffer         Code = "writes_differ"
	CodeRecordingInvalid     Code = "recording_invalid"
)

// Refusals of the one-line frozen protocol.
const (
	CodeSchemaInvalid      Code = "schema_invalid"
	CodeRequestTooLarge    Code = "request_too_large"
	CodeRequestIDMismatch  Code = "request_id_mismatch"
	CodeIdentityMismatch   Code = "identity_mismatch"
	CodeDependencyMismatch Code = "dependency_mismatch"
)

// Error is a refusal or failure with a code and a message that says what to do.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }
