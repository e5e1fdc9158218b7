package mcptools

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/tool"
)

func TestCallKeepsValuesExact(t *testing.T) {
	eachTransport(t, func(t *testing.T, c *client) {
		got, err := c.Call(t.Context(), c.server, "echo", json.RawMessage("{\n\"n\": 9007199254740993,\n\"a\": [1.10, \"<é>\\n\"]}"))
		require.NoError(t, err)
		assert.Equal(t, `{"n":9007199254740993,"a":[1.10,"<é>\n"]}`, string(got))

		got, err = c.Call(t.Context(), c.server, "echo", nil)
		require.NoError(t, err)
		assert.Equal(t, `{}`, string(got))

		got, err = c.Call(plait.WithIdempotencyKey(t.Context(), "key-1"), c.server, "meta", nil)
		require.NoError(t, err)
		assert.Equal(t, `{"plait/idempotency_key":"key-1"}`, string(got))

		_, err = c.Call(t.Context(), c.server, "echo", json.RawMessage("{"))
		requireToolError(t, err, "arguments are not valid JSON")
	})
}

func TestConcurrentCallsShareOneSession(t *testing.T) {
	eachTransport(t, func(t *testing.T, c *client) {
		together(128, func(i int) {
			got, err := c.try("echo", args{Count: i + 1})
			assert.NoError(t, err)
			assert.Equal(t, fmt.Sprintf(`{"count":%d}`, i+1), got)
		})
		seen := c.stats().Seen
		assert.Equal(t, 1, seen[methodInitialize])
		assert.Equal(t, 128, seen["echo"])
	})
}

func TestBadRepliesFailOnlyTheirOwnCall(t *testing.T) {
	eachTransport(t, func(t *testing.T, c *client) {
		c.limits.message = 100_000
		wait := c.bystander()

		_, err := c.try("missing", args{})
		requireToolError(t, err, "unknown tool (JSON-RPC error -32602)")
		_, err = c.try("raw", args{Text: `"error":{"code":-32603,"message":"boom","data":{"field":"x"}}`})
		requireToolError(t, err, `boom: {"field":"x"}`)
		_, err = c.try("raw", args{Text: `"error":"just text"`})
		requireToolError(t, err, "just text")
		_, err = c.try("raw", args{Text: `"result":{"structuredContent":{"n":NaN}}`})
		assert.Equal(t, class{Reason: plait.ReasonPermanent}, classOf(t, err))
		require.ErrorContains(t, err, "not valid JSON")
		require.ErrorIs(t, err, tool.ErrUnreadable)
		_, err = c.try("raw", args{Text: `"result":{"content":"text"}`})
		require.ErrorIs(t, err, tool.ErrUnreadable)
		_, err = c.try("raw", args{Text: `"other":1`})
		require.ErrorContains(t, err, "neither a result nor an error")
		_, err = c.try("repeat", args{Text: `}\"id\":2\\`, Count: 20_000})
		require.ErrorIs(t, err, ErrTooLarge)

		c.must("release", args{})
		require.NoError(t, wait())
		seen := c.stats().Seen
		assert.Equal(t, []int{1, 5, 1}, []int{seen[methodInitialize], seen["raw"], seen["repeat"]})
	})
}

func TestAGatewayThatGotNoReplyHasNotAnswered(t *testing.T) {
	c := newClient(t, serveWeb(t, "json", nil).server)
	for _, relayed := range []string{
		`-32001,"message":"MCP error -32001: Request timed out"`, `-32000,"message":"Connection closed"`,
		`408,"message":"Timed out while waiting for response to ClientRequest."`,
	} {
		_, err := c.try("raw", args{Text: `"error":{"code":` + relayed + `}`})
		assert.Equal(t, class{Reason: plait.ReasonTransient}, classOf(t, err), relayed)
	}
	_, err := c.try("raw", args{Text: `"error":{"code":-32001,"message":"no such order"}`})
	requireToolError(t, err, "no such order")
	assert.Equal(t, 4, c.stats().Seen["raw"])
}

func TestAToolsErrorKeepsASettingThatItNames(t *testing.T) {
	server := serveWeb(t, "json", nil).server
	server.Config.URL += "?region=eu-west-1"
	server.Config.Headers = map[string]string{"X-Stage": "production", "authorization": "Bearer canary-1"}
	_, err := newClient(t, server).try("raw", args{Text: `"error":"canary-1 cannot deploy to production in eu-west-1"`})
	requireToolError(t, err, "[redacted] cannot deploy to production in eu-west-1")
}

func TestResultsAtTheRealLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("moves 200 MB")
	}
	for name, server := range map[string]Server{"stdio": child("plain"), "http": serveWeb(t, "json", nil).server} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newClient(t, server)
			_, err := c.try("repeat", args{Text: "x", Count: 40_000_000})
			require.ErrorIs(t, err, ErrTooLarge)
			got := c.must("repeat", args{Text: "x", Count: plait.MaxResultBytes - len(`""`), Twice: true})
			assert.Equal(t, plait.MaxResultBytes, len(got))
			assert.Equal(t, 2, c.stats().Seen["repeat"])
		})
	}
}

func TestGivingUpTellsTheServerAndSparesOtherCalls(t *testing.T) {
	eachTransport(t, func(t *testing.T, c *client) {
		c.limits.ping = time.Minute
		wait := c.bystander()

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ended := make(chan error)
		go func() { _, err := c.Call(ctx, c.server, "block", nil); ended <- err }()
		c.awaitSeen("block", 2)
		cancel()
		err := <-ended
		require.ErrorIs(t, err, context.Canceled)
		assert.False(t, classOf(t, err).NotSent)
		c.awaitSeen(methodCancelled, 1)

		_, err = c.Call(ctx, c.server, "echo", nil)
		assert.True(t, classOf(t, err).NotSent, "ctx had ended before the call")

		_, err = c.within(timeToSend, "block", args{})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, class{Reason: plait.ReasonTimeout}, classOf(t, err))

		c.must("release", args{})
		require.NoError(t, wait())
		seen := c.stats().Seen
		assert.Equal(t, 1, seen[methodPing])
		assert.Equal(t, 1, seen[methodInitialize], "even a refused ping shows that the server is there")
	})
}

func TestHungServerIsReplacedForTheNextCall(t *testing.T) {
	eachTransport(t, func(t *testing.T, c *client) {
		c.limits.ping = 50 * time.Millisecond
		before := c.stats()
		_, err := c.within(timeToSend, "freeze", args{})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		after := c.stats()
		assert.True(t, after.PID != before.PID || after.Seen[methodInitialize] == 2)
	})
}

func TestBusyServerFinishesItsCallsBeforeItIsReplaced(t *testing.T) {
	f := serveWeb(t, "json", nil)
	c := newClient(t, f.server)
	c.limits.ping = 50 * time.Millisecond
	wait := c.bystander()
	_, err := c.within(timeToSend, "freeze", args{})
	require.ErrorIs(t, err, context.DeadlineExceeded)

	assert.Equal(t, 2, c.stats().Seen[methodInitialize])
	assert.Zero(t, f.deletes.Load())
	f.release()
	require.NoError(t, wait())
	eventually(t, func() bool { return f.deletes.Load() == 1 })
}

func TestServerRequestsAreAnswered(t *testing.T) {
	for name, server := range map[string]Server{
		"stdio": child("plain"), "stream": serveWeb(t, "stream", nil).server, "sse": serveWeb(t, "sse", nil).server,
	} {
		c := newClient(t, server)
		assert.Equal(t, `[{},null]`, c.must("ask", args{Text: "ping"}), name)
		assert.Contains(t, c.must("ask", args{Text: "sampling/createMessage"}), `[null,{"code":-32601`, name)
	}
}

func TestACallGoesOnFromTheStateThatItIsGiven(t *testing.T) {
	eachTransport(t, func(t *testing.T, c *client) {
		c.limits.pause = 0
		got, err := c.Call(plait.WithIdempotencyKey(t.Context(), "k"), c.server, "stages", json.RawMessage(`{"count":3}`))
		require.NoError(t, err)
		assert.JSONEq(t, `["...",{"plait/idempotency_key":"k"}]`, string(got))

		_, err = c.try("stages", args{Count: maxRounds})
		require.ErrorContains(t, err, "had not finished")
		assert.Equal(t, class{Reason: plait.ReasonPermanent}, classOf(t, err))
		assert.Equal(t, 4+maxRounds, c.stats().Seen["stages"])
	})
}

func TestOnlyABareStateHasACallSentAgain(t *testing.T) {
	c := newClient(t, serveWeb(t, "json", nil).server)
	for want, reply := range map[string]string{
		"more input":     `"result":{"resultType":"input_required","requestState":"s","inputRequests":{"a":{"method":"elicitation/create"}}}`,
		"input_required": `"result":{"resultType":"input_required"}`,
		"no reason":      `"result":{"isError":true,"requestState":"input_required"}`,
		"stale headers":  fmt.Sprintf(`"error":{"code":%d,"message":"stale headers"}`, mcp.CodeHeaderMismatch),
	} {
		_, err := c.try("raw", args{Text: reply})
		requireToolError(t, err, want)
	}
	assert.Equal(t, 4, c.stats().Seen["raw"])
}

func TestACallThatHasBegunIsNeverSaidToBeUnsent(t *testing.T) {
	f := serveWeb(t, "json", func(w http.ResponseWriter, _ *http.Request, r *received) bool {
		if r.Params.State != "" {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return r.Params.State != ""
	})
	_, err := newClient(t, f.server).try("stages", args{Count: 1})
	assert.Equal(t, class{Reason: plait.ReasonRateLimit, StatusCode: http.StatusTooManyRequests}, classOf(t, err))
}

func TestDeepArgumentsAreStillKnownToBeSent(t *testing.T) {
	f := serveWeb(t, "json", onTool(hangUp))
	deep := `{"a":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}"
	_, err := newClient(t, f.server).Call(t.Context(), f.server, "trap", json.RawMessage(deep))
	assert.Equal(t, class{Reason: plait.ReasonTransient}, classOf(t, err))
	assert.Equal(t, 1, f.count("trap"))
}

// BenchmarkCall makes 128 calls at a time. The figures for HTTP include the server.
func BenchmarkCall(b *testing.B) {
	for _, style := range []string{"json", "stream", "stdio"} {
		b.Run(style, func(b *testing.B) {
			server := child("plain")
			if style != "stdio" {
				server = serveWeb(b, style, nil).server
			}
			c := newClient(b, server)
			c.must("echo", args{})
			ctx, arguments := plait.WithIdempotencyKey(b.Context(), "key"), json.RawMessage(`{"text":"hello"}`)
			b.ReportAllocs()
			b.ResetTimer()
			together(128, func(first int) {
				for i := first; i < b.N; i += 128 {
					if _, err := c.Call(ctx, c.server, "echo", arguments); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}
