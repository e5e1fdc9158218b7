package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/starter"
)

// glance is how long the inbox waits for workers to say what their runs ask.
const glance = 2 * time.Second

// row is a run in a list.
type row struct {
	starter.Listing
	Age, Took string
	// Kind and Asks sum up what it waits for, if its worker has said.
	Kind, Asks string
}

type listing struct {
	Rows []row
	// Query is the filter as it was typed, and Problem what is wrong with it.
	Query           url.Values
	Problem         string
	Filtered, Later bool
	Next            string
	Statuses        []plait.Status
}

func (v *visit) inbox() error {
	l, err := v.find(starter.Filter{Status: starter.StatusWaiting}, nil)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(v.r.Context(), glance)
	defer cancel()
	var looks sync.WaitGroup
	for i := range l.Rows {
		looks.Go(func() {
			if result, err := v.runs.Look(ctx, l.Rows[i].RequestID, starter.Detail{}); err == nil && len(result.Waiting) > 0 {
				l.Rows[i].Kind, l.Rows[i].Asks = gist(result.Waiting)
			}
		})
	}
	looks.Wait()
	title := "Waiting"
	if len(l.Rows) > 0 {
		title = fmt.Sprintf("(%d) Waiting", len(l.Rows))
	}
	return v.renderList("inbox", title, l)
}

func (v *visit) list() error {
	query := v.r.URL.Query()
	filter := starter.Filter{Status: plait.Status(query.Get("status")), Session: strings.TrimSpace(query.Get("session"))}
	if agent := strings.TrimSpace(query.Get("agent")); agent != "" {
		filter.Agents = []string{agent}
	}
	var err error
	filter.Since, err = starter.ParseSince(strings.TrimSpace(query.Get("since")), v.now().UTC())
	l, err := v.find(filter, err)
	if err != nil {
		return err
	}
	l.Filtered = len(filter.Agents)+len(filter.Status)+len(filter.Session) > 0 || !filter.Since.IsZero()
	l.Statuses = []plait.Status{
		starter.StatusWaiting, plait.StatusRunning, plait.StatusOK, plait.StatusError, plait.StatusRejected, plait.StatusCancelled, plait.StatusAdmitting,
	}
	return v.renderList("runs", "Runs", l)
}

// find reads a page. A mistake in the filter, such as misread, is the page's to show.
func (v *visit) find(filter starter.Filter, misread error) (listing, error) {
	l := listing{Query: v.r.URL.Query()}
	filter.After, filter.Top = l.Query.Get("after"), true
	if err := cmp.Or(misread, filter.Check()); err != nil {
		l.Problem = sentence(err, starter.ErrBadFilter)
		return l, nil
	}
	page, err := v.runs.Find(v.r.Context(), filter)
	for _, run := range page.Runs {
		r := row{Listing: run, Age: outline.Ago(v.now().Sub(run.StartedAt))}
		if !run.EndedAt.IsZero() {
			r.Took = outline.Duration(run.EndedAt.Sub(run.StartedAt))
		}
		l.Rows = append(l.Rows, r)
	}
	if l.Later = filter.After != ""; page.Next != "" {
		next := v.r.URL.Query()
		next.Set("after", page.Next)
		l.Next = "?" + next.Encode()
	}
	return l, err
}

func (v *visit) renderList(name, title string, l listing) error {
	if l.Problem != "" {
		return v.render(http.StatusBadRequest, name, frame{Title: title, Tab: name, Page: l})
	}
	return v.render(http.StatusOK, name, frame{Title: title, Tab: name, Live: v.r.URL.RequestURI(), Page: l})
}

var kinds = map[plait.AskKind]string{plait.AskApproval: "Approval", plait.AskChanges: "Review", plait.AskQuestion: "Question", plait.AskRetry: "Failure"}

// gist sums up a run's asks by the first.
func gist(asks []plait.Ask) (kind, about string) {
	switch ask := asks[0]; ask.Kind {
	case plait.AskApproval:
		about = outline.Signature(&plait.Task{ToolName: ask.Tool, Arguments: ask.Arguments}, 160)
	case plait.AskChanges:
		if about = outline.Changes(ask.Changes); ask.MoreChanges > 0 {
			about = outline.Count(len(ask.Changes)+ask.MoreChanges, "change")
		}
	default:
		about = ask.Prompt
	}
	if about = text.Line(about, 160); len(asks) > 1 {
		about += ", and " + outline.Count(len(asks)-1, "more ask")
	}
	return kinds[asks[0].Kind], about
}

// sentence is an error's message, less that of the kind of error that it is.
func sentence(err, kind error) string {
	message := err.Error()
	if errors.Is(err, kind) {
		message = strings.TrimPrefix(message, kind.Error()+": ")
	}
	return text.Line(strings.TrimSuffix(message, "."), 2000) + "."
}
