package gotool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool"
	"github.com/plait-run/plait/internal/tool/gotool"
	"github.com/plait-run/plait/internal/tool/tooltest"
)

// named does what its name says.
type named plait.ToolSpec

func (n named) Spec() plait.ToolSpec { return plait.ToolSpec(n) }

func (n named) Call(ctx context.Context, arguments json.RawMessage) (json.RawMessage, error) {
	switch n.Name {
	case "fail":
		return nil, fmt.Errorf("a run of its own failed: %w", &plait.Error{Code: plait.CodeRunTimeout, Message: "out of stock"})
	case "hang":
		<-ctx.Done()
		return nil, ctx.Err()
	case "huge":
		return jsonx.Marshal(strings.Repeat("x", plait.MaxResultBytes))
	}
	var fields map[string]json.RawMessage
	err := json.Unmarshal(arguments, &fields)
	return fields["text"], err
}

func TestConformance(t *testing.T) {
	tooltest.Run(t, tooltest.Fixture{
		Kind: gotool.Kind{}, Agent: plait.Agent{GoTools: []string{"echo", "fail", "h*"}},
		Tools: []plait.Tool{named{Name: "echo"}, named{Name: "fail"}, named{Name: "hang"}, named{Name: "huge"}},
		Echo: func(text string) tooltest.Use {
			return tooltest.Use{Tool: "echo", Arguments: map[string]string{"text": text}}
		},
		Fail: tooltest.Use{Tool: "fail"}, Hang: tooltest.Use{Tool: "hang"}, Huge: tooltest.Use{Tool: "huge"},
	})
}

func TestAToolThatNoPlanCouldCallIsRefused(t *testing.T) {
	for want, bad := range map[string]named{
		`named "a b"`: {Name: "a b"}, `named "join"`: {Name: "join"}, `"echo" is taken`: {Name: "echo"},
		`"fetch" is taken`: {Name: "fetch"}, `effect "reed"`: {Name: "a", Effect: "reed"},
	} {
		_, err := gotool.Kind{Reserved: []string{"fetch"}}.Open(tool.Worker{Tools: []plait.Tool{named{Name: "echo"}, bad}})
		assert.ErrorContains(t, err, want)
	}
}

func TestAWorkerThatLacksAToolLeavesItToAnother(t *testing.T) {
	driver, err := gotool.Kind{}.Open(tool.Worker{})
	require.NoError(t, err)
	_, err = driver.List(t.Context(), tool.Scope{}, tool.Source{Name: "crm_*"})
	assert.Equal(t, plait.CodeEngineNotReady, spec.Coded(err, "").Code)

	_, err = driver.(tool.Caller).Call(t.Context(), tool.Call{Tool: spec.Tool{Original: "crm_add"}})
	assert.ErrorAs(t, err, new(*tool.Lack))
}
