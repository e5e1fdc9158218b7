// Package recording turns a finished run into one JSON document ([Freezer]),
// and plays that document back as the world of a new run ([Player]).
package recording

import (
	"encoding/json"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/fork"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/runtime/world"
)

// SchemaVersion is the format that this Plait writes. Users keep recordings for
// years, so every earlier format must go on replaying.
const SchemaVersion = 2

// Recording is all that a run got from outside.
type Recording struct {
	SchemaVersion int           `json:"schema_version"`
	RequestID     string        `json:"request_id"`
	Request       plait.Request `json:"request"`
	Outcome       Outcome       `json:"outcome"`
	// Date is the day that the run's prompts gave as today.
	Date string `json:"date,omitempty"`
	// Turns are the session's earlier questions and answers.
	Turns     []plait.Turn     `json:"turns,omitempty"`
	Responses []Response       `json:"responses"`
	Tools     []Tool           `json:"tools"`
	Decisions []plait.Decision `json:"decisions,omitempty"`
	// Held lists the steps that needed a person, of tools whose ask_if reads totals.
	// Those depend on the order in which calls began, which a replay does not keep.
	Held []string `json:"held,omitempty"`
	// Refused has the calls that were not made for want of a person's approval.
	Refused []Refusal `json:"refused,omitempty"`
	// SubAgents are by the step that called them.
	SubAgents map[string]*Recording `json:"sub_agents,omitempty"`
	// Source is what a fork started from.
	Source *fork.Source `json:"source,omitempty"`
	// SystemPrompts hold the start that all of a channel's prompts share.
	SystemPrompts map[plait.Role]string `json:"system_prompts,omitempty"`
	// Agent is absent only for a sub-agent that was rejected.
	Agent *spec.Agent `json:"agent,omitempty"`
	// Redacted means that a call was not sent because it would have carried the mark of a secret.
	Redacted bool `json:"redacted,omitempty"`
}

// Outcome is how the recorded run ended.
type Outcome struct {
	Status      plait.Status `json:"status"`
	FailureCode plait.Code   `json:"failure_code,omitempty"`
	Message     string       `json:"message,omitempty"`
	FinalAnswer string       `json:"final_answer,omitempty"`
}

// abrupt reports whether the run may have ended with work in flight, so that
// which calls it made is a matter of timing.
func (o Outcome) abrupt() bool {
	switch o.FailureCode {
	case plait.CodeTaskFailed, plait.CodeTokenLimitExceeded, plait.CodeStorageFailed, plait.CodeInternalError, plait.CodeRunTimeout, plait.CodeCancelled,
		plait.CodeTaskLimitExceeded, plait.CodeCostLimitExceeded:
		return true
	default:
		return false
	}
}

func (o Outcome) cause() plait.Error { return plait.Error{Code: o.FailureCode, Message: o.Message} }

// Response is one attempt on a model.
type Response struct {
	Step    string     `json:"step"`
	Channel plait.Role `json:"channel"`
	Model   string     `json:"model,omitempty"`
	// Messages follow the channel's system prompt. A replay goes by the hash
	// alone, and reads them only to show what changed.
	Messages       []plait.Message `json:"messages"`
	PromptSHA256   string          `json:"prompt_sha256"`
	Response       string          `json:"response"`
	ResponseSHA256 string          `json:"response_sha256"`
	Tokens         *plait.Tokens   `json:"tokens,omitempty"`
	Error          *Fault          `json:"error,omitempty"`
}

func (r *Recording) prompt(response Response) prompt.Prompt {
	return prompt.Prompt{System: r.SystemPrompts[response.Channel], Messages: response.Messages}
}

// Tool is a tool that the run called.
type Tool struct {
	Name  string `json:"name"`
	Cases []Case `json:"cases"`
}

// Case is one attempt on a tool. It has an Output or an Error.
type Case struct {
	Step      string          `json:"step"`
	Arguments json.RawMessage `json:"arguments"`
	// Planned is what the plan asked for, where a person gave other arguments.
	Planned json.RawMessage `json:"planned,omitempty"`
	Output  json.RawMessage `json:"output,omitempty"`
	// Aside and Wraps are those of a tool.Result.
	Aside string `json:"aside,omitempty"`
	Wraps string `json:"wraps,omitempty"`
	Error *Fault `json:"error,omitempty"`
}

// Refusal is a call that was denied, or that nobody could be asked about.
type Refusal struct {
	Step      string          `json:"step"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Code      plait.Code      `json:"code"`
	Message   string          `json:"message"`
	// Dropped says that a review left it out, which holds up no later write.
	Dropped bool `json:"dropped,omitempty"`
}

// Fault is a failed attempt, in the words that the run had for it. A replay
// repeats those, so it does not depend on how today's Plait would put it.
type Fault struct {
	Reason     plait.Reason  `json:"reason"`
	Code       plait.Code    `json:"code,omitempty"`
	Message    string        `json:"message,omitempty"`
	NotSent    bool          `json:"not_sent,omitempty"`
	RetryAfter time.Duration `json:"retry_after_ns,omitempty"`
	Failure    plait.Failure `json:"failure"`
	// CutOff marks a write that was under way when its run was stopped.
	CutOff bool `json:"cut_off,omitempty"`
}

func cutOffFault() *Fault {
	return &Fault{Reason: plait.ReasonTransient, Code: plait.CodeOutcomeUnknown, CutOff: true, Failure: plait.Failure{Kind: plait.KindWorkerLost}}
}

func (f *Fault) repeat(reply string) error {
	return &world.Recorded{
		Reason: f.Reason, Failure: f.Failure, RetryAfter: f.RetryAfter, NotSent: f.NotSent, Code: f.Code, Message: f.Message, Reply: reply,
	}
}
