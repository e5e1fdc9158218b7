package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
	"github.com/plait-run/plait/testsuite/internal/rig"
	"github.com/plait-run/plait/worker"
)

// paced says text on an absolute schedule, so that a busy machine does not stretch it.
func paced(text string) testsuite.Reply {
	return func(_ context.Context, _ plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
		due := time.Now().Add(firstToken)
		for token := range slices.Chunk([]byte(text), bytesPerToken) {
			due = due.Add(perToken)
			time.Sleep(time.Until(due))
			emit(plait.Delta{Text: string(token)})
		}
		return plait.ModelReply{}, nil
	}
}

// script queues one run's replies.
func script(model *testsuite.Model, replies []string, say func(string) testsuite.Reply) {
	model.Queue(plait.RolePlanner, say(replies[0]))
	for _, reply := range replies[1:] {
		model.Queue(plait.RoleJoiner, say(reply))
	}
}

func (s shape) tools() []plait.Tool {
	type input struct {
		Text string `json:"text"`
	}
	var tools []plait.Tool
	for _, name := range []string{"search", "compute", "step", "list_items", "read_page"} {
		tools = append(tools, worker.NewTool(name, "", plait.EffectRead, func(_ context.Context, in input) (any, error) {
			i := slices.IndexFunc(s.calls, func(c call) bool { return c.tool == name && (name != "search" || c.text == in.Text) })
			time.Sleep(s.calls[i].takes)
			if name == "list_items" {
				return items(), nil
			}
			return "result of " + name, nil
		}))
	}
	return tools
}

// loop is the baseline: in memory, with nothing durable. In each turn the model
// writes some calls, which then run together.
func loop(turns [][]call) {
	say := func(text string) {
		_, _ = paced(text)(context.Background(), plait.ModelRequest{}, func(plait.Delta) {})
	}
	for _, turn := range turns {
		var text strings.Builder
		for _, c := range turn {
			fmt.Fprintf(&text, "%s(%q)\n", c.tool, c.text)
		}
		say(text.String())
		var calls sync.WaitGroup
		for _, c := range turn {
			calls.Go(func() { time.Sleep(c.takes) })
		}
		calls.Wait()
	}
	say(answer)
}

// BenchmarkLatency times a whole run, from the request to the result, as a
// multiple of the least time that any scheduler needs.
func BenchmarkLatency(b *testing.B) {
	s := startServer(b)
	for _, shape := range shapes() {
		measure := func(name string, run func(*testing.B)) {
			b.Run(shape.name+"/"+name, func(b *testing.B) {
				var times []time.Duration
				for b.Loop() {
					start := time.Now()
					run(b)
					times = append(times, time.Since(start))
				}
				b.ReportMetric(shape.limit().Seconds(), "limit-s")
				b.ReportMetric(float64(median(times))/float64(shape.limit()), "x-limit")
			})
		}
		model := new(testsuite.Model)
		run, calls := s.agent(b, model, shape.tools()...), slices.Concat(shape.levels()...)
		measure("plait", func(b *testing.B) {
			script(model, append(shape.plans(), answer), paced)
			result, err := run()
			require.NoError(b, err)
			require.Len(b, calls, result.Usage.ToolCalls)
		})
		measure("parallel-calls", func(*testing.B) { loop(shape.levels()) })
		measure("one-call-a-turn", func(*testing.B) { loop(slices.Collect(slices.Chunk(calls, 1))) })
	}
}

// BenchmarkLeadIn times `plait run` from its launch to its first model request.
func BenchmarkLeadIn(b *testing.B) {
	for _, name := range []string{"alone", "with-dev"} {
		b.Run(name, func(b *testing.B) {
			project := rig.NewProject(b)
			if name == "with-dev" {
				project.Dev()
			}
			var times []time.Duration
			for b.Loop() {
				project.Forget()
				launched := time.Now()
				require.Zero(b, project.Plait("run", "-a", "a", "a question").Code)
				times = append(times, project.ModelCalls("")[0].Start.Sub(launched))
			}
			b.ReportMetric(median(times).Seconds(), "lead-in-s")
		})
	}
}
