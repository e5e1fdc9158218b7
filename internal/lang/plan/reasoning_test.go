package plan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/lang/plan"
)

// wrappings put reasoning and then a reply as families of models do.
var wrappings = []string{
	"<think>%s</think>%s", "<Thinking>\n%s\n</Thinking>\n%s", "<thought>%s</thought>\n%s", `<reasoning effort="low">%s</reasoning>%s`,
	"<seed:think>%s</seed:think>%s", "[THINK]%s[/THINK]%s", "◁think▷%s◁/think▷%s", "%s\n</thought>\n%s",
	"<|begin_of_thought|>%s<|end_of_thought|>\n<|begin_of_solution|>%s<|end_of_solution|>",
	"<|START_THINKING|>%s<|END_THINKING|><|START_RESPONSE|>%s<|END_RESPONSE|>",
	"<|channel>thought\n%s<channel|>%s", "analysis%sassistantfinal%s",
	"<|channel|>analysis<|message|>%s<|end|><|start|>assistant<|channel|>final<|message|>%s<|return|>",
	"<|start|>assistant<|channel|>analysis<|message|>%s<|end|><|start|>assistant<|channel|>commentary<|message|>Soon.<|end|>" +
		"<|start|>assistant<|channel|>final <|constrain|>json<|message|>%s",
}

func TestReasoningIsOutputInNoRole(t *testing.T) {
	for _, wrapping := range wrappings {
		reply := fmt.Sprintf(wrapping, "Maybe\n1. send(\"draft\")\n2. join()\nNo.", "1. search(\"a\")\n2. join()")
		steps, p, defect := stream(reply, env(), func() int { return 3 })
		require.Nil(t, defect, reply)
		assert.Equal(t, "1. search(\"a\")\n", p.Text, reply)
		assert.Equal(t, p.Steps, steps, reply)

		verdict, _ := plan.ParseVerdict(fmt.Sprintf(wrapping, "\nAction: Finish(6)\nNo.", "Action: Finish(7)"), false)
		assert.Equal(t, "7", verdict.Text, wrapping)
		text, _ := plan.ParseText(fmt.Sprintf(wrapping, "Lyon?", "Paris"))
		assert.Equal(t, "Paris", text, wrapping)
		value, _ := plan.ParseJSON(fmt.Sprintf(wrapping, "[6]", "[7]"), nil)
		assert.Equal(t, "[7]", string(value), wrapping)
	}
}

func TestADraftInUnknownMarksIsRepaired(t *testing.T) {
	const draft = "<musing>\n1. send(\"draft\")\n2. join()\n</musing>\n"
	for _, final := range []string{"1. search(\"a\")\n2. join()", "1. join()"} {
		_, defect := plan.Parse(draft+final, env())
		require.NotNil(t, defect, final)
		assert.Len(t, defect.Issues, 1)
		assert.Contains(t, defect.Message, "a second plan starts here")
	}
	assert.Len(t, mustParse(t, draft+draft, env()).Steps, 1, "the same plan twice is not in doubt")

	fixed := env()
	fixed.Fixed = true
	assert.Len(t, mustParse(t, draft+"Last year's:\n1. search(\"a\")\ntool: search", fixed).Steps, 1)
}
