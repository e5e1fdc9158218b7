//go:build unix

package builtin_test

import (
	"testing"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/tool/builtin"
	"github.com/plait-run/plait/internal/tool/tooltest"
)

func TestConformance(t *testing.T) {
	shell := func(stdin string, argv ...string) tooltest.Use {
		return tooltest.Use{Tool: "shell", Arguments: map[string]any{"argv": argv, "stdin": stdin}}
	}
	tooltest.Run(t, tooltest.Fixture{
		Kind: builtin.Kind{}, Agent: plait.Agent{Builtin: []string{"shell", "calculator", "write_file"}},
		Echo: func(text string) tooltest.Use { return shell(text, "cat") },
		Fail: shell("echo out of stock; exit 1", "sh"),
		Hang: shell("", "sleep", "600"),
		Huge: shell("", "head", "-c", "34000000", "/dev/zero"),
	})
}
