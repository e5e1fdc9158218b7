package spec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// DefaultAgent is the agent of a request that names none.
const DefaultAgent = "default"

// MaxDollars bounds a price, a limit on cost and the cost of one call.
const MaxDollars = 1_000_000

// Errorf makes a coded error.
func Errorf(code plait.Code, format string, args ...any) *plait.Error {
	return &plait.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Coded returns err's own code and message, or gives it the fallback code.
func Coded(err error, fallback plait.Code) *plait.Error {
	if coded, ok := errors.AsType[*plait.Error](err); ok {
		return coded
	}
	return &plait.Error{Code: fallback, Message: err.Error()}
}

func invalid(format string, args ...any) error {
	return Errorf(plait.CodeInvalidRequest, format, args...)
}

// ParseRequest decodes and checks a request from any client. A misspelt field
// is refused by name, where a plain decode would drop it.
func ParseRequest(raw json.RawMessage) (plait.Request, error) {
	var request plait.Request
	if !bytes.HasPrefix(bytes.TrimSpace(raw), []byte("{")) {
		return request, invalid(`the request must be one JSON object, such as {"input": "a question"}`)
	}
	if jsonx.Depth(raw) > plait.MaxDepth {
		return request, invalid("the request nests deeper than %d levels", plait.MaxDepth)
	}
	if err := knownFields(raw, reflect.TypeFor[plait.Request](), ""); err != nil {
		return request, err
	}
	if err := jsonx.Strict(raw, &request); err != nil {
		return request, invalid("the request is malformed: %v", err)
	}
	return request, CheckRequest(request)
}

func knownFields(raw json.RawMessage, shape reflect.Type, prefix string) error {
	var fields map[string]json.RawMessage
	if shape.Kind() == reflect.Pointer {
		shape = shape.Elem()
	}
	if shape.Kind() != reflect.Struct || json.Unmarshal(raw, &fields) != nil {
		return nil // the typed decode reports it
	}
	var names []string
	for field := range shape.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
		if err := knownFields(fields[name], field.Type, prefix+name+"."); err != nil {
			return err
		}
		delete(fields, name)
	}
	if len(fields) == 0 {
		return nil
	}
	unknown := sortedKeys(fields)[0]
	if near := text.Closest(unknown, names); near != "" {
		return invalid("unknown field %q; did you mean %q?", prefix+unknown, prefix+near)
	}
	return invalid("unknown field %q; the fields are %s", text.Clip(prefix+unknown, 100), strings.Join(names, ", "))
}

// CheckRequest refuses what no agent could accept.
func CheckRequest(r plait.Request) error {
	switch {
	case strings.TrimSpace(r.Input) == "" && r.Plan == "" && r.Fork == nil:
		return invalid(`"input" is empty: give the question or instruction`)
	case len(r.Input) > plait.MaxTextBytes:
		return invalid(`"input" is %d bytes and the limit is 1 MiB: put large data in a file that a tool can read`, len(r.Input))
	case len(r.Plan) > plait.MaxTextBytes:
		return invalid(`"plan" is %d bytes and the limit is 1 MiB: use a for clause in place of repeated steps`, len(r.Plan))
	case r.Mode != "" && r.Mode != plait.ModeFull && r.Mode != plait.ModePlan:
		return invalid(`"mode" must be "full" or "plan"`)
	case r.Approval != "" && !IsApproval(r.Approval):
		return invalid(`"approval" must be "ask", "auto" or "deny"`)
	case len(r.Session) > 200 || strings.ContainsFunc(r.Session, unicode.IsControl):
		return invalid(`"session" must be at most 200 bytes of printable text`)
	case !slices.Contains([]plait.IfBusy{"", plait.IfBusyReject, plait.IfBusyWait, plait.IfBusyProceed}, r.IfBusy):
		return invalid(`"if_busy" must be "reject", "wait" or "proceed"`)
	case r.Session != "" && len(r.Messages.All()) > 0:
		return invalid(`"messages" and "session" are two records of one conversation: send only one of them`)
	case r.Controls.MaxCostUSD != nil && !(*r.Controls.MaxCostUSD >= 0 && *r.Controls.MaxCostUSD <= MaxDollars):
		return invalid("controls.max_cost_usd must be from 0 to %d, not %v", MaxDollars, *r.Controls.MaxCostUSD)
	case len(r.Agent) > 1024 || len(r.Workspace) > 1024:
		return invalid(`"agent" and "workspace" must be at most 1,024 bytes`)
	}
	if r.Model != "" {
		if err := CheckModel(r.Model); err != nil {
			return invalid("%v", err)
		}
	}
	for _, bound := range bounds(r.Controls) {
		if v := bound.value; v != nil && (*v < bound.least || *v > bound.most) {
			return invalid("controls.%s must be from %d to %d, not %d", bound.name, bound.least, bound.most, *v)
		}
	}
	return cmp.Or(checkFork(r), checkMessages(r.Messages.All()), checkContextSize(r.Context))
}

// CheckModel refuses a name that is not provider/model.
func CheckModel(name string) error {
	if provider, model, _ := strings.Cut(name, "/"); provider == "" || model == "" || len(name) > 300 {
		return fmt.Errorf("the model %q must be written provider/model, such as ollama/qwen3", text.Clip(name, 100))
	}
	return nil
}

// IsApproval reports whether mode is one that a request or a signal may set.
func IsApproval(mode plait.Approval) bool {
	return slices.Contains([]plait.Approval{plait.ApprovalAsk, plait.ApprovalAuto, plait.ApprovalDeny}, mode)
}

// RequestDigest identifies a request's content, however its JSON is spelt.
func RequestDigest(raw json.RawMessage) string {
	var request plait.Request
	if jsonx.Strict(raw, &request) != nil {
		return jsonx.SHA256(raw)
	}
	if request.Agent == DefaultAgent {
		request.Agent = ""
	}
	if len(request.Context.All()) == 0 {
		request.Context = nil
	}
	if len(request.Messages.All()) == 0 {
		request.Messages = nil
	}
	if request.IfBusy == plait.IfBusyReject {
		request.IfBusy = ""
	}
	if request.Mode == plait.ModeFull {
		request.Mode = ""
	}
	request.Stream = false
	return jsonx.SHA256(jsonx.Must(request))
}
