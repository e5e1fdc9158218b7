package bench

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
	"github.com/plait-run/plait/worker"
)

const concurrentRuns, fanOut = 200, 8

// bare is a run's activities with nothing in them: admit, plan, the tasks, join.
func bare(ctx workflow.Context) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	for _, width := range []int{1, 1, fanOut, 1} {
		var futures []workflow.Future
		for range width {
			futures = append(futures, workflow.ExecuteActivity(ctx, "Nothing"))
		}
		for _, future := range futures {
			if err := future.Get(ctx, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func together(b *testing.B, run func() error) time.Duration {
	start, errs := time.Now(), make([]error, concurrentRuns)
	var runs sync.WaitGroup
	for i := range errs {
		runs.Go(func() { errs[i] = run() })
	}
	runs.Wait()
	require.NoError(b, errors.Join(errs...))
	return time.Since(start)
}

// BenchmarkThroughput runs 200 at once with an instant model, in turns with a
// bare workflow on the same server and the same worker options.
func BenchmarkThroughput(b *testing.B) {
	s := startServer(b)
	w := temporalworker.New(s.client, "bare", worker.Tune(temporalworker.Options{}))
	w.RegisterWorkflow(bare)
	w.RegisterActivityWithOptions(func(context.Context) error { return nil }, activity.RegisterOptions{Name: "Nothing"})
	require.NoError(b, w.Start())
	b.Cleanup(w.Stop)
	runBare := func() error {
		run, err := s.client.ExecuteWorkflow(b.Context(), client.StartWorkflowOptions{TaskQueue: "bare", EnableEagerStart: true}, bare)
		if err != nil {
			return err
		}
		return run.Get(b.Context(), nil)
	}

	var plan strings.Builder
	for id := 1; id <= fanOut; id++ {
		fmt.Fprintf(&plan, "%d. search(\"subject %d\")\n", id, id)
	}
	model := new(testsuite.Model).Always(plait.RolePlanner, testsuite.Text(plan.String())).Always(plait.RoleJoiner, testsuite.Text(answer))
	agent := s.agent(b, model, testsuite.NewTool("search", plait.EffectRead, "query"))
	runPlait := func() error {
		_, err := agent()
		return err
	}

	var bareTimes, plaitTimes []time.Duration
	for b.Loop() {
		bareTimes, plaitTimes = append(bareTimes, together(b, runBare)), append(plaitTimes, together(b, runPlait))
	}
	b.ReportMetric(concurrentRuns/median(bareTimes).Seconds(), "bare-runs/s")
	b.ReportMetric(concurrentRuns/median(plaitTimes).Seconds(), "plait-runs/s")
	b.ReportMetric(100*float64(median(bareTimes))/float64(median(plaitTimes)), "%-of-bare")
}
