package resolve

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/condition"
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/lang/schema"
	"github.com/plait-run/plait/internal/store/blob"
)

// summaryBytes bounds a tool's description for a joiner that cannot call it.
const summaryBytes = 300

// Agent is an admitted agent with its schemas and prompts compiled.
type Agent struct {
	*spec.Agent
	// Key is where it is stored, and Record is it without its wiring.
	Key    string
	Record json.RawMessage

	Writer     *prompt.Writer
	Signatures map[string]plan.Tool
	ByName     map[string]spec.Tool
	// Output is nil unless answers are JSON.
	Output *schema.Schema
	// Values is the run's context, and all that differs between runs of one agent.
	Values plait.Context

	conditions map[string]*condition.Condition
}

// With is the agent of a run that has a context.
func (a Agent) With(values plait.Context) *Agent {
	a.Values = values
	return &a
}

// Admit stores an agent for the run with the id. Runs of the same agent share one copy.
func (s *Store) Admit(ctx context.Context, id string, agent *spec.Agent) (*Agent, error) {
	data := jsonx.Must(agent)
	if err := persist(ctx, func() error { return s.blobs.Pin(ctx, id, blob.Key(blob.Agents, data)) }); err != nil {
		return nil, err
	}
	key, err := s.put(ctx, blob.Agents, data)
	if err != nil {
		return nil, err
	}
	return s.Agent(ctx, protocol.Run{Agent: key})
}

// Agent returns the agent that a run was admitted with.
func (s *Store) Agent(ctx context.Context, run protocol.Run) (*Agent, error) {
	if err := s.Check(run.Store); err != nil {
		return nil, err
	}
	agent, err := s.agents.Get(run.Agent, 1, func() (*Agent, error) {
		if !blob.IsAgent(run.Agent) {
			return nil, fmt.Errorf("%q is not the key of an agent", run.Agent)
		}
		admitted, err := Unpack(ctx, s, protocol.Packed[*spec.Agent]{Key: run.Agent})
		if admitted != nil && admitted.Version > spec.Version { // also when its fields no longer decode
			return nil, fmt.Errorf("the run's agent has format %d: %w; upgrade this worker", admitted.Version, protocol.ErrNewer)
		}
		if err != nil {
			return nil, err
		}
		return compile(run.Agent, admitted)
	})
	if err != nil || run.Context == nil {
		return agent, err
	}
	return agent.With(spec.ContextOf(run.Context)), nil
}

// compile reads a schema as the Plait that admitted the agent did, so that a
// plan that was refused in a recording is refused in its replay.
func (a *Agent) compile(raw json.RawMessage) (*schema.Schema, error) {
	if a.Version < spec.VersionTolerant {
		return schema.CompileAsWritten(raw)
	}
	return schema.Compile(raw)
}

func compile(key string, admitted *spec.Agent) (*Agent, error) {
	agent := &Agent{
		Agent: admitted, Key: key, Record: jsonx.Must(admitted.Public()),
		Signatures: map[string]plan.Tool{}, ByName: map[string]spec.Tool{}, conditions: map[string]*condition.Condition{},
	}
	var manuals, summaries, final []string
	for _, tool := range admitted.Tools {
		input, err := agent.compile(tool.InputSchema)
		if err != nil {
			return nil, fmt.Errorf("the input schema of %s: %w", tool.Name, err)
		}
		for _, source := range tool.Conditions() {
			if agent.conditions[source], err = condition.Compile(source); err != nil {
				return nil, fmt.Errorf("the ask_if of %s: %w", tool.Name, err)
			}
		}
		agent.Signatures[tool.Name] = plan.Tool{Name: tool.Name, Schema: tool.Hide(input), Params: tool.Params, Read: tool.Policy.Effect == plait.EffectRead}
		if signature := agent.Signatures[tool.Name]; admitted.Controls.Atomic && tool.Policy.Final() {
			signature.Final, signature.Followed = true, admitted.Controls.Followed
			agent.Signatures[tool.Name], final = signature, append(final, tool.Name)
		}
		agent.ByName[tool.Name] = tool
		manuals = append(manuals, tool.Manual)
		summaries = append(summaries, strings.TrimSuffix(tool.Name+": "+text.Line(tool.Description, summaryBytes), ": "))
	}
	var err error
	if len(admitted.OutputSchema) > 0 {
		if agent.Output, err = agent.compile(admitted.OutputSchema); err != nil {
			return nil, fmt.Errorf("the output schema: %w", err)
		}
	}
	guides := map[string]string{}
	for _, guide := range admitted.Guides {
		guides[guide.Server] = guide.Text
	}
	agent.Writer, err = prompt.New(prompt.Agent{
		Templates: admitted.Prompts, Instructions: admitted.Instructions, Planner: admitted.Planner, Joiner: admitted.Joiner,
		Tools: manuals, Guides: guides, DirectFinish: admitted.Controls.DirectFinish, OutputSchema: admitted.OutputSchema,
		Conversation: admitted.Conversation, Summaries: summaries,
		Atomic: admitted.Controls.Atomic, Followed: admitted.Controls.Followed, Final: final,
	})
	return agent, err
}
