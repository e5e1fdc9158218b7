package spec_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/retry"
	"github.com/plait-run/plait/internal/engine/spec"
)

func build(t *testing.T, agent plait.Agent, request plait.Request) *spec.Agent {
	built, err := spec.Build(agent, request, "env/model")
	require.NoError(t, err)
	return built
}

func TestDefaults(t *testing.T) {
	agent := build(t, plait.Agent{}, plait.Request{})
	require.Equal(t, spec.Controls{MaxTasks: 1000, MaxReplans: 15, Concurrency: 32, Streaming: true, MaxTokens: 2_000_000}, agent.Controls)
	require.Equal(t, retry.Policy{MaxAttempts: 8, TransportRetries: 5, OutputInvalidRetries: 2, InitialBackoff: time.Second, MaxBackoff: 30 * time.Second}, agent.Retry)
	require.Equal(t, plait.Timeouts{FirstEvent: 2 * time.Minute, Idle: time.Minute, Absolute: 10 * time.Minute}, agent.Timeouts)
	require.Equal(t, plait.ApprovalAsk, agent.Approval)
}

func TestRetrySettingsKeepZeroAndStayInOrder(t *testing.T) {
	policy := func(r plait.Retry) retry.Policy { return build(t, plait.Agent{Retry: r}, plait.Request{}).Retry }
	require.Zero(t, policy(plait.Retry{TransportRetries: new(0)}).TransportRetries)
	require.Equal(t, time.Millisecond, policy(plait.Retry{MaxBackoff: time.Millisecond}).InitialBackoff)
	require.Equal(t, time.Hour, policy(plait.Retry{InitialBackoff: time.Hour}).MaxBackoff)
}

func TestModels(t *testing.T) {
	split := plait.Agent{Model: "a/all", Planner: plait.RoleSettings{Model: "a/big"}, Fallback: []string{"a/all", "b/spare"}}
	for _, c := range []struct {
		agent           plait.Agent
		asked           string
		planner, joiner []string
	}{
		{plait.Agent{}, "", []string{"env/model"}, []string{"env/model"}},
		{plait.Agent{Planner: split.Planner}, "", []string{"a/big"}, []string{"a/big"}},
		{split, "", []string{"a/big", "a/all", "b/spare"}, []string{"a/all", "b/spare"}},
		{split, "b/spare", []string{"b/spare", "a/all"}, []string{"b/spare", "a/all"}},
	} {
		agent := build(t, c.agent, plait.Request{Model: c.asked})
		require.Equal(t, c.planner, agent.Models(plait.RolePlanner))
		require.Equal(t, c.joiner, agent.Models(plait.RoleJoiner))
		require.Equal(t, c.joiner, agent.Models(plait.RoleLLM))
	}
}

func TestARequestTightensButNeverLoosens(t *testing.T) {
	agent := plait.Agent{Approval: plait.ApprovalDeny, Controls: plait.Controls{MaxTasks: new(10), MaxTokens: new(500), TimeoutSeconds: new(0), ReadOnly: new(true)}}
	tight := plait.Request{Approval: plait.ApprovalDeny, Controls: plait.Controls{MaxTasks: new(5), TimeoutSeconds: new(60), Concurrency: new(100)}}
	require.Equal(t, spec.Controls{MaxTasks: 5, MaxReplans: 15, Concurrency: 100, Streaming: true, TimeoutSeconds: 60, MaxTokens: 500, ReadOnly: true},
		build(t, agent, tight).Controls)

	for _, c := range []struct {
		request plait.Request
		code    plait.Code
		want    string
	}{
		{plait.Request{Controls: plait.Controls{MaxTasks: new(11)}}, plait.CodeInvalidRequest, "controls.max_tasks to 10"},
		{plait.Request{Controls: plait.Controls{MaxTokens: new(0)}}, plait.CodeInvalidRequest, "controls.max_tokens to 500"},
		{plait.Request{Controls: plait.Controls{ReadOnly: new(false)}}, plait.CodeToolPolicyDenied, "read_only"},
		{plait.Request{Approval: plait.ApprovalAsk}, plait.CodeToolPolicyDenied, "approval: deny"},
	} {
		_, err := spec.Build(agent, c.request, "")
		requireRefusal(t, err, c.code, c.want)
	}
}

func TestThePublicAgentHasNoWiring(t *testing.T) {
	agent := build(t, plait.Agent{Hooks: plait.Hooks{RunEnd: []string{"notify"}}}, plait.Request{})
	require.Zero(t, agent.Public().Wiring)
	require.NotZero(t, agent.Wiring)
}
