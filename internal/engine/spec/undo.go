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

// checkUndos refuses an undo that could never be sent. Each tool has its other settings already.
func checkUndos(settings map[string]plait.ToolSettings, tools []Tool) error {
	if !slices.ContainsFunc(tools, func(t Tool) bool { return t.Undo != "" }) {
		return nil
	}
	signatures, policies := map[string]plan.Tool{}, map[string]Policy{}
	for _, t := range tools {
		input, _ := schema.Compile(t.InputSchema)
		signatures[t.Name], policies[t.Name] = plan.Tool{Name: t.Name, Schema: input, Params: t.Params}, t.Policy
	}
	for i, t := range tools {
		if t.Undo == "" {
			continue
		}
		if err := t.checkUndo(signatures, policies); err != nil {
			key := SettingKey(settings, func(s plait.ToolSettings) bool { return s.Undo == t.Undo }, t.Name, t.Original)
			return SettingFault(key, "undo", "%v", err)
		}
		tools[i].Policy.Undo = UndoCall
	}
	return nil
}

func (t Tool) checkUndo(signatures map[string]plan.Tool, policies map[string]Policy) error {
	switch {
	case t.Policy.Effect == plait.EffectRead:
		return fmt.Errorf("%s is a read, so it has nothing to undo; remove this, or set effect: write", t.Name)
	case t.Policy.Undo == UndoFile:
		return errors.New("a file tool has its undo already; remove this")
	}
	undo, err := plan.ParseUndo(t.Undo, signatures)
	if err != nil {
		return err
	}
	switch name, policy := undo.Tool.Name, policies[undo.Tool.Name]; {
	case policy.Kind == KindAgent || policy.Kind == KindLLM || policy.Kind == KindQuestion:
		return fmt.Errorf("%s needs a model or a person, and an undo runs with neither; name a tool that writes", name)
	case policy.Effect == plait.EffectRead:
		return fmt.Errorf("%s is a read, so it can undo nothing; name a tool that writes", name)
	case policy.Approval == plait.ApprovalDeny && t.Policy.Approval != plait.ApprovalDeny:
		return fmt.Errorf("%s has approval: deny, so it is never called; set it to ask or always, which an undo does not wait for", name)
	}
	input, _ := schema.Compile(t.InputSchema) // a tool whose schema is unusable is not offered
	var output *schema.Schema
	if len(t.OutputSchema) > 0 && len(t.Returns) == 0 {
		output, _ = schema.Compile(t.OutputSchema) // a flawed one rules nothing out
	}
	return undo.Check(input, output)
}
