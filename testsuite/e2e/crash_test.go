package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

var (
	kills = flag.Int("kills", 10, "how many open runs TestCrash kills")
	seed  = flag.Uint64("seed", 1, "the seed of TestCrash's kill points")
)

// lanesPerVictim projects crash side by side, as a round mostly waits for Temporal to notice.
const lanesPerVictim = 3

const (
	workerAlone      = "worker alone"
	workerWithServer = "worker with server"
)

// TestCrash sends SIGKILL in the middle of a run and starts the process again.
// No run may be lost, and no write or finished call repeated.
func TestCrash(t *testing.T) {
	t.Parallel()
	var board scoreboard
	var lanes sync.WaitGroup
	for first := range min(2*lanesPerVictim, *kills) {
		victim := []string{workerAlone, workerWithServer}[first%2]
		lanes.Go(func() {
			t.Run(victim, func(t *testing.T) {
				l := newLane(t, victim)
				for n := first; n < *kills; n += 2 * lanesPerVictim {
					board.add(l.round(n))
				}
			})
		})
	}
	lanes.Wait()
	t.Logf("seed %d\n%s", *seed, &board)
}

// lane is a project whose process is killed once in each round.
type lane struct {
	*project
	victim string
	// lives counts the processes. Each has its own key, which tells their calls apart.
	lives int
}

func newLane(t *testing.T, victim string) *lane {
	l := &lane{project: alone(t), victim: victim}
	if victim == workerAlone {
		l.project = attached(t)
	}
	l.Agent("a", `mcpServers: {rig: {headers: {Authorization: "Bearer ${RIG_KEY}"}}}`)
	l.revive()
	return l
}

func (l *lane) revive() {
	l.lives++
	l.Env["RIG_KEY"] = fmt.Sprintf("%s-%d", rig.Key, l.lives)
	if l.victim == workerAlone {
		l.worker = l.Worker()
		return
	}
	if l.temporal != nil {
		l.temporal.Close()
	}
	dev := l.Dev()
	l.worker = dev.Process
	l.connect(dev.Address, plait.DefaultTaskQueue)
}

func (l *lane) byThisLife(call rig.Call) bool {
	return call.Header.Get("Authorization") == "Bearer "+l.Env["RIG_KEY"]
}

// round kills one open run. Its number and the seed decide where.
func (l *lane) round(n int) score {
	random := rand.New(rand.NewPCG(*seed, uint64(n)))
	for {
		aim := newAim(killPoints[n/2%len(killPoints)], random)
		if c, open := l.crash(aim); open {
			s := c.judge(l.t, fmt.Sprintf("round %d (%s)", n, aim))
			s.victim, s.point = l.victim, aim.point
			return s
		}
	}
}

// crashed is what is known of a run that was killed and carried on.
type crashed struct {
	result            plait.Result
	killed, restarted time.Time
	// seen are the events that Temporal had shown before the kill, and events are all of them.
	seen, events []*historypb.HistoryEvent
	calls        map[string][]rig.Call
	// resumed is the new process's first call, or else the run's end.
	resumed, ended time.Time
}

// crash reports false for a run that had ended before the kill, which proves nothing.
func (l *lane) crash(aim *aim) (c crashed, open bool) {
	l.Forget()
	aim.script(l.Server)
	id := l.submit(client.StartWorkflowOptions{}, ask())
	seen := l.follow(id)
	aim.wait(l.project)
	c.killed = time.Now()
	l.worker.Kill()
	c.seen = seen()
	aim.gate.Open()

	c.restarted = time.Now()
	l.revive()
	var err error
	if c.result, err = l.runs.Wait(l.ctx(), id); err != nil {
		c.result.Message = err.Error()
		return c, true
	}
	c.events, c.calls = l.history(id, "").Events, map[string][]rig.Call{}
	c.ended = c.events[len(c.events)-1].GetEventTime().AsTime()
	c.resumed = c.ended
	for _, call := range slices.Concat(l.ModelCalls(""), l.ToolCalls("")) {
		c.calls[stepOf(call)] = append(c.calls[stepOf(call)], call)
		if l.byThisLife(call) && call.Start.Before(c.resumed) {
			c.resumed = call.Start
		}
	}
	return c, c.ended.After(c.restarted)
}

// judge holds the run's result and history against the calls that really arrived.
func (c crashed) judge(t *testing.T, round string) (s score) {
	if !assert.Equal(t, rig.Answer, c.result.FinalAnswer, "%s: the run was lost: %s", round, c.result.Message) {
		return score{lost: 1}
	}
	s.resume, s.finish = c.resumed.Sub(c.restarted), c.ended.Sub(c.restarted)
	recorded, seen := completions(c.events), completions(c.seen)
	for step, event := range seen {
		require.Equal(t, event.GetEventTime().AsTime(), recorded[step].GetEventTime().AsTime(), "%s: Temporal forgot %s", round, step)
	}
	for step, calls := range c.calls {
		finishedAt := recorded[step].GetEventTime().AsTime()
		finished := recorded[step] != nil && finishedAt.Before(c.killed)
		first, last := calls[0], calls[len(calls)-1]
		switch {
		case len(calls) == 1:
		case !assert.NotEqual(t, "post", first.Name, "%s: the write %s was repeated", round, step):
			s.writesRepeated++
		case !assert.False(t, finished && last.Start.After(finishedAt), "%s: %s had finished, and was repeated", round, step):
			s.finishedRepeated++
		case !first.HungUp && !first.End.IsZero() && first.End.Before(c.killed):
			s.unrecorded++
		}
		assert.Equal(t, first.Key, last.Key, "%s: the key of %s", round, step)
	}
	s.unknown = c.judgeTasks(t, round)
	t.Logf("%s: resumed in %s, ended in %s%s", round, seconds(s.resume), seconds(s.finish), c.timeouts())
	return s
}

// judgeTasks checks that the result tells the truth, and counts the writes that it cannot vouch for.
func (c crashed) judgeTasks(t *testing.T, round string) (unknown int) {
	require.Len(t, c.result.Tasks, len(crashSteps), round)
	for i, task := range c.result.Tasks {
		step := fmt.Sprintf("task-%d", task.TaskID)
		switch {
		case task.ToolName == "post" && task.FailureCode == plait.CodeOutcomeUnknown:
			unknown++
		case task.ToolName == "post" && task.State == plait.TaskSkipped && unknown > 0:
			assert.Empty(t, c.calls[step], "%s: %s was skipped, yet sent", round, step)
		default:
			require.Equal(t, plait.TaskCompleted, task.State, "%s: %s: %s", round, step, task.Message)
			assert.JSONEq(t, crashSteps[i].output, string(task.Output), "%s: %s", round, step)
		}
	}
	return unknown
}

// timeouts notes a workflow task that died with the process, which Temporal is slowest to notice.
func (c crashed) timeouts() string {
	for _, event := range c.events {
		if event.GetWorkflowTaskTimedOutEventAttributes().GetTimeoutType() == enumspb.TIMEOUT_TYPE_START_TO_CLOSE {
			return ", after a workflow task timed out"
		}
	}
	return ""
}

func stepOf(call rig.Call) string {
	switch call.Name {
	case "planner":
		return "plan-1"
	case "joiner":
		return "join-1"
	default:
		return rig.Arg[string](call, "step")
	}
}
