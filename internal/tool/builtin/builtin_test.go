package builtin

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/store/undo"
	"github.com/plait-run/plait/internal/sys/workspace"
)

func newEnv(t *testing.T, files map[string]string) Env {
	dir := filepath.Join(t.TempDir(), "project")
	require.NoError(t, os.Mkdir(dir, 0o755))
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return Env{Workspace: workspace.Workspace{Dir: dir}, Undo: undo.Open(filepath.Join(dir, ".plait", "undo")), Run: undo.Run{ID: "r", Workspace: dir}}
}

func compile(t *testing.T, schema json.RawMessage) *jsonschema.Schema {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("urn:schema", document))
	return compiler.MustCompile("urn:schema")
}

// call requires a call to succeed, and both ends of it to fit the tool's schemas.
func call(t *testing.T, env Env, name, arguments string) string {
	t.Helper()
	result, err := Call(t.Context(), env, name, json.RawMessage(arguments))
	require.NoError(t, err)
	spec, _ := Spec(name)
	for _, c := range [][2]json.RawMessage{{spec.InputSchema, json.RawMessage(arguments)}, {spec.OutputSchema, result}} {
		value, err := jsonx.Decode(c[1])
		require.NoError(t, err)
		require.NoError(t, compile(t, c[0]).Validate(value))
	}
	return jsonx.Text(result)
}

func TestSpecs(t *testing.T) {
	type facts struct {
		name, required, source string
		effect                 plait.Effect
		network, tracked       bool
	}
	var got []facts
	for _, name := range Names() {
		spec, ok := Spec(name)
		require.True(t, ok)
		compile(t, spec.OutputSchema)
		input := compile(t, spec.InputSchema)
		assert.Equal(t, false, input.AdditionalProperties)
		got = append(got, facts{spec.Name, strings.Join(input.Required, " "), Source(name), spec.Effect, spec.Network, Tracked(name)})
	}
	assert.Equal(t, []facts{
		{"calculator", "expression", "calculator", "read", false, false},
		{"llm", "prompt", "llm", "read", false, false},
		{"ask_user", "question", "ask_user", "read", false, false},
		{"fetch", "url", "fetch", "read", true, false},
		{"read_file", "path", "workspace", "read", false, false},
		{"list_files", "pattern", "workspace", "read", false, false},
		{"write_file", "path content", "workspace", "write", false, true},
		{"edit_file", "path old new", "workspace", "write", false, true},
		{"delete_file", "path", "workspace", "write", false, true},
		{"shell", "argv", "workspace", "write", true, false},
	}, got)
	_, ok := Spec("other")
	assert.False(t, ok)
}

func TestCalculatorAndFetch(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.FormValue("q")) }))
	defer server.Close()
	env := Env{AllowHosts: []string{server.Listener.Addr().String()}}
	assert.Equal(t, "42", call(t, env, "calculator", `{"expression":"6 * 7"}`))
	assert.Equal(t, "two words", call(t, env, "fetch", `{"url":"`+server.URL+`?q=two words"}`))
}

func TestFileToolsThenRollback(t *testing.T) {
	env := newEnv(t, map[string]string{"dos.txt": "\ufeffone\r\ntwo\r\n", "wide.txt": "\xff\xfeh\x00i\x00"})
	assert.Equal(t, "hi", call(t, env, "read_file", `{"path":"wide.txt"}`))
	assert.Equal(t, `{"path":"a/b.md","action":"created","bytes":3}`, call(t, env, "write_file", `{"path":"./a/b.md","content":"<b>"}`))
	assert.Contains(t, call(t, env, "edit_file", `{"path":"dos.txt","old":"one\ntwo","new":"1\n2"}`), "updated")
	assert.Equal(t, "1\r\n2\r\n", call(t, env, "read_file", `{"path":"dos.txt"}`))
	assert.Contains(t, call(t, env, "delete_file", `{"path":"wide.txt"}`), "deleted")
	assert.Equal(t, `["a/b.md","dos.txt"]`, call(t, env, "list_files", `{"pattern":"**"}`))
	assert.Equal(t, `[]`, call(t, env, "list_files", `{"pattern":"*.go"}`))

	closed := func(context.Context, string) (bool, error) { return false, nil }
	_, err := env.Undo.Rollback(t.Context(), undo.Request{ID: "r", Apply: true, IsOpen: closed})
	require.NoError(t, err)
	assert.Equal(t, `["dos.txt","wide.txt"]`, call(t, env, "list_files", `{"pattern":"**"}`))
	assert.Equal(t, "one\r\ntwo\r\n", call(t, env, "read_file", `{"path":"dos.txt"}`))
}

func TestLinksAndModesAreKept(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix modes and links")
	}
	env := newEnv(t, map[string]string{"script": "old"})
	link := filepath.Join(env.Workspace.Dir, "link")
	require.NoError(t, os.Symlink("script", link))
	require.NoError(t, os.Chmod(link, 0o775))

	call(t, env, "write_file", `{"path":"link","content":"new"}`)
	_, err := Call(t.Context(), env, "delete_file", json.RawMessage(`{"path":"link"}`))
	assert.ErrorContains(t, err, "symbolic link")
	assert.Equal(t, "new", call(t, env, "read_file", `{"path":"script"}`))
	info, err := os.Stat(link)
	require.NoError(t, err)
	assert.EqualValues(t, 0o775, info.Mode())
}

func TestErrors(t *testing.T) {
	env := newEnv(t, map[string]string{"f": "aaa b b", "bin": "a\x00", "latin": "caf\xe9", ".env": "KEY=1", "../outside": "x"})
	for _, c := range [][3]string{
		{"llm", `{"prompt":"x"}`, "not a built-in tool that can be called"},
		{"read_file", `[]`, "JSON object"},
		{"read_file", `{"path":1}`, "expected a string but got number"},
		{"read_file", `{"path":"f","mode":1}`, `unknown field "mode"`},
		{"read_file", `{"path":"none"}`, "does not exist"},
		{"read_file", `{"path":"."}`, "is a directory"},
		{"read_file", `{"path":"bin"}`, "binary"},
		{"read_file", `{"path":"latin"}`, "UTF-8"},
		{"read_file", `{"path":"../outside"}`, "outside"},
		{"list_files", `{"pattern":"../*"}`, "outside"},
		{"write_file", `{"path":"f"}`, "needs the argument content"},
		{"write_file", `{"path":"f","content":null}`, "needs the argument content"},
		{"write_file", `{"path":"dir/","content":""}`, "names a directory"},
		{"write_file", `{"path":"f/g","content":""}`, `"f/g"`},
		{"write_file", `{"path":".plait/x","content":""}`, "protected"},
		{"edit_file", `{"path":".env","old":"1","new":"2"}`, "protected"},
		{"edit_file", `{"path":"f","old":"z","new":""}`, "does not occur"},
		{"edit_file", `{"path":"f","old":"b","new":""}`, "occurs 2 times"},
		{"edit_file", `{"path":"f","old":"aa","new":""}`, "occurs 2 times"},
		{"edit_file", `{"path":"f","old":"","new":"x"}`, "old is empty"},
		{"edit_file", `{"path":"none","old":"a","new":""}`, "does not exist"},
		{"delete_file", `{"path":"none"}`, "does not exist"},
		{"delete_file", `{"path":"."}`, "is a directory"},
		{"delete_file", `{"path":"../outside"}`, "outside"},
		{"shell", `{"argv":[]}`, "names no program"},
		{"shell", `{"argv":["no such program"]}`, "there is no program"},
		{"shell", `{"argv":["./none"]}`, "there is no program"},
		{"shell", `{"argv":["./f"]}`, `"./f"`},
	} {
		_, err := Call(t.Context(), env, c[0], json.RawMessage(c[1]))
		if assert.ErrorContains(t, err, c[2], c) {
			assert.NotContains(t, err.Error(), filepath.Dir(env.Workspace.Dir))
		}
		assert.Empty(t, Preview(env, c[0], json.RawMessage(c[1])))
	}
	assert.Equal(t, "aaa b b", call(t, env, "read_file", `{"path":"f"}`))
}

func TestTooLarge(t *testing.T) {
	env := newEnv(t, map[string]string{"sparse": "", "escaped": strings.Repeat("\x01", plait.MaxResultBytes/5)})
	require.NoError(t, os.Truncate(filepath.Join(env.Workspace.Dir, "sparse"), plait.MaxResultBytes+1))
	for _, name := range []string{"sparse", "escaped"} {
		_, err := Call(t.Context(), env, "read_file", json.RawMessage(`{"path":"`+name+`"}`))
		assert.ErrorIs(t, err, ErrTooLarge)
	}
}

func TestPreview(t *testing.T) {
	env := newEnv(t, map[string]string{"f": "a\nb\n", "bin": "\x00"})
	for _, c := range [][3]string{
		{"edit_file", `{"path":"f","old":"b","new":"\u001b[2J"}`, "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+\\u001b[2J\n"},
		{"write_file", `{"path":"d/new","content":"x\n"}`, "--- /dev/null\n+++ b/d/new\n@@ -0,0 +1 @@\n+x\n"},
		{"write_file", `{"path":"new","content":""}`, "--- /dev/null\n+++ b/new\n(empty file: 0 bytes before, 0 after)\n"},
		{"delete_file", `{"path":"f"}`, "--- a/f\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-a\n-b\n"},
		{"delete_file", `{"path":"bin"}`, "--- a/bin\n+++ /dev/null\n(binary file: 1 bytes before, 0 after)\n"},
		{"read_file", `{"path":"f"}`, ""},
	} {
		assert.Equal(t, c[2], Preview(env, c[0], json.RawMessage(c[1])))
	}
	long := Preview(env, "write_file", json.RawMessage(`{"path":"f","content":"`+strings.Repeat(`line\n`, 50_000)+`"}`))
	assert.LessOrEqual(t, len(long), maxPreviewBytes)
	assert.Contains(t, long, "more bytes are not shown")

	entries, err := os.ReadDir(env.Workspace.Dir)
	require.NoError(t, err)
	assert.Len(t, entries, 2)
	assert.Equal(t, "a\nb\n", call(t, env, "read_file", `{"path":"f"}`))
}
