package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// BenchmarkTasks runs one wide plan on `plait dev`, with tools over MCP: as a
// loop, and as that many literal steps.
func BenchmarkTasks(b *testing.B) {
	for _, form := range []string{"loop", "steps"} {
		for _, tasks := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(form, "/", tasks), func(b *testing.B) {
				s := startServer(b)
				s.Agent("a", "controls: {max_tasks: 10000, concurrency: 128}")
				s.SetTool("numbers", rig.Tool{ReadOnly: true, Run: func(context.Context, rig.Call) (any, error) { return make([]int, tasks-1), nil }})
				steps := []string{"numbers()", `search("number ${index}") for $item in $1`}
				if form == "steps" {
					steps = nil
					for i := range tasks {
						steps = append(steps, fmt.Sprintf(`search("number %d")`, i))
					}
				}
				s.Script("planner", rig.Plan(steps...))
				runs := starter.New(s.client, starter.Options{})
				for b.Loop() {
					result, err := runs.Run(b.Context(), starter.NewID(), plait.Request{Agent: "a", Input: "a question"})
					require.NoError(b, err)
					require.Equal(b, tasks, result.Usage.ToolCalls, result.Message)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(time.Millisecond)/float64(b.N*tasks), "ms/task")
				s.reportMemory(b)
			})
		}
	}
}

// BenchmarkPipeline runs one loop over another's results. A task should cost the same at both lengths.
func BenchmarkPipeline(b *testing.B) {
	for _, elements := range []int{500, 5000} {
		b.Run(fmt.Sprint(elements), func(b *testing.B) {
			s := startServer(b)
			s.Agent("a", "controls: {max_tasks: 10000, concurrency: 128}")
			s.Script("planner", rig.Plan(`search("number ${index}") for $n in $input`, `search($found) for $found in $1`))
			runs, input := starter.New(s.client, starter.Options{}), "["+strings.Repeat("0,", elements-1)+"0]"
			for b.Loop() {
				result, err := runs.Run(b.Context(), starter.NewID(), plait.Request{Agent: "a", Input: input})
				require.NoError(b, err)
				require.Equal(b, 2*elements, result.Usage.ToolCalls, result.Message)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(time.Millisecond)/float64(b.N*2*elements), "ms/task")
		})
	}
}

// BenchmarkHistory measures the history of eight searches as their results grow.
func BenchmarkHistory(b *testing.B) {
	s := startServer(b)
	s.Script("planner", rig.Plan(`page($item) for $item in [1, 2, 3, 4, 5, 6, 7, 8]`))
	runs := starter.New(s.client, starter.Options{})
	for _, kib := range []int{1, 64, 1024, 8192} {
		b.Run(fmt.Sprint(kib, "KiB"), func(b *testing.B) {
			s.SetTool("page", rig.Tool{ReadOnly: true, Params: []string{"n"}, Run: func(_ context.Context, call rig.Call) (any, error) {
				return string(call.Body) + strings.Repeat("x", kib<<10), nil
			}})
			var id string
			for b.Loop() {
				id = starter.NewID()
				result, err := runs.Run(b.Context(), id, plait.Request{Agent: "a", Input: "a question"})
				require.NoError(b, err)
				require.Greater(b, len(result.Tasks[0].Output), 8*kib<<10)
			}
			description, err := s.client.DescribeWorkflowExecution(b.Context(), id, "")
			require.NoError(b, err)
			b.ReportMetric(float64(description.GetWorkflowExecutionInfo().GetHistorySizeBytes())/1024, "history-KiB")
		})
	}
}

// BenchmarkWaiting parks 2,000 runs on a question, and counts the activities that they hold.
func BenchmarkWaiting(b *testing.B) {
	const parked, atOnce = 2000, 10
	for b.Loop() {
		s := startServer(b)
		s.Agent("a", "builtin: [ask_user]")
		s.Script("planner", rig.Plan(`search("x")`, `ask_user("Go on with ${1}?")`))
		runs := starter.New(s.client, starter.Options{})
		activities := 0
		for first := 0; first < parked; first += atOnce {
			for i := range atOnce {
				_, err := runs.Start(b.Context(), fmt.Sprint("run-", first+i), plait.Request{Agent: "a", Input: "a question", Interactive: true})
				require.NoError(b, err)
			}
			for i := range atOnce {
				id := fmt.Sprint("run-", first+i)
				s.Until(id+" asks", func() bool {
					status, err := runs.Status(b.Context(), id)
					return err == nil && len(status.Waiting) == 1
				})
				description, err := s.client.DescribeWorkflowExecution(b.Context(), id, "")
				require.NoError(b, err)
				activities += len(description.GetPendingActivities())
			}
		}
		b.ReportMetric(float64(activities), "activities-held")
		s.reportMemory(b)
	}
}
