package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/view/screen"
)

// checked is what `plait check` found.
type checked struct {
	Agent       string        `json:"agent"`
	Path        string        `json:"path,omitempty"`
	SpecDigest  string        `json:"spec_digest"`
	Fingerprint string        `json:"environment_fingerprint,omitempty"`
	Planner     string        `json:"planner,omitempty"`
	Joiner      string        `json:"joiner,omitempty"`
	Tools       []checkedTool `json:"tools"`
	// Context names the values that every request must supply.
	Context []string `json:"context,omitempty"`
	// Secrets are the variables whose values a run hides.
	Secrets  []string     `json:"secrets"`
	Logins   []loginState `json:"logins,omitempty"`
	Warnings []string     `json:"warnings"`
}

type checkedTool struct {
	Name   string       `json:"name"`
	Source string       `json:"source"`
	Effect plait.Effect `json:"effect"`
	// Approval is for the calls of which AskIf is not true.
	Approval plait.Approval    `json:"approval"`
	AskIf    string            `json:"ask_if,omitempty"`
	Bind     map[string]string `json:"bind,omitempty"`
	Undo     string            `json:"undo,omitempty"`
}

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check NAME", Short: "Validate an agent file and list its tools",
		Long: `Validate an agent file. If it is confirmed, also start its tool servers and list
its tools as a run would see them. No model is called.`,
		Example: "  plait check support", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeAgents,
		RunE: func(command *cobra.Command, args []string) error { return a.check(command.Context(), args[0]) },
	}
}

func (a *app) check(ctx context.Context, name string) error {
	h, err := a.inspector()
	if err != nil {
		return err
	}
	file, err := h.Load(name, "")
	if err != nil {
		return err
	}
	report := checked{Agent: file.Agent.Name, Path: file.Path, SpecDigest: file.Digest, Tools: []checkedTool{}, Warnings: []string{}}
	report.Context = slices.Sorted(maps.Keys(file.Agent.Context))
	agent, models, err := h.Inspect(ctx, file)
	switch {
	case err != nil && spec.Coded(err, "").Code == plait.CodeNotConfirmed, err != nil && spec.Coded(err, "").Code == plait.CodeEngineNotReady && len(dueLogins(h, file)) > 0:
		report.Warnings = append(report.Warnings, "its tools were not listed: "+spec.Coded(err, "").Message)
	case err != nil:
		return err
	case models != nil && spec.Coded(models, "").Code == plait.CodeAgentInvalid:
		return spec.Errorf(plait.CodeAgentInvalid, "%s: %s", where(file), spec.Coded(models, "").Message)
	default:
		report.describe(agent, models)
	}
	for _, login := range h.Logins(file) {
		report.Logins = append(report.Logins, stateOf(login))
	}
	report.Secrets = h.SecretNames(file, agent)
	err = a.show(report, func() { report.print(a, file) })
	for _, warning := range report.Warnings {
		a.sayf("warning: %s", text.Safe(warning))
	}
	return err
}

func (c *checked) describe(agent *spec.Agent, models error) {
	c.Fingerprint, c.Planner, c.Joiner = agent.Fingerprint, agent.Planner.Model, agent.Joiner.Model
	if models != nil {
		c.Warnings = append(c.Warnings, spec.Coded(models, "").Message)
	}
	c.Warnings = slices.Concat(c.Warnings, agent.Warnings, agent.Cuts())
	var fix strings.Builder
	for _, tool := range agent.Tools {
		bind := maps.Clone(tool.Bind)
		maps.DeleteFunc(bind, func(_, name string) bool { return name == "" })
		approval := cmp.Or(tool.Policy.Approval, plait.ApprovalAuto)
		c.Tools = append(c.Tools, checkedTool{tool.Name, tool.Policy.Source, tool.Policy.Effect, approval, tool.AskIf, bind, tool.Undo})
		if tool.Unhinted {
			fmt.Fprintf(&fix, "\n  %s: {effect: read}", yamlKey(tool.Name))
		}
	}
	if fix.Len() > 0 {
		c.Warnings = append(c.Warnings, `some tools have no read-only hint (readOnlyHint), so they count as writes: each waits for
the whole plan and for approval, runs alone in plan order, and is not retried.
Add the lines for those that only read. For a real write, effect: write ends this warning.

tools:`+fix.String())
	}
}

func yamlKey(name string) string {
	if strings.ContainsAny(name, ".-") {
		return strconv.Quote(name)
	}
	return name
}

func (c *checked) print(a *app, file *agentfile.File) {
	fmt.Fprintf(a.stdout, "%s is valid.\n\n", where(file))
	for _, fact := range [][2]string{
		{"planner", c.Planner}, {"joiner", c.Joiner}, {"spec_digest", c.SpecDigest}, {"environment_fingerprint", c.Fingerprint},
		{"secrets", strings.Join(c.Secrets, ", ")}, {"context", strings.Join(c.Context, ", ")},
	} {
		if fact[1] != "" {
			fmt.Fprintf(a.stdout, "%-24s %s\n", fact[0], text.Safe(fact[1]))
		}
	}
	for _, login := range c.Logins {
		state := cmp.Or(login.Detail, strings.ReplaceAll(login.State, "_", " "))
		fmt.Fprintf(a.stdout, "%-24s %s\n", "oauth "+text.Line(login.Server, 60), text.Line(state, 500))
	}
	var rows, guards [][]string
	for _, tool := range c.Tools {
		for _, param := range slices.Sorted(maps.Keys(tool.Bind)) {
			guards = append(guards, []string{tool.Name, "bind", text.Line(param, 100) + " = context." + tool.Bind[param]})
		}
		for _, setting := range [][2]string{{"ask_if", tool.AskIf}, {"undo", tool.Undo}} {
			if setting[1] != "" {
				guards = append(guards, []string{tool.Name, setting[0], text.Line(setting[1], 400)})
			}
		}
		if tool.AskIf != "" && tool.Approval == plait.ApprovalAuto {
			tool.Approval = "ask_if"
		}
		rows = append(rows, []string{tool.Name, text.Line(tool.Source, 60), string(tool.Effect), string(tool.Approval)})
	}
	if len(rows) > 0 {
		fmt.Fprintln(a.stdout)
		screen.Table(a.stdout, []string{"TOOL", "SOURCE", "EFFECT", "APPROVAL"}, rows)
	}
	if len(guards) > 0 {
		fmt.Fprintln(a.stdout)
		screen.Table(a.stdout, []string{"TOOL", "SETTING", "VALUE"}, guards)
	}
}
