//go:build interop

package interop

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// fastAPI starts testdata/python/rest.py, and returns its address and its own document.
func fastAPI(t *testing.T) (address, document string) {
	server := in(t, "", pythonPath(t), "testdata/python/rest.py")
	stdout, err := server.StdoutPipe()
	require.NoError(t, err)
	server.Stderr = t.Output()
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The test's context kills it.
	address, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	address = strings.TrimSpace(address)
	response, err := http.Get(address + "/openapi.json")
	require.NoError(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return address, string(data)
}

func TestAFastAPIService(t *testing.T) {
	address, document := fastAPI(t)
	p := rig.NewProject(t)
	p.Env["SHOP_KEY"] = "shop-key-0123456789"
	delete(p.Env, "PLAIT_TRUST")
	p.Write("shop.json", document)
	p.Agent("a", fmt.Sprintf(`{mcpServers: null, openapi: {shop: {spec: shop.json, base_url: %q, headers: {Authorization: "Bearer ${SHOP_KEY}"}}}}`, address))
	confirmed := p.Plait("confirm", "a", "--yes")
	require.Zero(t, confirmed.Code, confirmed.Stderr)
	assert.Contains(t, confirmed.Stderr, "shop.json (sha256")
	assert.Contains(t, confirmed.Stderr, "SHOP_KEY: sent to "+address)
	p.Dev()
	run := func(t *testing.T, id string, steps ...string) (_ plait.Result, writes []string) {
		p.Script("planner", rig.Plan(steps...))
		result, _ := p.Result("run", "-a", "a", "--id", id, "question")
		requireOK(t, result)
		require.Len(t, result.Tasks, len(steps))
		require.NoError(t, json.Unmarshal(runPlan(p, id+"-writes", "1. take_writes()\n2. finish($1)").Tasks[0].Output, &writes))
		return result, writes
	}

	t.Run("values arrive as they were written", func(t *testing.T) {
		result, writes := run(t, "values",
			`search(tag=["a&b=c", "née, +1"], state=null, "x-request-id"="r 1", theme="dark")`,
			`place([{sku: "desk", parts: [{sku: "leg", count: 4}]}])`,
			`cancel($2.id)`,
			`cancel("a?b#c%2F")`,
			`annotate({text: "1+1=2 & so on", tags: [1, 2]})`)

		assert.JSONEq(t, `[["a&b=c", "née, +1"], null, "r 1", "dark"]`, string(result.Tasks[0].Output))
		assert.JSONEq(t, `["1+1=2 & so on", [1, 2]]`, string(result.Tasks[4].Output))
		assert.Equal(t, []string{"place leg", "cancel 9223372036854775807", "cancel a?b#c%2F"}, writes)
		require.Len(t, result.Warnings, 1)
		assert.Contains(t, result.Warnings[0], "upload (its body is multipart/form-data")
	})
	t.Run("a slash, which uvicorn decodes, reaches no other operation", func(t *testing.T) {
		result, writes := run(t, "slash", `cancel("7/history")`)

		assert.Equal(t, plait.CodeInvalidArguments, result.Tasks[0].FailureCode)
		assert.Empty(t, writes)
	})
	for status, want := range map[string]plait.Code{"409": plait.CodeToolError, "502": plait.CodeOutcomeUnknown} {
		t.Run("a write that gets a "+status+" is sent once", func(t *testing.T) {
			result, writes := run(t, status, "refund("+status+")")

			assert.Equal(t, want, result.Tasks[0].FailureCode)
			assert.Contains(t, result.Tasks[0].Message, "the bank said no")
			assert.Len(t, writes, 1)
		})
	}
	t.Run("a 429 is retried under the same key", func(t *testing.T) {
		result, writes := run(t, "429", "refund(429)")

		assert.Equal(t, []plait.Reason{plait.ReasonRateLimit, ""}, reasons(result, "task-1"))
		assert.Equal(t, []string{writes[0], writes[0]}, writes)
	})
	t.Run("a run replays", func(t *testing.T) {
		frozen := p.Plait("freeze", "values", "-o", "values.json")
		require.Zero(t, frozen.Code, frozen.Stderr)
		assert.NotContains(t, p.Read("values.json"), p.Env["SHOP_KEY"])
		for _, args := range [][]string{{"replay", "values.json"}, {"replay", "values.json", "-a", "a"}} {
			replayed, _ := p.Result(args...)
			requireOK(t, replayed)
		}
		_, writes := run(t, "after", "search()")
		assert.Empty(t, writes)
	})
	t.Run("an edited document needs confirming", func(t *testing.T) {
		p.Write("shop.json", document+"\n")
		assert.Equal(t, plait.CodeNotConfirmed, runPlan(p, "edited", "1. search()\n2. finish($1)").FailureCode)
	})
}

// gitHub is a project with GitHub's description of its API, from its npm package. No call is made.
func gitHub(tb testing.TB, settings string) *rig.Project {
	const file = "package/generated/api.github.com.json"
	p := rig.NewProject(tb)
	for _, argv := range [][]string{ // the whole package would unpack to some 400 MB
		{"npm", "pack", "--prefer-offline", "--silent", "@octokit/openapi@24.0.0"},
		{"tar", "xzf", "octokit-openapi-24.0.0.tgz", file},
	} {
		command := exec.CommandContext(tb.Context(), argv[0], argv[1:]...)
		command.Dir, command.Stderr = p.Dir, os.Stderr
		require.NoError(tb, command.Run())
	}
	p.Agent("a", fmt.Sprintf(`{mcpServers: null, openapi: {github: {spec: %s, base_url: %q, %s}}}`, file, p.URL, settings))
	return p
}

func TestGitHubsDocument(t *testing.T) {
	var checked struct {
		Tools    []struct{ Name string }
		Warnings []string
	}
	require.Zero(t, gitHub(t, "").JSON(&checked, "check", "a"))
	assert.Len(t, checked.Tools, 1233)
	assert.Contains(t, checked.Warnings[0], "not offered: repos/upload-release-asset (its body is application/octet-stream")
	assert.Less(t, len(checked.Warnings), 25)
}

// BenchmarkOpenAPI times a whole `plait check`, so nothing is remembered between loads.
func BenchmarkOpenAPI(b *testing.B) {
	for _, c := range [][2]string{{"all", ""}, {"issues", `includeTools: ["issues_*"]`}} {
		b.Run(c[0], func(b *testing.B) {
			p := gitHub(b, c[1])
			var cpu time.Duration
			for b.Loop() {
				check := p.Command("check", "a")
				require.NoError(b, check.Run())
				cpu += check.ProcessState.UserTime() + check.ProcessState.SystemTime()
			}
			b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}
