package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/starter"
)

// forkPage is the form that forks a run, with the preview of what it holds.
type forkPage struct {
	Source, Input string
	Steps         []forkChoice
	// Amends says that the visitor may give arguments, and have writes resent.
	Amends bool

	From, Arguments, Resend string
	Simulate                bool

	Problem, Caution string
	Forecast         *outline.Forecast
	// ID is the fork's, so that a second press starts nothing. Seal stands for the request and its preview.
	ID, Seal string
}

type forkChoice struct{ Step, Label string }

// fork shows a preview, and starts the fork only if that is still what the posted page showed.
func (v *visit) fork() error {
	if err := v.r.ParseForm(); err != nil {
		v.trouble(http.StatusBadRequest, "The form cannot be read", "Nothing was started. It may be too large: plait fork takes longer arguments.")
		return nil
	}
	ctx, posted := v.r.Context(), v.r.PostForm
	source, err := v.runs.Look(ctx, v.r.URL.Query().Get("id"), starter.Detail{Request: 600, Steps: 600})
	if err != nil {
		return err
	}
	page := v.forkForm(source)
	starts := posted.Get("do") == "start"
	if begun, err := v.runs.Look(ctx, posted.Get("as"), starter.Detail{}); starts && err == nil && begun.ForkedFrom == source.RequestID {
		http.Redirect(v.w, v.r, RunLink(begun.RequestID), http.StatusSeeOther)
		return nil
	}
	request := page.request()
	preview, err := v.runs.PreviewFork(ctx, request)
	page.Seal = digest(page.From, page.Arguments, page.Resend, page.Simulate, preview)
	if err == nil && starts && page.Seal == posted.Get("seal") {
		var started access.Started
		if started, err = v.runs.Start(ctx, posted.Get("as"), request); started.Status == plait.StatusRejected {
			err = &plait.Error{Code: started.FailureCode, Message: started.Message}
		} else if started.Status != "" {
			http.Redirect(v.w, v.r, RunLink(posted.Get("as")), http.StatusSeeOther)
			return nil
		}
	}
	status := http.StatusOK
	if refusal, refused := errors.AsType[*plait.Error](err); refused {
		status, page.Problem = http.StatusUnprocessableEntity, refusal.Message
	} else if err != nil {
		return err
	} else if page.Forecast = new(outline.ForecastOf(preview, request)); starts {
		page.Caution = "Nothing was started, as this is not what the last page showed. Check it, then start."
	}
	return v.render(status, "fork", frame{Title: "Fork " + line(source.RequestID), Page: page})
}

// forkForm begins at the first step that failed, or else at the last join.
func (v *visit) forkForm(source plait.Result) *forkPage {
	posted := v.r.PostForm
	page := &forkPage{
		Source: source.RequestID, Input: source.Input, Amends: v.caller.Has(access.Approve), ID: starter.NewID(),
		From: v.r.Form.Get("from"), Arguments: strings.TrimSpace(posted.Get("arguments")), Resend: posted.Get("resend"), Simulate: posted.Has("simulate"),
	}
	offer := func(step, label string, failed bool) {
		if page.Steps = append(page.Steps, forkChoice{step, label}); failed && page.From == "" {
			page.From = step
		}
	}
	offer("plan-1", "plan again", false)
	for _, round := range outline.Of(source, v.now()).Rounds {
		if round.Number > 1 && round.Planner != nil {
			offer(round.Planner.Name, "plan again", round.Planner.State == plait.TaskFailed)
		}
		for _, step := range round.Tasks {
			offer(step.Name, string(step.State)+" · "+step.Signature(80), step.State == plait.TaskFailed)
			if step.IsLoop() {
				for _, failure := range step.Task.Loop.Failures {
					offer(fmt.Sprintf("%s.%d", step.Name, failure.Index+1), outline.Problem(failure.FailureCode, failure.Message, 80), true)
				}
			}
		}
		if len(round.Tasks) > 0 {
			offer(fmt.Sprint("join-", round.Number), "read the results again", false)
		}
	}
	if page.From == "" {
		page.From = page.Steps[len(page.Steps)-1].Step
	}
	return page
}

func (p *forkPage) request() plait.Request {
	fork := plait.Fork{Run: p.Source, From: p.From, Resend: strings.Fields(strings.ReplaceAll(p.Resend, ",", " "))}
	if p.Arguments != "" {
		fork.Arguments = json.RawMessage(p.Arguments)
	}
	return plait.Request{Fork: &fork, Simulate: p.Simulate, Interactive: true, Stream: true}
}
