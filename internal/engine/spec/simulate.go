package spec

import (
	"encoding/json"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/schema"
)

// Sends reports whether a call of the tool is itself a write. A sub-agent's is not: its own calls are.
func (p Policy) Sends() bool {
	return p.Effect != plait.EffectRead && p.Kind != KindAgent && p.Kind != KindLLM && p.Kind != KindQuestion
}

// Sends is [Policy.Sends], and true of a built-in write that its agent calls a read.
func (t Tool) Sends() bool { return t.Waived().Sends() }

// Waived is the tool's policy where no write leaves, and so none needs a person.
func (t Tool) Waived() Policy {
	p := t.Policy
	if !t.writes() {
		return p
	}
	if p.Effect == plait.EffectRead {
		p.Effect = t.Declared
	}
	p.Waived, p.Conditional, p.Tally = true, false, ""
	return p
}

// Example is the tool's returns setting, or nil if that is absent or a schema.
func (t Tool) Example() json.RawMessage {
	if value, err := jsonx.Decode(t.Returns); err != nil || schema.IsSchema(value) {
		return nil
	}
	example, _ := jsonx.Normal(t.Returns) // it has just been parsed
	return example
}
