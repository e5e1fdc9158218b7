package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

const (
	midStream = "mid-stream"
	midRead   = "mid-read"
	midWrite  = "mid-write"
	midJoin   = "mid-join"
	anyMoment = "random instant"
)

var killPoints = []string{midStream, midRead, midWrite, midJoin, anyMoment}

// crashSteps are the plan of every round. Each call names its step, and gets that name back.
var crashSteps = []struct{ source, output string }{
	{`look("task-1")`, `"task-1"`},
	{`look("task-2")`, `"task-2"`},
	{`look("task-3") after $1`, `"task-3"`},
	{`look($item) for $item in ["task-4.1", "task-4.2", "task-4.3"]`, `["task-4.1", "task-4.2", "task-4.3"]`},
	{`post("task-5") after $3`, `"task-5"`},
	{`post("task-6")`, `"task-6"`},
	{`look("task-7")`, `"task-7"`},
}

var (
	crashReads  = []string{"task-1", "task-2", "task-3", "task-4.1", "task-4.2", "task-4.3", "task-7"}
	crashWrites = []string{"task-5", "task-6"}
)

const (
	crashCallTime  = 50 * time.Millisecond
	crashTokenTime = 8 * time.Millisecond
)

// aim is where a round's kill lands: a delay after a call stops at the gate or,
// for a random instant, after some number of tool calls' starts and ends.
type aim struct {
	point string
	step  string
	// offset is how much of a model's reply comes before the gate, from 0 to 1.
	offset float64
	marks  int64
	delay  time.Duration

	gate   *rig.Gate
	passed atomic.Int64
	due    chan struct{}
}

func newAim(point string, random *rand.Rand) *aim {
	a := &aim{point: point, offset: random.Float64(), gate: rig.NewGate(), due: make(chan struct{})}
	// Short delays are likelier, since the narrow windows lie just after a call.
	a.delay = time.Duration(random.Float64() * random.Float64() * float64(200*time.Millisecond))
	switch point {
	case midStream:
		a.step = "plan-1"
	case midRead:
		a.step = crashReads[random.IntN(len(crashReads))]
	case midWrite:
		a.step = crashWrites[random.IntN(len(crashWrites))]
	case midJoin:
		a.step = "join-1"
	default:
		// Beside two marks for each tool call, there is one for the run's start and each model call's.
		a.marks = 1 + random.Int64N(int64(2*(len(crashReads)+len(crashWrites))+3))
	}
	return a
}

func (a *aim) String() string {
	where := a.step
	if a.point == anyMoment {
		where = fmt.Sprint("mark ", a.marks)
	}
	return fmt.Sprintf("%s, %v after %s", a.point, a.delay.Round(time.Millisecond), where)
}

func (a *aim) mark() {
	if a.passed.Add(1) == a.marks {
		close(a.due)
	}
}

// script sets up the models and tools of a round.
func (a *aim) script(server *rig.Server) {
	var steps []string
	for _, step := range crashSteps {
		steps = append(steps, step.source)
	}
	server.Script("planner", a.stream("plan-1", rig.Plan(steps...)))
	server.Script("joiner", a.stream("join-1", rig.Finish(rig.Answer)))
	run := func(ctx context.Context, call rig.Call) (any, error) {
		a.mark()
		defer a.mark()
		if stepOf(call) == a.step {
			_ = a.gate.Wait(ctx) // after a hang-up, the sleep fails too
		}
		return stepOf(call), rig.Sleep(ctx, crashCallTime)
	}
	server.SetTool("look", rig.Tool{Params: []string{"step:string"}, ReadOnly: true, Run: run})
	server.SetTool("post", rig.Tool{Params: []string{"step:string"}, Run: run})
}

func (a *aim) stream(step string, reply rig.Text) rig.ReplyFunc {
	parts := []rig.Part{reply}
	if step == a.step {
		cut := int(a.offset * float64(strings.LastIndex(string(reply), "(")))
		parts = []rig.Part{reply[:cut], a.gate, reply[cut:]}
	}
	return func(rig.Call) rig.Reply {
		a.mark()
		return rig.Stream{Parts: parts, PerToken: crashTokenTime}
	}
}

// wait returns at the moment to kill. The run has just been started.
func (a *aim) wait(p *project) {
	if a.mark(); a.point == anyMoment {
		select {
		case <-a.due:
		case <-p.ctx().Done():
			require.FailNow(p.t, "the run never came to the kill point", a.String())
		}
	} else {
		p.Until(a.String(), a.gate.Reached)
	}
	time.Sleep(a.delay)
}
