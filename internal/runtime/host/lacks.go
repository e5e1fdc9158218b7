package host

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/model/provider"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/tool"
	"github.com/plait-run/plait/internal/tool/kinds"
)

// Lacks names a key, variable or Go tool that a run or one of its sub-agents was
// admitted with, and this host has not. It starts nothing.
func (h *Host) Lacks(ctx context.Context, agent *spec.Agent, run protocol.Run) error {
	s := h.surveyAdmitted(ctx, agent, run.Workspace)
	if run.Unreachable == nil { // it is not known which models the run had
		return s.first(s.models())
	}
	return s.first(run.Unreachable)
}

// leave turns a rejection into a [tool.Lack] if it is this worker's fault and not
// its decision: the run above was accepted elsewhere, or the worker only stands in.
func (h *Host) leave(ctx context.Context, claim world.Claim, rejection error) error {
	if claim.Parent == nil && !h.config.StandIn {
		return rejection
	}
	model, depth, excused := provider.DefaultModel(h.getenv), 0, []string(nil)
	if parent := claim.Parent; parent != nil {
		model, depth, excused = parent.Model, parent.Depth, parent.Run.Unreachable
	}
	s := &survey{host: h, workspace: filepath.Join(h.config.Dir, claim.Request.Workspace)}
	if member(claim) != nil {
		s.team, depth = claim.Above.Wiring.Team, 1
	}
	switch code := spec.Coded(rejection, "").Code; code {
	case plait.CodeEngineNotReady, plait.CodeAgentInvalid, plait.CodeNotConfirmed:
		s.named(ctx, claim.Request, model, depth, "")
		if s.first(excused) != nil || s.unconfirmed && code == plait.CodeNotConfirmed {
			return &tool.Lack{Err: rejection}
		}
	}
	return rejection
}

// survey collects what a host is missing for an agent and all below it.
type survey struct {
	host      *Host
	workspace string
	// team, if there is one, stands in for the sub-agents' files.
	team spec.Team
	gaps []gap
	// unconfirmed means that an agent was never confirmed, so only a worker with --trust runs it.
	unconfirmed bool
}

type gap struct {
	err error
	// model is set if the gap keeps one from being called.
	model *string
}

func (h *Host) surveyAdmitted(ctx context.Context, agent *spec.Agent, workspace string) *survey {
	written := agent.Wiring.Written()
	for _, t := range agent.Tools { // the wiring leaves these out
		switch t.Policy.Kind {
		case spec.KindGo:
			written.GoTools = append(written.GoTools, t.Original)
		case spec.KindAgent:
			written.Agents = append(written.Agents, t.Original)
		}
	}
	s := &survey{host: h, workspace: filepath.Join(h.config.Dir, workspace), team: agent.Wiring.Team}
	s.built(ctx, agent, written, 0, "")
	return s
}

// first is the first gap that is not one of the excused models.
func (s *survey) first(excused []string) error {
	for _, gap := range s.gaps {
		if gap.model == nil || !slices.Contains(excused, *gap.model) {
			return gap.err
		}
	}
	return nil
}

// models lists those that cannot be called. It is never nil.
func (s *survey) models() []string {
	models := []string{}
	for _, gap := range s.gaps {
		if gap.model != nil && !slices.Contains(models, *gap.model) {
			models = append(models, *gap.model)
		}
	}
	return models
}

func (s *survey) add(whose string, err error, model *string) {
	if err != nil {
		s.gaps = append(s.gaps, gap{spec.Errorf(plait.CodeEngineNotReady, "%s%s", whose, spec.Coded(err, "").Message), model})
	}
}

// built surveys an agent at a depth. whose begins each message.
func (s *survey) built(ctx context.Context, agent *spec.Agent, written plait.Agent, depth int, whose string) {
	h := s.host
	for _, role := range []plait.Role{plait.RolePlanner, plait.RoleJoiner, plait.RoleLLM} {
		for _, model := range agent.Models(role) {
			_, _, err := h.Model(agent, model)
			s.add(whose, err, &model)
		}
	}
	for _, source := range kinds.Sources(written) {
		_, err := source.Expand(h.expand)
		s.add(whose+source.Noun+" "+source.Name+": ", err, nil)
		switch {
		case source.Kind == spec.KindGo:
			_, err := h.drivers[source.Kind].List(ctx, tool.Scope{}, source)
			s.add(whose, err, nil)
		case source.Kind == spec.KindAgent && depth < protocol.MaxAgentDepth:
			s.named(ctx, plait.Request{Agent: source.Name}, agent.Planner.Model, depth+1, "sub-agent "+source.Name+": ")
		}
	}
}

// named surveys an agent that is yet to be admitted.
func (s *survey) named(ctx context.Context, request plait.Request, model string, depth int, whose string) {
	m := s.team.Find(depth, request.Agent)
	if s.team == nil {
		m = s.read(request.Agent, whose)
	}
	if m == nil {
		return
	}
	if agent, err := spec.Build(m.Agent, request, model); err == nil {
		agent.Digest = m.Digest
		s.built(ctx, agent, m.Agent, depth, whose)
	}
}

// read loads an agent's file, or returns nil. A fault in the file is no gap.
func (s *survey) read(name, whose string) *spec.Member {
	h := s.host
	file, err := h.Load(name, s.workspace)
	if err != nil {
		if h.wantsVariable(name, s.workspace) {
			s.add(whose, err, nil)
		}
		return nil
	}
	if _, err := h.Confirmed(file); err != nil {
		record, _ := h.Ledger.Find(file) // an error here is not not_confirmed
		s.unconfirmed = s.unconfirmed || record == nil
	}
	return &spec.Member{Agent: file.Agent, Digest: file.Digest}
}

// wantsVariable reports whether an agent's file is refused over a variable that is not set.
func (h *Host) wantsVariable(name, workspace string) bool {
	var unset []string
	finder := h.Finder
	finder.Lookup = func(variable string) (string, bool) {
		value, set := h.lookup(variable)
		if !set {
			unset = append(unset, variable)
		}
		return value, set
	}
	_, err := finder.Load(name, workspace)
	return err != nil && slices.ContainsFunc(unset, func(variable string) bool { return strings.Contains(err.Error(), "variable "+variable) })
}
