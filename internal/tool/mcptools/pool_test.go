package mcptools

import (
	"context"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/tool/oauth"

	"github.com/plait-run/plait"
)

func TestEveryFieldOfAServerTellsConnectionsApart(t *testing.T) {
	var server Server
	var check func(value reflect.Value)
	check = func(value reflect.Value) {
		for field, v := range value.Fields() {
			before := server.clone()
			switch v.Kind() {
			case reflect.Struct:
				check(v)
			case reflect.Pointer: // Config.OAuth counts through the account that is made from it
				settings := oauth.Settings{URL: field.Name}
				server.Account = oauth.NewKeyring("", nil).Account(settings)
			case reflect.String:
				v.SetString("x")
			case reflect.Int64:
				v.SetInt(1)
			case reflect.Slice:
				v.Set(reflect.ValueOf([]string{"x"}))
				before = server.clone()
				v.Index(0).SetString("y")
			case reflect.Map:
				v.Set(reflect.ValueOf(map[string]string{"k": "x"}))
				before = server.clone()
				v.SetMapIndex(reflect.ValueOf("k"), reflect.ValueOf("y"))
			}
			assert.False(t, before.equal(&server), field.Name)
			assert.True(t, server.clone().equal(&server), field.Name)
		}
	}
	check(reflect.ValueOf(&server).Elem())
}

func TestServersOfOneNameKeepTheirOwnConnections(t *testing.T) {
	c := newClient(t, child("plain"))
	first := c.stats().PID
	c.server.Environ = []string{"A=1"}
	assert.NotEqual(t, first, c.stats().PID)
	c.server = child("plain")
	assert.Equal(t, first, c.stats().PID)
}

func TestOnlyIdleConnectionsExpire(t *testing.T) {
	f := serveWeb(t, "json", nil)
	c := newClient(t, f.server)
	c.limits.idle = 20 * time.Millisecond
	ended := make(chan error)
	go func() { _, err := c.try("block", args{}); ended <- err }()
	eventually(t, func() bool { return f.count("block") == 1 })
	time.Sleep(3 * c.limits.idle)
	assert.Zero(t, f.deletes.Load())

	f.release()
	require.NoError(t, <-ended)
	eventually(t, func() bool { return f.deletes.Load() == 1 })
	assert.Equal(t, 2, c.stats().Seen[methodInitialize])
}

func TestCloseFailsCallsInFlightAndLaterOnes(t *testing.T) {
	eachTransport(t, func(t *testing.T, c *client) {
		wait := c.bystander()
		c.Close()
		err := wait()
		require.ErrorIs(t, err, errClosed)
		assert.Equal(t, class{Reason: plait.ReasonTransient}, classOf(t, err))
		_, err = c.try("echo", args{})
		assert.Equal(t, class{Reason: plait.ReasonTransient, NotSent: true}, classOf(t, err))
		assert.Empty(t, c.byName)
	})
}

func TestOpeningOutlivesTheCallThatStartedIt(t *testing.T) {
	var f *webFake
	f = serveWeb(t, "json", func(http.ResponseWriter, *http.Request, *received) bool { <-f.released; return false })
	c := newClient(t, f.server)
	_, err := c.within(50*time.Millisecond, "echo", args{})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.True(t, classOf(t, err).NotSent)
	f.release()
	seen := c.stats().Seen
	assert.Equal(t, 1, seen[methodInitialize])
	assert.Zero(t, seen["echo"])
}

func TestBadSettingsSayWhatToFix(t *testing.T) {
	address := serveWeb(t, "json", nil).server.Config.URL
	for want, config := range map[string]plait.MCPServer{
		"neither a command nor a url": {},
		`type "ws" is unknown`:        {Type: "ws"},
		"command not found":           {Command: "plait-no-such-server"},
		"working directory":           {Command: child("").Config.Command, Cwd: "missing"},
		"url is not valid":            {URL: "user:hunter22@/mcp"},
		"X-Key header has a line":     {URL: address, Headers: map[string]string{"X-Key": "hunter22\nx"}},
		"a name in its headers":       {URL: address, Headers: map[string]string{"X-Key: hunter22": ""}},
	} {
		c := newClient(t, Server{Name: "billing", Config: config, Dir: t.TempDir()})
		_, err := c.List(t.Context(), c.server)
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, `MCP server "billing"`)
		assert.NotContains(t, err.Error(), "hunter22")
		assert.Equal(t, class{Reason: plait.ReasonPermanent, NotSent: true}, classOf(t, err))
	}
}
