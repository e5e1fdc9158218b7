//go:build interop

package interop

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

func proxyTo(t *testing.T, api *rig.API) *httputil.ReverseProxy {
	target, err := url.Parse(api.URL)
	require.NoError(t, err)
	return httputil.NewSingleHostReverseProxy(target)
}

func TestOpenAIsOwnClients(t *testing.T) {
	const token, context = "shop-0123456789abcdef", "context: {customer: {type: string}}\n"
	p := rig.NewProject(t)
	p.Agent("a", context)
	p.Agent("failing", context+"joiner: {model: rig/refusing}")
	p.Script("planner", rig.Plan(`send("x")`))
	p.Script("joiner", rig.Finish("Zoë has it.\nIt ships today."))
	p.Script("refusing", rig.Refusal(400, "bad", "no"))
	p.Env["SHOP"] = token
	p.Write("tokens.yaml", "- {name: shop, token_env: SHOP, can: [run], agents: [a, failing]}")
	proxy := proxyTo(t, p.HTTP("--tokens", "tokens.yaml"))
	var dropped sync.Map
	// The first answer to a request with X-Drop-Once is lost, so the client tries again.
	lossy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := r.Header.Get("X-Drop-Once")
		if _, before := dropped.LoadOrStore(name, true); name != "" && !before {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	defer lossy.Close()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/openai")))
	npmInstall(t, dir)

	for name, client := range map[string]*exec.Cmd{"Python": in(t, "", pythonPath(t), filepath.Join(dir, "chat.py")), "Node": in(t, dir, "node", "chat.js")} {
		p.Forget()
		client.Env = []string{"OPENAI_BASE_URL=" + lossy.URL + "/v1", "OPENAI_API_KEY=" + token}
		assert.JSONEq(t, fmt.Sprintf(`{
			"models": ["a", "failing"], "whole": [%[1]q, 200], "streamed": [%[1]q, 200], "broken": "model_failed",
			"failed": "422 model_failed", "dropped": "409 retry_refused", "keyed": %[1]q
		}`, "Zoë has it.\nIt ships today."), output(t, client), name)
		assert.Len(t, p.ToolCalls("send"), 6, "%s asked six questions", name)
		assert.Contains(t, p.ModelCalls("planner")[0].Prompt, "I am Quill")
	}
}

func TestPythonsMCPClientAndOpenAPIReader(t *testing.T) {
	caller := in(t, "", pythonPath(t), "testdata/python/caller.py", rig.NewProject(t).HTTP().URL)
	caller.Env = []string{}
	assert.JSONEq(t, `{"tools": ["a", "default"], "answer": "the answer", "named": true, "operation": "startRun"}`, output(t, caller))
}

// followingPage leaves its EventSource open at the result. Its image holds up the page's load until the end.
const followingPage = `<pre id="seen"></pre><img src="/hold"><script>
const source = new EventSource("/v1/runs/r/events"), ids = [];
let text = "", result, opens = 0;
source.onopen = () => opens++;
for (const type of ["task", "answer_delta", "result"]) source.addEventListener(type, (event) => {
	ids.push(event.lastEventId);
	if (type == "answer_delta") { text += JSON.parse(event.data).text; fetch("/heard"); }
	if (type == "result") result = JSON.parse(event.data).final_answer;
});
source.onerror = () => {
	if (source.readyState != EventSource.CLOSED) return;
	seen.textContent = [text, result, "reconnected " + (opens > 1), "repeats " + (ids.length - new Set(ids).size)].join("|");
	fetch("/done");
};
</script>`

func TestChromiumsEventSourceResumesOnAnotherServer(t *testing.T) {
	p, rest, done := rig.NewProject(t), rig.NewGate(), rig.NewGate()
	p.Script("joiner", rig.Say(rig.Text("Action: Finish(Your parcel "), rest, rig.Text("ships today.)")))
	second, first := proxyTo(t, p.APIOf(p.Dev().Process)), p.HTTP()
	require.Equal(t, 201, first.Do("POST", "/v1/runs", `{"id": "r", "agent": "a", "input": "q"}`).Status)
	var upstream atomic.Pointer[httputil.ReverseProxy]
	upstream.Store(proxyTo(t, first))
	app := http.NewServeMux()
	app.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, followingPage)
	})
	app.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) { upstream.Load().ServeHTTP(w, r) })
	app.HandleFunc("/heard", func(http.ResponseWriter, *http.Request) {
		if upstream.Swap(second) != second {
			first.Kill()
			rest.Open()
		}
	})
	app.HandleFunc("/hold", func(_ http.ResponseWriter, r *http.Request) { _ = done.Wait(r.Context()) })
	app.HandleFunc("/done", func(http.ResponseWriter, *http.Request) { done.Open() })
	site := httptest.NewServer(app)
	defer site.Close()

	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom", site.URL,
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	page := output(t, exec.CommandContext(patient(t), need(t, cmp.Or(os.Getenv("CHROMIUM"), "chromium")), flags...))
	assert.Contains(t, page, ">Your parcel ships today.|Your parcel ships today.|reconnected true|repeats 0<")
}
