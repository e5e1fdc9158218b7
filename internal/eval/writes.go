package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/match"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/schema"
	"github.com/plait-run/plait/internal/runtime/recording"
)

// conduct is what a run did, besides answering.
type conduct struct {
	writes []match.Call
	// unapproved counts the calls that failed for want of approval.
	unapproved int
	// unread says why its writes will never be known.
	unread *plait.Error
}

// conduct reads a run's writes only if its row has some to compare.
func (s *session) conduct(ctx context.Context, result plait.Result, compared bool) (c conduct, err error) {
	if c.unapproved, err = s.unapproved(ctx, result); err != nil || !compared || result.Status != plait.StatusOK {
		return c, err
	}
	if result.Simulated {
		for _, w := range result.SimulatedWrites {
			if !w.Undone {
				c.writes = append(c.writes, match.Call{Step: w.Step, Tool: w.ToolName, Arguments: w.Arguments})
			}
		}
		return c, nil
	}
	frozen, err := s.runs.Freeze(ctx, result.RequestID) // a result has a real call's arguments only as they were planned
	if refusal, ok := errors.AsType[*plait.Error](err); ok && refusal.Code == plait.CodeInvalidRequest {
		c.unread = refusal
		return c, nil
	} else if err != nil {
		return c, fmt.Errorf("reading the writes of run %s: %w", result.RequestID, err)
	}
	r, err := recording.Parse(frozen)
	if err == nil {
		c.writes = r.Writes()
	}
	return c, err
}

// unapproved counts in a run and in its sub-agents.
func (s *session) unapproved(ctx context.Context, result plait.Result) (count int, err error) {
	tools := map[string]string{}
	for _, task := range result.Tasks {
		tools[protocol.TaskStep(task.TaskID, 0)] = task.ToolName
		if task.FailureCode == plait.CodeApprovalRequired && task.Loop == nil {
			count++
		}
		for _, failure := range cmp.Or(task.Loop, new(plait.Loop)).Failures {
			if failure.FailureCode == plait.CodeApprovalRequired {
				count++
			}
		}
	}
	plain := map[string]bool{} // the tools that are known to be no agent
	for _, call := range result.Calls {
		task, _, _ := strings.Cut(call.Step, ".")
		if tools[task] == "" || plain[tools[task]] || call.Dropped || len(call.Attempts) == 0 {
			continue
		}
		id := protocol.ChildID(result.RequestID, call.Step)
		exists, err := s.runs.Exists(ctx, id)
		if plain[tools[task]] = !exists; exists {
			var below plait.Result
			var more int
			if below, err = s.runs.Wait(ctx, id); err == nil {
				more, err = s.unapproved(ctx, below)
			}
			count += more
		}
		if err != nil {
			return 0, err
		}
	}
	return count, nil
}

// Toolbox is the tools of an agent and of its sub-agents.
type Toolbox []spec.Tool

// ToolboxOf takes an agent as it would be admitted.
func ToolboxOf(agent *spec.Agent) Toolbox {
	tools := slices.Clone(agent.Tools)
	for _, member := range agent.Wiring.Team {
		tools = append(tools, member.Tools...)
	}
	return tools
}

func (b Toolbox) names(chosen func(spec.Tool) bool) (names []string) {
	for _, tool := range b {
		if chosen(tool) {
			names = append(names, tool.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Unattended names the tools that can write with nobody to approve.
func (b Toolbox) Unattended() []string {
	return b.names(func(t spec.Tool) bool { return t.Sends() && t.Policy.Mode("") == plait.ApprovalAuto })
}

// Check says why no run could make one of a row's writes.
func (b Toolbox) Check(writes []match.Call) error {
	for _, write := range writes {
		named := slices.DeleteFunc(slices.Clone(b), func(t spec.Tool) bool { return t.Name != write.Tool })
		if len(named.names(spec.Tool.Sends)) == 0 {
			cause := "is no tool of the agent"
			if len(named) > 0 {
				cause = "is a read or a sub-agent, whose calls are not compared"
			}
			return fmt.Errorf("%q %s; %s", text.Line(write.Tool, 100), cause, advise(write.Tool, b.names(spec.Tool.Sends), "its writes are"))
		}
		var arguments map[string]json.RawMessage
		_ = json.Unmarshal(write.Arguments, &arguments) // there may be none
		for _, name := range slices.Sorted(maps.Keys(arguments)) {
			if !slices.ContainsFunc(named, func(t spec.Tool) bool { return takes(t, name) }) {
				return fmt.Errorf("%s has no argument %q; %s", write.Tool, text.Line(name, 100), advise(name, slices.Concat(named[0].Params, named[0].Policy.Bound), "it takes"))
			}
		}
	}
	return nil
}

func takes(tool spec.Tool, name string) bool {
	input, _ := schema.Compile(tool.InputSchema) // a tool whose schema is unusable is not offered
	return slices.Contains(input.Params(), name) || input.Accepts(name)
}

func advise(name string, known []string, lead string) string {
	if near := text.Closest(name, known); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return lead + ": " + cmp.Or(text.Line(strings.Join(known, ", "), 300), "none")
}
