package agentfile

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

func mustLoad(t *testing.T, f Finder, name, workspace string) *File {
	t.Helper()
	file, err := f.Load(name, workspace)
	require.NoError(t, err)
	return file
}

func populated(t *testing.T) (f Finder, usersOwn string) {
	f = newFinder(t)
	write(t, f.Dir, "agents/support.yaml", "description: project")
	write(t, f.Dir, "agents/support.yml", "description: twin")
	write(t, f.Dir, "agents/short.yml", "description: yml")
	write(t, f.Dir, "agents/broken.yaml", "description: broken\nmodel: x")
	write(t, f.Dir, "agents/.hidden.yaml", "")
	write(t, f.Dir, "agents/notes.md", "")
	write(t, f.Dir, "other/deep.json", `{"description": "json"}`)
	write(t, f.ConfigDir, "agents/support.yaml", "description: hidden")
	return f, write(t, f.ConfigDir, "agents/mine.yaml", "description: user")
}

func TestDiscovery(t *testing.T) {
	f, usersOwn := populated(t)
	support := Entry{Name: "support", Description: "project", Origin: OriginProject, Path: "agents/support.yaml"}
	for given, want := range map[string]Entry{
		"support":                        support,
		"./other/../agents/support.yaml": support,
		filepath.Join(f.Dir, "agents", "support.yaml"): support,
		"short":           {Name: "short", Description: "yml", Origin: OriginProject, Path: "agents/short.yml"},
		"other/deep.json": {Name: "deep", Description: "json", Origin: OriginProject, Path: "other/deep.json"},
		"mine":            {Name: "mine", Description: "user", Origin: OriginUser, Path: usersOwn},
	} {
		file := mustLoad(t, f, given, "")
		assert.Equal(t, want, Entry{Name: file.Agent.Name, Description: file.Agent.Description, Origin: file.Origin, Path: file.Path})
	}
}

func TestDefaultAgent(t *testing.T) {
	f := newFinder(t)
	file := mustLoad(t, f, "", "")
	assert.Equal(t, []string{"default", OriginBuiltin}, []string{file.Agent.Name, file.Origin})
	assert.Equal(t, []string{"calculator", "llm", "fetch", "ask_user"}, file.Agent.Builtin)

	write(t, f.ConfigDir, "agents/default.yaml", "")
	assert.Equal(t, OriginUser, mustLoad(t, f, "default", "").Origin)
}

func TestNotFound(t *testing.T) {
	f, usersOwn := populated(t)
	for given, want := range map[string]string{
		"suppotr":         `did you mean "support"?`,
		"support.yaml":    `did you mean "support"?`,
		"billing":         "`plait init billing`",
		"two words":       "is not an agent name",
		"..":              "is not an agent name",
		"agents/notes.md": "is not an agent file",
		"../nothing.yaml": "outside the project",
		usersOwn:          "outside the project",
	} {
		_, err := f.Load(given, "")
		assert.Contains(t, refusal(t, err, plait.CodeAgentNotFound), want)
	}
}

func TestLinksStayInTheProject(t *testing.T) {
	f, usersOwn := populated(t)
	link := func(target, dir, name string) {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Skip("cannot make symbolic links:", err)
		}
	}
	link(usersOwn, f.Dir, "agents/out.yaml")
	link(filepath.Dir(usersOwn), f.Dir, "away")
	link("short.yml", f.Dir, "agents/in.yaml")
	link("nothing", f.Dir, "agents/dangling.yaml")
	link(filepath.Join(f.Dir, "agents/short.yml"), f.ConfigDir, "agents/linked.yaml")
	link(f.Dir, f.ConfigDir, "project")
	for _, given := range []string{"out", "agents/out.yaml", "away/mine.yaml"} {
		_, err := f.Load(given, "")
		assert.Contains(t, refusal(t, err, plait.CodeAgentNotFound), "outside the project")
	}
	_, err := f.Load("dangling", "")
	assert.Contains(t, refusal(t, err, plait.CodeAgentInvalid), "cannot be read")
	assert.Equal(t, "yml", mustLoad(t, f, "linked", "").Agent.Description)

	f.Dir = filepath.Join(f.ConfigDir, "project")
	assert.Equal(t, "agents/in.yaml", mustLoad(t, f, "in", "").Path)
}

func TestDirectoryIsNoAgent(t *testing.T) {
	f := newFinder(t)
	write(t, f.Dir, "agents/a.yaml/x", "")
	_, err := f.Load("a", "")
	assert.Contains(t, refusal(t, err, plait.CodeAgentInvalid), "not a regular file")
}

func TestList(t *testing.T) {
	f, _ := populated(t)
	entries, err := f.List()
	require.NoError(t, err)
	var got []string
	for _, e := range entries {
		problem, _, _ := strings.Cut(e.Problem, " ")
		got = append(got, strings.Join([]string{e.Name, e.Origin, e.Description[:3], problem}, " "))
	}
	assert.Equal(t, []string{
		"broken project bro agents/broken.yaml:2:", "default builtin Ans ", "mine user use ",
		"short project yml ", "support project pro ", "support project twi agents/support.yaml",
	}, got)

	entries, err = Finder{Dir: t.TempDir()}.List()
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestCacheSharesNothing(t *testing.T) {
	f := newFinder(t)
	write(t, f.Dir, "shop.yaml", "")
	write(t, f.Dir, "agents/a.yaml", fullSource(t))
	first := mustLoad(t, f, "a", "")
	first.Agent.MCPServers["billing"].Env["TOKEN"] = "changed"
	assert.Equal(t, fullAgent(), mustLoad(t, f, "a", "").Agent)

	f.Lookup = func(string) (string, bool) { return "", false }
	_, err := f.Load("a", "")
	assert.ErrorContains(t, err, "BILLING_TOKEN is not set")
}

func TestScripts(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs the executable bit")
	}
	f := newFinder(t)
	for _, name := range []string{"a.py", "b.sh", "plain", "touch", "out.js", "sub/a.py", "pkg/main.py", "work/b.sh", "my tool.js"} {
		write(t, f.Dir, name, name)
	}
	for _, name := range []string{"bin/tool", "state.db"} {
		require.NoError(t, os.Chmod(write(t, f.Dir, name, name), 0o700))
	}
	outside := write(t, f.ConfigDir, "far.py", "far")
	for source, want := range map[string][]string{
		"servers: {s: {command: touch, args: [plain, state.db, sub, missing.py]}}": nil,
		"servers: {s: {command: ./plain, args: [a.py, '${BIN}/tool', a.py]}}":      {"plain", "a.py", "bin/tool"},
		"servers: {s: {command: uv, args: [run, a.py], cwd: sub}}":                 {"sub/a.py"},
		"servers: {s: {command: bash, args: [-e, plain, touch]}}":                  {"plain"},
		"servers: {s: {command: python3, args: [-m, pkg.main]}}":                   {"pkg/main.py"},
		"servers: {s: {command: x, args: ['--load=my tool.js', '--load=./a.py']}}": {"my tool.js", "a.py"},
		"servers: {s: {command: x, args: [" + outside + "]}}":                      {outside},
		"hooks: {run_end: [./b.sh]}":                                               {"work/b.sh"},
		`hooks: {run_end: [sh, -c, "./b.sh && node 'my tool.js' > out.js"]}`:       {"work/b.sh", "my tool.js"},
	} {
		write(t, f.Dir, "agents/a.yaml", source)
		var got []string
		for _, script := range mustLoad(t, f, "a", filepath.Join(f.Dir, "work")).Scripts {
			got = append(got, script.Path)
		}
		assert.Equal(t, want, got, source)
	}
}

func TestDigest(t *testing.T) {
	const source = "hooks: {run_end: [./notify.sh, log]}"
	digestOf := func(source string, files map[string]string) string {
		f := newFinder(t)
		write(t, f.Dir, "agents/a.yaml", source)
		for name, content := range files {
			write(t, f.Dir, name, content)
		}
		return mustLoad(t, f, "a", "").Digest
	}
	base := digestOf(source, map[string]string{"notify.sh": "1"})
	assert.Equal(t, base, digestOf(source, map[string]string{"notify.sh": "1", "log": "data"}))
	assert.NotEqual(t, base, digestOf(source, map[string]string{"notify.sh": "2"}))
	assert.NotEqual(t, base, digestOf(source+"\n", map[string]string{"notify.sh": "1"}))
	assert.Equal(t, "sha256:"+jsonx.SHA256(source), digestOf(source, nil))
}

func TestLargeProgramIsHashedAgainWhenItChanges(t *testing.T) {
	dir := t.TempDir()
	for i, letter := range []string{"a", "b"} {
		content := strings.Repeat(letter, largeProgram+1)
		path := write(t, dir, "server", content)
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Unix(int64(1e9+i), 0)))
		for range 2 {
			hash, err := hashFile(path)
			require.NoError(t, err)
			assert.Equal(t, jsonx.SHA256(content), hash)
		}
	}
}

func TestDefaultConfigDir(t *testing.T) {
	of := func(env map[string]string) string {
		return DefaultConfigDir(func(name string) string { return env[name] })
	}
	assert.Equal(t, "mine", of(map[string]string{"PLAIT_CONFIG": "mine", "HOME": "/h"}))
	assert.Empty(t, of(nil))

	t.Setenv("PLAIT_CONFIG", "")
	t.Setenv("HOME", t.TempDir())
	for _, xdg := range []string{"", t.TempDir()} {
		t.Setenv("XDG_CONFIG_HOME", xdg)
		system, err := os.UserConfigDir()
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(system, "plait"), DefaultConfigDir(os.Getenv))
	}
}

func TestValidName(t *testing.T) {
	for _, name := range []string{"a", "Support_2", "v1.2-beta"} {
		assert.NoError(t, ValidName(name))
	}
	for _, name := range []string{"", "-a", ".a", "a/b", "a b", "a\n", "a.yaml", strings.Repeat("a", 65)} {
		assert.Error(t, ValidName(name), name)
	}
}

func BenchmarkLoad(b *testing.B) {
	f := newFinder(b)
	write(b, f.Dir, "agents/a.yaml", fullSource(b))
	write(b, f.Dir, "notify.sh", "true")
	for b.Loop() {
		if _, err := f.Load("a", ""); err != nil {
			b.Fatal(err)
		}
	}
}
