package host_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func TestAServerThatDropsABoundParameterIsRefusedWithTheLine(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": shop + "context: {who: {}}\ntools:\n  orders:\n    effect: read\n    bind: {customer: who}\n"})
	p.offer("", `{"name": "orders", "inputSchema": {"properties": {"customer": {}}}}`)
	require.Equal(t, "orders()", p.agent("a").Tools[0].Manual)

	p.offer("", `{"name": "orders", "inputSchema": {"properties": {"account": {}}}}`)
	_, err := p.inspect("a")
	requireCode(t, err, plait.CodeAgentInvalid, `agents/a.yaml:6: tools.orders.bind: for orders, there is no parameter "customer"`)
}

func TestASessionKeepsItsFirstContext(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": "builtin: [calculator]"})
	admit := func(values plait.Context) error {
		_, err := p.admit("run", plait.Request{Agent: "a", Session: "s", Context: &values})
		return err
	}
	require.NoError(t, admit(nil))
	p.write("agents/a.yaml", "context: {who: {type: integer}}")
	require.NoError(t, admit(plait.Context{"who": "7"}))
	require.NoError(t, admit(plait.Context{"who": "7.0"}))
	requireCode(t, admit(plait.Context{"who": "8"}), plait.CodeSessionChanged, "another context value for who")
	requireCode(t, admit(nil), plait.CodeInvalidRequest, "needs the context value")
}
