package mcptools

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/plait-run/plait"
)

func TestServersThatCannotTakeDiscoverWork(t *testing.T) {
	for _, role := range []string{"exits on discover", "ignores discover"} {
		assert.Zero(t, newClient(t, child(role)).stats().Seen[methodDiscover], role)
	}
}

func TestStrayOutputGoesToTheLog(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	c := newClient(t, child("noisy"))
	c.log = zap.New(core)
	assert.Equal(t, `"done"`, c.must("print", args{Text: "no newline..."}))
	c.Close()

	var lines []any
	for _, entry := range logs.FilterField(zap.String("server", "test")).All() {
		lines = append(lines, entry.ContextMap()["line"])
	}
	assert.Subset(t, lines, []string{
		"ready v1", `{"level":"info","id":1,"error":"none"}`, "[1]", "no newline...", `\u001b[31mwarming up`,
	})
}

func TestChildGetsItsDirectoryAndOnlyItsEnvironment(t *testing.T) {
	t.Setenv("PROVIDER_KEY", "secret")
	server := child("plain")
	server.Dir, server.Config.Cwd = t.TempDir(), "tools"
	require.NoError(t, os.Mkdir(filepath.Join(server.Dir, "tools"), 0o755))
	server.Environ, server.Config.Env["B"] = []string{"A=base", "B=base"}, "own"
	c := newClient(t, server)
	for name, want := range map[string]string{"A": "base", "B": "own", "PROVIDER_KEY": ""} {
		var got []string
		require.NoError(t, json.Unmarshal([]byte(c.must("place", args{Text: name})), &got))
		assert.Equal(t, "tools", filepath.Base(got[0]))
		assert.Equal(t, want, got[1], name)
	}
	assert.NotNil(t, (&Server{}).command().Env)
}

func TestDeathMidCallHasAnUnknownOutcome(t *testing.T) {
	// The launcher's own child holds the pipes open after the server has gone.
	for _, role := range []string{"plain", "launcher"} {
		c := newClient(t, child(role))
		first := c.stats().PID
		wait := c.bystander()
		_, err := c.try("die", args{})
		require.ErrorContains(t, err, "exited with status 7; its last stderr: panic: out of cheese")
		assert.Equal(t, class{Reason: plait.ReasonTransient}, classOf(t, err))
		assert.Equal(t, class{Reason: plait.ReasonTransient}, classOf(t, wait()))

		after := c.stats()
		assert.NotEqual(t, first, after.PID)
		assert.Zero(t, after.Seen["die"]+after.Seen["block"], "nothing is sent again")
	}
}

func TestServerThatDiedWhileIdleIsRestarted(t *testing.T) {
	c := newClient(t, child("plain"))
	process, err := os.FindProcess(c.stats().PID)
	require.NoError(t, err)
	require.NoError(t, process.Kill())
	tools, err := c.List(t.Context(), c.server)
	require.NoError(t, err)
	assert.Len(t, tools.Tools, 1)
	assert.NotEqual(t, process.Pid, c.stats().PID)
}

func TestExitOnStartShowsTheEndOfStderr(t *testing.T) {
	c := newClient(t, child("crash"))
	_, err := c.try("echo", args{})
	require.ErrorContains(t, err, "exited with status 2")
	assert.ErrorContains(t, err, "error: TOKEN is not set")
	assert.Equal(t, class{Reason: plait.ReasonTransient, NotSent: true}, classOf(t, err))
}

func TestSilentServerMeetsTheSetupDeadline(t *testing.T) {
	c := newClient(t, child("silent"))
	c.limits.setup, c.server.Config.Timeout = time.Millisecond, 50*time.Millisecond
	_, err := c.List(t.Context(), c.server)
	require.ErrorContains(t, err, "did not answer the MCP handshake within 50ms")
	assert.Equal(t, class{Reason: plait.ReasonTimeout, NotSent: true}, classOf(t, err))
}

func TestFullInputPipeDoesNotHoldACallPastItsContext(t *testing.T) {
	c := newClient(t, child("plain"))
	c.limits.ping = 50 * time.Millisecond
	c.must("stop reading", args{})
	_, err := c.within(timeToSend, "echo", args{Text: strings.Repeat("x", 1<<18)})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Zero(t, c.stats().Seen["stop reading"], "a new process answers")
}
