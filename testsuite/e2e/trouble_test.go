package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestARunOutlastsItsWorkersCodecServer(t *testing.T) {
	t.Parallel()
	p := attached(t)
	var downUntil, requests atomic.Int64
	codec := converter.NewPayloadCodecHTTPHandler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1)%7 == 0 || time.Now().UnixNano() < downUntil.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		codec.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	fail := func(d time.Duration) { downUntil.Store(time.Now().Add(d).UnixNano()) }
	p.Env["TEMPORAL_CODEC_ENDPOINT"] = server.URL
	p.SetTool("pay", rig.Tool{Run: func(context.Context, rig.Call) (any, error) {
		fail(8 * time.Second) // past the heartbeat timeout
		return "paid", nil
	}})
	p.Agent("a", "builtin: [ask_user]\nagents: [b]\nretry: {max_attempts: 1}")
	p.Agent("b", "")
	worker := p.Worker()

	fail(2 * time.Second) // the workflow's input
	id := p.start(fixed(`ask_user("Go on?")`, `pay() after $1`, `b($2)`))
	p.asked(id, "task-1")
	fail(2 * time.Second)
	assert.NoError(t, p.temporal.SignalWorkflow(p.ctx(), id, "", "answer", map[string]string{"step": "task-1", "answer": "yes"}))

	result := p.wait(id)
	tookOneAttemptEach(t, result)
	assert.JSONEq(t, `"paid"`, string(result.Tasks[1].Output))
	assert.Len(t, p.ToolCalls("pay"), 1)
	worker.UntilSaid("payload codec")
}
