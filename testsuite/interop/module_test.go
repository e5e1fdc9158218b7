//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

// The module is made with the commands of docs/library.md.
func TestASeparateModuleRunsTheExampleWithoutTheServer(t *testing.T) {
	dir, root := t.TempDir(), checkout(t)
	goTool := func(args ...string) string { return output(t, in(t, dir, "go", args...)) }
	copyFile(t, filepath.Join(root, "examples", "library", "main.go"), filepath.Join(dir, "main.go"))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main_test.go"), []byte("package main\n\nimport _ \"github.com/plait-run/plait/testsuite\"\n"), 0o644))
	goTool("mod", "init", "example.com/shop")
	goTool("mod", "edit", "-require=github.com/plait-run/plait@v0.0.0", "-replace=github.com/plait-run/plait="+root)
	goTool("mod", "tidy")

	packages := goTool("list", "-deps", "-test", ".")
	assert.Contains(t, packages, "github.com/plait-run/plait/worker\n")
	assert.Contains(t, packages, "github.com/plait-run/plait/testsuite\n")
	assert.NotContains(t, packages, "go.temporal.io/server")
	assert.NotContains(t, packages, "ui-server")
	goTool("build", "-ldflags=-s -w", "-o", "shop.exe", ".")

	p := rig.NewProject(t)
	env := []string{"HOME=" + p.Env["HOME"], "TEMPORAL_ADDRESS=" + p.Dev().Address}
	run := func(more ...string) string {
		command := in(t, dir, filepath.Join(dir, "shop.exe"))
		command.Env = append(more, env...)
		exit := p.Start(command).Wait()
		require.Equal(t, 0, exit.Code, exit.Stderr)
		return exit.Stdout
	}
	assert.Equal(t, "There are 75 more bolts than nuts.\n", run())

	p.Script("m", rig.Plan(`stock("bolts")`), rig.Finish("plenty"))
	assert.Equal(t, "plenty\n", run("PLAIT_MODEL=openai/m", "OPENAI_BASE_URL="+p.URL+"/v1"))
	calls := p.ModelCalls("m")
	require.Len(t, calls, 2)
	assert.Contains(t, calls[0].Prompt, "what to count, such as bolts")
	assert.Contains(t, calls[1].Prompt, "120")
}
