package host

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/model/provider"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/sys/workspace"
)

// Admit implements world.World.
func (h *Host) Admit(ctx context.Context, claim world.Claim) (world.Admitted, error) {
	admitted, err := h.admit(ctx, claim)
	if err != nil {
		err = h.leave(ctx, claim, err)
	}
	return admitted, err
}

// admit makes the cheap checks first, and claims the session, the only thing that a run holds, last.
func (h *Host) admit(ctx context.Context, claim world.Claim) (world.Admitted, error) {
	var admitted world.Admitted
	dir, err := workspace.Resolve(h.config.Dir, claim.Request.Workspace)
	if err != nil {
		return admitted, err
	}
	if admitted.Workspace, err = filepath.Rel(h.config.Dir, dir); err != nil {
		return admitted, err
	}
	admitted.Workspace = filepath.ToSlash(admitted.Workspace)
	file, err := h.claimed(claim, dir)
	if err != nil {
		return admitted, err
	}
	lease := lease{Host: h, claim: claim, agent: file.Agent.Name, workspace: admitted.Workspace}
	if claim.Request.Model, err = lease.model(ctx); err != nil {
		return admitted, err
	}
	agent, redacted, err := h.build(ctx, claim, file, dir)
	if err != nil {
		return admitted, err
	}
	roles, err := claim.Prepare(agent)
	if err == nil {
		err = h.checkModels(agent, roles)
	}
	if err == nil {
		if h.enrol(ctx); claim.Parent == nil {
			admitted.Unreachable = h.surveyAdmitted(ctx, agent, admitted.Workspace).models()
		}
		admitted.Place, admitted.NewSession, err = lease.take(ctx, agent, claim.Request.Model)
	}
	admitted.Redacted = redacted
	return admitted, err
}

// member is a sub-agent as the top run was admitted with it. It is nil for the
// top run itself, and under one that the first release admitted.
func member(claim world.Claim) *spec.Member {
	if claim.Above == nil {
		return nil
	}
	return claim.Above.Wiring.Team.Find(1, claim.Request.Agent)
}

// claimed is the file that a claim may run.
func (h *Host) claimed(claim world.Claim, dir string) (*agentfile.File, error) {
	if m := member(claim); m != nil {
		return &agentfile.File{Agent: m.Agent, Digest: m.Digest}, nil
	}
	file, err := h.Load(claim.Request.Agent, dir)
	if err != nil {
		return nil, err
	}
	if pin := claim.Request.Pins.SpecDigest; pin != "" && pin != file.Digest {
		return nil, spec.Errorf(plait.CodeSpecChanged, "the agent's spec_digest is now %s; test it, then update the pin", file.Digest)
	}
	_, err = h.Confirmed(file)
	return file, err
}

// build makes the agent that a claim would run, and reports whether its tools show a mark in place of a secret.
func (h *Host) build(ctx context.Context, claim world.Claim, file *agentfile.File, dir string) (_ *spec.Agent, redacted bool, _ error) {
	request, model, depth := claim.Request, provider.DefaultModel(h.getenv), 0
	if parent := claim.Parent; parent != nil && parent.Model != "" {
		model = parent.Model
	}
	agent, err := spec.Build(file.Agent, request, model)
	if err != nil {
		return nil, false, err
	}
	agent.Digest, agent.Prompts = file.Digest, prompt.Templates
	agent.Wiring.Name = cmp.Or(request.Agent, file.Agent.Name)
	if parent := claim.Parent; parent != nil {
		agent.Controls, depth = parent.Narrow(agent.Controls), parent.Depth
	}
	if request.Plan == "" && request.Fork == nil {
		if err := h.checkModels(agent, []plait.Role{plait.RolePlanner, plait.RoleJoiner}); err != nil {
			return nil, false, err
		}
	}
	var catalog spec.Member
	var team spec.Team
	if m := member(claim); m != nil {
		catalog, team = *m, claim.Above.Wiring.Team.Under(m)
		agent.Wiring.Team = team
	} else if catalog, err = h.catalog(ctx, file, dir, depth, &team); err != nil {
		return nil, false, err
	} else if claim.Parent == nil {
		agent.Wiring.Team = team
	}
	agent.Tools, agent.Guides, agent.Fingerprint = catalog.Tools, catalog.Guides, catalog.Fingerprint
	if claim.Above != nil {
		agent.Inherit(claim.Above.Guards)
		agent.InheritPrices(claim.Above)
	} else if err := agent.Lead(team); err != nil {
		return nil, false, file.Locate(err)
	}
	agent.Wiring.Kin = map[string]spec.Wiring{}
	for _, m := range team {
		agent.Wiring.Kin[m.Digest] = spec.Wire(m.Agent)
	}
	named := cmp.Or(request.Model, file.Agent.Model, file.Agent.Planner.Model)
	if above := claim.Above; above != nil {
		maps.Copy(agent.Wiring.Kin, above.Cast())
		agent.Wiring.Defaulted = named == "" && above.Wiring.Defaulted
	} else {
		agent.Wiring.Defaulted = named == "" && h.getenv("PLAIT_MODEL") == ""
	}
	if pin := request.Pins.EnvironmentFingerprint; pin != "" && pin != agent.Fingerprint {
		return nil, false, spec.Errorf(plait.CodeEnvironmentChanged, "the agent's environment_fingerprint is now %s; test it, then update the pin", agent.Fingerprint)
	}
	if warning := agent.Unvouched(); warning != "" {
		agent.Warnings = []string{warning}
	}
	agent.Warnings = append(agent.Warnings, catalog.Warnings...)
	if err := agent.CheckControls(); err != nil || claim.Above != nil {
		return agent, catalog.Redacted, err
	}
	return agent, catalog.Redacted, agent.CheckPrices(team, h.reportsCost)
}

// Inspect is the agent that a plain request would get, or why it would be rejected.
// A missing model or key is returned apart, as the file itself may be fine.
func (h *Host) Inspect(ctx context.Context, file *agentfile.File) (agent *spec.Agent, models, err error) {
	agent, _, err = h.build(ctx, world.Claim{Request: plait.Request{Plan: "join()"}}, file, h.config.Dir)
	if err != nil {
		return nil, nil, err
	}
	return agent, h.checkModels(agent, []plait.Role{plait.RolePlanner, plait.RoleJoiner, plait.RoleLLM}), nil
}
