package host

import (
	"context"
	"path/filepath"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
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
	record, err := l.sessions.Read(request.Session)
	if err != nil || record == nil {
		return request.Model, err
	}
	if err := l.check(ctx, record); err != nil || !record.Pinned {
		return request.Model, err
	}
	return record.Model, nil
}

func (l lease) check(ctx context.Context, record *session.Record) error {
	switch model := l.claim.Request.Model; {
	case record.Agent != l.agent:
		return spec.Errorf(plait.CodeSpecChanged, "session %q belongs to agent %s; use that agent or another session", record.Name, record.Agent)
	case record.Workspace != l.workspace:
		return spec.Errorf(plait.CodeWorkspaceLocked, "session %q belongs to workspace %q; use that workspace or another session", record.Name, record.Workspace)
	case model != "" && model != record.Model:
		return spec.Errorf(plait.CodeSessionChanged, "session %q uses model %s; change that between runs with `plait session model`", record.Name, record.Model)
	case record.Holder == l.holder():
		return nil
	default:
		return l.checkFree(ctx, record)
	}
}

func (h *Host) checkFree(ctx context.Context, record *session.Record) error {
	open, err := h.config.Runs.IsOpen(ctx, record.Holder.ID, record.Holder.Execution)
	if open {
		return spec.Errorf(plait.CodeSessionInUse, "session %q is in use by run %s; wait for that run, or cancel it", record.Name, record.Holder.ID)
	}
	return err
}

// take claims the session, making it if need be. override is what model returned.
func (l lease) take(ctx context.Context, agent *spec.Agent, override string) (turns []plait.Turn, founded bool, err error) {
	name := l.claim.Request.Session
	if name == "" {
		return nil, false, nil
	}
	values, err := agent.Supply(l.claim.Request.Context.All())
	if err != nil {
		return nil, false, err
	}
	err = l.sessions.Update(ctx, name, func(record *session.Record) (*session.Record, error) {
		if record == nil {
			record = &session.Record{Source: l.claim.Request.Agent, Pinned: override != "", Founder: l.holder()}
			record.Name, record.Agent, record.Workspace = name, l.agent, l.workspace
		} else if err := l.check(ctx, record); err != nil {
			return nil, err
		} else if record.Pinned && record.Model != override {
			return nil, spec.Errorf(plait.CodeSessionChanged, "the model of session %q changed during admission; send the request again with a new id", name)
		}
		if changed := record.Keep(values); changed != "" {
			return nil, spec.Errorf(plait.CodeSessionChanged, "session %q began with another context value for %s; use another session", name, changed)
		}
		record.Model, turns = agent.Planner.Model, record.Claim(l.holder())
		founded = record.Unused()
		return record, nil
	})
	return turns, founded, err
}

// Remember implements world.Keeper.
func (h *Host) Remember(ctx context.Context, name, id string, turn *plait.Turn) error {
	return h.sessions.Update(ctx, name, func(record *session.Record) (*session.Record, error) {
		switch {
		case record == nil || record.Holder.ID != id:
		case turn != nil:
			record.Remember(*turn)
		case record.Unused():
			return nil, nil
		}
		return record, nil
	})
}

// Session implements world.Keeper.
func (h *Host) Session(ctx context.Context, input protocol.SessionInput) (plait.Session, error) {
	if input.Op == protocol.SessionDelete {
		if deleted, err := h.sessions.DeleteDamaged(ctx, input.Name); deleted || err != nil {
			return plait.Session{Name: input.Name, Turns: []plait.Turn{}, Warning: "the session's file was damaged, so no session_end hook was run"}, err
		}
	}
	var found session.Record
	err := h.sessions.Update(ctx, input.Name, func(record *session.Record) (*session.Record, error) {
		if record == nil {
			return nil, spec.Errorf(plait.CodeSessionNotFound, "there is no session %q; the first run that names a session makes it", input.Name)
		}
		inUse := h.checkFree(ctx, record)
		switch {
		case inUse != nil && (input.Op != protocol.SessionShow || spec.Coded(inUse, "").Code != plait.CodeSessionInUse):
			return nil, inUse
		case input.Op == protocol.SessionModel:
			if err := h.checkSessionModel(record, input.Model); err != nil {
				return nil, err
			}
			record.Model, record.Pinned = input.Model, true
		}
		if found = *record; inUse != nil {
			found.InUseBy = record.Holder.ID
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
