package bench

import (
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// billed is a project with a queue of its own, which reaches a cluster through a till.
type billed struct {
	*rig.Project
	*till
	b *testing.B
}

// sideBySide runs cases at once, as they mostly sleep.
type sideBySide struct {
	b       *testing.B
	cluster string
	group   sync.WaitGroup
	// turn spreads the cases' starts, so that none slows another's short calls.
	turn, mu sync.Mutex
}

func newSideBySide(b *testing.B) *sideBySide {
	if _, err := exec.LookPath("temporal"); err != nil {
		b.Skip("this needs the Temporal CLI on PATH")
	}
	return &sideBySide{b: b, cluster: rig.NewProject(b).Cluster()}
}

// measure reports what a case returns, for a binary and a heartbeat timeout. Each is "" for the usual one.
func (s *sideBySide) measure(unit, binary, timeout string, run func(billed) float64) {
	p := billed{rig.NewProject(s.b), newTill(s.b, s.cluster, starter.NewID()), s.b}
	p.Use(p.address, unit)
	p.Binary, p.Env["PLAIT_HEARTBEAT_TIMEOUT"] = binary, timeout
	p.Agent("a", "{builtin: [ask_user], tools: {nap: {timeout: 1h}}}")
	s.group.Go(func() {
		s.turn.Lock()
		time.AfterFunc(2*time.Second, s.turn.Unlock)
		figure := run(p)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.b.ReportMetric(figure, unit)
	})
}

func (p billed) start(id string, flags ...string) *rig.Process {
	return p.Spawn(append([]string{"run", "-a", "a", "--id", id, "a question"}, flags...)...)
}

func (p billed) succeeds(process *rig.Process) {
	exit := process.Wait()
	require.Zero(p.b, exit.Code, exit.Stderr)
}

func actions(unit string, run func(billed)) func(billed) float64 {
	return func(p billed) float64 {
		p.Worker()
		run(p)
		all := p.read(p.b)
		p.b.Log(unit, all)
		return float64(all.total())
	}
}

// unwatched runs with no follower, whose queries are another case's subject.
func (p billed) unwatched(meanwhile func()) {
	p.succeeds(p.start(p.id, "--detach"))
	meanwhile()
	result, err := starter.New(p.cluster, starter.Options{}).Wait(p.b.Context(), p.id)
	require.NoError(p.b, err)
	require.Equal(p.b, plait.TaskCompleted, result.Tasks[0].State)
}

func longCall(p billed) {
	p.Script("planner", rig.Plan(`nap("x", 60)`))
	p.unwatched(func() {})
}

func waitForASlot(p billed) {
	held := rig.NewGate()
	p.Script("planner", rig.Say(held, rig.Plan(`search("x")`)))
	p.Agent("a", "{providers: {rig: {max_in_flight: 1}}, timeouts: {first_event: 2m}}")
	p.succeeds(p.start("holder-"+p.Env["PLAIT_TASK_QUEUE"], "--detach"))
	p.Until("the slot to be taken", held.Reached)
	p.unwatched(func() {
		time.Sleep(time.Minute)
		require.Equal(p.b, 1, held.Arrivals(), "the call has waited")
		held.Open()
	})
}

func waitForAPerson(p billed) {
	p.Script("planner", rig.Plan(`ask_user("Go on?")`))
	watched := p.start(p.id, "--interactive")
	watched.UntilSaid("Go on?")
	time.Sleep(time.Minute)
	p.succeeds(p.Spawn("answer", p.id, "task-1", "yes"))
	p.succeeds(watched)
}

// typicalRun is watched, and has a plan that streams for 3 seconds, three reads and a
// write of half a second each, and an answer that takes 3 seconds.
func typicalRun(p billed) {
	plan := rig.Plan(`nap("a", 0.5)`, `nap("b", 0.5)`, `nap($1, 0.5)`, `send("${2} ${3}", 0.5)`)
	p.Script("planner", rig.Stream{Parts: []rig.Part{plan}, FirstToken: time.Second, PerToken: 2 * time.Second * rig.RunesPerToken / time.Duration(len(plan))})
	p.Script("joiner", rig.Say(rig.Pause(3*time.Second), rig.Finish(rig.Answer)))
	p.succeeds(p.start(p.id))
	require.Len(p.b, p.ToolCalls(""), 4)
}

// BenchmarkActions counts what Temporal Cloud would bill for whole runs. With
// PLAIT_RELEASED it counts for that binary too.
func BenchmarkActions(b *testing.B) {
	s := newSideBySide(b)
	for name, run := range map[string]func(billed){"call": longCall, "slot": waitForASlot, "person": waitForAPerson, "typical": typicalRun} {
		s.measure(name, "", "", actions(name, run))
		if released := os.Getenv("PLAIT_RELEASED"); released != "" {
			s.measure(name+"-released", released, "", actions(name+"-released", run))
		}
	}
	s.group.Wait()
}

// midCall starts a call that never ends. It returns just as the call begins, the worst time for what follows.
func (p billed) midCall() (worker *rig.Process) {
	p.Script("planner", rig.Plan(`nap("x", 3600)`))
	worker = p.Worker()
	p.start(p.id, "--detach")
	p.Until("the call", func() bool { return len(p.ToolCalls("nap")) == 1 })
	return worker
}

func secondsToResume(p billed) float64 {
	p.midCall().Kill()
	killed := time.Now()
	p.Worker()
	p.Until("the call to go again", func() bool { return len(p.ToolCalls("nap")) == 2 })
	return p.ToolCalls("nap")[1].Start.Sub(killed).Seconds()
}

func secondsToCancel(p billed) float64 {
	p.midCall()
	cancelled := time.Now()
	require.NoError(p.b, starter.New(p.cluster, starter.Options{}).Cancel(p.b.Context(), p.id, plait.CancelSignal{}))
	p.Until("the call to be dropped", func() bool { return p.ToolCalls("nap")[0].HungUp })
	return p.ToolCalls("nap")[0].End.Sub(cancelled).Seconds()
}

// BenchmarkHeartbeatTimeout measures both sides of that setting.
func BenchmarkHeartbeatTimeout(b *testing.B) {
	s := newSideBySide(b)
	for _, timeout := range []string{"60s", "20s", "6s"} {
		s.measure(timeout+"-call", "", timeout, actions(timeout, longCall))
		s.measure(timeout+"-resume-s", "", timeout, secondsToResume)
		s.measure(timeout+"-cancel-s", "", timeout, secondsToCancel)
	}
	s.group.Wait()
}
