package embedded

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/store/statedir"
)

const (
	testQueue = "test"
	roleVar   = "PLAIT_TEST_ROLE"
)

// role is what a second process does until its stdin closes.
type role struct {
	Options Options
	Work    bool   // run a worker
	Serve   string // mark this queue
}

func TestMain(m *testing.M) {
	worker.SetBinaryChecksum("test") // or the first worker hashes the whole executable
	if text := os.Getenv(roleVar); text != "" {
		if err := play(text); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func play(text string) error {
	var r role
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return err
	}
	link, err := Join(context.Background(), r.Options)
	if err != nil {
		return err
	}
	if r.Serve != "" {
		if _, err := link.Serve(r.Serve); err != nil {
			return err
		}
	}
	if r.Work {
		c, err := client.Dial(link.ClientOptions())
		if err != nil {
			return err
		}
		if err := newWorker(c).Start(); err != nil {
			return err
		}
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	return link.Close()
}

type process struct {
	command *exec.Cmd
	stdin   io.Closer
	stdout  *bufio.Reader
	stderr  bytes.Buffer
}

func spawn(t testing.TB, r role, env ...string) *process {
	t.Helper()
	text, err := json.Marshal(map[string]any{"Work": r.Work, "Serve": r.Serve, "Options": map[string]any{
		"State": r.Options.State, "Host": r.Options.Host, "UI": r.Options.UI,
	}})
	require.NoError(t, err)
	p := &process{command: exec.Command(os.Args[0])}
	p.command.Env = append(append(os.Environ(), env...), roleVar+"="+string(text))
	p.command.Stderr = &p.stderr
	p.stdin, err = p.command.StdinPipe()
	require.NoError(t, err)
	stdout, err := p.command.StdoutPipe()
	require.NoError(t, err)
	p.stdout = bufio.NewReader(stdout)
	require.NoError(t, p.command.Start())
	t.Cleanup(p.kill)
	line, _ := p.stdout.ReadString('\n')
	require.Equal(t, "ready\n", line)
	return p
}

func (p *process) kill() {
	_ = p.command.Process.Kill()
	_ = p.command.Wait()
}

// finish lets the process close its link, and returns all else that it printed.
func (p *process) finish(t testing.TB) string {
	p.stdin.Close()
	rest, _ := io.ReadAll(p.stdout)
	assert.NoError(t, p.command.Wait())
	return string(rest) + p.stderr.String()
}

func newState(t testing.TB) *statedir.Dir {
	t.Helper()
	state, err := statedir.Open(filepath.Join(t.TempDir(), "a 100% #odd name"))
	require.NoError(t, err)
	return state
}

// limit bounds a test that would otherwise hang.
func limit(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func join(t testing.TB, options Options) *Link {
	t.Helper()
	link, err := Join(limit(t), options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, link.Close()) })
	return link
}

func connect(t testing.TB, link *Link) client.Client {
	t.Helper()
	c, err := client.DialContext(limit(t), link.ClientOptions())
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func newWorker(c client.Client) worker.Worker {
	w := worker.New(c, testQueue, worker.Options{
		MaxConcurrentWorkflowTaskPollers:            8,
		MaxConcurrentActivityTaskPollers:            8,
		MaxEagerActivityReservationsPerWorkflowTask: new(64),
		StickyScheduleToStartTimeout:                time.Second,
	})
	w.RegisterWorkflow(Stages)
	w.RegisterWorkflow(Parked)
	w.RegisterWorkflow(Sleeper)
	w.RegisterWorkflow(Parent)
	w.RegisterWorkflow(Hung)
	w.RegisterActivity(Now)
	w.RegisterActivity(Hang)
	return w
}

func work(t testing.TB, c client.Client) worker.Worker {
	t.Helper()
	w := newWorker(c)
	require.NoError(t, w.Start())
	t.Cleanup(w.Stop)
	return w
}

func start(t testing.TB, c client.Client, function any, args ...any) client.WorkflowRun {
	t.Helper()
	run, err := c.ExecuteWorkflow(limit(t), client.StartWorkflowOptions{TaskQueue: testQueue, EnableEagerStart: true}, function, args...)
	require.NoError(t, err)
	return run
}

// park starts a Parked workflow and waits until it is idle.
func park(t testing.TB, c client.Client) client.WorkflowRun {
	t.Helper()
	run := start(t, c, Parked)
	update, err := c.UpdateWorkflow(limit(t), client.UpdateWorkflowOptions{
		WorkflowID: run.GetID(), UpdateName: "ping", WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	require.NoError(t, err)
	require.NoError(t, update.Get(limit(t), nil))
	return run
}

// wake signals a Parked workflow and returns when its activity ran.
func wake(t testing.TB, c client.Client, run client.WorkflowRun) (at time.Time) {
	t.Helper()
	require.NoError(t, c.SignalWorkflow(limit(t), run.GetID(), "", "go", nil))
	require.NoError(t, c.GetWorkflow(limit(t), run.GetID(), "").Get(limit(t), &at))
	return at
}

// occupy listens on a free port.
func occupy(t testing.TB) (net.Listener, int) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

func Now(context.Context) (time.Time, error) { return time.Now(), nil }

func now(ctx workflow.Context) workflow.Future {
	return workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, time.Minute), Now)
}

// Stages runs that many activities at once, stage after stage.
func Stages(ctx workflow.Context, widths []int) error {
	for _, width := range widths {
		futures := make([]workflow.Future, width)
		for i := range futures {
			futures[i] = now(ctx)
		}
		for _, future := range futures {
			if err := future.Get(ctx, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// Parked runs one activity when it is signalled.
func Parked(ctx workflow.Context) (at time.Time, err error) {
	if err := workflow.SetUpdateHandler(ctx, "ping", func(workflow.Context) error { return nil }); err != nil {
		return at, err
	}
	workflow.GetSignalChannel(ctx, "go").Receive(ctx, nil)
	err = now(ctx).Get(ctx, &at)
	return at, err
}

func Sleeper(ctx workflow.Context, d time.Duration) error { return workflow.Sleep(ctx, d) }

// Parent ends while its children are open.
func Parent(ctx workflow.Context, children int) error {
	for range children {
		if err := workflow.ExecuteChildWorkflow(ctx, Parked).GetChildWorkflowExecution().Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// hanging is told when a Hang activity has started.
var hanging = make(chan struct{})

func Hang(ctx context.Context) error {
	hanging <- struct{}{}
	<-ctx.Done()
	return ctx.Err()
}

// Hung ends only when its activity has seen that it was cancelled.
func Hung(ctx workflow.Context) error {
	options := workflow.ActivityOptions{StartToCloseTimeout: time.Hour, WaitForCancellation: true}
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), Hang).Get(ctx, nil)
}
