package console

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/internal/view/outline"
)

// maxInputs keeps a form within what net/http reads of one.
const maxInputs = 2000

// form is one ask, as the visitor has filled it in so far.
type form struct {
	plait.Ask
	Link, Seal, Label, Title string
	// Yes and No label the buttons.
	Yes, No string
	Calls   []*call
	// Allowed says that the token may decide. Whole says that all of the ask is shown, without which it can only be refused.
	Allowed, Whole, Editable bool

	Reason, Reply, Problem string
	// Amended is the digest of the edits and drops, once the page shows their effect.
	Amended string

	proceed   bool
	amendment plait.Amendment
	// unseen says that the page that was posted did not show this amendment.
	unseen bool
}

// seal stands for all that a decision rests on. An ask's id alone would not: a reset run uses it again.
func seal(result plait.Result, ask plait.Ask) string {
	return digest(result.RequestID, result.Agent, result.Input, result.Context, result.Truncated, ask)
}

func newForm(result plait.Result, ask plait.Ask, caller access.Caller) *form {
	f := &form{Ask: ask, Link: RunLink(result.RequestID), Seal: seal(result, ask), Label: kinds[ask.Kind], Yes: "Approve", No: "Deny"}
	f.Allowed, f.Whole = caller.Has(f.right()), !result.Truncated && ask.MoreChanges == 0
	changes := ask.Changes
	if ask.Kind != plait.AskQuestion && len(ask.Arguments) > 0 {
		changes = []plait.Change{{Step: ask.Step, Tool: ask.Tool, Arguments: ask.Arguments, Bound: ask.Bound, Diff: ask.Diff}}
	}
	inputs := 0
	for i, change := range changes {
		c := newCall(i, change)
		f.Calls, f.Whole, inputs = append(f.Calls, c), f.Whole && c.Preview == "", inputs+len(c.Fields)
	}
	f.Editable = f.Allowed && f.Whole && inputs <= maxInputs
	switch f.Title = visible(ask.Prompt); ask.Kind {
	case plait.AskChanges:
		f.Title = "Send " + outline.Count(len(changes)+ask.MoreChanges, "change") + "?"
	case plait.AskQuestion:
		f.Yes, f.No = "Answer", ""
	case plait.AskRetry:
		f.Yes, f.No = "Retry", "Give up"
	}
	return f
}

func (f *form) right() access.Right {
	if f.Kind == plait.AskQuestion {
		return access.Run
	}
	return access.Approve
}

// Doubtful says that a retry may repeat a write.
func (f *form) Doubtful() bool {
	return f.Kind == plait.AskRetry && strings.HasPrefix(f.Prompt, string(plait.CodeOutcomeUnknown))
}

// Sent counts the calls that an approval would send.
func (f *form) Sent() int {
	return len(slices.DeleteFunc(slices.Clone(f.Calls), func(c *call) bool { return c.Left != "" }))
}

// fill reads a posted form. An amendment is sent only from a page that showed its effect.
func (f *form) fill(posted url.Values) {
	f.Reason, f.Reply, f.proceed = strings.TrimSpace(posted.Get("reason")), typed(posted.Get("reply")), posted.Get("do") == "yes"
	if choice, err := strconv.Atoi(posted.Get("choice")); err == nil && choice >= 0 && choice < len(f.Choices) {
		f.Reply = f.Choices[choice]
	}
	switch {
	case posted.Get("do") == "no" && f.No != "":
	case !f.proceed:
		f.Problem = "choose one of the buttons."
	case !f.Whole:
		f.Problem = "not all of this can be shown, so it cannot go ahead from here."
	case f.Kind == plait.AskQuestion && strings.TrimSpace(f.Reply) == "":
		f.Problem = "give an answer."
	default:
		if f.amend(posted); f.amended() && f.Problem == "" {
			f.Amended = digest(f.amendment)
		}
		f.unseen = f.Amended != posted.Get("amended")
	}
}

func (f *form) amend(posted url.Values) {
	a, dropped := &f.amendment, map[string]bool{}
	for _, step := range posted["drop"] {
		dropped[step] = f.Kind == plait.AskChanges
	}
	for _, c := range f.Calls {
		if c.Dropped = dropped[c.Step]; c.Dropped {
			a.Drop = append(a.Drop, c.Step)
		}
	}
	left := outline.Left(f.Changes, a.Drop)
	for _, c := range f.Calls {
		edit, problem := c.edit(posted)
		switch c.Left = left[c.Step]; {
		case c.Left != "":
		case edit == nil:
			f.Problem = cmp.Or(f.Problem, problem)
		case f.Kind != plait.AskChanges:
			a.Arguments = edit
		case a.Edits == nil:
			a.Edits = map[string]json.RawMessage{c.Step: edit}
		default:
			a.Edits[c.Step] = edit
		}
	}
}

func (f *form) amended() bool {
	return len(f.amendment.Arguments)+len(f.amendment.Drop)+len(f.amendment.Edits) > 0
}

func (f *form) answer() plait.AnswerSignal {
	signal := plait.AnswerSignal{Step: f.Step, AskID: f.AskID}
	if f.Kind == plait.AskQuestion {
		signal.Answer = &f.Reply
		return signal
	}
	if signal.Approve, signal.Reason = &f.proceed, f.Reason; f.amended() {
		signal.Amendment = &f.amendment
	}
	return signal
}

func (f *form) retry() plait.RetrySignal {
	return plait.RetrySignal{Step: f.Step, ExpectedFailedAttempt: f.FailedAttempt, Arguments: f.amendment.Arguments, Skip: !f.proceed}
}

// typed is text as it was typed: a browser sends each line's end as CRLF.
func typed(posted string) string { return strings.ReplaceAll(posted, "\r\n", "\n") }
