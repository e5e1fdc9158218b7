package spec

import (
	"fmt"
	"strings"

	"github.com/plait-run/plait"
)

// network is whether a tool uses the network, and whether anyone has said. The
// agent's word beats the tool's, but cannot clear a tool that Plait knows better.
func (t Tool) network() (uses, known bool) {
	ours := t.Policy.Kind == KindBuiltin || t.Policy.Kind == KindAgent
	if set := t.NetworkSetting; set != nil && (*set || !ours) {
		return *set, true
	}
	return t.Network, t.Network || t.Offline
}

// Online reports whether the tool is known to use the network.
func (t Tool) Online() bool {
	uses, _ := t.network()
	return uses
}

// MayBeOnline reports whether the tool lacks a declaration that it uses no network.
func (t Tool) MayBeOnline() bool {
	uses, known := t.network()
	return uses || !known
}

// writes goes by what a built-in tool does, whatever effect the agent claims for it.
func (t Tool) writes() bool {
	return t.Policy.Effect != plait.EffectRead || t.Policy.Kind == KindBuiltin && t.Declared != plait.EffectRead
}

// CheckControls rejects an agent that has a tool which read_only or offline forbids.
func (a *Agent) CheckControls() error {
	deny := func(format, names string) error { return Errorf(plait.CodeToolPolicyDenied, format, names) }
	if names := a.named(func(t Tool) bool { return a.Controls.ReadOnly && (t.writes() || t.Online()) }); names != "" {
		return deny("the run is read_only, and these tools write or use the network: %s; set enabled: false for them under tools", names)
	}
	if !a.Controls.Offline {
		return nil
	}
	if names := a.named(Tool.Online); names != "" {
		return deny("the run is offline, and these tools use the network: %s; set enabled: false for them under tools", names)
	}
	if names := a.named(Tool.MayBeOnline); names != "" {
		return deny("the run is offline, and these tools have not declared that they use no network: %s; "+declare, names)
	}
	return nil
}

const declare = "under tools, set network: false for those that use none (a sub-agent's in its own file), and enabled: false for the rest"

// Unvouched is a warning of the tools that read_only admits though they may use the network, or "".
func (a *Agent) Unvouched() string {
	if names := a.named(Tool.MayBeOnline); names != "" && a.Controls.ReadOnly {
		return fmt.Sprintf("the run is read_only, but these tools have not declared that they use no network, and so may send data out: %s; %s", names, declare)
	}
	return ""
}

// named lists the tools that match, for a message.
func (a *Agent) named(match func(Tool) bool) string {
	const most = 20
	var names []string
	for _, tool := range a.Tools {
		if match(tool) {
			names = append(names, tool.Name)
		}
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
