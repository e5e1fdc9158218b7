package e2e

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

var runOne = []string{"run", "-a", "a", "--id", "one", "--json", "a question"}

func TestKilledCommandIsCarriedOn(t *testing.T) {
	t.Parallel()
	for name, again := range map[string][]string{"watch": {"watch", "one", "--json"}, "the same run": runOne} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := alone(t)
			slow := p.GatedTool("slow", true)
			p.Script("planner", rig.Plan(`send("once")`, `slow() after $1`))
			first := p.Spawn(runOne...)
			p.Until("the read", slow.Reached)
			first.Kill()
			slow.Open()

			result := succeeded(t, p.exits(0, again...).Result())
			assert.Len(t, p.ModelCalls("planner"), 1)
			assert.Len(t, p.ToolCalls("send"), 1)
			reads, attempts := p.ToolCalls("slow"), attemptsOf(result, "task-2")
			require.Len(t, reads, 2)
			assert.Equal(t, reads[0].Key, reads[1].Key)
			require.Len(t, attempts, 2)
			assert.Equal(t, plait.KindWorkerLost, attempts[0].Failure.Kind)
		})
	}
}

// orphan leaves run "one" waiting for approval of a write, with its command killed.
func orphan(t *testing.T) *project {
	p := alone(t)
	p.Agent("a", "{approval: ask, hooks: {run_end: "+p.hook("record")+"}}")
	p.Script("planner", rig.Plan(`send("hello")`))
	command := p.Spawn(append([]string{"run", "--interactive"}, runOne[1:]...)...)
	command.UntilSaid("task-1")
	p.Until("the approval", func() bool { return len(printed[plait.Result](p, "status", "one").Waiting) > 0 })
	command.Kill()
	return p
}

func TestCommandsOnAnOrphanedRunNeverRunATask(t *testing.T) {
	t.Parallel()
	approved := func(t *testing.T) *project {
		p := orphan(t)
		assert.Contains(t, p.exits(0, "approve", "one", "task-1").Stderr, "plait watch one")
		status := printed[plait.Result](p, "status", "one")
		assert.Equal(t, plait.StatusRunning, status.Status)
		assert.Empty(t, status.Waiting)
		assert.Len(t, printed[[]starter.Listing](p, "list"), 1)
		p.exits(0, "queue")
		p.exits(0, "run", "-a", "a", "--plan-only", "another question")
		require.Empty(t, p.ToolCalls(""))
		return p
	}
	t.Run("until watch", func(t *testing.T) {
		t.Parallel()
		p := approved(t)
		result := succeeded(t, printed[plait.Result](p, "watch", "one"))
		assert.Equal(t, plait.TaskCompleted, stateOf(result, 1))
		assert.Len(t, p.ToolCalls("send"), 1)
	})
	t.Run("nor does cancel", func(t *testing.T) {
		t.Parallel()
		p := approved(t)
		p.exits(0, "cancel", "one", "--reason", "asked twice")
		result := p.exits(130, "watch", "one", "--json").Result()
		assert.Contains(t, result.Message, "asked twice")
		assert.Equal(t, plait.TaskCancelled, stateOf(result, 1))
		assert.Empty(t, p.ToolCalls(""))
		assert.Contains(t, p.hookEvents(), hookEvent{Event: "run_end", Agent: "a", RequestID: "one", Status: "cancelled", FailureCode: "cancelled"})
	})
}

func TestSecondCommandTakesOverTheServer(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"exits", "is killed"} {
		t.Run("when the host "+end, func(t *testing.T) {
			t.Parallel()
			p := alone(t)
			read, write := p.GatedTool("read", true), p.GatedTool("write", false)
			p.Script("planner", rig.Plan("read()"), rig.Plan("write()"))
			host := p.Spawn(runOne...)
			p.Until("the host's call", read.Reached)
			guest := p.Spawn("run", "-a", "a", "--json", "another question")
			p.Until("the guest's call", write.Reached)

			if end == "exits" {
				read.Open()
				succeeded(t, host.Wait().Result())
			}
			host.Kill()
			write.Open()

			result := succeeded(t, guest.Wait().Result())
			assert.Equal(t, plait.TaskCompleted, stateOf(result, 1), "the write outlived the server")
			assert.Len(t, p.ToolCalls(""), 2, "the guest leaves the host's run alone")
		})
	}
}

func TestCtrlCCancelsAndKeepsThePartialResult(t *testing.T) {
	t.Parallel()
	needsSignals(t)
	p := alone(t)
	stuck := p.GatedTool("stuck", true)
	p.Script("planner", rig.Plan(`search("x")`, `stuck() after $1`, `send($2)`))
	command := p.Spawn(runOne...)
	p.Until("the read", stuck.Reached)
	command.Signal(os.Interrupt)

	exit := command.Wait()
	assert.Equal(t, 130, exit.Code)
	result := exit.Result()
	assert.Equal(t, plait.StatusCancelled, result.Status)
	assert.JSONEq(t, `"<x>"`, string(result.Tasks[0].Output))
	assert.Equal(t, []plait.TaskState{plait.TaskCancelled, plait.TaskCancelled}, []plait.TaskState{stateOf(result, 2), stateOf(result, 3)})
	p.Until("the hang-up", func() bool { return p.ToolCalls("stuck")[0].HungUp })
	assert.Empty(t, p.ToolCalls("send"))
	assert.Equal(t, result, p.exits(130, runOne...).Result(), "the same command gets the same answer")
}

func TestStoppingWorkerFinishesItsWrite(t *testing.T) {
	t.Parallel()
	needsSignals(t)
	p := served(t)
	write := p.GatedTool("write", false)
	id := p.start(fixed("write()", `search("next") after $1`))
	p.Until("the write", write.Reached)
	p.worker.Signal(syscall.SIGTERM)
	p.worker.UntilSaid("Stopping")
	require.Never(t, p.worker.Exited, 2*time.Second, 50*time.Millisecond, "it waits for the write")
	write.Open()
	assert.Equal(t, 0, p.worker.Wait().Code)
	assert.Contains(t, completions(p.history(id, "").Events), "task-1")

	p.Worker()
	result := succeeded(t, p.wait(id))
	assert.Equal(t, plait.TaskCompleted, stateOf(result, 2))
	assert.Len(t, p.ToolCalls("write"), 1)
	assert.Len(t, p.ToolCalls("search"), 1)
}

func TestACommandWithoutTheKeyLeavesARunOpen(t *testing.T) {
	t.Parallel()
	p, gate := alone(t), rig.NewGate()
	p.Script("planner", rig.Say(gate, rig.Plan(`search("x")`)))
	killed := p.Spawn("run", "-a", "a", "--id", "one", "a question")
	p.Until("the planner is called", gate.Reached)
	killed.Kill()
	gate.Open()

	delete(p.Env, "RIG_KEY")
	assert.Contains(t, p.exits(2, "watch", "one").Stderr, "RIG_KEY")
	p.Env["RIG_KEY"] = rig.Key
	assert.Equal(t, rig.Answer+"\n", p.exits(0, "watch", "one").Stdout)
}
