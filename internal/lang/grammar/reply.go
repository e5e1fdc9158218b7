package grammar

import (
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/lang/schema"
)

// Nothing is kept out of free text: a model that could not write a character would cut its answer short.
const freeText = `[^\x00-\x20)] [^\x00]*`

// Reply matches a turn of a conversation: a plan as for [Plan], or an answer as for [Verdict].
func Reply(env plan.Env, first int, shape *schema.Schema) string {
	if len(env.Tools) == 0 {
		return Verdict(shape, true)
	}
	r := newRules()
	return r.root("thought? (" + steps(r, env, first) + " | " + finish(r, shape) + ")")
}

// Verdict matches a joiner's reply. Its answer is JSON if there is a shape for
// it, and in the last round it cannot ask for another plan.
func Verdict(shape *schema.Schema, last bool) string {
	r := newRules()
	action := finish(r, shape)
	if !last {
		action += ` | "Action: Replan(" ` + freeText + ` ")"`
	}
	return r.root("thought? (" + action + ")")
}

func finish(r *rules, shape *schema.Schema) string {
	answer := freeText
	if shape != nil {
		answer = values{rules: r}.at(shape.Root(), 0)
	}
	return `"Action: Finish(" ` + answer + ` ")"`
}
