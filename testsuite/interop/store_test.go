//go:build interop && unix

package interop

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/store/statedir"
	"github.com/plait-run/plait/internal/store/storetest"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
	_ "github.com/plait-run/plait/worker/buckets"
)

// seaweed is the store of docker-compose.yml as a process, on loopback.
type seaweed struct {
	*rig.Process
	command []string
	// env is what the file gives it, and a worker to reach it.
	env map[string]string
}

func startSeaweed(t *testing.T, p *rig.Project) *seaweed {
	services, dir := composeServices(t), t.TempDir()
	ports := seaweedPorts()
	s, address := &seaweed{env: maps.Clone(services["store"].Environment)}, "127.0.0.1:"+ports[0]
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		require.NotEmpty(t, s.env[name])
		require.Equal(t, s.env[name], services["worker"].Environment[name])
	}
	s.env["PLAIT_STORE"] = strings.Replace(services["worker"].Environment["PLAIT_STORE"], "store:8333", address, 1)
	s.env["AWS_EC2_METADATA_DISABLED"] = "true"
	require.Contains(t, s.env["PLAIT_STORE"], "endpoint=http://"+address)
	here := strings.NewReplacer("/data", dir, "0.0.0.0", "127.0.0.1", "8333", ports[0])
	for _, word := range slices.Concat(services["store"].Entrypoint, services["store"].Command) {
		s.command = append(s.command, here.Replace(word))
	}
	require.Contains(t, s.command, "-master.telemetry=false")
	s.command[0] = need(t, s.command[0])
	s.command = append(s.command, "-master.port="+ports[1], "-volume.port="+ports[2], "-filer.port="+ports[3],
		"-filer.localSocket="+filepath.Join(p.Env["HOME"], "filer"), "-s3.localSocket="+filepath.Join(p.Env["HOME"], "s3"))
	s.start(p)
	return s
}

// seaweedPorts finds four ports, each with the one for gRPC that is 10,000 above it. None is in the range that the system hands out.
func seaweedPorts() (ports []string) {
	for len(ports) < 4 {
		high, _ := strconv.Atoi(lowPorts(1)[0])
		port := strconv.Itoa(high - 10_000)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			defer listener.Close()
			ports = append(ports, port)
		}
	}
	return ports
}

func (s *seaweed) start(p *rig.Project) {
	command := exec.Command(s.command[0], s.command[1:]...)
	command.Dir, command.Env = p.Env["HOME"], []string{"HOME=" + p.Env["HOME"]}
	for name, value := range s.env {
		command.Env = append(command.Env, name+"="+value)
	}
	s.Process = p.Start(command)
}

// ready waits until it takes writes, which is 15 seconds after its start. This process then has its keys.
func (s *seaweed) ready(t *testing.T) {
	for name, value := range s.env {
		if strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, value)
		}
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := openStore(t, s.under("ready"))
		assert.NoError(c, err)
	}, rig.Patience, 100*time.Millisecond)
}

func openStore(t *testing.T, url string) (*home.Home, error) {
	state, err := statedir.Open(t.TempDir())
	if err != nil {
		return nil, err
	}
	return home.Open(t.Context(), state, url)
}

// under is the URL of a prefix in its bucket.
func (s *seaweed) under(prefix string) string {
	return strings.Replace(s.env["PLAIT_STORE"], "?", "/"+prefix+"?", 1)
}

func TestOnS3(t *testing.T) {
	s := startSeaweed(t, rig.NewProject(t))
	s.ready(t)
	storetest.Run(t, func(t *testing.T) (_, _ object.Store) {
		url := s.under(rand.Text())
		a, err := openStore(t, url)
		require.NoError(t, err)
		b, err := openStore(t, url)
		require.NoError(t, err)
		return a, b
	})
	t.Run("a list has every page", func(t *testing.T) {
		h, err := openStore(t, s.under("pages"))
		require.NoError(t, err)
		keys := make([]string, 1100)
		for i := range keys {
			keys[i] = fmt.Sprintf("f/%d/%d", i%7, i)
		}
		require.NoError(t, object.Each(t.Context(), keys, func(ctx context.Context, key string) error { return h.Put(ctx, key, []byte("x")) }))
		entries, err := h.List(t.Context(), "f/")
		require.NoError(t, err)
		assert.Len(t, entries, len(keys))
	})
	t.Run("a refusal is said without its secret", func(t *testing.T) {
		t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
		_, err := openStore(t, s.under("a"))
		require.ErrorContains(t, err, "does not accept the credentials (SignatureDoesNotMatch)")
		assert.NotContains(t, err.Error(), "hunter2")
	})
	t.Run("what the release stored goes on in it", func(t *testing.T) { testTheReleasesStateIsCopied(t, s) })
}

func testTheReleasesStateIsCopied(t *testing.T, s *seaweed) {
	p := released(t)
	p.Write("note.txt", "before")
	p.serve("a", "expert")
	p.detach("done", `large()`, `write_file("note.txt", "after")`)
	p.ok("watch", "done")
	p.detach("open", `large()`, `send($1)`, `expert("q") after $2`)
	p.untilAsks("open", 1)
	p.dev.Kill()

	p.Binary = ""
	maps.Copy(p.Env, s.env)
	p.exits(0, "store", "copy")
	for _, name := range []string{"blobs", "sessions"} {
		require.NoError(t, os.RemoveAll(p.Path(".plait/"+name)))
	}
	p.dev = p.Dev()
	p.exits(0, "approve", "open", "task-2")
	p.Until("the sub-agent to ask", func() bool { return strings.Contains(p.Plait("status", "open").Stdout, "Which colour?") })
	p.exits(0, "answer", "open", "task-3/task-1", "blue")
	p.ok("watch", "open")

	require.Len(t, p.ToolCalls("send"), 1)
	assert.True(t, rig.Arg[string](p.ToolCalls("send")[0], "text") == largeValue)
	assert.Contains(t, p.exits(0, "session", "show", "done").Stdout, rig.Answer)
	p.exits(0, "rollback", "done", "--yes")
	assert.Equal(t, "before", p.Read("note.txt"))
	assert.Contains(t, p.exits(0, "prune", "--yes").Stdout, "Nothing to prune")
}

const bucketAgent = `
mcpServers: {rig: {headers: {X-Worker: "${WORKER}"}, timeout: 10m}}
agents: [expert]
builtin: [ask_user]
tools: {pay: {undo: "refund($args.run)"}}
`

// Sessions of three turns each run on two workers. The store is killed while the first
// turns' writes are open. While the second turns are in a read, it is pruned and a worker is killed.
// Then the other worker forks a run.
func (s *seaweed) testWorkersShareOnlyIt(t *testing.T, p *rig.Project) {
	const sessions, turns = 4, 3
	s.ready(t)
	text, paying, reading := largeTool(p, loadValueBytes), rig.NewGate(), rig.NewGate()
	byRun := []string{"run:string"}
	p.SetTool("pay", rig.Tool{Params: byRun, Run: func(ctx context.Context, call rig.Call) (any, error) {
		return rig.Arg[string](call, "run") + text, paying.Wait(ctx)
	}})
	p.SetTool("refund", rig.Tool{Params: byRun, Run: func(context.Context, rig.Call) (any, error) { return "refunded", nil }})
	p.SetTool("check", rig.Tool{Params: []string{"run:string", "text:string"}, ReadOnly: true, Run: func(ctx context.Context, call rig.Call) (_ any, err error) {
		if strings.HasSuffix(rig.Arg[string](call, "run"), "-1") {
			err = reading.Wait(ctx)
		}
		return rig.Arg[string](call, "text") == text, err
	}})
	p.Script("planner", rig.Plan(`large()`, `check($input, $1)`, `pay($input) after $2`, `expert($input) after $3`))
	p.Script("expert", rig.Plan(`large()`, `check("below", $1)`, `send($input) after $2`))
	p.Agent("a", bucketAgent)
	p.Agent("expert", "model: rig/expert")
	workers := map[string]*rig.Process{}
	for _, name := range []string{"1", "2"} { // p is only a client, with no access to the store
		host := rig.NewProject(t)
		host.Use(p.Env["TEMPORAL_ADDRESS"], p.Env["PLAIT_TASK_QUEUE"])
		maps.Copy(host.Env, s.env)
		host.Env["WORKER"] = name
		for _, file := range []string{"agents/a.yaml", "agents/expert.yaml"} {
			host.Write(file, p.Read(file))
		}
		workers[name] = host.Worker()
		defer func() {
			kept, _ := filepath.Glob(host.Path(".plait/*/*/*"))
			assert.Empty(t, kept)
		}()
	}
	runs := starter.New(dial(t, client.Options{HostPort: p.Env["TEMPORAL_ADDRESS"]}), starter.Options{TaskQueue: p.Env["PLAIT_TASK_QUEUE"]})
	var ids []string
	for n := range sessions * turns {
		session := fmt.Sprint("s", n%sessions)
		id := fmt.Sprint(session, "-", n/sessions)
		_, err := runs.Start(patient(t), id, plait.Request{Agent: "a", Input: id, Session: session, IfBusy: plait.IfBusyWait})
		require.NoError(t, err)
		ids = append(ids, id)
	}
	p.Until("the first turns' writes", func() bool { return paying.Arrivals() == sessions })

	s.Kill()
	paying.Open()
	late := p.Spawn("run", "-a", "a", "--id", "late", "late")
	for _, id := range []string{"s0-0", "late"} {
		p.Until(id+" to say that it waits for the store", func() bool {
			return strings.Contains(p.Plait("status", id).Stdout, "the store s3://plait failed")
		})
	}
	s.start(p)
	require.Equal(t, 0, late.Wait().Code)
	p.Until("the second turns' reads", func() bool { return reading.Arrivals() >= sessions })
	expireAndPrune(t, p, "forgotten", len(text))
	held := slices.DeleteFunc(p.ToolCalls("check"), func(call rig.Call) bool { return !strings.HasSuffix(rig.Arg[string](call, "run"), "-1") })
	workers[held[0].Header.Get("X-Worker")].Kill()
	reading.Open()

	sent := func(tool, parameter string) (values []string) {
		for _, call := range p.ToolCalls(tool) {
			values = append(values, rig.Arg[string](call, parameter))
		}
		return values
	}
	ids = append(ids, "late")
	_, err := runs.Start(patient(t), "fork", plait.Request{Fork: &plait.Fork{Run: "s0-0", From: "task-2"}})
	require.NoError(t, err)
	for _, id := range append(ids, "fork") {
		result, err := runs.Wait(patient(t), id)
		require.NoError(t, err)
		requireOK(t, result)
		assert.JSONEq(t, `"true"`, string(result.Tasks[1].Output), id)
		assert.True(t, string(result.Tasks[2].Output) == `"`+cmp.Or(result.ForkedFrom, id)+text+`"`, "%s: %s", id, result.Tasks[2].Message)
		assert.Equal(t, plait.TaskCompleted, result.Tasks[3].State, id)
	}
	for n := range sessions {
		session, err := runs.Session(patient(t), fmt.Sprint("s", n))
		require.NoError(t, err)
		require.Len(t, session.Turns, turns)
		for i, turn := range session.Turns {
			assert.Equal(t, fmt.Sprint("s", n, "-", i), turn.Question)
		}
	}
	assert.ElementsMatch(t, ids, sent("send", "text"))
	assert.ElementsMatch(t, ids, sent("pay", "run"))
	for _, command := range []string{"freeze", "report"} {
		exit := p.Plait(command, "s0-1", "-o", p.Path(command))
		require.Equal(t, 0, exit.Code, exit.Stderr)
		assert.Contains(t, p.Read(command), text[:1000], command)
	}

	for range 2 {
		for n := range sessions {
			rollback := p.Plait("rollback", fmt.Sprint("s", n, "-0"), "--yes")
			require.Equal(t, 0, rollback.Code, rollback.Stderr)
		}
	}
	assert.ElementsMatch(t, ids[:sessions*turns], sent("refund", "run"))
}
