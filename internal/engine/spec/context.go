package spec

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/lang/schema"
)

// maxContextBytes is small, as the context goes with every activity of a run.
const maxContextBytes = 4 << 10

func checkContextSize(values *plait.Context) error {
	data, err := json.Marshal(values)
	if err != nil {
		return invalid(`"context" is not JSON: %v`, err)
	}
	if len(data) > maxContextBytes {
		return invalid(`"context" is %d bytes and the limit is 4 KiB: pass ids, and let tools look up the rest`, len(data))
	}
	return nil
}

// Supply checks a request's context against the agent and its team, and returns it
// with each value in its declared type, since a command line has only text.
func (a *Agent) Supply(given plait.Context) (plait.Context, error) {
	values := plait.Context{}
	for _, name := range sortedKeys(given) {
		declared, err := schema.Compile(a.Context[name])
		if a.Context[name] == nil || err != nil {
			advice := "it has none"
			if len(a.Context) > 0 {
				advice = "it has " + strings.Join(sortedKeys(a.Context), ", ")
			}
			return nil, invalid("agent %s has no context value %q; %s", a.Name, text.Clip(name, 100), suggest(name, sortedKeys(a.Context), advice))
		}
		if values[name] = given[name]; isText(given[name]) && !declared.Root().Takes("string") {
			values[name] = declared.Root().Coerce(given[name])
		}
	}
	err := fits(a.Name, a.Context, values)
	for _, m := range a.Wiring.Team {
		err = cmp.Or(err, fits(m.Name, m.Agent.Context, values))
	}
	return values, err
}

func isText(value any) bool {
	_, ok := value.(string)
	return ok
}

// Fits reports whether a sub-agent can run with the context that it inherits.
func (a *Agent) Fits(values plait.Context) bool { return fits(a.Name, a.Context, values) == nil }

// fits refuses a context that lacks a value which an agent declares, or has a wrong one.
func fits(agent string, schemas map[string]json.RawMessage, values plait.Context) error {
	for _, name := range sortedKeys(schemas) {
		if values[name] == nil { // to many a tool, null means anyone
			return invalid(`agent %s needs the context value %q; give --context %[2]s=VALUE, or "context" in the request`, agent, name)
		}
		declared, _ := schema.Compile(schemas[name]) // the file's reader has checked it
		if issues := declared.Validate(values[name]); len(issues) > 0 {
			return Misfit(name, "agent "+agent, issues)
		}
	}
	return nil
}

// Misfit refuses a context value. The message may quote it, so only the top run's admission may give it.
func Misfit(name, target string, issues []schema.Issue) error {
	return invalid("the context value %q does not fit %s: %s", name, target, issues[0].Message)
}

// ContextOf decodes a run's context, which may be absent.
func ContextOf(data json.RawMessage) (values plait.Context) {
	_ = json.Unmarshal(data, &values) // admission encoded it
	return values
}

// EncodeContext is the reverse, and gives nil for an empty one.
func EncodeContext(values plait.Context) json.RawMessage {
	if len(values) == 0 {
		return nil
	}
	return jsonx.Must(values)
}
