package protocol_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

func TestAnOldResultGetsItsRounds(t *testing.T) {
	call := func(step string, second int64) plait.Call {
		return plait.Call{Step: step, StartedAt: time.Unix(second, 0)}
	}
	done := func(id int) plait.Task { return plait.Task{TaskID: id, State: plait.TaskCompleted} }
	skipped := func(id int) plait.Task { return plait.Task{TaskID: id, State: plait.TaskSkipped} }
	calls := []plait.Call{call("plan-1", 0), call("task-1", 5), call("join-1", 20), call("replan-2", 30)}
	dropped := call("task-4", 2)
	dropped.Dropped = true
	for name, test := range map[string]struct {
		tasks                []plait.Task
		more                 []plait.Call
		wantTasks, wantCalls []int
	}{
		"by the start of a call":          {[]plait.Task{done(1), done(2)}, []plait.Call{call("task-2.1", 35)}, []int{1, 2}, []int{2}},
		"skipped on both sides of a join": {[]plait.Task{done(1), skipped(2), skipped(4)}, []plait.Call{dropped}, []int{1, 1, 2}, []int{1}},
		"not started yet":                 {[]plait.Task{done(1), {TaskID: 2, State: plait.TaskPlanned}}, nil, []int{1, 2}, nil},
		"a stated round stands":           {[]plait.Task{done(1), {TaskID: 4, Round: 1, State: plait.TaskSkipped}}, nil, []int{1, 1}, nil},
	} {
		result := plait.Result{Replans: 1, Tasks: test.tasks, Calls: slices.Concat(calls, test.more)}
		protocol.InferRounds(&result)
		var tasks, calls []int
		for _, task := range result.Tasks {
			tasks = append(tasks, task.Round)
		}
		for _, call := range result.Calls {
			calls = append(calls, call.Round)
		}
		assert.Equal(t, test.wantTasks, tasks, name)
		assert.Equal(t, append([]int{1, 1, 1, 2}, test.wantCalls...), calls, name)
	}
}
