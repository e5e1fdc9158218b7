package recording

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/tool/kinds"
)

// patience stands in for every clock on a recorded call. Whether that call
// timed out is in the recording, and a busy machine must not change it.
const patience = time.Hour

// agent is the agent that a claim replays with.
func (p *Player) agent(r *Recording, claim world.Claim) (agent *spec.Agent, err error) {
	switch {
	case claim.Parent != nil:
		agent, err = p.below(r.Agent, claim)
	case p.changes.Agent != nil:
		if agent, err = p.today(*p.changes.Agent, r.Agent, claim); err == nil {
			agent.Digest = p.changes.Digest
		}
	default:
		agent, err = recorded(r, claim.Request)
	}
	if err != nil {
		return nil, err
	}
	agent = agent.Public() // so that no hook runs, whatever a file says
	agent.Controls.TimeoutSeconds, agent.Tools = 0, slices.Clone(agent.Tools)
	for i := range agent.Tools {
		p.adapt(r, &agent.Tools[i])
	}
	if name := p.changes.ModelName; p.live() {
		agent.Model, agent.Planner.Model, agent.Joiner.Model, agent.Fallback = name, name, name, nil
		agent.Controls.Review = false // its steps are not those that were reviewed
		if p.changes.ExpectWrites && r.Outcome.FailureCode != plait.CodeTaskFailed {
			agent.Controls.FailFast = false // a read that was not recorded fails only here
		}
	} else {
		agent.Timeouts = plait.Timeouts{FirstEvent: patience, Idle: patience, Absolute: patience}
	}
	return agent, nil
}

// below is a sub-agent: today's if the replay is to test that, and else the recorded one.
func (p *Player) below(was *spec.Agent, claim world.Claim) (*spec.Agent, error) {
	if p.changes.SubAgent == nil {
		return was, nil
	}
	file, err := p.changes.SubAgent(claim.Request.Agent)
	if err == nil {
		return p.today(*file, was, claim)
	} else if spec.Coded(err, "").Code != plait.CodeAgentNotFound {
		return nil, &p.leave(spec.Coded(err, plait.CodeAgentInvalid).Code, "%s", spec.Coded(err, "").Message).Cause
	}
	p.warn("the sub-agent %s has no file, so the replay used the recorded one", claim.Request.Agent)
	return was, nil
}

func (p *Player) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(p.warnings, warning) {
		p.warnings = append(p.warnings, warning)
	}
}

// adapt makes a tool one that the recording can stand in for.
func (p *Player) adapt(r *Recording, tool *spec.Tool) {
	policy := &tool.Policy
	if policy.Kind == spec.KindActivity {
		policy.Kind = spec.KindGo
	}
	if policy.Kind != spec.KindLLM || !p.live() {
		policy.Timeout = patience
	}
	same := func(was spec.Tool) bool { return was.Name == tool.Name && was.AskIf == tool.AskIf }
	if !p.live() && policy.Tally != "" && slices.ContainsFunc(r.Agent.Tools, same) {
		tool.Held = new(append([]string{}, r.Held...))
	}
	// A live model numbers its steps as it likes, so approvals go by tool. Only
	// the calls that were allowed are on record.
	switch {
	case p.changes.ExpectWrites: // every call reaches the pool, which knows those that were refused
		policy.Waived, policy.Conditional, policy.Tally = true, false, ""
		if policy.Kind == spec.KindAgent && !r.called(*tool) {
			policy.Kind = spec.KindGo
		}
	case !p.live() || policy.Mode("") != plait.ApprovalAsk:
	case r.called(*tool):
		policy.Approval = ""
	case slices.ContainsFunc(r.Decisions, isDenial):
		policy.Approval = plait.ApprovalDeny
	}
}

func isApproval(d plait.Decision) bool {
	return d.Kind == plait.AskApproval || d.Kind == plait.AskChanges
}

func isDenial(d plait.Decision) bool { return isApproval(d) && (!d.Proceed || len(d.Drop) > 0) }

// script is the decisions that apply by step.
func (p *Player) script(r *Recording) []plait.Decision {
	if p.changes.ExpectWrites {
		return anyStepScript(r)
	} else if p.live() {
		return slices.DeleteFunc(slices.Clone(r.Decisions), isApproval)
	}
	return r.Decisions
}

func (r *Recording) called(tool spec.Tool) bool {
	for _, below := range r.SubAgents {
		if below.Request.Agent == tool.Policy.Target {
			return true
		}
	}
	return slices.ContainsFunc(r.Tools, func(called Tool) bool { return called.Name == tool.Name })
}

// recorded is the recording's agent under a request, which need not be the recorded one.
func recorded(r *Recording, request plait.Request) (*spec.Agent, error) {
	agent := r.Agent.Public()
	switch pins := request.Pins; {
	case !slices.Contains([]string{"", r.Request.Agent, agent.Name}, request.Agent):
		return nil, spec.Errorf(plait.CodeAgentNotFound, "the recording is of agent %s, not %q", agent.Name, request.Agent)
	case cmp.Or(pins.SpecDigest, agent.Digest) != agent.Digest:
		return nil, spec.Errorf(plait.CodeSpecChanged, "the recorded agent's spec_digest is %s", agent.Digest)
	case cmp.Or(pins.EnvironmentFingerprint, agent.Fingerprint) != agent.Fingerprint:
		return nil, spec.Errorf(plait.CodeEnvironmentChanged, "the recorded agent's environment_fingerprint is %s", agent.Fingerprint)
	}
	// The two kinds of controls have the same fields, and a request's has only those that are set.
	if err := json.Unmarshal(jsonx.Must(request.Controls), &agent.Controls); err != nil {
		return nil, err
	}
	return agent, agent.CheckControls()
}

// today is the agent as its file stands. Plait's own wording is the recorded
// one, so that only the file can cause a mismatch, and so are the tools that
// would have to be started to be listed.
func (p *Player) today(file plait.Agent, was *spec.Agent, claim world.Claim) (*spec.Agent, error) {
	request := claim.Request
	agent, err := spec.Build(file, request, was.Planner.Model)
	if err != nil {
		return nil, err
	}
	agent.Digest, agent.Fingerprint, agent.Prompts = was.Digest, was.Fingerprint, was.Prompts
	if agent.Version = was.Version; was.Version < spec.VersionConversation {
		agent.Conversation = false
		if cmp.Or(request.Controls.MaxReplans, file.Controls.MaxReplans) == nil {
			agent.Controls.MaxReplans = 2 // the default of its day
		}
	}
	if agent.Tools, agent.Warnings, err = spec.Tools(file, p.offers(file, was)); err != nil {
		return nil, err
	}
	if claim.Parent != nil {
		agent.Controls = claim.Parent.Narrow(agent.Controls)
		agent.Inherit(claim.Above.Guards)
	} else if err := agent.Lead(nil); err != nil {
		return nil, err
	}
	instructions := map[string]string{}
	for _, guide := range was.Guides {
		instructions[guide.Server] = guide.Text
	}
	agent.Guides = spec.Guides(instructions, agent.Tools)
	for i, tool := range agent.Tools {
		if j := slices.IndexFunc(was.Tools, func(old spec.Tool) bool { return sameEntry(old, tool) }); j >= 0 {
			agent.Tools[i].Manual = was.Tools[j].Manual
		}
	}
	return agent, agent.CheckControls()
}

// sameEntry reports whether the planner would be told the same of two tools.
func sameEntry(a, b spec.Tool) bool {
	return a.Name == b.Name && a.Description == b.Description && a.Policy.Effect == b.Policy.Effect &&
		slices.Equal(a.Params, b.Params) && bytes.Equal(a.InputSchema, b.InputSchema) && bytes.Equal(a.OutputSchema, b.OutputSchema) &&
		bytes.Equal(a.Returns, b.Returns) && slices.Equal(a.Policy.Bound, b.Policy.Bound)
}

// offers is the recorded tools that a file's sources would still offer, or else
// what the file says of them. It warns of a source that neither describes.
func (p *Player) offers(file plait.Agent, was *spec.Agent) (offers []spec.Offer) {
	for _, source := range kinds.Sources(file) {
		var found []spec.Offer
		for _, tool := range was.Tools {
			if source.Has != nil && source.Has(tool) {
				found = append(found, tool.Offer())
			}
		}
		if found == nil {
			found = source.Offers
		}
		if found == nil {
			p.warn("the recording does not describe the %s %s, so the replay went without it", source.Noun, source.Name)
		}
		offers = append(offers, found...)
	}
	return offers
}
