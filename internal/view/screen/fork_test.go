package screen

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/sample"
)

func TestAForkAndItsPreview(t *testing.T) {
	var out transcript
	request := plait.Request{Fork: &plait.Fork{Run: "r", From: "task-2"}}
	Fork(out.next("preview"), request, sample.Preview())
	request.Simulate = true
	Fork(out.next("simulated"), request, sample.Preview())
	fork := plait.Result{RequestID: "f", ForkedFrom: "r", Status: plait.StatusOK, Tasks: []plait.Task{
		{TaskID: 1, Round: 1, ToolName: "orders", Arguments: []byte("{}"), State: plait.TaskCompleted, Inherited: true},
		{TaskID: 2, Round: 1, ToolName: "refund", Arguments: []byte("{}"), State: plait.TaskCompleted, Loop: &plait.Loop{Total: 3, Completed: 3, Inherited: []int{0, 2}}},
	}}
	Status(out.next("status"), fork, "")
	NewProgress(out.next("pipe")).Finish(fork)
	golden(t, "fork", out.String())
}

func TestAPreviewKeepsHostileTextAsText(t *testing.T) {
	const bad = sample.Attack
	var out strings.Builder
	Fork(&out, plait.Request{Fork: &plait.Fork{Run: bad, From: bad}}, plait.ForkPreview{
		Agent: bad, Then: bad, Steps: []plait.ForkStep{{Step: bad, Tool: bad, Action: bad, Why: bad, Arguments: []byte(bad)}},
		Standing: []plait.ForkWrite{{Step: bad, Call: bad}},
	})
	assert.Equal(t, text.Safe(out.String()), out.String())
}
