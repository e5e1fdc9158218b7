package host_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/world"
)

func (p *project) admit(id string, request plait.Request) (world.Admitted, error) {
	return p.Admit(p.t.Context(), world.Claim{ID: id, Request: request, Prepare: func(*spec.Agent) ([]plait.Role, error) { return nil, nil }})
}

func TestASessionHasOneRunAtATimeAndOneAgent(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": "builtin: [calculator]", "b": "builtin: [calculator]"})
	request := plait.Request{Agent: "a", Session: "s"}
	first, err := p.admit("one", request)
	require.NoError(t, err)
	assert.True(t, first.NewSession)

	p.open["one"] = true
	_, err = p.admit("two", request)
	requireCode(t, err, plait.CodeSessionInUse, "run one")
	_, err = p.admit("one", request)
	require.NoError(t, err, "Temporal may run an admission twice")

	require.NoError(t, p.Remember(t.Context(), "s", "one", &plait.Turn{RequestID: "one", Answer: "42"}))
	p.open["one"] = false
	_, err = p.admit("two", plait.Request{Agent: "b", Session: "s"})
	requireCode(t, err, plait.CodeSpecChanged, "belongs to agent a")
	second, err := p.admit("two", request)
	require.NoError(t, err)
	assert.False(t, second.NewSession)
	require.Len(t, second.Turns, 1)
	assert.Equal(t, "42", second.Turns[0].Answer)
}

func TestARejectedRunFoundsNoSession(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": "builtin: [fetch]"})
	_, err := p.admit("one", plait.Request{Agent: "a", Session: "s", Controls: plait.Controls{Offline: new(true)}})
	requireCode(t, err, plait.CodeToolPolicyDenied, "fetch")
	_, err = p.Session(t.Context(), protocol.SessionInput{Op: protocol.SessionShow, Name: "s"})
	requireCode(t, err, plait.CodeSessionNotFound, `"s"`)
}
