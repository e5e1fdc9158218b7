package e2e

import (
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func streamed(request plait.Request) plait.Request {
	request.Stream = true
	return request
}

// reader follows a run's events, and adds up its deltas.
type reader struct {
	*project
	id, said string
	seen     []starter.Event
	next     func() (starter.Event, error, bool)
}

func (p *project) events(id string, after int) *reader {
	next, stop := iter.Pull2(p.runs.Events(p.ctx(), id, after))
	p.t.Cleanup(stop)
	return &reader{project: p, id: id, next: next, seen: []starter.Event{}}
}

func (r *reader) step() (starter.Event, bool) {
	event, err, more := r.next()
	require.NoError(r.t, err)
	if r.said += event.Text; event.Type == starter.EventAnswerReset {
		r.said = ""
	}
	if more {
		r.seen = append(r.seen, event)
	}
	return event, more
}

func (r *reader) reach(want starter.EventType) starter.Event {
	r.t.Helper()
	for {
		event, more := r.step()
		require.True(r.t, more, "no %s came", want)
		if event.Type == want {
			return event
		}
	}
}

func (r *reader) hear(want string) {
	r.t.Helper()
	for r.said != want {
		_, more := r.step()
		require.True(r.t, more, "the deltas never came to %q", want)
	}
}

// end reads to the result, and checks that a latecomer gets the same events.
func (r *reader) end() plait.Result {
	r.t.Helper()
	result := *r.reach(starter.EventResult).Result
	same(r.t, result.FinalAnswer, r.said, "the deltas")
	for _, from := range []int{0, len(r.seen) / 2, max(0, len(r.seen)-2), len(r.seen) - 1} {
		late := r.events(r.id, r.seen[from].ID)
		for more := true; more; {
			_, more = late.step()
		}
		require.Equal(r.t, r.seen[from+1:], late.seen)
	}
	return result
}

func TestAnAnswerStreamsThroughARetryARepairAFallbackAndAKill(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "fallback: [rig/spare]\nretry: {output_invalid_retries: 1}")
	gates := []*rig.Gate{rig.NewGate(), rig.NewGate(), rig.NewGate(), rig.NewGate(), rig.NewGate()}
	begin := func(words string) rig.Text { return rig.Text("Thought: Done.\nAction: Finish(" + words) }
	p.Script("joiner",
		rig.Stream{Parts: []rig.Part{begin("cut"), gates[0]}, Cut: true},
		rig.Say(begin("unclosed"), gates[1]),
		rig.Say(begin("again"), gates[2]))
	p.Script("spare",
		rig.Say(begin("killed"), gates[3]),
		rig.Say(begin(`"The key\nis `+rig.Key[:9]), gates[4], rig.Text(rig.Key[9:]+`.") That is all.`)))
	id := p.start(streamed(ask()))
	r := p.events(id, 0)
	for i, words := range []string{"cut", "unclosed", "again"} {
		r.hear(words)
		gates[i].Open()
	}
	r.hear("killed")
	p.worker.Kill()
	p.Worker()
	r.hear("The key\nis")
	gates[4].Open()
	assert.Equal(t, "The key\nis [redacted].", succeeded(t, r.end()).FinalAnswer)
	p.replayAll("streamed", id)
	p.exits(0, "freeze", id, "-o", "streamed.json")
	assert.Contains(t, p.exits(0, "replay", "streamed.json").Stdout, "[redacted].")
}

func TestWordsAreTakenBackWhenTheRunIsCancelled(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "joiner: {model: rig/planner}")
	p.Script("planner", rig.Say(rig.Text("Action: Finish(Hello"), rig.NewGate()))
	for _, stop := range []func(id string) error{
		func(id string) error { return p.runs.Cancel(p.ctx(), id, plait.CancelSignal{}) },
		func(id string) error { return p.temporal.TerminateWorkflow(p.ctx(), id, "", "enough") },
	} {
		r := p.events(p.start(streamed(ask())), 0)
		r.hear("Hello")
		require.NoError(t, stop(r.id))
		assert.Equal(t, plait.StatusCancelled, r.end().Status)
	}
}

func TestAnswersThatComeWholeAreOneDelta(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.addBulk()
	p.Agent("shaped", "output_schema: {type: object}")
	p.Script("joiner", rig.Finish(`{"n": 1}`))
	for _, request := range []plait.Request{
		ask(),
		streamed(plait.Request{Agent: "shaped", Input: "a question"}),
		streamed(plait.Request{Agent: "a", Plan: "1. search(\"x\")\n2. finish($1)"}),
		streamed(plait.Request{Agent: "a", Plan: "1. bulk(\"é\", 300000)\n2. finish($1)"}),
	} {
		r := p.events(p.start(request), 0)
		delta := r.reach(starter.EventAnswerDelta)
		same(t, succeeded(t, r.end()).FinalAnswer, delta.Text, "the only delta")
	}
}

func TestALongAnswerCostsAtMostAHundredHistoryEvents(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Script("joiner", rig.Stream{Parts: []rig.Part{rig.Finish(strings.Repeat("word ", 3000))}, PerToken: time.Millisecond})
	length := func(request plait.Request) int64 {
		r := p.events(p.start(request), 0)
		succeeded(t, r.end())
		described, err := p.temporal.DescribeWorkflowExecution(p.ctx(), r.id, "")
		require.NoError(t, err)
		return described.GetWorkflowExecutionInfo().GetHistoryLength()
	}
	assert.LessOrEqual(t, length(streamed(fixed(`search("x")`)))-length(fixed(`search("x")`)), int64(100))
}

func TestASubAgentsAskIsAnEventOfTheRoot(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "agents: [b]")
	p.Agent("b", "builtin: [ask_user]")
	p.Script("planner", rig.Plan(`ask_user("Which?")`))
	r := p.events(p.start(streamed(fixed(`b("x")`))), 0)
	assert.Equal(t, p.asked(r.id, "task-1/task-1"), r.reach(starter.EventWaiting).Waiting.Ask)
	p.answer(r.id, "task-1/task-1", "this")
	succeeded(t, r.end())
	assert.Equal(t, &starter.TaskEvent{TaskID: 1, Step: "task-1", Round: 1, ToolName: "b", State: plait.TaskPlanned}, r.seen[0].Task)

	for _, err := range p.runs.Events(p.ctx(), "no-such-run", 0) {
		assert.ErrorIs(t, err, starter.ErrNotFound)
	}
}
