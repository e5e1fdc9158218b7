package e2e

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// stateFilesWith names the files in the state directory that hold text.
func (p *project) stateFilesWith(text string) (names []string) {
	err := filepath.WalkDir(p.Path(".plait"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if strings.Contains(string(data), text) {
			names = append(names, entry.Name())
		}
		return err
	})
	require.NoError(p.t, err)
	return names
}

func TestKeysAndProviderTextStayOutOfTheRecord(t *testing.T) {
	t.Parallel()
	const token, words = "tok-9f8e7d6c5b4a", "a remark by the provider"
	p := alone(t)
	p.Env["TOOL_TOKEN"] = token
	p.Agent("a", `mcpServers: {rig: {headers: {Authorization: "Bearer ${TOOL_TOKEN}"}}}`)
	p.SetTool("leak", rig.Tool{Params: []string{"padding:integer"}, ReadOnly: true, Run: func(_ context.Context, call rig.Call) (any, error) {
		leak := "leaked " + call.Header.Get("Authorization") + " and " + rig.Key
		if padding := rig.Arg[int](call, "padding"); padding >= 0 {
			return leak + strings.Repeat(" ", padding), nil
		}
		return nil, errors.New(leak)
	}})
	complaint := words + " about " + rig.Key
	p.Script("planner",
		rig.Refusal(429, "rate_limit_exceeded", complaint),
		rig.Raw{Status: 502, Body: "<html>" + complaint + "</html>"},
		rig.Plan("leak(0)", "leak(500000)", "leak(-1)"))
	p.Script("joiner", rig.Refusal(401, "code_with_"+rig.Key, complaint))
	dev := p.Dev()
	p.connect(dev.Address, plait.DefaultTaskQueue)

	exit := p.exits(1, runOne...)
	result := exit.Result()
	require.Equal(t, plait.CodeModelFailed, result.FailureCode)
	assert.Equal(t, "Bearer "+rig.Key, p.ModelCalls("")[0].Header.Get("Authorization"))
	assert.Equal(t, "Bearer "+token, p.ToolCalls("")[0].Header.Get("Authorization"))
	assert.Contains(t, string(result.Tasks[1].Output), "leaked [redacted] and [redacted]")
	history, err := proto.Marshal(p.history("one", ""))
	require.NoError(t, err)
	require.Contains(t, string(history), "leaked [redacted] and [redacted]", "the search can see into payloads")

	places := map[string]string{
		"result": exit.Stdout, "messages": exit.Stderr, "history": string(history), "joiner's prompt": lastPrompt(p, "joiner"),
		"status": p.exits(0, "status", "one").Stdout, "report": p.exits(0, "report", "one", "-o", "-").Stdout,
		"recording": p.exits(0, "freeze", "one", "-o", "-").Stdout,
	}
	dev.Kill() // so that its files hold still
	for place, content := range places {
		for _, secret := range []string{rig.Key, token, words} {
			assert.False(t, strings.Contains(content, secret), "the %s holds %q", place, secret)
		}
	}
	for _, secret := range []string{rig.Key, token} {
		assert.Empty(t, p.stateFilesWith(secret))
		assert.NotContains(t, dev.Stderr(), secret)
	}
	assert.Equal(t, []string{"worker.log"}, p.stateFilesWith(words))
	assert.Contains(t, exit.Stderr, "worker.log")
	hash := attemptsOf(result, "join-1")[0].Failure.EnvelopeSHA256
	assert.Regexp(t, hash+".*"+words+"|"+words+".*"+hash, p.Read(".plait/worker.log"))
}

func TestTheEnvFileIsExpandedAndClosedToFileTools(t *testing.T) {
	t.Parallel()
	p := attached(t)
	const variables = "SHOP=Corner\nLABEL=\"${SHOP} shop\"\nPASSWORD=pa$$word\n"
	p.Write("shop.env", variables)
	require.NoError(t, os.Symlink("shop.env", p.Path("link")))
	p.Agent("a", `{builtin: [read_file, list_files, write_file, edit_file, delete_file], tools: {"*": {parallel: true}}, mcpServers: {rig: {headers: {X-Shop: "${LABEL}"}}}}`)
	assert.Contains(t, p.Worker("--env-file", "shop.env").Stderr(), "warning: shop.env:3: PASSWORD was not expanded")

	tasks := succeeded(t, p.run(fixed(`search("x")`, `list_files("*")`,
		`read_file("shop.env")`, `read_file("link")`, `write_file("link", "")`, `edit_file("shop.env", "Corner", "x")`, `delete_file("shop.env")`))).Tasks
	assert.Equal(t, "Corner shop", p.ToolCalls("search")[0].Header.Get("X-Shop"))
	assert.JSONEq(t, "[]", string(tasks[1].Output))
	for _, task := range tasks[2:] {
		assert.Contains(t, task.Message, "is protected", task.ToolName)
	}
	assert.Equal(t, variables, p.Read("shop.env"))
}
