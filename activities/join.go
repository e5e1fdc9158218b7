package activities

import (
	"context"
	"encoding/json"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/grammar"
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/lang/schema"
)

// join is the Join activity.
func (a *activities) join(ctx context.Context, t *attempt, input protocol.JoinInput) error {
	joining, err := a.Store.Joining(ctx, t.agent, input)
	if err != nil {
		return err
	}
	if t.agent.Conversation {
		return a.write(ctx, t, plait.RoleJoiner, joining, input)
	}
	return a.ask(ctx, t, question{
		role: plait.RoleJoiner, prompt: joining.Prompt, speak: input.Speak,
		grammar: func() string { return grammar.Verdict(t.agent.Output, input.Last) },
		read: func(reply string) (*plan.Defect, error) {
			verdict, defect := plan.ParseVerdict(reply, input.Last)
			if defect != nil {
				return defect, nil
			}
			return a.keepVerdict(ctx, t, verdict, input.Last)
		},
	})
}

// keepVerdict makes an answer, or a reason to replan, the attempt's value.
func (a *activities) keepVerdict(ctx context.Context, t *attempt, verdict plan.Verdict, last bool) (*plan.Defect, error) {
	t.Replan, t.Forced = verdict.Replan, last && t.agent.Version >= spec.VersionConversation
	verdict.Text = t.hide(verdict.Text) // a string's escapes may have spelt a secret
	shape := t.agent.Output
	if t.Replan {
		shape = nil
	}
	if shape != nil && verdict.Literal != "" && len(shape.Validate(verdict.Text)) == 0 { // the schema wants text
		verdict.Text = string(jsonx.Must(verdict.Text))
	}
	return a.keepReply(ctx, t, verdict.Text, shape, protocol.InlineBytes)
}

// keepReply makes a model's text the attempt's value: as it is, or as JSON that fits shape.
func (a *activities) keepReply(ctx context.Context, t *attempt, text string, shape *schema.Schema, inline int) (*plan.Defect, error) {
	value, defect := asValue(text, shape)
	if defect != nil {
		return defect, nil
	}
	var err error
	t.Value, err = a.Store.Keep(ctx, t.Run, value, inline)
	return nil, err
}

func asValue(text string, shape *schema.Schema) (json.RawMessage, *plan.Defect) {
	if shape == nil {
		return jsonx.Unescape(jsonx.Must(text)), nil
	}
	value, defect := plan.ParseJSON(text, shape)
	if defect != nil {
		return nil, defect
	}
	value, _ = jsonx.Normal(value) // it has just been parsed
	return value, nil
}
