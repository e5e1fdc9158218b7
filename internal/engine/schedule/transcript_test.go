package schedule_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/schedule"
)

var update = flag.Bool("update", false, "rewrite the indented lines of the transcripts")

// TestTranscripts plays each file in testdata. A line is an event, and the
// indented lines under it are the changes of state and the work that follow.
// The graph goes through JSON after every event.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			want := strings.ReplaceAll(string(data), "\r\n", "\n")
			p := &player{t: t, graph: &schedule.Graph{Concurrency: 32}, manual: map[int]bool{}}
			for line := range strings.Lines(want) {
				p.play(line)
			}
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(p.out.String()), 0o644))
				return
			}
			require.Equal(t, want, p.out.String())
		})
	}
}

type player struct {
	t     *testing.T
	graph *schedule.Graph
	// manual marks the tasks that the transcript prepares. The rest are plain calls.
	manual map[int]bool
	shown  int
	out    strings.Builder
}

func (p *player) play(line string) {
	if strings.HasPrefix(line, " ") {
		return
	}
	p.out.WriteString(line)
	words := strings.Fields(line)
	if len(words) == 0 || words[0] == "#" {
		return
	}
	p.apply(words[0], words[1:])
	p.graph = roundTrip(p.t, p.graph)
	p.showEvents()
	for work, ok := p.graph.Next(); ok; work, ok = p.graph.Next() {
		if work.Action == schedule.Prepare && !p.manual[work.Key.ID] {
			p.graph.Expand(work.Key.ID, []int{0}, false, false)
			continue
		}
		name := strings.TrimSuffix(fmt.Sprintf("%d.%d", work.Key.ID, work.Key.Item), ".0")
		p.say("-> %s %s", [...]string{"prepare", "run", "gather"}[work.Action], name)
	}
	p.showEvents()
	if p.graph.Finished() {
		p.say("round over, failed=%t", p.graph.Failed())
	}
}

func (p *player) apply(event string, args []string) {
	g := p.graph
	switch event {
	case "concurrency":
		g.Concurrency = p.number(args[0])
	case "serial":
		g.Serial = true
	case "add":
		g.Add(p.node(args))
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
		o := options(args[1:])
		g.Expand(p.number(args[0]), p.numbers(o["items"]), o["held"] != "", o["gaps"] != "")
	case "false":
		g.Skip(p.number(args[0]))
	case "unusable":
		g.Fail(p.number(args[0]))
	case "gathered":
		g.Gathered(p.number(args[0]))
	case "hold":
		g.Hold(p.key(args[0]))
	case "release":
		g.Release(p.key(args[0]))
	case "ok", "fail":
		if abandoned := g.Done(p.key(args[0]), event == "ok"); len(abandoned) > 0 {
			p.say("given up: %v", abandoned)
		}
	default:
		p.t.Fatalf("unknown event %q", event)
	}
}

// node reads "ID read|write tool [option...]".
func (p *player) node(args []string) schedule.Node {
	o := options(args[3:])
	node := schedule.Node{
		ID: p.number(args[0]), Read: args[1] == "read", Early: args[1] == "read" && o["late"] == "", Tool: args[2], Source: o["source"],
		Deps: p.numbers(o["needs"]), Whole: p.numbers(o["whole"]), Parallel: o["parallel"] != "", Loop: o["loop"] != "",
	}
	if o["cap"] != "" {
		node.Cap = p.number(o["cap"])
	}
	p.manual[node.ID] = node.Loop || o["guard"] != ""
	return node
}

func (p *player) showEvents() {
	for _, event := range p.graph.Events[p.shown:] {
		switch task := p.graph.Task(event.TaskID); {
		case event.State == plait.TaskSkipped && task.Culprit != 0:
			p.say("%d skipped: %s, by %d", task.ID, task.Why, task.Culprit)
		case event.State == plait.TaskSkipped:
			p.say("%d skipped: %s", task.ID, task.Why)
		case event.State.Done() || event.State == plait.TaskWaiting:
			p.say("%d %s", task.ID, event.State)
		}
	}
	p.shown = len(p.graph.Events)
}

func (p *player) say(format string, args ...any) { fmt.Fprintf(&p.out, "  "+format+"\n", args...) }

func (p *player) key(name string) schedule.Key {
	parts := append(p.numbers(strings.ReplaceAll(name, ".", ",")), 0)
	return schedule.Key{ID: parts[0], Item: parts[1]}
}

func (p *player) numbers(list string) (numbers []int) {
	for word := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		numbers = append(numbers, p.number(word))
	}
	return numbers
}

func (p *player) number(word string) int {
	n, err := strconv.Atoi(word)
	require.NoError(p.t, err)
	return n
}

func options(words []string) map[string]string {
	set := map[string]string{}
	for _, word := range words {
		name, value, valued := strings.Cut(word, "=")
		if set[name] = value; !valued {
			set[name] = "yes"
		}
	}
	return set
}

func roundTrip(t *testing.T, g *schedule.Graph) *schedule.Graph {
	data, err := json.Marshal(g)
	require.NoError(t, err)
	again := new(schedule.Graph)
	require.NoError(t, json.Unmarshal(data, again))
	return again
}
