package plait_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/plait-run/plait"

// pure is the logic with no clock, I/O or Temporal.
var pure = []string{"internal/base", "internal/lang", "internal/engine"}

// rows is the layout. A package imports only from its own group and those before it.
var rows = []string{
	".", "internal/base", "internal/lang", "internal/engine", "workflows",
	"internal/sys", "internal/store", "internal/model", "internal/tool", "internal/agent", "internal/runtime",
	"activities", "worker", "starter", "testsuite", "replays",
	"internal/view", "internal/eval", "internal/serve", "cmd", "examples",
}

func within(dir string) func(group string) bool {
	return func(group string) bool { return dir == group || strings.HasPrefix(dir, group+"/") }
}

func row(dir string) int { return slices.IndexFunc(rows, within(dir)) }

// imports maps each package's directory to what it imports outside its tests.
// Our own packages appear as their directories, after "./".
func imports(t *testing.T) map[string][]string {
	all := map[string][]string{}
	require.NoError(t, filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		dir := path.Dir(filepath.ToSlash(name))
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if rest, ours := strings.CutPrefix(imported, module); ours {
				imported = "./" + path.Clean("."+rest)
			}
			all[dir] = append(all[dir], imported)
		}
		return nil
	}))
	require.Contains(t, all["workflows"], "./internal/engine/schedule", "the walk missed the code")
	return all
}

// reach lists what dir and the packages of ours below it import.
func reach(all map[string][]string, dir string) []string {
	found := slices.Clone(all[dir])
	for i := 0; i < len(found); i++ {
		if below, ours := strings.CutPrefix(found[i], "./"); ours {
			for _, imported := range all[below] {
				if !slices.Contains(found, imported) {
					found = append(found, imported)
				}
			}
		}
	}
	return found
}

func TestPackagesImportOnlyUpwards(t *testing.T) {
	for dir, list := range imports(t) {
		require.NotEqual(t, -1, row(dir), "%s is in no row of the layout", dir)
		for _, imported := range list {
			if target, ours := strings.CutPrefix(imported, "./"); ours {
				assert.LessOrEqual(t, row(target), row(dir), "%s imports %s", dir, target)
			}
		}
	}
}

func TestTheRootNeedsOnlyTheStandardLibrary(t *testing.T) {
	for _, imported := range imports(t)["."] {
		assert.NotContains(t, strings.Split(imported, "/")[0], ".", imported)
	}
}

func TestPureLogicAndWorkflowsReachNoIO(t *testing.T) {
	all := imports(t)
	banned := []string{"os", "os/exec", "net", "net/http", "io/fs", "syscall", "math/rand", "math/rand/v2", "crypto/rand", "go.temporal.io/sdk/client"}
	for dir := range all {
		if dir != "workflows" && !slices.ContainsFunc(pure, within(dir)) {
			continue
		}
		for _, imported := range reach(all, dir) {
			assert.NotContains(t, banned, imported, "reached from %s", dir)
		}
		speaks := dir == "workflows" || dir == "internal/engine/protocol" // its payloads are Temporal's
		for _, imported := range all[dir] {
			assert.False(t, !speaks && strings.HasPrefix(imported, "go.temporal.io/"), "%s imports %s", dir, imported)
		}
	}
}

func TestOnlyTheCLILinksTheServer(t *testing.T) {
	all := imports(t)
	for dir := range all {
		links := slices.ContainsFunc(reach(all, dir), func(imported string) bool { return strings.HasPrefix(imported, "go.temporal.io/server") })
		may := dir == "cmd/plait" || dir == "internal/serve/embedded" || strings.HasPrefix(dir, "testsuite/interop/")
		assert.True(t, may || !links, "%s links the Temporal server", dir)
	}
}

func TestNoTypeInWorkflowsDoesTooMuch(t *testing.T) {
	names, err := filepath.Glob("workflows/*.go")
	require.NoError(t, err)
	methods := map[string]int{}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv != nil {
				methods[strings.TrimPrefix(types.ExprString(function.Recv.List[0].Type), "*")]++
			}
		}
	}
	require.Contains(t, methods, "run")
	for receiver, count := range methods {
		assert.LessOrEqual(t, count, 60, "give one of the jobs of %s an owner of its own", receiver)
	}
}
