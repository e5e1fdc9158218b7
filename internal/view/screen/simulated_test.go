package screen

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/report"
	"github.com/plait-run/plait/starter"
)

func TestEveryViewSaysThatARunWasSimulated(t *testing.T) {
	r := plait.Result{
		Status: plait.StatusOK, Simulated: true, Tasks: []plait.Task{{TaskID: 1, Round: 1, ToolName: "mail", State: plait.TaskCompleted, Simulated: true}},
		SimulatedWrites: []plait.SimulatedWrite{{Step: "task-1.2", ToolName: "mail", Arguments: json.RawMessage(`{"to": "<b>\u202e"}`), Undone: true}},
	}
	var status, end, list, page strings.Builder
	Status(&status, r, "")
	NewProgress(&end).Finish(r)
	Simulation(&end, r)
	for _, shown := range []string{status.String(), end.String()} {
		assert.Contains(t, shown, "ok, simulated")
		assert.Contains(t, shown, "nothing was sent. A real run would make 1 write:\n  task-1.2  mail(\"<b>\\u202e\"), then undone")
	}
	List(&list, []starter.Listing{{Status: plait.StatusOK, Simulated: true}}, time.Time{})
	assert.Contains(t, list.String(), "ok, simulated")
	require.NoError(t, report.Write(&page, r))
	assert.Contains(t, page.String(), "task-1.2  mail(&#34;&lt;b&gt;")

	end.Reset()
	Simulation(&end, plait.Result{Status: plait.StatusOK})
	assert.Empty(t, end.String())
}
