package httpserve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/starter"
)

type runRequest struct {
	ID string `json:"id,omitempty"`
	plait.Request
}

func (s *server) start(w http.ResponseWriter, r *http.Request, runs access.Runs) error {
	if err := runs.Need(access.Run, "starting a run"); err != nil {
		return err
	}
	asked, wait, err := parseStart(r)
	if err != nil {
		reply(w, http.StatusBadRequest, protocol.Rejected(asked.ID, spec.Coded(err, plait.CodeInvalidRequest)))
		return nil
	}
	id := cmp.Or(asked.ID, starter.NewID())
	w.Header().Set(idHeader, url.PathEscape(id))
	asked.Stream = true
	started, err := runs.Start(r.Context(), id, asked.Request)
	if err != nil {
		return err
	}
	result, status := started.Result, http.StatusCreated
	if started.Repeat {
		status = http.StatusOK
	}
	switch {
	case result.Status.Done():
	case wait:
		if result, err = salvaged(started.Follower.Wait(r.Context(), id)); err != nil {
			return err
		}
	case started.Repeat:
		ctx, cancel := context.WithTimeout(r.Context(), access.AdmissionWait)
		defer cancel()
		if latest, err := salvaged(started.Follower.Status(ctx, id)); err == nil { // with no worker, the acceptance will do
			result = latest
		}
	}
	if result.Status == plait.StatusRejected {
		status = rejectionStatus(result.FailureCode)
	} else {
		w.Header().Set("Location", "/v1/runs/"+url.PathEscape(id))
	}
	reply(w, status, runs.Veil(result))
	return nil
}

func (s *server) previewFork(w http.ResponseWriter, r *http.Request, runs access.Runs) error {
	if err := runs.Need(access.Run, "forking a run"); err != nil {
		return err
	}
	var preview plait.ForkPreview
	asked, _, err := parseStart(r)
	if err == nil {
		preview, err = runs.PreviewFork(r.Context(), asked.Request)
	}
	if refusal, refused := errors.AsType[*plait.Error](err); refused {
		return &problem{rejectionStatus(refusal.Code), refusal.Code, refusal.Message}
	} else if err == nil {
		reply(w, http.StatusOK, preview)
	}
	return err
}

// idHeader names the run also where the answer is an error. OpenAI's clients show it.
const idHeader = "X-Request-Id"

func parseStart(r *http.Request) (asked runRequest, wait bool, err error) {
	query, err := parameters(r, "wait")
	if err != nil {
		return asked, false, err
	}
	if wait, err = strconv.ParseBool(cmp.Or(query.Get("wait"), strconv.FormatBool(query.Has("wait")))); err != nil {
		return asked, false, invalid("wait must be true or false")
	}
	var fields map[string]json.RawMessage
	if err := decode(r, &fields); err != nil {
		return asked, false, err
	}
	// An empty id is most likely an unset variable, and a new one would let a retry run twice.
	if id := string(fields["id"]); id != "" && id != "null" && (json.Unmarshal(fields["id"], &asked.ID) != nil || asked.ID == "" || len(asked.ID) > 200) {
		return runRequest{}, false, invalid(`"id" must be a string of 1 to 200 bytes, or be left out`)
	}
	delete(fields, "id")
	asked.Request, err = spec.ParseRequest(jsonx.Must(fields))
	return asked, wait, err
}

// parameters refuses what it would otherwise drop, since a misspelt filter would choose every run.
func parameters(r *http.Request, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, invalid("the query is malformed: %.100s", err.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return nil, invalid("unknown parameter %.50q; this route takes %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		} else if len(query[name]) > 1 {
			return nil, invalid("the parameter %s is given twice", name)
		}
	}
	return query, nil
}

// salvaged keeps a result that lacks only a damaged value. It is marked as truncated.
func salvaged(result plait.Result, err error) (plait.Result, error) {
	if _, damaged := errors.AsType[*plait.Error](err); damaged && result.Status != "" {
		result.Warnings = append(result.Warnings, "a stored value is missing or damaged; `plait status` says which")
		return result, nil
	}
	return result, err
}

func (s *server) list(w http.ResponseWriter, r *http.Request, runs access.Runs) error {
	query, err := parameters(r, "agent", "status", "session", "since", "limit", "after")
	if err != nil {
		return err
	}
	for _, name := range []string{"agent", "session"} {
		if query.Has(name) && query.Get(name) == "" { // most likely an unset variable, which must not list everyone's runs
			return invalid("the parameter %s is empty; give a name, or leave it out to list every %[1]s's runs", name)
		}
	}
	filter := starter.Filter{Status: plait.Status(query.Get("status")), Session: query.Get("session"), After: query.Get("after")}
	if agent := query.Get("agent"); agent != "" {
		filter.Agents = []string{agent}
	}
	since := query.Get("since")
	if strings.Contains(since, "T") { // in a query, the plus of an offset reads as a space
		since = strings.Replace(since, " ", "+", 1)
	}
	if filter.Since, err = starter.ParseSince(since, time.Now().UTC()); err != nil {
		return err
	}
	if filter.Limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), "20")); err != nil || filter.Limit < 1 || filter.Limit > 1000 {
		return invalid("limit must be a number from 1 to 1000")
	}
	ctx, cancel := context.WithTimeout(r.Context(), temporalWait)
	defer cancel()
	page, err := runs.Find(ctx, filter)
	if err == nil {
		reply(w, http.StatusOK, page)
	}
	return err
}

func (s *server) show(w http.ResponseWriter, r *http.Request, runs access.Runs) error {
	if _, err := parameters(r); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), 2*temporalWait) // a large result comes in many pages
	defer cancel()
	reader, err := runs.Reader(ctx, r.PathValue("id"))
	if err != nil {
		return err
	}
	result, err := salvaged(reader.Status(ctx, r.PathValue("id")))
	if err == nil {
		reply(w, http.StatusOK, runs.Veil(result))
	}
	return err
}

// receipt shows nothing of the run, as steering does not need the right to read.
type receipt struct {
	RequestID string `json:"request_id"`
}

func steer[Signal any](send func(access.Runs, context.Context, string, Signal) error) handler {
	return func(_ *server, w http.ResponseWriter, r *http.Request, runs access.Runs) error {
		var signal Signal
		if _, err := parameters(r); err != nil {
			return err
		}
		if err := decode(r, &signal); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(r.Context(), temporalWait)
		defer cancel()
		err := send(runs, ctx, r.PathValue("id"), signal)
		if err == nil {
			reply(w, http.StatusOK, receipt{r.PathValue("id")})
		}
		return err
	}
}
