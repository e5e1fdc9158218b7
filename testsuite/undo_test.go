package testsuite_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

func TestFakesAreUndone(t *testing.T) {
	book := testsuite.NewTool("book", plait.EffectWrite, "what").Returns(map[string]int{"id": 7}, errors.New("it is full"))
	cancel, save := testsuite.NewTool("cancel", plait.EffectWrite, "id").Returns("done"), testsuite.NewTool("write_file", plait.EffectWrite).Returns("saved")
	agent := plait.Agent{
		Name: "a", MCPServers: map[string]plait.MCPServer{"shop": {Command: "no-such-program"}}, Builtin: []string{"write_file"}, Approval: plait.ApprovalAuto,
		Tools: map[string]plait.ToolSettings{"book": {Undo: "cancel($result.id)"}}, Controls: plait.Controls{Atomic: new(true), FailFast: new(true)},
	}
	request := plait.Request{Agent: "a", Plan: "1. book(1)\n2. write_file(\"a\", \"b\")\n3. book(2)\n4. finish($3)"}
	result, err := testsuite.Harness{Agents: []plait.Agent{agent}, Fakes: []plait.Tool{book, cancel, save}}.Run(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, plait.CodeTaskFailed, result.FailureCode, result.Message)
	require.Equal(t, []bool{true, true}, []bool{result.Tasks[0].Undone, result.Tasks[1].Undone}, result.Warnings)
	require.JSONEq(t, `{"id": 7}`, string(cancel.Calls()[0].Arguments))
	require.Len(t, save.Calls(), 1)

	result, err = testsuite.Harness{Agents: []plait.Agent{agent}, Fakes: []plait.Tool{book}}.Run(t.Context(), request)
	require.NoError(t, err)
	require.Contains(t, result.Message, `tools.book.undo: there is no tool "cancel"`)
}
