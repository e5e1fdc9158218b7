package e2e

import (
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestAnAgentAnswersAnMCPClient(t *testing.T) {
	t.Parallel()
	p := alone(t)
	transport := &mcp.CommandTransport{Command: p.Command("serve", "mcp")}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(p.ctx(), transport, nil)
	require.NoError(t, err)
	t.Cleanup(func() { session.Close() })

	reply, err := session.CallTool(p.ctx(), &mcp.CallToolParams{Name: "a", Arguments: map[string]string{"input": "a question"}})
	require.NoError(t, err)
	require.Equal(t, []mcp.Content{&mcp.TextContent{Text: rig.Answer}}, reply.Content)
	require.Contains(t, p.ModelCalls("planner")[0].Prompt, "a question")
}
