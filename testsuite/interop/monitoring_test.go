package interop

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

// monitored is `plait worker --listen`, on the server of a `plait dev`.
type monitored struct {
	*rig.Project
	dev    *rig.Dev
	worker *rig.Process
	url    string
}

func newMonitored(t *testing.T) monitored {
	m := monitored{Project: rig.NewProject(t)}
	m.dev = m.Dev()
	m.Use(m.dev.Address, "monitored")
	m.worker = m.Worker("--listen", "127.0.0.1:0")
	m.url = monitorURL(t, m.worker)
	return m
}

func monitorURL(t *testing.T, worker *rig.Process) string {
	t.Helper()
	found := regexp.MustCompile(`(http://[\d.:]+)/healthz`).FindStringSubmatch(worker.Stderr())
	require.NotNil(t, found, worker.Stderr())
	return found[1]
}

func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(data)
}

func (m monitored) metrics(t *testing.T) []string {
	_, body := get(t, m.url+"/metrics")
	return strings.Split(body, "\n")
}

func TestAWorkersMetricsAndLog(t *testing.T) {
	m := newMonitored(t)
	m.Script("planner", rig.Refusal(429, "rate_limit_exceeded", "slow down, "+rig.Key), rig.Plan(`search("x")`, `broken()`))

	result, _ := m.Result("run", "-a", "a", "--id", "r", "q")
	requireOK(t, result)
	assert.Equal(t, 2, m.Plait("run", "-a", "nobody", "q").Code)

	assert.Subset(t, m.metrics(t), []string{
		`plait_admissions_total{result="accepted"} 1`,
		`plait_admissions_total{result="agent_not_found"} 1`,
		`plait_attempts_total{reason="rate_limit",role="planner",target="rig/planner"} 1`,
		`plait_attempts_total{reason="ok",role="planner",target="rig/planner"} 1`,
		`plait_attempts_total{reason="ok",role="tool",target="search"} 1`,
		`plait_attempts_total{reason="permanent",role="tool",target="broken"} 1`,
		`plait_tokens_total{model="rig/joiner",type="input"} 100`,
		`plait_first_task_seconds_count{agent="a"} 1`,
	})

	type entry struct{ Level, Msg, Run, Step string }
	var entries []entry
	m.worker.UntilSaid("request rejected")
	for line := range strings.Lines(m.worker.Stderr()) {
		if strings.HasPrefix(line, "{") {
			entries = append(entries, entry{})
			require.NoError(t, json.Unmarshal([]byte(line), &entries[len(entries)-1]))
		}
	}
	assert.Subset(t, entries, []entry{
		{"info", "request accepted", "r", "admit"}, {"warn", "model call failed", "r", "plan-1"}, {"info", "tool call failed", "r", "task-2"},
	})
	assert.Contains(t, m.worker.Stderr(), result.Calls[0].Attempts[0].Failure.EnvelopeSHA256)
	assert.Contains(t, m.worker.Stderr(), "slow down, [redacted]")
	assert.NotContains(t, m.worker.Stderr(), rig.Key)
}

func TestQueueDepthIsReadAtEachScrape(t *testing.T) {
	m, gate := newMonitored(t), rig.NewGate()
	m.Agent("a", "providers: {rig: {max_in_flight: 1}}")
	m.Script("planner", rig.Say(gate, rig.Plan()))
	shows := func(inFlight, pending string) func() bool {
		return func() bool {
			_, body := get(t, m.url+"/metrics")
			return strings.Contains(body, `plait_queue_in_flight{provider="rig"} `+inFlight+"\n") &&
				strings.Contains(body, `plait_queue_pending{provider="rig"} `+pending+"\n")
		}
	}

	for range 3 {
		require.Equal(t, 0, m.Plait("run", "-a", "a", "--detach", "q").Code)
	}
	m.Until("one call open and two waiting", shows("1", "2"))
	gate.Open()
	m.Until("an empty queue", shows("0", "0"))
}

func TestAWorkerIsUnhealthyWithoutTemporal(t *testing.T) {
	m := newMonitored(t)
	m.Until("health", func() bool {
		status, _ := get(t, m.url+"/healthz")
		return status == http.StatusOK
	})

	m.dev.Kill()

	status, body := get(t, m.url+"/healthz")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, body, "Temporal is unreachable")
}

func TestAStoppingWorkerIsUnhealthyAndFinishesItsWrite(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send SIGTERM")
	}
	m := newMonitored(t)
	gate := m.GatedTool("pay", false)
	m.Script("planner", rig.Plan(`pay()`))
	require.Equal(t, 0, m.Plait("run", "-a", "a", "--id", "r", "--detach", "q").Code)
	m.Until("the write to start", gate.Reached)

	m.worker.Signal(syscall.SIGTERM)
	m.worker.UntilSaid("Stopping.")
	status, body := get(t, m.url+"/healthz")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, body, "stopping")
	gate.Open()
	assert.Equal(t, 0, m.worker.Wait().Code)

	m.Worker()
	result, _ := m.Result("watch", "r")
	requireOK(t, result)
	assert.JSONEq(t, `"pay"`, string(result.Tasks[0].Output))
	assert.Equal(t, 1, gate.Arrivals())
}

func TestAWorkerCountsCostAndTheRunsThatWait(t *testing.T) {
	m := newMonitored(t)
	m.Agent("a", "{approval: ask, prices: {rig/planner: {input: 10000, output: 0}}}")
	m.Script("planner", rig.Plan(`send("x")`))
	shows := func(line string) func() bool {
		return func() bool { return slices.Contains(m.metrics(t), line) }
	}
	require.Equal(t, 0, m.Plait("run", "-a", "a", "--id", "r", "--interactive", "--detach", "q").Code)
	m.Until("a run to wait", shows("plait_runs_waiting 1"))
	assert.Contains(t, m.metrics(t), `plait_cost_usd_total{agent="a",model="rig/planner"} 1`)
	require.Equal(t, 0, m.Plait("cancel", "r").Code)
	m.Until("none to wait", shows("plait_runs_waiting 0"))
}
