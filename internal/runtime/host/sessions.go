package host

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/store/session"
)

// lease is a run's claim on its session, if it names one.
type lease struct {
	*Host
	claim            world.Claim
	agent, workspace string
}

func (l lease) holder() session.Holder {
	return session.Holder{ID: l.claim.ID, Execution: l.claim.Execution}
}

// model is the model that overrides the agent's: the request's or the session's.
func (l lease) model(ctx context.Context) (string, error) {
	request := l.claim.Request
	if request.Session == "" {
		return request.Model, nil
	}
	record, err := l.sessions.Read(ctx, request.Session)
	if err != nil || record == nil {
		return request.Model, resolve.Trouble(err)
	}
	if err = l.check(record); err == nil && l.rejects() { // before any tool server is started
		_, err = l.place(ctx, record)
	}
	if err != nil || !record.Pinned {
		return request.Model, err
	}
	return record.Model, nil
}

func (l lease) check(record *session.Record) error {
	switch model := l.claim.Request.Model; {
	case record.Agent != l.agent:
		return spec.Errorf(plait.CodeSpecChanged, "session %q belongs to agent %s; use that agent or another session", record.Name, record.Agent)
	case record.Workspace != l.workspace:
		return spec.Errorf(plait.CodeWorkspaceLocked, "session %q belongs to workspace %q; use that workspace or another session", record.Name, record.Workspace)
	case model != "" && model != record.Model:
		return spec.Errorf(plait.CodeSessionChanged, "session %q uses model %s; change that between runs with `plait session model`", record.Name, record.Model)
	default:
		return nil
	}
}

func (l lease) ifBusy() plait.IfBusy {
	if l.claim.Request.Simulate { // it holds nothing, so it is in nobody's way
		return plait.IfBusyProceed
	}
	return l.claim.Request.IfBusy
}

func (l lease) rejects() bool {
	return l.ifBusy() != plait.IfBusyWait && l.ifBusy() != plait.IfBusyProceed
}

func (l lease) place(ctx context.Context, record *session.Record) (session.Place, error) {
	place, err := record.Claim(l.seatClaim(ctx, l.holder(), l.claim.Started, l.ifBusy()))
	if place.Behind != "" && l.rejects() {
		err = spec.Errorf(plait.CodeSessionInUse, "session %q is in use by run %s; wait for that run, cancel it, or set if_busy to wait or proceed", record.Name, place.Behind)
	}
	return place, err
}

func (h *Host) seatClaim(ctx context.Context, run session.Holder, arrived time.Time, ifBusy plait.IfBusy) session.Claim {
	return session.Claim{Holder: run, IfBusy: ifBusy, Arrived: arrived, Now: time.Now(), IsOpen: func(other session.Holder) (bool, error) {
		return h.config.Runs.IsOpen(ctx, other.ID, other.Execution)
	}}
}

// update changes a session. change may be called again, even on its own result.
func (h *Host) update(ctx context.Context, name string, change func(*session.Record) (*session.Record, error)) error {
	return resolve.Trouble(h.sessions.Update(ctx, name, change))
}

// Await implements world.Keeper.
func (h *Host) Await(ctx context.Context, name string, run session.Holder, arrived time.Time) (place session.Place, _ error) {
	err := h.update(ctx, name, func(record *session.Record) (_ *session.Record, err error) {
		if record == nil {
			return nil, spec.Errorf(plait.CodeStorageFailed, "session %q was removed while the run waited for it; send the request again with a new id", name)
		}
		place, err = record.Claim(h.seatClaim(ctx, run, arrived, plait.IfBusyWait))
		return record, err
	})
	return place, err
}

// users fills in the runs that are open in a session.
func (h *Host) users(ctx context.Context, record *session.Record) error {
	for _, seat := range record.Seats {
		switch open, err := h.config.Runs.IsOpen(ctx, seat.ID, seat.Execution); {
		case err != nil:
			return err
		case open && seat.Waits():
			record.Queued = append(record.Queued, seat.ID)
		case open:
			record.InUseBy = cmp.Or(record.InUseBy, seat.ID)
		}
	}
	return nil
}

// take claims the session, making it if need be. override is what model returned.
func (l lease) take(ctx context.Context, agent *spec.Agent, override string) (place session.Place, founded bool, err error) {
	name := l.claim.Request.Session
	if name == "" {
		return place, false, nil
	}
	values, err := agent.Supply(l.claim.Request.Context.All())
	if err != nil {
		return place, false, err
	}
	claim := func(record *session.Record) (*session.Record, error) {
		if record == nil {
			record = &session.Record{Source: l.claim.Request.Agent, Pinned: override != "", Founder: l.holder()}
			record.Name, record.Agent, record.Workspace = name, l.agent, l.workspace
		} else if err := l.check(record); err != nil {
			return nil, err
		} else if record.Pinned && record.Model != override {
			return nil, spec.Errorf(plait.CodeSessionChanged, "the model of session %q changed during admission; send the request again with a new id", name)
		}
		if changed := record.Keep(values); changed != "" {
			return nil, spec.Errorf(plait.CodeSessionChanged, "session %q began with another context value for %s; use another session", name, changed)
		}
		var err error
		place, err = l.place(ctx, record)
		record.Model, founded = agent.Planner.Model, record.Unused(l.claim.ID)
		return record, err
	}
	if !l.claim.Request.Simulate {
		err = l.update(ctx, name, claim)
		return place, founded, err
	}
	// A simulated run reads its session and leaves no trace, or a later turn would be told of writes that never were.
	record, err := l.sessions.Read(ctx, name)
	if err != nil {
		return place, false, resolve.Trouble(err)
	}
	_, err = claim(record)
	return place, false, err
}

// Remember implements world.Keeper.
func (h *Host) Remember(ctx context.Context, name, id string, turn *plait.Turn) error {
	return h.update(ctx, name, func(record *session.Record) (*session.Record, error) {
		switch {
		case record == nil:
		case turn != nil:
			record.Remember(*turn)
		case record.Unused(id):
			return nil, nil
		}
		return record, nil
	})
}

// Session implements world.Keeper.
func (h *Host) Session(ctx context.Context, input protocol.SessionInput) (plait.Session, error) {
	if input.Op == protocol.SessionDelete {
		if deleted, err := h.sessions.DeleteDamaged(ctx, input.Name); deleted || err != nil {
			return plait.Session{Name: input.Name, Turns: []plait.Turn{}, Warning: "the session's file was damaged, so no session_end hook was run"}, resolve.Trouble(err)
		}
	}
	var found session.Record
	err := h.update(ctx, input.Name, func(record *session.Record) (*session.Record, error) {
		if record == nil {
			return nil, spec.Errorf(plait.CodeSessionNotFound, "there is no session %q; the first run that names a session makes it", input.Name)
		}
		found = *record
		if err := h.users(ctx, &found); err != nil {
			return nil, err
		}
		switch user := cmp.Or(append([]string{found.InUseBy}, found.Queued...)...); {
		case user != "" && input.Op != protocol.SessionShow:
			return nil, spec.Errorf(plait.CodeSessionInUse, "session %q is in use by run %s; wait for that run, or cancel it", record.Name, user)
		case input.Op == protocol.SessionModel:
			if err := h.checkSessionModel(record, input.Model); err != nil {
				return nil, err
			}
			record.Model, record.Pinned, found.Model = input.Model, true, input.Model
		}
		if input.Op == protocol.SessionDelete {
			return nil, nil
		}
		return record, nil
	})
	if err == nil && input.Op == protocol.SessionDelete {
		found.Warning = h.endSession(ctx, found)
	}
	found.Turns = append([]plait.Turn{}, found.Turns...)
	return found.Session, err
}

// sessionAgent is a session's agent as its file stands now.
func (h *Host) sessionAgent(record session.Record) (agent *spec.Agent, confirmed, err error) {
	file, err := h.Load(record.Source, filepath.Join(h.config.Dir, record.Workspace))
	if err != nil {
		return nil, nil, err
	}
	if agent, err = spec.Build(file.Agent, plait.Request{}, ""); err != nil {
		return nil, nil, err
	}
	agent.Digest = file.Digest
	_, confirmed = h.Confirmed(file)
	return agent, confirmed, nil
}

func (h *Host) checkSessionModel(record *session.Record, model string) error {
	if err := spec.CheckModel(model); err != nil {
		return spec.Errorf(plait.CodeInvalidRequest, "%v", err)
	}
	agent, _, err := h.sessionAgent(*record)
	if err == nil {
		_, _, err = h.Model(agent, model)
	}
	return err
}

// endSession runs the session_end hook, if today's file has one and is confirmed.
func (h *Host) endSession(ctx context.Context, record session.Record) string {
	agent, confirmed, err := h.sessionAgent(record)
	if err == nil && len(agent.Wiring.Hooks.SessionEnd) == 0 {
		return ""
	}
	if err == nil {
		err = confirmed
	}
	if err != nil {
		return "no session_end hook was run: " + spec.Coded(err, "").Message
	}
	return h.Hook(ctx, agent, record.Workspace, protocol.HookEvent{Event: protocol.HookSessionEnd, Agent: record.Agent, Session: record.Name})
}
