package bench

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

// BenchmarkStatus runs `plait status`, which hosts the server itself, on a finished
// run with 20 results of 10 MB.
func BenchmarkStatus(b *testing.B) {
	p := rig.NewProject(b)
	p.SetTool("page", rig.Tool{ReadOnly: true, Params: []string{"n"}, Run: func(_ context.Context, call rig.Call) (any, error) {
		return string(call.Body) + strings.Repeat("x", 10_000_000), nil
	}})
	var steps []string
	for i := range 20 {
		steps = append(steps, fmt.Sprintf("page(%d)", i))
	}
	p.Script("planner", rig.Plan(steps...))
	p.Agent("a", "controls: {concurrency: 2}")
	require.Zero(b, p.Plait("run", "-a", "a", "--id", "large", "a question").Code)
	database := func() int64 {
		info, err := os.Stat(p.Path(".plait/server/temporal.db")) // a host that ends leaves no log beside it
		require.NoError(b, err)
		return info.Size()
	}

	before, peak := database(), 0.0
	for b.Loop() {
		status := p.Spawn("status", "large")
		for ; !status.Exited(); time.Sleep(2 * time.Millisecond) {
			peak = max(peak, peakMiB(status.PID()))
		}
		require.Contains(b, status.Wait().Stdout, "20 completed")
	}
	b.ReportMetric(float64(database()-before)/1024/float64(b.N), "database-KiB/op")
	b.ReportMetric(peak, "peak-MiB")
}
