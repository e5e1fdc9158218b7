package spec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/lang/schema"
)

// UndoKind is how a tool's writes are taken back. It is empty if they cannot be.
type UndoKind string

// The kinds of undo.
const (
	UndoCall  UndoKind = "call"  // by the call in its undo setting
	UndoFile  UndoKind = "file"  // from the record of file changes
	UndoAgent UndoKind = "agent" // one by one, by the undos of the sub-agent's tools
)

// Final reports whether the tool changes things in a way that cannot be taken back.
func (p Policy) Final() bool { return p.Effect != plait.EffectRead && p.Undo == "" }

// checkUndos refuses an undo that could never be sent. Each tool has its other settings
// already, and inputs has its compiled schema.
func checkUndos(settings map[string]plait.ToolSettings, tools []Tool, inputs map[string]*schema.Schema) error {
	for i, t := range tools {
		if t.Undo == "" {
			continue
		}
		if err := t.checkUndo(tools, inputs); err != nil {
			key := SettingKey(settings, func(s plait.ToolSettings) bool { return s.Undo == t.Undo }, t.Name, t.Original)
			return SettingFault(key, "undo", "%v", err)
		}
		tools[i].Policy.Undo = UndoCall
	}
	return nil
}

// parseUndo reads the tool's undo, and finds the tool that it calls. input is as [Tool.Input].
func (t Tool) parseUndo(tools []Tool, input func(Tool) *schema.Schema) (undo *plan.Undo, with Tool, err error) {
	names := make([]string, len(tools))
	for i, other := range tools {
		names[i] = other.Name
	}
	undo, err = plan.ParseUndo(t.Undo, names, func(name string) plan.Tool {
		with = tools[slices.Index(names, name)]
		return plan.Tool{Name: name, Schema: input(with), Params: with.Params}
	})
	return undo, with, err
}

func (t Tool) checkUndo(tools []Tool, inputs map[string]*schema.Schema) error {
	switch {
	case t.Policy.Effect == plait.EffectRead:
		return fmt.Errorf("%s is a read, so it has nothing to undo; remove this, or set effect: write", t.Name)
	case t.Policy.Undo == UndoFile:
		return errors.New("a file tool has its undo already; remove this")
	}
	undo, with, err := t.parseUndo(tools, func(with Tool) *schema.Schema { return with.Hide(inputs[with.Name]) })
	switch policy := with.Policy; {
	case err != nil:
		return err
	case policy.Kind == KindAgent || policy.Kind == KindLLM || policy.Kind == KindQuestion:
		return fmt.Errorf("%s needs a model or a person, and an undo runs with neither; name a tool that writes", with.Name)
	case policy.Effect == plait.EffectRead:
		return fmt.Errorf("%s is a read, so it can undo nothing; name a tool that writes", with.Name)
	case policy.Approval == plait.ApprovalDeny && t.Policy.Approval != plait.ApprovalDeny:
		return fmt.Errorf("%s has approval: deny, so it is never called; set it to ask or always, which an undo does not wait for", with.Name)
	}
	for _, param := range with.Policy.Bound { // given by position, it would land in the next parameter
		for _, sent := range undo.ByPosition {
			if t.Bind[sent] == with.Bind[param] {
				return fmt.Errorf("the context fills in the %s of %s, so leave $args.%s out, or name the parameter that it is for", param, with.Name, sent)
			}
		}
	}
	var output *schema.Schema
	if len(t.OutputSchema) > 0 && len(t.Returns) == 0 {
		output, _ = schema.Compile(t.OutputSchema) // a flawed one rules nothing out
	}
	return undo.Check(inputs[t.Name], output)
}

// checkUndosBelow refuses a sub-agent's undo that sets a parameter which an agent above it binds.
func (a *Agent) checkUndosBelow(team Team) error {
	for _, call := range a.Tools {
		m := team.Find(1, call.Policy.Target)
		if call.Policy.Kind != KindAgent || m == nil {
			continue
		}
		below := &Agent{Tools: m.Tools}
		below.Inherit(a.Guards)
		for _, t := range m.Tools {
			if t.Undo == "" {
				continue
			}
			own, with, _ := t.parseUndo(m.Tools, Tool.Input) // its own file has passed
			if now, _, err := t.parseUndo(below.Tools, Tool.Input); err != nil || !slices.Equal(own.Params(), now.Params()) {
				return &Fault{Path: []string{"agents"}, Message: fmt.Sprintf(
					"in the sub-agent %s, the undo of %s sets a parameter of %s that an agent above binds; bind it there too, and leave it out of the undo", m.Name, t.Name, with.Name)}
			}
		}
		if err := below.checkUndosBelow(team.Under(m)); err != nil {
			return err
		}
	}
	return nil
}
