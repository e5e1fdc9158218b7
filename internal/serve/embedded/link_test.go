package embedded

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
)

const (
	eventually = time.Minute
	often      = 5 * time.Millisecond
)

func hosts(l *Link) bool { return l.election.ready.Locked() }

func TestOfManyThatJoinOneHosts(t *testing.T) {
	state := newState(t)
	links := make([]*Link, 4)
	var group sync.WaitGroup
	for i := range links {
		group.Go(func() { links[i] = join(t, Options{State: state}) })
	}
	group.Wait()
	hosting := 0
	for _, link := range links {
		assert.Equal(t, links[0].Address(), link.Address())
		assert.Empty(t, link.UIURL())
		if hosts(link) {
			hosting++
		}
	}
	assert.Equal(t, 1, hosting)
	assert.Regexp(t, `^127\.0\.0\.1:\d+$`, links[0].Address())

	work(t, connect(t, links[0]))
	assert.NoError(t, start(t, connect(t, links[1]), Stages, []int{1, 3}).Get(limit(t), nil))
}

func TestTakeoverAfterAKill(t *testing.T) {
	state := newState(t)
	host := spawn(t, role{Options: Options{State: state}})
	first, second := join(t, Options{State: state}), join(t, Options{State: state})
	c := connect(t, first)
	work(t, connect(t, second))
	sleeping, parked := start(t, c, Sleeper, 500*time.Millisecond), park(t, c)

	host.kill()
	assert.NotZero(t, wake(t, c, parked))
	assert.NoError(t, sleeping.Get(limit(t), nil))
	assert.NotEqual(t, hosts(first), hosts(second))
	assert.Equal(t, first.Address(), second.Address())
}

func TestRunsCarryOnWhenTheHostCloses(t *testing.T) {
	state := newState(t)
	host := join(t, Options{State: state})
	guest := join(t, Options{State: state})
	c := connect(t, guest)
	work(t, c)
	var runs []client.WorkflowRun
	for range 5 {
		runs = append(runs, start(t, c, Stages, []int{1, 4, 1, 4, 1, 4, 1}))
	}
	require.NoError(t, host.Close())
	for _, run := range runs {
		require.NoError(t, run.Get(limit(t), nil))
	}
	assert.True(t, hosts(guest))
}

func TestRestartElsewhereOnAnotherPort(t *testing.T) {
	state := newState(t)
	before := join(t, Options{State: state})
	old := connect(t, before)
	run := start(t, old, Sleeper, time.Millisecond)
	require.NoError(t, before.Close())

	require.NoError(t, os.Rename(state.Path, state.Path+" moved"))
	state.Path += " moved"
	listener, port := occupy(t)
	listener.Close()
	after := join(t, Options{State: state, Port: port})
	assert.Equal(t, listener.Addr().String(), after.Address())
	c := connect(t, after)
	work(t, c)
	assert.NoError(t, c.GetWorkflow(limit(t), run.GetID(), "").Get(limit(t), nil))
}

func TestAStaleAddressIsNotBelieved(t *testing.T) {
	original, copied := newState(t), newState(t)
	other := join(t, Options{State: original})
	data, err := os.ReadFile(other.election.file())
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(filepath.Join(copied.Path, "server"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(copied.Path, "server", "host.json"), data, 0o600))

	link := join(t, Options{State: copied})
	assert.True(t, hosts(link))
	assert.NotEqual(t, other.Address(), link.Address())
}

func TestANewerHostIsRefused(t *testing.T) {
	state := newState(t)
	host := join(t, Options{State: state})
	require.NoError(t, os.WriteFile(host.election.file(), []byte(`{"version": 2}`), 0o600))
	_, err := Join(limit(t), Options{State: state})
	assert.ErrorContains(t, err, "a newer Plait is hosting")
}

func TestStandingHost(t *testing.T) {
	state := newState(t)
	ordinary := spawn(t, role{Options: Options{State: state}})
	guest := join(t, Options{State: state})

	impatient, cancel := context.WithCancel(limit(t))
	_, err := Join(impatient, Options{State: state, Host: true, Notice: func(string) { cancel() }})
	require.ErrorIs(t, err, context.Canceled)

	var notices []string
	standing := join(t, Options{State: state, Host: true, UI: true, Notice: func(notice string) {
		notices = append(notices, notice)
		ordinary.kill()
	}})
	require.Len(t, notices, 1)
	assert.Contains(t, notices[0], fmt.Sprintf("process %d", ordinary.command.Process.Pid))
	assert.True(t, hosts(standing), "a waiting standing host goes before attached commands")
	assert.Equal(t, standing.UIURL(), guest.UIURL())

	_, err = Join(limit(t), Options{State: state, Host: true})
	assert.ErrorContains(t, err, "plait dev is already running")
	assert.ErrorContains(t, err, standing.Address())
	assert.ErrorContains(t, err, standing.UIURL())

	require.NoError(t, standing.Close())
	require.Eventually(t, func() bool { return hosts(guest) }, eventually, often)
	assert.Empty(t, guest.UIURL())
}

func TestBadOptions(t *testing.T) {
	state := newState(t)
	_, busy := occupy(t)
	for name, test := range map[string]struct {
		options Options
		want    string
	}{
		"busy port":    {Options{State: state, Host: true, Port: busy}, fmt.Sprintf(`port %d .* --port$`, busy)},
		"busy UI port": {Options{State: state, Host: true, UI: true, UIPort: busy}, fmt.Sprintf(`port %d .* --ui-port$`, busy)},
		"same ports":   {Options{State: state, UI: true, Port: busy, UIPort: busy}, "must differ"},
		"no such port": {Options{State: state, Port: 70000}, "--port must be"},
		"negative":     {Options{State: state, UIPort: -1}, "--ui-port must be"},
		"no state":     {Options{}, "state directory"},
	} {
		_, err := Join(limit(t), test.options)
		require.Error(t, err, name)
		assert.Regexp(t, test.want, err.Error(), name)
	}
	assert.True(t, hosts(join(t, Options{State: state, Host: true})), "a failed Join holds nothing")
}

func TestAFailedTakeoverIsReported(t *testing.T) {
	state := newState(t)
	_, busy := occupy(t)
	host := join(t, Options{State: state})
	guest := join(t, Options{State: state, Port: busy})
	require.NoError(t, host.Close())
	select {
	case err := <-guest.Failed():
		assert.ErrorContains(t, err, "--port")
	case <-limit(t).Done():
		t.Fatal("no failure was reported")
	}
	assert.True(t, hosts(join(t, Options{State: state})))
}

func TestCloseEndsLongPollsAndFreesThePort(t *testing.T) {
	link := join(t, Options{State: newState(t)})
	c := connect(t, link)
	work(t, c)
	require.Eventually(t, func() bool {
		queue, err := c.DescribeTaskQueue(limit(t), testQueue, enums.TASK_QUEUE_TYPE_ACTIVITY)
		return err == nil && len(queue.GetPollers()) > 0
	}, eventually, often)
	require.NoError(t, link.Close())
	listener, err := net.Listen("tcp", link.Address())
	require.NoError(t, err)
	listener.Close()
}

func TestAHostPrintsNothingAndIgnoresTelemetryVariables(t *testing.T) {
	state := newState(t)
	host := spawn(t, role{Options: Options{State: state, UI: true}, Work: true}, "OTEL_TRACES_EXPORTER=unknown")
	link := join(t, Options{State: state})
	require.NoError(t, start(t, connect(t, link), Stages, []int{2}).Get(limit(t), nil))
	get(t, link.UIURL()+"/api/v1/namespaces")
	require.NoError(t, link.Close())
	assert.Empty(t, host.finish(t))
	log, err := os.ReadFile(filepath.Join(state.Path, "server", "server.log"))
	require.NoError(t, err)
	assert.Empty(t, string(log))
}
