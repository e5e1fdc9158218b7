package schedule_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/schedule"
	"github.com/plait-run/plait/internal/sys/transcript"
)

// The graph goes through JSON after every event.
func TestTranscripts(t *testing.T) {
	transcript.Play(t, func() func(transcript.Event) {
		return (&player{graph: &schedule.Graph{Concurrency: 32}, manual: map[int]bool{}}).play
	})
}

type player struct {
	graph *schedule.Graph
	// manual marks the tasks that the transcript prepares. The rest are plain.
	manual map[int]bool
	shown  int
}

func (p *player) play(e transcript.Event) {
	p.apply(e)
	p.graph = transcript.RoundTrip(e, p.graph)
	p.showEvents(e)
	for work, ok := p.graph.Next(); ok; work, ok = p.graph.Next() {
		if work.Action == schedule.Prepare && !p.manual[work.Key.ID] {
			p.graph.Expand(work.Key.ID, []int{0}, false, false)
			continue
		}
		name := strings.TrimSuffix(fmt.Sprintf("%d.%d", work.Key.ID, work.Key.Item), ".0")
		e.Say("-> %s %s", [...]string{"prepare", "run", "gather", "offer"}[work.Action], name)
	}
	p.showEvents(e)
	if p.graph.Finished() {
		e.Say("round over, failed=%t", p.graph.Failed(nil, nil))
	}
}

func (p *player) apply(e transcript.Event) {
	var key schedule.Key
	if len(e.Args) > 0 {
		id, item, _ := strings.Cut(e.Args[0], ".")
		key = schedule.Key{ID: e.Number(id), Item: e.Number(item)}
	}
	switch g := p.graph; e.Verb {
	case "concurrency":
		g.Concurrency = e.Number(e.Args[0])
	case "serial":
		g.Serial = true
	case "pipes":
		g.Pipes = true
	case "take", "pass", "close":
		g.Answer(key, map[string]schedule.Answer{"take": schedule.Take, "pass": schedule.Pass, "close": schedule.Close}[e.Verb])
	case "demand":
		e.Say("%d tasks", g.Demand(key.ID))
	case "doubt":
		g.Doubt(key.ID)
	case "finish":
		e.Say("failed=%t", g.Failed(e.Numbers(e.Option("needs")), e.Numbers(e.Option("watches"))))
	case "add": // ID read|write tool [option...]
		p.manual[key.ID] = e.Has("loop") || e.Has("guard")
		g.Add(schedule.Node{
			ID: key.ID, Read: e.Args[1] == "read", Early: e.Args[1] == "read" && !e.Has("late"), Tool: e.Args[2], Source: e.Option("source"),
			Watches: e.Numbers(e.Option("watches")), Over: e.Number(e.Option("over")),
			Deps: e.Numbers(e.Option("needs")), Whole: e.Numbers(e.Option("whole")), Parallel: e.Has("parallel"), Loop: e.Has("loop"), Cap: e.Number(e.Option("cap")),
		})
	case "accept":
		g.Accept()
	case "begin":
		g.Begin()
	case "drop":
		g.Drop()
		p.shown = len(g.Events)
	case "cancel":
		g.Cancel()
	case "expand":
		g.Expand(key.ID, e.Numbers(e.Option("items")), e.Has("held"), e.Has("gaps"))
	case "false":
		g.Skip(key.ID)
	case "unusable":
		g.Fail(key.ID)
	case "gathered":
		g.Gathered(key.ID)
	case "hold":
		g.Hold(key)
	case "release":
		g.Release(key)
	case "ok", "fail":
		if abandoned := g.Done(key, e.Verb == "ok"); len(abandoned) > 0 {
			e.Say("given up: %v", abandoned)
		}
	default:
		e.Fatalf("unknown event %q", e.Verb)
	}
}

func (p *player) showEvents(e transcript.Event) {
	for _, event := range p.graph.Events[p.shown:] {
		switch task := p.graph.Task(event.TaskID); {
		case event.State == plait.TaskSkipped && task.Culprit != 0:
			e.Say("%d skipped: %s, by %d", task.ID, task.Why, task.Culprit)
		case event.State == plait.TaskSkipped:
			e.Say("%d skipped: %s", task.ID, task.Why)
		case event.State.Done() || event.State == plait.TaskWaiting:
			e.Say("%d %s", task.ID, event.State)
		}
	}
	p.shown = len(p.graph.Events)
}
