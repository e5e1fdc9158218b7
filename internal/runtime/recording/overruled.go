package recording

import (
	"cmp"
	"context"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// overruled records what the plan asked for where a person, or the lack of one, had it
// otherwise. A model that numbers its steps in its own way can then meet the same decisions.
func (b *builder) overruled(ctx context.Context) {
	edited, asked := map[string]bool{}, map[string]bool{}
	for _, d := range b.result.Decisions {
		edited[d.Step], asked[d.Step] = edited[d.Step] || len(d.Arguments) > 0, asked[d.Step] || d.Kind == plait.AskApproval
		for step := range d.Edits {
			edited[step] = true
		}
	}
	for _, tool := range b.recording.Tools {
		for i, c := range tool.Cases {
			if edited[c.Step] {
				tool.Cases[i].Planned, _ = b.arguments(ctx, c.Step) // the person's may have stood in for bad ones
			}
		}
	}
	for _, task := range b.result.Tasks {
		for _, refusal := range b.refusals(ctx, task) {
			if arguments, err := b.arguments(ctx, refusal.Step); err == nil {
				refusal.Tool, refusal.Arguments = task.ToolName, arguments
				refusal.Dropped = b.admitted.Controls.Review && refusal.Code == plait.CodeDenied && !asked[refusal.Step]
				b.recording.Refused = append(b.recording.Refused, refusal)
			}
		}
	}
}

// refusals lists a task's calls that were not approved. One that the agent itself denies is not among them.
func (b *builder) refusals(ctx context.Context, task plait.Task) (all []Refusal) {
	if b.agent.ByName[task.ToolName].Policy.Approval == plait.ApprovalDeny {
		return nil
	}
	add := func(item int, code plait.Code, message string) {
		all = append(all, Refusal{Step: protocol.TaskStep(task.TaskID, item), Code: code, Message: message})
	}
	for _, failure := range cmp.Or(task.Loop, new(plait.Loop)).Failures {
		add(failure.Index+1, failure.FailureCode, failure.Message)
	}
	if unapproved(task.FailureCode) && task.Loop == nil {
		if _, err := b.arguments(ctx, protocol.TaskStep(task.TaskID, 0)); !b.planned[task.TaskID].Loop {
			add(0, task.FailureCode, task.Message)
		} else if err == nil || b.boundID == task.TaskID && b.bound != nil { // the loop was refused whole
			_, positions, _ := b.bound.Select()
			for _, position := range positions {
				add(position+1, task.FailureCode, task.Message)
			}
		}
	}
	return slices.DeleteFunc(all, func(r Refusal) bool { return !unapproved(r.Code) })
}

func unapproved(code plait.Code) bool {
	return code == plait.CodeApprovalRequired || code == plait.CodeDenied
}
