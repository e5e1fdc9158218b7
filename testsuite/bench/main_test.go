package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
	"github.com/plait-run/plait/worker"
)

func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.bench").Value.String() == "" {
		os.Exit(m.Run()) // the tests need no binary, so spare the build
	}
	os.Exit(rig.Main(m))
}

// server is `plait dev` in a scratch project, and a client of it.
type server struct {
	*rig.Project
	dev    *rig.Dev
	client client.Client
}

type silent struct{ log.Logger }

func (silent) Debug(string, ...any) {}
func (silent) Info(string, ...any)  {}
func (silent) Warn(string, ...any)  {}
func (silent) Error(string, ...any) {}

func startServer(b *testing.B) server {
	project := rig.NewProject(b)
	dev := project.Dev()
	c, err := client.Dial(client.Options{HostPort: dev.Address, Logger: silent{}})
	require.NoError(b, err)
	b.Cleanup(c.Close)
	return server{project, dev, c}
}

// agent runs the agent "bench" on a worker in this process.
func (s server) agent(b *testing.B, model plait.Model, tools ...plait.Tool) func() (plait.Result, error) {
	queue := starter.NewID()
	w, err := worker.New(s.client, worker.Options{
		TaskQueue: queue, Dir: b.TempDir(), Log: zap.NewNop(), Tools: tools, Models: map[string]plait.Model{"scripted": model},
		Agents: []plait.Agent{{Name: "bench", Model: "scripted/model", GoTools: []string{"*"}}},
	})
	require.NoError(b, err)
	require.NoError(b, w.Start())
	b.Cleanup(w.Stop)
	runs := starter.New(s.client, starter.Options{TaskQueue: queue})
	return func() (plait.Result, error) {
		result, err := runs.Run(b.Context(), starter.NewID(), plait.Request{Agent: "bench", Input: "a question"})
		if err == nil && result.Status != plait.StatusOK {
			err = fmt.Errorf("%s: %s", result.FailureCode, result.Message)
		}
		return result, err
	}
}

// reportMemory reports the peak resident memory of `plait dev`, which holds the
// server, the Web UI and the worker. Only Linux tells.
func (s server) reportMemory(b *testing.B) {
	if peak := peakMiB(s.dev.PID()); peak > 0 {
		b.ReportMetric(peak, "peak-MiB")
	}
}

// peakMiB is a live process's peak resident memory so far, or 0 if that is not known.
func peakMiB(pid int) float64 {
	var kib float64
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}
