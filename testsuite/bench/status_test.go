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
	var plan strings.Builder
	for i := 1; i <= 20; i++ {
		fmt.Fprintf(&plan, "%d. page(%[1]d)\n", i)
	}
	p.Write("large.plan", plan.String()+`21. finish("done")`)
	run := p.Spawn("run", "-a", "a", "--id", "large", "--plan", "large.plan")
	for !run.Exited() { // on a slow machine this outlasts the rig's patience
		time.Sleep(100 * time.Millisecond)
	}
	require.Zero(b, run.Wait().Code, run.Stderr())
	database := func() int64 {
		info, err := os.Stat(p.Path(".plait/server/temporal.db")) // a host that ends leaves no log beside it
		require.NoError(b, err)
		return info.Size()
	}

	before, peak, cpu := database(), 0.0, time.Duration(0)
	for b.Loop() {
		status := p.Spawn("status", "large")
		for ; !status.Exited(); time.Sleep(2 * time.Millisecond) {
			peak = max(peak, peakMiB(status.PID()))
		}
		require.Contains(b, status.Wait().Stdout, "20 completed")
		cpu += status.CPU()
	}
	b.ReportMetric(float64(database()-before)/1024/float64(b.N), "database-KiB/op")
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
}
