package console

import (
	"net/http"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/internal/view/report"
	"github.com/plait-run/plait/starter"
)

// shownAsks is how many asks have a form on one page.
const shownAsks = 20

// note tells the visitor how their decision went. Its Kind is a class of the report's.
type note struct {
	Kind, Title string
	Lines       []string
}

type runPage struct {
	report.Parts
	Note  *note
	Forms []*form
	// More counts the asks that have no form yet.
	More int
	// Source is the run that this one is a fork of, and Forkable its own id if the visitor may fork it.
	Source, Forkable string
}

// look reads the visit's run, with all of each ask.
func (v *visit) look() (plait.Result, error) {
	detail := report.Detail
	detail.Asks = starter.All
	return v.runs.Look(v.r.Context(), v.r.URL.Query().Get("id"), detail)
}

func (v *visit) show() error {
	// The script sends a tag, so that a run that stands still costs no stored value.
	if tag := v.r.Header.Get("If-None-Match"); tag != "" {
		outlined, err := v.runs.Look(v.r.Context(), v.r.URL.Query().Get("id"), starter.Detail{})
		if err != nil {
			return err
		}
		if v.w.Header().Set("ETag", `"`+digest(outlined)+`"`); tag == v.w.Header().Get("ETag") {
			v.w.WriteHeader(http.StatusNotModified)
			return nil
		}
	}
	result, err := v.look()
	if err != nil {
		return err
	}
	var told *note
	step := v.r.URL.Query().Get("decided")
	if lines := decided(result, step); lines != nil {
		told = &note{"ok", lines[0], lines[1:]}
	} else if strings.Contains(step, "/") {
		told = &note{Kind: "ok", Title: "Your decision was passed to the sub-agent that asked"}
	}
	return v.renderRun(http.StatusOK, result, told, nil)
}

// renderRun shows a run. A form that is being filled in is shown alone.
func (v *visit) renderRun(status int, result plait.Result, told *note, filled *form) (err error) {
	page := runPage{Note: told, Source: result.ForkedFrom}
	if result.Status.Done() && result.Status != plait.StatusRejected && v.caller.Has(access.Run) {
		page.Forkable = result.RequestID
	}
	if page.Parts, err = report.PartsOf(result, v.now()); err != nil {
		return err
	}
	for _, ask := range result.Waiting[:min(len(result.Waiting), shownAsks)] {
		page.Forms = append(page.Forms, newForm(result, ask, v.caller))
	}
	if filled != nil {
		page.Forms = []*form{filled}
	}
	page.More = len(result.Waiting) - len(page.Forms)
	f := frame{Title: line(result.RequestID), Page: page}
	if !result.Status.Done() {
		f.Live = RunLink(result.RequestID)
	}
	return v.render(status, "run", f)
}

// decided tells the latest decision on a step, or is nil. A sub-agent keeps its own.
func decided(result plait.Result, step string) []string {
	for _, decision := range slices.Backward(result.Decisions) {
		if decision.Step == step {
			headline, details := outline.Decided(decision)
			return append([]string{headline}, details...)
		}
	}
	return nil
}

func digest(parts ...any) string { return jsonx.SHA256(jsonx.Must(parts))[:32] }
