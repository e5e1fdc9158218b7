package e2e

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func newStore(p *rig.Project, name string) string {
	p.Write(name+"/.keep", "")
	return "file://" + filepath.ToSlash(p.Path(name))
}

func TestRunsGoOnInTheStoreThatTheyWereCopiedTo(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "{builtin: [read_file], tools: {send: {approval: ask}}}")
	id := p.start(inSession("s", fixed(`send("hello")`, `read_file("bucket/state.json") after $1`)))
	p.asked(id, "task-1")
	p.worker.Kill()
	store := newStore(p.Project, "bucket")
	assert.Contains(t, p.exits(2, "worker", "--store", store).Stderr, "run `plait store copy`")

	p.Worker("--store", store, "--state-dir", p.Path("elsewhere"))
	p.exits(0, "approve", id, "task-1")
	p.warned(id, "`plait store copy`")
	assert.Empty(t, p.ToolCalls(""))
	p.exits(0, "store", "copy", "--store", store)

	result := succeeded(t, p.wait(id))
	assert.Len(t, p.ToolCalls("send"), 1)
	assert.Equal(t, plait.TaskFailed, stateOf(result, 2), "the file tools stay out of the store")
	assert.Len(t, printed[plait.Session](p, "session", "show", "s").Turns, 1)
	assert.Contains(t, p.exits(2, "worker").Stderr, "set --store or PLAIT_STORE")
}

func TestACommandWhoseStoreIsNotTheWorkersSaysSo(t *testing.T) {
	t.Parallel()
	p := served(t)
	assert.Contains(t, p.exits(0, "prune", "--store", newStore(p.Project, "bucket")).Stderr, "only workers use the store")
	assert.Contains(t, p.exits(2, "prune", "--store", "bucket").Stderr, "not a URL")
	p.Env["PLAIT_STORE"] = newStore(p.Project, "bucket")
	assert.Empty(t, p.exits(0, "prune").Stderr)
	p.exits(0, "demo")
	assert.NoFileExists(t, p.Path("bucket/state.json"), "the embedded server has used a cluster's store")

	p = alone(t)
	store := newStore(p.Project, "bucket")
	assert.Contains(t, p.Dev("--store", store).Stderr(), "Store     "+store)
	assert.Empty(t, p.exits(0, "prune", "--store", store+"/").Stderr)
	p.Env["PLAIT_STORE"] = newStore(p.Project, "another")
	assert.Contains(t, p.exits(0, "prune").Stderr, "this project's worker uses "+store)
}

func TestNoRunStartsBehindAStoreThatIsSlowToRefuse(t *testing.T) {
	t.Parallel()
	p := alone(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = rig.Sleep(r.Context(), 3*time.Second) // longer than a command waits for another's worker
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	maps.Copy(p.Env, map[string]string{"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_EC2_METADATA_DISABLED": "true"})
	assert.Contains(t, p.exits(1, "run", "-a", "a", "--id", "r", "--store", "s3://b?endpoint="+server.URL, "Hello").Stderr, "the store s3://b failed")
	p.exits(2, "status", "r")
}
