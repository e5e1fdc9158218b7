package activities_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

func (r *rig) resolve(call string, input protocol.ResolveInput) protocol.Resolved {
	step := r.step(call)
	input.Run, input.ID, input.Binding = step.Run, 1, step.Binding
	return unpack(r, run[protocol.Packed[protocol.Resolved]](r, protocol.ActivityResolve, input))
}

func TestALoopKeepsItsElementsNumbersAndItsLimit(t *testing.T) {
	r := newRig(t, plait.Agent{}, newProbe(read, nil))
	const loop = "probe(n=$item) for $item in [5, 1, 7] if $item > 2"
	resolved := r.resolve(loop, protocol.ResolveInput{Loop: true, Limit: 2})
	assert.Equal(t, 3, resolved.Length)
	assert.Equal(t, []int{1, 3}, resolved.Items)

	resolved = r.resolve(loop, protocol.ResolveInput{Loop: true, Limit: 1})
	require.NotNil(t, resolved.Error)
	assert.Equal(t, plait.CodeTaskLimitExceeded, resolved.Error.Code)
}

func TestAnAskShowsItsArgumentsAndTheChangeToAFile(t *testing.T) {
	r := newRig(t, plait.Agent{Builtin: []string{"write_file", "ask_user"}})
	units := r.resolve(`write_file("a.txt", "hello\n")`, protocol.ResolveInput{Detail: true}).Units
	require.Len(t, units, 1)
	assert.JSONEq(t, `{"path":"a.txt","content":"hello\n"}`, units[0].Arguments.Text())
	assert.Contains(t, units[0].Diff.Text(), "+hello")

	units = r.resolve(`ask_user("Which?", ["a", "b"])`, protocol.ResolveInput{Detail: true}).Units
	require.Len(t, units, 1)
	assert.Equal(t, "Which?", units[0].Question.Text())
	assert.Equal(t, []string{"a", "b"}, units[0].Choices)
	assert.Zero(t, units[0].Diff)
}
