package mcptools

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/schema"
	"github.com/plait-run/plait/internal/tool"
)

// MCP wants structured content to be an object, so servers wrap any other
// answer in one: {"result": 7}. This file tells such wrappers from real objects.

// pythonField is where the Python SDKs put what they wrap.
const pythonField = "result"

// textFields are the names under which a schema promises a tool's text itself,
// where "id" or "url" would promise something found in it.
var textFields = []string{pythonField, "content", "text", "output"}

// soleField is the one property of an output schema, if it has just one, and
// whether the schema says outright that it is a wrapper.
func soleField(outputSchema json.RawMessage) (name string, marked bool) {
	var declared struct {
		Properties map[string]json.RawMessage `json:"properties"`
		Marked     bool                       `json:"x-fastmcp-wrap-result"`
	}
	if json.Unmarshal(outputSchema, &declared) == nil && len(declared.Properties) == 1 {
		for name := range declared.Properties {
			return name, declared.Marked
		}
	}
	return "", false
}

// wrapperField names the field that structured content only wraps, or is "".
func wrapperField(structured any, texts []string, outputSchema json.RawMessage) string {
	object, _ := structured.(map[string]any)
	if len(object) != 1 {
		return ""
	}
	sole, marked := soleField(outputSchema)
	for name, inner := range object {
		switch {
		case name == sole && marked:
			return name
		case spells(texts, structured):
		case spells(texts, inner) && (len(texts) > 0 || name == pythonField):
			return name
		case name == pythonField && (name == sole || !present(outputSchema)): // the text may be Python's own spelling, as in None
			return name
		case slices.Contains(textFields, name) && slices.ContainsFunc(texts, func(text string) bool { return says(text, inner) }):
			return name
		}
	}
	return ""
}

// spells reports whether texts are a value written out: whole, or a block for
// each item of a list, which the Python SDK flattens and rids of nulls.
func spells(texts []string, value any) bool {
	return len(texts) > 0 && says(strings.Join(texts, "\n"), value) || slices.EqualFunc(texts, flatten(nil, value), says)
}

func says(text string, value any) bool {
	if own, ok := value.(string); ok && strings.TrimSpace(own) == strings.TrimSpace(text) {
		return true
	}
	held, ok := schema.FromText(text)
	return ok && reflect.DeepEqual(held, value)
}

func flatten(flat []any, value any) []any {
	switch value := value.(type) {
	case nil:
	case []any:
		for _, item := range value {
			flat = flatten(flat, item)
		}
	default:
		flat = append(flat, value)
	}
	return flat
}

// promised gives a result that came only as text the shape of its output schema,
// since that is what the planner was shown.
func promised(texts []string, outputSchema json.RawMessage) (tool.Result, bool) {
	shape, err := schema.Compile(outputSchema)
	whole := strings.Join(texts, "\n")
	sole, marked := soleField(outputSchema)
	if err != nil || sole == "" && len(shape.Validate(whole)) == 0 {
		return tool.Result{}, false
	}
	fits := func(data json.RawMessage) bool {
		value, err := jsonx.Decode(data)
		return err == nil && len(shape.Validate(value)) == 0
	}
	held, isJSON := jsonIn(whole)
	if isJSON && !marked && fits(held) && (sole == "" || hasField(held, sole)) {
		return tool.Result{Value: held}, true
	}
	var readings []json.RawMessage
	if len(texts) == 0 {
		readings = append(readings, json.RawMessage("null"))
	}
	if marked || slices.Contains(textFields, sole) {
		readings = append(readings, jsonx.Must(whole))
	}
	list, _ := jsonList(texts)
	readings = append(readings, held, list)
	if marked || sole == pythonField {
		readings = append(readings, jsonx.Must(texts))
	}
	for _, reading := range readings {
		if wrapped := jsonx.Must(map[string]json.RawMessage{sole: reading}); sole != "" && reading != nil && fits(wrapped) {
			return tool.Result{Value: wrapped, Wraps: sole}, true
		}
	}
	// An object that strays from its schema still has fields to refer to.
	return tool.Result{Value: held}, isJSON && held[0] == '{'
}

func hasField(object json.RawMessage, name string) bool {
	var fields map[string]json.RawMessage
	return json.Unmarshal(object, &fields) == nil && fields[name] != nil
}

// jsonIn is the JSON that a text is, with its keys in their order.
func jsonIn(text string) (json.RawMessage, bool) {
	data, err := jsonx.Normal([]byte(text))
	return data, err == nil
}

// jsonList makes a list of texts that are each JSON.
func jsonList(texts []string) (json.RawMessage, bool) {
	items := make([]json.RawMessage, len(texts))
	for i, text := range texts {
		var ok bool
		if items[i], ok = jsonIn(text); !ok {
			return nil, false
		}
	}
	return jsonx.Must(items), true
}
