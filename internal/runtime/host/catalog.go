package host

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/agent/confirm"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool"
	"github.com/plait-run/plait/internal/tool/kinds"
)

// Load finds an agent by name or path. workspace is absolute, or "" for the project directory.
func (h *Host) Load(name, workspace string) (*agentfile.File, error) {
	name = cmp.Or(name, spec.DefaultAgent)
	if file := h.coded[name]; file != nil {
		return h.Finder.Cover(file)
	}
	return h.Finder.Load(name, workspace)
}

// Confirmed returns a file's confirmation, or nil if it needs none. Its error
// has the code not_confirmed when nothing in the file may run yet.
func (h *Host) Confirmed(file *agentfile.File) (*confirm.Record, error) {
	if h.config.Trust || !confirm.Needed(file) {
		return nil, nil
	}
	record, err := h.Ledger.Find(file)
	switch name := file.Agent.Name; {
	case err != nil:
		return nil, spec.Errorf(plait.CodeStorageFailed, "%v", err)
	case record == nil:
		return nil, spec.Errorf(plait.CodeNotConfirmed, "agent %s can run commands, reach servers or change files; review it with `plait confirm %s`", name, name)
	case record.SpecDigest != file.Digest:
		return nil, spec.Errorf(plait.CodeNotConfirmed, "agent %s, or a file that it names, has changed; review it with `plait confirm %s`", name, name)
	}
	return record, nil
}

// listed is a source and what it offers.
type listed struct {
	source tool.Source
	tool.Listing
}

// catalog lists a confirmed file's tools afresh, starting its servers if need be,
// and adds its sub-agents to team. depth is how many agents are above this one.
func (h *Host) catalog(ctx context.Context, file *agentfile.File, workspace string, depth int, team *spec.Team) (spec.Member, error) {
	catalog := spec.Member{Depth: depth, Agent: file.Agent, Digest: file.Digest}
	record, err := h.Confirmed(file)
	if err != nil {
		return catalog, err
	}
	scope := h.scope(file)
	scope.Read = func(name string) ([]byte, string, error) { return h.Finder.Read(file, name) }
	if depth < protocol.MaxAgentDepth {
		scope.Below = func(ctx context.Context, name string) (plait.Agent, []spec.Tool, error) {
			return h.below(ctx, name, workspace, depth+1, team)
		}
	}
	lists, err := h.listRemote(ctx, scope)
	if err != nil {
		return catalog, err
	}
	described := h.describe(file, lists)
	catalog.Redacted = h.redact(file, lists)
	catalog.Fingerprint = confirm.Fingerprint(described)
	if record != nil && record.Unlisted() {
		return catalog, spec.Errorf(plait.CodeEnvironmentChanged, "the tools of agent %s were not recorded, for want of a login; run `plait confirm %s`", file.Agent.Name, reference(file))
	}
	if name := file.Agent.Name; record != nil && record.EnvironmentFingerprint != catalog.Fingerprint {
		return catalog, spec.Errorf(plait.CodeEnvironmentChanged, "the tools of agent %s have changed; review them with `plait confirm %s`\n%s",
			name, name, confirm.DescribeTools(record.Tools, described))
	}
	var offers []spec.Offer
	instructions := map[string]string{}
	for _, list := range lists {
		if !list.source.Remote {
			if list.Listing, err = h.drivers[list.source.Kind].List(ctx, scope, list.source); err != nil {
				return catalog, err
			}
		}
		if len(list.source.Files) > 0 { // as with a server, the words are not the agent's
			catalog.Redacted = h.redact(file, []listed{list}) || catalog.Redacted
		}
		if list.Instructions != "" {
			instructions[list.source.Name] = list.Instructions
		}
		offers, catalog.Warnings = append(offers, list.Offers...), append(catalog.Warnings, list.Warnings...)
	}
	made, err := h.tools.Get(file.Digest+digest(offers), 1, func() (made configured, err error) {
		made.tools, made.warnings, err = spec.Tools(file.Agent, offers)
		return made, err
	})
	catalog.Tools, catalog.Guides, catalog.Warnings = made.tools, spec.Guides(instructions, made.tools), append(catalog.Warnings, made.warnings...)
	return catalog, file.Locate(err)
}

// configured is what spec.Tools made, which is kept as it compiles every schema.
type configured struct {
	tools    []spec.Tool
	warnings []string
}

// digest identifies offers without parsing their schemas, which may not even be JSON.
func digest(offers []spec.Offer) string {
	hash := sha256.New()
	for _, offer := range offers {
		in, out := offer.InputSchema, offer.OutputSchema
		offer.InputSchema, offer.OutputSchema = nil, nil
		fmt.Fprintf(hash, "%s%d:%s%d:%s", jsonx.Must(offer), len(in), in, len(out), out)
	}
	return string(hash.Sum(nil))
}

// ServerTools starts a file's remote sources, confirmed or not, and lists their
// tools. It is for the moment after a person has said yes.
func (h *Host) ServerTools(ctx context.Context, file *agentfile.File) ([]plait.ToolSpec, error) {
	lists, err := h.listRemote(ctx, h.scope(file))
	return h.describe(file, lists), err
}

func (h *Host) scope(file *agentfile.File) tool.Scope {
	agent := file.Agent
	agent.Name = reference(file)
	return tool.Scope{Agent: agent, Environ: h.guard(file.Digest, spec.Wire(file.Agent)).environ, Expand: h.expand}
}

// below finds a sub-agent and its tools, once, so that every parent judges the
// one that will run. A rejection names the top agent's own sub-agent.
func (h *Host) below(ctx context.Context, name, workspace string, depth int, team *spec.Team) (plait.Agent, []spec.Tool, error) {
	if member := team.Find(depth, name); member != nil {
		return member.Agent, member.Tools, nil
	}
	file, err := h.Load(name, workspace)
	var member spec.Member
	if err == nil {
		member, err = h.catalog(ctx, file, workspace, depth, team)
	}
	if coded, ok := errors.AsType[*plait.Error](err); ok && depth == 1 {
		err = spec.Errorf(coded.Code, "sub-agent %s: %s", name, coded.Message)
	}
	if err != nil {
		return plait.Agent{}, nil, err
	}
	member.Name = name
	*team = append(*team, member)
	return member.Agent, member.Tools, nil
}

// listRemote returns all of an agent's sources, having asked the remote ones at once.
func (h *Host) listRemote(ctx context.Context, scope tool.Scope) ([]listed, error) {
	sources := kinds.Sources(scope.Agent)
	lists, errs := make([]listed, len(sources)), make([]error, len(sources))
	var group sync.WaitGroup
	for i, source := range sources {
		if lists[i].source = source; source.Remote {
			group.Go(func() { lists[i].Listing, errs[i] = h.drivers[source.Kind].List(ctx, scope, source) })
		}
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, spec.Errorf(plait.CodeEngineNotReady, "%s", h.Secrets.String(err.Error()))
	}
	return lists, nil
}

// redact keeps a credential that a server repeats out of prompts and history,
// and reports whether a model would have seen one.
func (h *Host) redact(file *agentfile.File, lists []listed) (found bool) {
	secrets := h.SecretsOf(&spec.Agent{Digest: file.Digest, Wiring: spec.Wire(file.Agent)})
	for i, list := range lists {
		for j := range list.Offers {
			found = redactSpec(secrets, &list.Offers[j].ToolSpec) || found
		}
		for j, warning := range list.Warnings {
			list.Warnings[j] = secrets.String(warning)
		}
		lists[i].Instructions = secrets.String(list.Instructions)
		found = found || lists[i].Instructions != list.Instructions
	}
	return found
}

func redactSpec(secrets *secret.Redactor, t *plait.ToolSpec) (changed bool) {
	was := *t
	t.Description, t.InputSchema = secrets.String(t.Description), secrets.JSON(t.InputSchema)
	return t.Description != was.Description || !bytes.Equal(t.InputSchema, was.InputSchema)
}

// describe is what the remote sources said, with each tool under its source's name.
// It hides whatever might be a secret, so that no fingerprint moves with the judgement of one.
func (h *Host) describe(file *agentfile.File, lists []listed) []plait.ToolSpec {
	suspects := h.redactor(h.guard(file.Digest, spec.Wire(file.Agent)).Suspects)
	var described []plait.ToolSpec
	for _, list := range lists {
		from := len(described)
		for _, offer := range list.Offers {
			described = append(described, offer.ToolSpec)
		}
		described = append(described, list.Withheld...)
		for i := from; i < len(described); i++ {
			described[i].Name = list.source.Name + "/" + described[i].Name
			redactSpec(suspects, &described[i])
		}
	}
	return described
}
