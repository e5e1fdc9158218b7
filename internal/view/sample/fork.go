package sample

import "github.com/plait-run/plait"

// Preview has each thing that a fork can do with a task.
func Preview() plait.ForkPreview {
	step := func(step, tool, arguments string, action plait.ForkAction, why string) plait.ForkStep {
		return plait.ForkStep{Step: step, Tool: tool, Arguments: []byte(arguments), Action: action, Why: why}
	}
	steps := []plait.ForkStep{
		step("task-1", "orders", `{}`, plait.ForkInherit, ""),
		step("task-2", "policy", `{"topic":"late"}`, plait.ForkRerun, "the fork starts here"),
		step("task-3", "refund", `{"order":"$item.id","cents":900}`, plait.ForkSend, "it had not ended"),
		step("task-4", "notify", `{"text":"$2"}`, plait.ForkCompare, "it needs task-2"),
		step("task-5", "book", `{"room":7}`, plait.ForkAsk, "it was undone"),
		step("task-10", "pay", `{"cents":5}`, plait.ForkWithhold, "the same write may have taken effect"),
	}
	steps[2].Sends, steps[2].MoreSends = append(steps[2].Sends, []byte(`{"order":8,"cents":900}`)), 3
	return plait.ForkPreview{Agent: "support", Steps: steps, Then: "join-1", Omitted: 2, Standing: []plait.ForkWrite{
		{Step: "r/task-4", Call: `notify(text="sorry")`, Resend: true}, {Step: "r/task-10", Call: "pay(cents=5)", Unknown: true},
	}}
}
