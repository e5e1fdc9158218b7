package starter

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// StatusWaiting is for a [Filter]: the running runs that need a person. No result has it.
const StatusWaiting plait.Status = protocol.Waiting

// Filter chooses the runs of [Client.Find]. A field that is empty chooses all.
type Filter struct {
	// Agents are names, of which a run must have one.
	Agents []string
	// Status is a run's status, or [StatusWaiting]. A run that waits is not found as running.
	Status  plait.Status
	Session string
	// Since is the earliest start.
	Since time.Time
	// Top leaves out the runs of sub-agents.
	Top bool
	// Limit is the most runs on a page. The default is 20, and no page has over 1,000.
	Limit int
	// After is the Next of the page before, which had the same filter.
	After string
}

// executions has Temporal's own statuses for each of Plait's. They also hold
// for a run that has no attributes, or was ended before it could set them.
var executions = map[plait.Status]string{
	plait.StatusAdmitting: "= 'Running'",
	plait.StatusRunning:   "= 'Running'",
	StatusWaiting:         "= 'Running'",
	plait.StatusOK:        "= 'Completed'",
	plait.StatusError:     "IN ('Failed', 'TimedOut')",
	plait.StatusRejected:  "= 'Failed'",
	plait.StatusCancelled: "IN ('Canceled', 'Terminated')",
	"":                    "!= 'ContinuedAsNew'",
}

// Check returns an [ErrBadFilter] if no run could be looked for with f.
func (f Filter) Check() error {
	if _, known := executions[f.Status]; !known {
		return fmt.Errorf("%w: the status %.50q is not one of admitting, running, waiting, ok, error, rejected and cancelled", ErrBadFilter, f.Status)
	}
	_, err := decodeCursor(f.After)
	return err
}

// query narrows the runs in Temporal, and matches has the last word. A run
// without attributes passes, since only its history can tell.
func (f Filter) query(indexed bool) string {
	query := "WorkflowType = '" + plait.WorkflowType + "' AND ExecutionStatus " + executions[f.Status]
	if f.Since.Unix() > 0 {
		query += " AND StartTime >= '" + f.Since.UTC().Format(time.RFC3339) + "'"
	}
	var terms []string
	among := func(attribute string, names ...string) {
		keywords := make([]string, len(names))
		for i, name := range names {
			keywords[i] = protocol.Keyword(name)
		}
		terms = append(terms, attribute+" IN ('"+strings.Join(keywords, "', '")+"')")
	}
	if len(f.Agents) > 0 {
		among(protocol.AttributeAgent, f.Agents...)
	}
	if f.Session != "" {
		among(protocol.AttributeSession, f.Session)
	}
	switch f.Status {
	case plait.StatusAdmitting, plait.StatusRunning, StatusWaiting, plait.StatusRejected:
		among(protocol.AttributeStatus, string(f.Status))
	case plait.StatusError: // the first two for a run that timed out
		among(protocol.AttributeStatus, string(plait.StatusRunning), protocol.Waiting, string(f.Status))
	}
	if !indexed || len(terms) == 0 {
		return query
	}
	return query + " AND (" + protocol.AttributeStatus + " IS NULL OR (" + strings.Join(terms, " AND ") + "))"
}

func (f Filter) matches(run Listing) bool {
	return (f.Status == "" || f.Status == run.Standing()) && f.covers(run)
}

// covers is matches, whatever the status.
func (f Filter) covers(run Listing) bool {
	return (len(f.Agents) == 0 || slices.Contains(f.Agents, run.Agent)) && (f.Session == "" || f.Session == run.Session) && !run.StartedAt.Before(f.Since)
}

// ParseSince reads a [Filter]'s Since: an age such as 90m, 24h or 7d, a date in
// now's zone, or an RFC 3339 time. Empty text is the zero time.
func ParseSince(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if since, err := time.ParseInLocation(layout, text, now.Location()); err == nil && since.UTC().Year() <= 9999 {
			return since, nil
		}
	}
	return time.Time{}, fmt.Errorf("%w: since %.50q is not an age such as 24h or 7d, a date such as 2026-01-31, or an RFC 3339 time", ErrBadFilter, text)
}

// encodeCursor adds a checksum to Temporal's token, which Temporal would take for its own fault if damaged.
func encodeCursor(token []byte) string {
	if len(token) == 0 {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(token)), token...))
}

func decodeCursor(cursor string) ([]byte, error) {
	raw, _ := base64.RawURLEncoding.DecodeString(cursor) // damage shows below
	token := raw[min(len(raw), crc32.Size):]
	if encodeCursor(token) != cursor {
		return nil, fmt.Errorf("%w: the cursor is not the next of an earlier page; start again without it", ErrBadFilter)
	}
	return token, nil
}
