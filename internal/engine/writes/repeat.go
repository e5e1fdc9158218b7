package writes

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/plan"
)

// Guarded reports whether a later round needs `again` to repeat a tool's call. The built-in
// writes do not: running the tests after each edit, or restoring a file, is ordinary work.
func Guarded(tool spec.Policy) bool {
	return tool.Effect == plait.EffectWrite && !slices.Contains([]spec.Kind{spec.KindBuiltin, spec.KindLLM, spec.KindQuestion}, tool.Kind)
}

// Print identifies a call of a guarded tool, whatever an agent names the tool and however the
// arguments are spelt. An argument that has its schema's default counts as left out.
func Print(tool spec.Tool, arguments json.RawMessage) string {
	if !Guarded(tool.Policy) {
		return ""
	}
	return Identity(tool, arguments)
}

// Identity is [Print] for any tool.
func Identity(tool spec.Tool, arguments json.RawMessage) string {
	name := jsonx.SHA256(jsonx.Must([]string{tool.Policy.Source, tool.Original}))
	return name[:4] + "." + jsonx.SHA256(jsonx.Must([]any{name, plan.Normal(WithoutDefaults(tool, arguments))}))[:16]
}

// WithoutDefaults decodes arguments that have been checked, less those that have their schema's default.
func WithoutDefaults(tool spec.Tool, arguments json.RawMessage) any {
	var schema struct {
		Properties map[string]struct{ Default json.RawMessage }
	}
	_ = json.Unmarshal(tool.InputSchema, &schema) // a property of another shape has no default
	value, _ := jsonx.Decode(arguments)
	if fields, ok := value.(map[string]any); ok {
		maps.DeleteFunc(fields, func(name string, field any) bool {
			usual, err := jsonx.Decode(schema.Properties[name].Default)
			if err == nil {
				field, _ = jsonx.Decode(jsonx.Must(field)) // a copy, as Normal works in place
			}
			return err == nil && reflect.DeepEqual(plan.Normal(field), plan.Normal(usual))
		})
	}
	return value
}

// AnyCall is the print that stands for all calls of another print's tool.
func AnyCall(id string) string {
	tool, _, _ := strings.Cut(id, ".")
	return tool + "."
}

// Page is one round's writes, by print.
type Page map[string]protocol.Write

// Repeats finds the latest write in the pages of earlier whose print is id, or may be, unless
// a sub-agent made it in a call that is being repeated on purpose.
func Repeats(earlier protocol.Earlier, pages []Page, id string) *protocol.Write {
	for _, page := range slices.Backward(pages) {
		if past := cmp.Or(page[id], page[AnyCall(id)]); past.Step != "" {
			if slices.ContainsFunc(earlier.Repeated, func(step string) bool { return isBelow(past, step) }) {
				return nil
			}
			return &past
		}
	}
	return nil
}

func isBelow(w protocol.Write, step string) bool {
	rest, ok := strings.CutPrefix(w.Step, step)
	return ok && strings.HasPrefix(rest, "/")
}

// Judge says why a call that repeats past must not be sent, or else what a person must first be told, if anything.
// A model reads a refusal, which must fit in the message of a loop's element.
func Judge(past *protocol.Write, again, interactive bool) (warning string, refusal *plait.Error) {
	if past == nil || past.Ran && again && (!past.Source || past.Exempt) {
		return "", nil
	}
	if past.Source {
		return judgeSource(past, again, interactive)
	}
	doubt := past.Step + " made the same call in an earlier round, and it may have taken effect"
	if caller, vanished := strings.CutSuffix(past.Step, "/"); vanished {
		doubt = "the sub-agent of " + caller + " was terminated, and may have made the same call"
	}
	switch {
	case past.Ran:
		return "", spec.Errorf(plait.CodeDuplicateWrite, "not sent: %s made the same call in an earlier round, and it took effect. "+
			"Plan only what is left to do. If the request needs it done once more, write the word again after the call's closing parenthesis", past.Step)
	case !interactive && again:
		return "", spec.Errorf(plait.CodeApprovalRequired, "not sent: %s. Repeating it needs a person, and the run is headless; say so in the answer", doubt)
	case !interactive:
		return "", spec.Errorf(plait.CodeDuplicateWrite, "not sent: %s. Check with a read, or say in the answer that its outcome is unknown", doubt)
	case !again:
		return "", spec.Errorf(plait.CodeDuplicateWrite, "not sent: %s. Check with a read. "+
			"To repeat it, write the word again after the call's closing parenthesis, and a person will be asked", doubt)
	default:
		return doubt, nil
	}
}

// judgeSource is Judge for a write of a fork's source, which no model may repeat: only the request can have it resent.
func judgeSource(past *protocol.Write, again, interactive bool) (warning string, refusal *plait.Error) {
	if warning = past.Step + " made the same call before this fork, and it took effect"; !past.Ran {
		warning = past.Step + " made the same call before this fork, and it may have taken effect"
	}
	switch {
	case again && !past.Ran && interactive:
		return warning, nil
	case again && !past.Ran:
		return "", spec.Errorf(plait.CodeApprovalRequired, "not sent: %s. Repeating it needs a person, and the run is headless; say so in the answer", warning)
	case past.Ran && past.Exempt:
		return "", spec.Errorf(plait.CodeDuplicateWrite, "not sent: %s. If the request needs it done once more, write the word again after the call's closing parenthesis", warning)
	default:
		return "", spec.Errorf(plait.CodeDuplicateWrite, "not sent: %s. Plan only what is left to do; a person can have it resent", warning)
	}
}
