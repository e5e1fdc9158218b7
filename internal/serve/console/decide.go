package console

import (
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/starter"
)

// errUnconfirmed marks a decision that was sent, and neither taken nor refused.
var errUnconfirmed = errors.New("the run did not answer")

// decide takes a form. It counts only if the ask is still exactly the one that the
// form showed; the ask's id, which the run checks, covers the moment after that.
func (v *visit) decide() error {
	if err := v.r.ParseForm(); err != nil {
		v.trouble(http.StatusBadRequest, "The form cannot be read", "Nothing was sent. It may be too large: plait approve takes longer edits.")
		return nil
	}
	result, err := v.look()
	if err != nil {
		return err
	}
	f := v.postedForm(result)
	if f == nil {
		return v.tooLate(result)
	}
	if err := v.caller.Need(f.right(), "this decision"); err != nil {
		return err
	}
	if f.fill(v.r.PostForm); f.Problem != "" {
		return v.renderRun(http.StatusUnprocessableEntity, result, nil, f)
	} else if f.unseen {
		return v.renderRun(http.StatusOK, result, nil, f)
	}
	if f.Kind == plait.AskRetry {
		err = v.runs.Retry(v.r.Context(), result.RequestID, f.retry())
	} else {
		err = v.runs.Answer(v.r.Context(), result.RequestID, f.answer())
	}
	switch {
	case err == nil:
		http.Redirect(v.w, v.r, RunLink(result.RequestID)+"&decided="+url.QueryEscape(f.Step), http.StatusSeeOther)
		return nil
	case errors.Is(err, starter.ErrRefused):
		return v.refused(f, err)
	case errors.Is(err, access.ErrForbidden) || errors.Is(err, starter.ErrNotFound):
		return err
	default:
		return errors.Join(errUnconfirmed, err)
	}
}

// postedForm is the form of the open ask that the visitor saw, or nil.
func (v *visit) postedForm(result plait.Result) *form {
	i := slices.IndexFunc(result.Waiting, func(ask plait.Ask) bool { return ask.Step == v.r.PostForm.Get("step") })
	if i < 0 || seal(result, result.Waiting[i]) != v.r.PostForm.Get("seal") {
		return nil
	}
	return newForm(result, result.Waiting[i], v.caller)
}

// refused tells losing a race from a decision that can be mended.
func (v *visit) refused(f *form, refusal error) error {
	result, err := v.look()
	if err != nil {
		return err
	}
	if v.postedForm(result) == nil {
		return v.tooLate(result)
	}
	f.Problem = sentence(refusal, starter.ErrRefused)
	return v.renderRun(http.StatusUnprocessableEntity, result, nil, f)
}

func (v *visit) tooLate(result plait.Result) error {
	step := v.r.PostForm.Get("step")
	told := note{"warning", "Your decision was not applied: this had been decided already", decided(result, step)}
	switch {
	case slices.ContainsFunc(result.Waiting, func(ask plait.Ask) bool { return ask.Step == step }):
		told.Title = "Your decision was not applied: this step now asks something else"
		told.Lines = append(told.Lines, "Read it again below.")
	case told.Lines == nil:
		told.Title = "Your decision was not applied: this no longer waits"
	}
	return v.renderRun(http.StatusConflict, result, &told, nil)
}
