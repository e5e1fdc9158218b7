package fork

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/spec"
)

func refusal(format string, args ...any) error {
	return spec.Errorf(plait.CodeInvalidRequest, format, args...)
}

// Carry completes a fork's request from its source's. Doing so again changes nothing.
//
// Whom a run is for cannot change, and what restricted it cannot be lifted. What let the
// source do more, such as approval: auto, was said of that run alone.
func (s *Source) Carry(r plait.Request) (plait.Request, error) {
	was := s.Request
	for _, field := range []struct {
		name    string
		differs bool
	}{
		{"agent", r.Agent != "" && r.Agent != was.Agent && r.Agent != s.Agent},
		{"input", r.Input != "" && r.Input != was.Input},
		{"workspace", r.Workspace != "" && r.Workspace != was.Workspace},
		{"context", len(r.Context.All()) > 0 && !bytes.Equal(jsonx.Must(r.Context), jsonx.Must(was.Context))},
	} {
		if field.differs {
			return r, refusal("a fork has the %[1]s of its source, and that of run %[2]s is another; leave %[1]q out", field.name, s.ID)
		}
	}
	r.Agent, r.Input, r.Workspace, r.Context, r.Model = was.Agent, was.Input, was.Workspace, was.Context, cmp.Or(r.Model, was.Model)

	lifts := func(was, now *bool) bool { return was != nil && *was && now != nil && !*now }
	for _, guard := range []struct {
		name   string
		lifted bool
	}{
		{"read_only", lifts(was.Controls.ReadOnly, r.Controls.ReadOnly)}, {"offline", lifts(was.Controls.Offline, r.Controls.Offline)},
		{"review", lifts(was.Controls.Review, r.Controls.Review)}, {"atomic", lifts(was.Controls.Atomic, r.Controls.Atomic)},
		{"approval: deny", was.Approval == plait.ApprovalDeny && cmp.Or(r.Approval, was.Approval) != was.Approval},
	} {
		if guard.lifted {
			return r, spec.Errorf(plait.CodeToolPolicyDenied, "the request of run %s set %s, which a fork cannot lift; start a new run", s.ID, guard.name)
		}
	}
	if was.Approval != plait.ApprovalAuto {
		r.Approval = cmp.Or(r.Approval, was.Approval)
	}
	var controls plait.Controls
	for _, layer := range []plait.Controls{was.Controls, r.Controls} { // each has only the fields that are set
		if err := json.Unmarshal(jsonx.Must(layer), &controls); err != nil {
			return r, fmt.Errorf("merging controls: %w", err)
		}
	}
	r.Controls = controls
	return r, nil
}
