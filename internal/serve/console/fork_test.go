package console

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/internal/view/sample"
)

const forkPath = "/console/fork?id=r"

func (r *rig) PreviewFork(_ context.Context, request plait.Request) (plait.ForkPreview, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.preview, spec.CheckRequest(request)
}

func (r *rig) Start(_ context.Context, id string, request plait.Request) (access.Started, error) {
	data, err := json.Marshal(request)
	r.change(func() {
		r.sent, r.forked = append(r.sent, string(data)), plait.Result{RequestID: id, ForkedFrom: request.Fork.Run, Status: plait.StatusRunning}
	})
	return access.Started{Result: plait.Result{Status: plait.StatusRunning}}, err
}

// failedRig has a run whose second task failed.
func failedRig(t *testing.T) *rig {
	r := newRig(t)
	r.result.Status, r.preview = plait.StatusError, sample.Preview()
	r.result.Tasks = []plait.Task{{TaskID: 1, Round: 1, ToolName: "order", State: plait.TaskCompleted}, {TaskID: 2, Round: 1, ToolName: "refund", State: plait.TaskFailed}}
	return r
}

func TestAForkStartsOnlyAsItWasPreviewed(t *testing.T) {
	r := failedRig(t)
	post := func(page reply, button string, changes ...string) reply {
		return r.do("POST", forkPath, page.form(append([]string{"do", button, "from", "task-2"}, changes...)...))
	}
	assert.Contains(t, r.get(runPath).html, `href="`+forkPath+`"`)
	page := r.get(forkPath + "&do=start")
	assert.Contains(t, page.html, `<option value="task-2" selected>`)
	assert.Contains(t, page.html, "→ refund(order=8, cents=900)")

	bad := post(page, "start", "arguments", `{"order": 8`)
	assert.Equal(t, http.StatusUnprocessableEntity, bad.Code)
	assert.Contains(t, bad.html, "must be a JSON object")
	assert.NotContains(t, bad.html, `value="start"`)

	page = post(page, "start", "arguments", `{"order": 8}`)
	assert.Contains(t, page.html, "not what the last page showed")
	r.preview.Steps[0].Action = plait.ForkSend
	page = post(page, "start")
	require.Empty(t, r.sent, "the preview has changed meanwhile")

	for range 2 {
		started := post(page, "start")
		assert.Equal(t, RunLink(r.forked.RequestID), started.Header().Get("Location"))
	}
	assert.Equal(t, []string{`{"input":"","interactive":true,"stream":true,"fork":{"run":"r","from":"task-2","arguments":{"order":8}}}`}, r.sent)
	assert.Contains(t, r.get(RunLink(r.forked.RequestID)).html, `href="`+runPath+`">See its source`)
}

func TestOnlyAnEndedRunOffersAForkToThoseWhoMayRun(t *testing.T) {
	assert.NotContains(t, newRig(t).get(runPath).html, "/console/fork")
	r := failedRig(t).guarded()
	r.do("POST", "/console/sign-in", map[string][]string{"token": {secret("lead")}})
	page := r.get(runPath).html
	require.Contains(t, page, "Refund my kettle")
	assert.NotContains(t, page, "/console/fork")
}
