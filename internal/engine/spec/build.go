package spec

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/retry"
)

// Build applies the defaults and a request to an agent. It leaves the digests,
// prompts and tools for the caller to fill in. defaultModel serves the roles
// for which neither names a model.
func Build(agent plait.Agent, request plait.Request, defaultModel string) (*Agent, error) {
	controls, err := mergeControls(agent.Controls, request.Controls)
	if err != nil {
		return nil, err
	}
	if agent.Approval == plait.ApprovalDeny && request.Approval != "" && request.Approval != plait.ApprovalDeny {
		return nil, Errorf(plait.CodeToolPolicyDenied, "the agent sets approval: deny, which a request cannot lift; change the agent file")
	}
	a := &Agent{
		Version:      Version,
		Name:         agent.Name,
		Instructions: agent.Instructions,
		Model:        cmp.Or(request.Model, agent.Model, agent.Planner.Model, defaultModel),
		Planner:      agent.Planner,
		Joiner:       agent.Joiner,
		Fallback:     agent.Fallback,
		Approval:     cmp.Or(agent.Approval, plait.ApprovalAsk),
		Controls:     controls,
		Retry:        retryPolicy(agent.Retry),
		Timeouts: plait.Timeouts{
			FirstEvent: cmp.Or(agent.Timeouts.FirstEvent, 120*time.Second),
			Idle:       cmp.Or(agent.Timeouts.Idle, 60*time.Second),
			Absolute:   cmp.Or(agent.Timeouts.Absolute, 10*time.Minute),
		},
		OutputSchema: agent.OutputSchema,
		Context:      agent.Context,
		Prices:       agent.Prices,
		Wiring:       Wire(agent),
	}
	a.Planner.Model = cmp.Or(request.Model, a.Planner.Model, a.Model)
	a.Joiner.Model = cmp.Or(request.Model, a.Joiner.Model, a.Model)
	a.Conversation = a.Joiner.Model == a.Planner.Model
	return a, nil
}

func retryPolicy(r plait.Retry) retry.Policy {
	initial := cmp.Or(r.InitialBackoff, min(time.Second, cmp.Or(r.MaxBackoff, time.Second)))
	return retry.Policy{
		MaxAttempts:          cmp.Or(r.MaxAttempts, 8),
		TransportRetries:     first(5, r.TransportRetries),
		OutputInvalidRetries: first(2, r.OutputInvalidRetries),
		InitialBackoff:       initial,
		MaxBackoff:           max(initial, cmp.Or(r.MaxBackoff, 30*time.Second)),
	}
}

// bound is one numeric control and its range.
type bound struct {
	name        string
	value       *int
	least, most int
	// zeroLifts means that 0 stands for no limit.
	zeroLifts bool
}

func bounds(c plait.Controls) []bound {
	return []bound{
		{"max_tasks", c.MaxTasks, 1, plait.MaxTasks, false},
		{"max_replans", c.MaxReplans, 0, 1000, false},
		{"concurrency", c.Concurrency, 1, plait.MaxConcurrency, false},
		{"timeout_seconds", c.TimeoutSeconds, 0, math.MaxInt32, true},
		{"max_tokens", c.MaxTokens, 0, math.MaxInt, true},
	}
}

func (b bound) limit() int {
	if b.zeroLifts && *b.value == 0 {
		return math.MaxInt
	}
	return *b.value
}

func mergeControls(agent, request plait.Controls) (Controls, error) {
	set := bounds(agent)
	for i, asked := range bounds(request) {
		if asked.value != nil && set[i].value != nil && asked.limit() > set[i].limit() {
			return Controls{}, invalid("the agent sets controls.%s to %d, and a request cannot raise it; change the agent file", asked.name, *set[i].value)
		}
	}
	cost := first(0, request.MaxCostUSD, agent.MaxCostUSD)
	if most := first(0, agent.MaxCostUSD); most > 0 && (cost == 0 || cost > most) {
		return Controls{}, invalid("the agent sets controls.max_cost_usd to %v, and a request cannot raise it; change the agent file", most)
	}
	for _, guard := range []struct {
		name       string
		set, asked *bool
	}{
		{"read_only", agent.ReadOnly, request.ReadOnly}, {"offline", agent.Offline, request.Offline},
		{"review", agent.Review, request.Review}, {"atomic", agent.Atomic, request.Atomic},
	} {
		if first(false, guard.set) && !first(true, guard.asked) {
			return Controls{}, Errorf(plait.CodeToolPolicyDenied, "the agent sets %s, which a request cannot lift; change the agent file", guard.name)
		}
	}
	return Controls{
		MaxTasks:       first(1000, request.MaxTasks, agent.MaxTasks),
		MaxReplans:     first(15, request.MaxReplans, agent.MaxReplans),
		Concurrency:    first(32, request.Concurrency, agent.Concurrency),
		Streaming:      first(true, request.Streaming, agent.Streaming),
		TimeoutSeconds: first(0, request.TimeoutSeconds, agent.TimeoutSeconds),
		MaxTokens:      first(2_000_000, request.MaxTokens, agent.MaxTokens),
		MaxCostUSD:     cost,
		FailFast:       first(false, request.FailFast, agent.FailFast),
		ReadOnly:       first(false, request.ReadOnly, agent.ReadOnly),
		Offline:        first(false, request.Offline, agent.Offline),
		DirectFinish:   first(false, request.DirectFinish, agent.DirectFinish),
		Review:         first(false, request.Review, agent.Review),
		Atomic:         first(false, request.Atomic, agent.Atomic),
	}, nil
}

// first is the first value that is set, or the fallback.
func first[T any](fallback T, values ...*T) T {
	if value := cmp.Or(values...); value != nil {
		return *value
	}
	return fallback
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
