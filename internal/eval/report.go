package eval

import (
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/budget"
	"github.com/plait-run/plait/internal/engine/match"
	"github.com/plait-run/plait/internal/eval/dataset"
	"github.com/plait-run/plait/internal/eval/score"
	"github.com/plait-run/plait/internal/view/outline"
)

// Verdict is how a row went.
type Verdict string

// The verdicts.
const (
	Correct Verdict = "correct"
	Wrong   Verdict = "wrong"
	Failed  Verdict = "failed" // the run gave no answer
)

// Outcome is one row and its run.
type Outcome struct {
	dataset.Row
	RunID       string     `json:"request_id"`
	Verdict     Verdict    `json:"verdict"`
	Answer      string     `json:"answer"`
	FailureCode plait.Code `json:"failure_code,omitempty"`
	Message     string     `json:"message,omitempty"`
	// Differences are those of the run's writes from the row's.
	Differences []match.Difference `json:"write_differences,omitempty"`
	// Unapproved counts the calls that failed for want of approval, which make the row wrong.
	Unapproved int `json:"approval_required,omitempty"`
	// Latency runs from the start of the first call to the end of the last.
	Latency time.Duration `json:"latency_ns"`
	// Stalled means that Latency includes a time when the run had no worker.
	Stalled bool        `json:"stalled,omitempty"`
	Usage   plait.Usage `json:"usage"`
	Replans int         `json:"replans"`
	Repairs int         `json:"repairs"`
	// Resumed means that an earlier command started the run.
	Resumed bool `json:"resumed"`

	// answered marks a right answer, and wordy a wrong one that contains the right one.
	answered, wordy bool
}

// answerBytes bounds what a report keeps of each answer. The run has the rest.
const answerBytes = 4096

func judge(row dataset.Row, result plait.Result, did conduct, rule score.Rule) Outcome {
	answer := result.FinalAnswer
	if len(result.Output) > 0 {
		answer = jsonx.Text(result.Output)
	}
	o := Outcome{
		Row: row, RunID: result.RequestID, Answer: text.Clip(answer, answerBytes), FailureCode: result.FailureCode, Message: result.Message,
		Latency: outline.Of(result, time.Time{}).Elapsed(), Stalled: stalled(result), Usage: result.Usage, Replans: result.Replans,
	}
	for _, call := range result.Calls {
		for i, attempt := range call.Attempts {
			// A repair prompt is also sent again after a transport failure, which is no new repair.
			if attempt.Variant == plait.VariantRepair && i > 0 && call.Attempts[i-1].Reason == plait.ReasonOutputInvalid {
				o.Repairs++
			}
		}
	}
	if did.unread != nil {
		o.FailureCode, o.Message = did.unread.Code, "its writes cannot be read: "+did.unread.Message
	}
	if o.Verdict, o.Unapproved = Failed, did.unapproved; result.Status != plait.StatusOK || did.unread != nil {
		return o
	}
	if row.Writes != nil {
		o.Differences = match.Compare(row.Writes, did.writes, match.Named)
	}
	switch o.Verdict, o.answered = Wrong, len(row.Expected) == 0 || rule.Correct(answer, row.Expected); {
	case len(o.Differences) > 0 || o.Unapproved > 0:
	case o.answered:
		o.Verdict = Correct
	default:
		rule.Match = score.Contains
		o.wordy = rule.Correct(answer, row.Expected)
	}
	return o
}

// Report is a finished evaluation.
type Report struct {
	SchemaVersion int        `json:"schema_version"`
	ID            string     `json:"eval_id"`
	Dataset       string     `json:"dataset"`
	Agent         string     `json:"agent"`
	Model         string     `json:"model,omitempty"`
	SpecDigest    string     `json:"spec_digest,omitempty"`
	Rule          score.Rule `json:"scoring"`
	Simulated     bool       `json:"simulated,omitempty"`

	// Accuracy is Correct over Total, so a failed run counts against it.
	Accuracy float64 `json:"accuracy"`
	Total    int     `json:"total"`
	Correct  int     `json:"correct"`
	Wrong    int     `json:"wrong"`
	Failed   int     `json:"failed"`
	Resumed  int     `json:"resumed"`
	// WritesChecked counts the answered rows that have writes, and WritesWrong those whose run made others.
	WritesChecked int `json:"writes_checked,omitempty"`
	WritesWrong   int `json:"writes_wrong,omitempty"`
	// Unapproved counts the calls that failed for want of approval.
	Unapproved int `json:"approval_required"`

	Latency Latency     `json:"latency"`
	Usage   plait.Usage `json:"usage"`
	Replans int         `json:"replans"`
	Repairs int         `json:"repairs"`

	// Skipped holds the dataset's bad rows, which are no part of Total.
	Skipped []*dataset.Problem `json:"skipped,omitempty"`
	Rows    []Outcome          `json:"rows"`
}

func (s *session) report() *Report {
	r := &Report{
		SchemaVersion: 1, ID: s.ID, Agent: s.Request.Agent, Model: s.Request.Model, SpecDigest: s.digest,
		Rule: s.Rule, Simulated: s.Request.Simulate, Total: len(s.outcomes), Rows: s.outcomes,
	}
	var times []time.Duration
	for _, o := range s.outcomes {
		r.add(o)
		if o.Verdict != Failed && !o.Stalled {
			times = append(times, o.Latency)
		}
	}
	r.Accuracy, r.Latency = float64(r.Correct)/float64(r.Total), percentiles(times)
	return r
}

func (r *Report) add(o Outcome) {
	switch o.Verdict {
	case Correct:
		r.Correct++
	case Wrong:
		r.Wrong++
	case Failed:
		r.Failed++
	}
	if o.Resumed {
		r.Resumed++
	}
	if o.Writes != nil && o.Verdict != Failed {
		r.WritesChecked++
		r.WritesWrong += min(len(o.Differences), 1)
	}
	r.Unapproved += o.Unapproved
	r.Replans += o.Replans
	r.Repairs += o.Repairs
	r.Usage = budget.Sum(r.Usage, o.Usage)
}
