package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/lang/schema"
)

func mustSchema(raw string) *schema.Schema {
	s, err := schema.Compile(json.RawMessage(raw))
	if err != nil {
		panic(err)
	}
	return s
}

var tools = func() map[string]plan.Tool {
	all := map[string]plan.Tool{}
	for name, raw := range map[string]string{
		"search":       `{"properties":{"query":{"type":"string"},"limit":{"type":"integer","maximum":100}},"required":["query"]}`,
		"echo":         `{"properties":{"value":{}},"required":["value"]}`,
		"send":         `{"properties":{"text":{"type":"string"}},"required":["text"]}`,
		"store":        `{"properties":{"doc":{"type":"object"},"tags":{"type":"array","items":{"type":"string"}}},"required":["doc"]}`,
		"open":         `{"type":"object"}`,
		"crm.get-user": ``,
		"3d_view":      ``,
	} {
		s := mustSchema(raw)
		all[name] = plan.Tool{Name: name, Schema: s, Params: s.Params(), Read: name != "send"}
	}
	return all
}()

func env(earlier ...int) plan.Env {
	return plan.Env{Tools: tools, Earlier: earlier, MaxTasks: 10_000, AllowFinish: true}
}

// numbered writes calls as the steps 1, 2, and so on.
func numbered(calls ...string) string {
	var out strings.Builder
	for i, call := range calls {
		fmt.Fprintf(&out, "%d. %s\n", i+1, call)
	}
	return out.String()
}

func mustParse(t require.TestingT, text string, e plan.Env) plan.Plan {
	p, defect := plan.Parse(text, e)
	if defect != nil {
		require.Fail(t, defect.Message, text)
	}
	return p
}

// stream feeds text in chunks, and gives the steps that a caller would be left holding.
func stream(text string, e plan.Env, size func() int) ([]plan.Step, plan.Plan, *plan.Defect) {
	s := plan.NewStream(e)
	var steps []plan.Step
	for text != "" {
		n := min(size(), len(text))
		progress := s.Write(text[:n])
		if progress.Restart {
			steps = nil
		}
		steps, text = append(steps, progress.Steps...), text[n:]
	}
	p, defect := s.Close()
	if s.Restarted() {
		steps = nil
	}
	return steps, p, defect
}

// results makes a scope of the steps 1, 2, and so on.
func results(values ...string) plan.Scope {
	scope := plan.Scope{Results: map[int]*plan.Value{}, Input: `{"city": "Lyon"}`}
	for i, value := range values {
		scope.Results[i+1] = plan.NewValue(json.RawMessage(value))
	}
	return scope
}

// compile takes a call through the parser and its source, after the steps 1 to 4.
func compile(t require.TestingT, call string) (*plan.Compiled, plan.Tool) {
	p := mustParse(t, "5. "+call, env(1, 2, 3, 4))
	source, tool := p.End.Source, plan.Tool{}
	if len(p.Steps) > 0 {
		source, tool = p.Steps[0].Source, tools[p.Steps[0].Tool]
	}
	compiled, err := plan.Compile(source)
	require.NoError(t, err, source)
	return compiled, tool
}
