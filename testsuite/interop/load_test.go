//go:build interop && unix

package interop

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

const (
	heldRuns, movingRuns   = 20, 60
	loopLength, loopWidth  = 1000, 128
	loadValueBytes         = 100_000
	heldPrefix, movePrefix = "held-", "moving-"
)

// The header tells the tools which worker calls.
const loadAgent = `
mcpServers: {rig: {headers: {X-Worker: "${WORKER}"}, timeout: 10m}}
controls: {max_tasks: 2000, concurrency: 128}
`

// load is the tools of the test. Until the gates open, the held runs stay
// inside their first write and the loop inside its first elements.
type load struct {
	*rig.Project
	writes, reads *rig.Gate
}

func newLoad(p *rig.Project) load {
	l := load{p, rig.NewGate(), rig.NewGate()}
	p.Agent("a", loadAgent)
	largeTool(p, loadValueBytes)
	p.SetTool("measure", rig.Tool{Params: []string{"text:string"}, ReadOnly: true, Run: func(_ context.Context, call rig.Call) (any, error) {
		return len(rig.Arg[string](call, "text")), nil
	}})
	p.SetTool("pay", rig.Tool{Params: []string{"run:string"}, Run: func(ctx context.Context, call rig.Call) (any, error) {
		if strings.HasPrefix(rig.Arg[string](call, "run"), heldPrefix) {
			return "paid", l.writes.Wait(ctx)
		}
		return "paid", nil
	}})
	p.SetTool("visit", rig.Tool{Params: []string{"page:string"}, ReadOnly: true, Run: func(ctx context.Context, call rig.Call) (any, error) {
		return rig.Arg[string](call, "page"), l.reads.Wait(ctx)
	}})
	p.Script("planner", rig.Plan(`search($input)`, `large()`, `measure($2)`, `pay($input)`, `send($input)`))
	return l
}

// busiest is the worker that has made the most calls to a tool.
func (l load) busiest(tool string) string {
	calls := map[string]int{}
	for _, call := range l.ToolCalls(tool) {
		calls[call.Header.Get("X-Worker")]++
	}
	if calls["1"] > calls["2"] {
		return "1"
	}
	return "2"
}

func testAWorkerIsKilledUnderLoad(t *testing.T, p *rig.Project) {
	l, workers := newLoad(p), map[string]*rig.Process{}
	for _, name := range []string{"1", "2"} {
		p.Env["WORKER"] = name
		workers[name] = p.Worker()
	}
	runs := starter.New(dial(t, client.Options{HostPort: p.Env["TEMPORAL_ADDRESS"]}), starter.Options{TaskQueue: p.Env["PLAIT_TASK_QUEUE"]})
	ctx, cancel := context.WithTimeout(t.Context(), 5*rig.Patience)
	var group sync.WaitGroup
	defer group.Wait()
	defer cancel()
	results := make(chan plait.Result, heldRuns+movingRuns+1)
	start := func(id, plan string) {
		group.Go(func() {
			result, err := runs.Run(ctx, id, plait.Request{Agent: "a", Input: id, Plan: plan})
			assert.NoError(t, err, id)
			results <- result
		})
	}
	pages := make([]string, loopLength)
	for i := range pages {
		pages[i] = fmt.Sprint("page ", i)
	}
	list, err := json.Marshal(pages)
	require.NoError(t, err)

	for i := range heldRuns {
		start(fmt.Sprint(heldPrefix, i), "")
	}
	p.Until("the held runs' writes", func() bool { return l.writes.Arrivals() >= heldRuns })
	start("loop", fmt.Sprintf("1. visit($item) for $item in %s\n2. finish($1)", list))
	p.Until("the loop to be at its full width", func() bool { return l.reads.Arrivals() >= loopWidth })
	victim := l.busiest("visit")
	for i := range movingRuns {
		start(fmt.Sprint(movePrefix, i), "")
	}
	p.Until("the other runs to be under way", func() bool { return len(p.ToolCalls("search")) >= heldRuns+movingRuns/2 })
	workers[victim].Kill()
	l.writes.Open()
	l.reads.Open()
	group.Wait()
	close(results)

	unknown := 0
	for result := range results {
		requireOK(t, result)
		if result.RequestID == "loop" {
			assert.JSONEq(t, string(list), result.FinalAnswer)
		} else {
			unknown += l.check(t, result, victim)
		}
	}
	assert.Greater(t, len(p.ToolCalls("visit")), loopLength, "the killed worker's reads were made again")
	t.Logf("%d writes ended outcome_unknown, and %d of the loop's reads were made again", unknown, len(p.ToolCalls("visit"))-loopLength)
}

// check compares what a run reports with what the tools saw, and counts its unknown outcomes.
func (l load) check(t *testing.T, result plait.Result, victim string) (unknown int) {
	id := result.RequestID
	require.Len(t, result.Tasks, 5, id)
	assert.JSONEq(t, `"<`+id+`>"`, string(result.Tasks[0].Output), id)
	assert.JSONEq(t, fmt.Sprintf(`"%d"`, loadValueBytes), string(result.Tasks[2].Output), id)
	for _, task := range result.Tasks[3:] {
		var calls []rig.Call
		for _, call := range l.ToolCalls(task.ToolName) {
			if strings.Contains(string(call.Body), `"`+id+`"`) {
				calls = append(calls, call)
			}
		}
		switch task.State {
		case plait.TaskCompleted:
			assert.Len(t, calls, 1, "%s: %s", id, task.ToolName)
		case plait.TaskSkipped:
			assert.Empty(t, calls, "%s: %s", id, task.ToolName)
		default:
			unknown++
			assert.Equal(t, plait.CodeOutcomeUnknown, task.FailureCode, "%s: %s", id, task.Message)
			assert.LessOrEqual(t, len(calls), 1, "%s: %s", id, task.ToolName)
		}
		if strings.HasPrefix(id, heldPrefix) && task.ToolName == "pay" && len(calls) > 0 && calls[0].Header.Get("X-Worker") == victim {
			assert.Equal(t, plait.CodeOutcomeUnknown, task.FailureCode, "%s: its worker died during the call", id)
		}
	}
	return unknown
}
