package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// editor changes one call's arguments. An ask shows the bound ones too, and an answer must leave them out.
type editor struct {
	shown json.RawMessage
	bound []string
}

var assignment = regexp.MustCompile(`^([^\s={]+)\s*=\s*(.*)$`)

// apply makes one typed edit to the arguments so far, which begin as those shown.
func (e editor) apply(sofar json.RawMessage, typed string) (json.RawMessage, error) {
	shown, fields := fieldsOf(e.shown), fieldsOf(sofar)
	if fields == nil {
		fields = fieldsOf(e.shown)
		for _, name := range e.bound {
			fields.remove(shown.path(name))
		}
	}
	switch match := assignment.FindStringSubmatch(typed); {
	case strings.HasPrefix(typed, "{"):
		if fields = fieldsOf([]byte(typed)); fields == nil {
			return nil, errors.New(`that is not valid JSON; write an object such as {"order": 7}`)
		}
	case match == nil || fields == nil:
		return nil, errors.New(`NAME=VALUE sets an argument, NAME= takes it out, and {…} replaces them all with a JSON object`)
	case slices.Contains(e.bound, match[1]):
		return nil, fmt.Errorf("%s comes from the context, and cannot be changed", match[1])
	case match[2] == "":
		fields.remove(shown.path(match[1]))
	default:
		path := shown.path(match[1])
		fields.set(path, typedValue(match[2], shown.get(path)))
	}
	for _, name := range e.bound {
		if fields.get(shown.path(name)) != nil {
			return nil, fmt.Errorf("%s comes from the context; leave it out", name)
		}
	}
	return jsonx.Marshal(fields)
}

// whole is an edit with the bound arguments back, as the tool would be sent it.
func (e editor) whole(edit json.RawMessage) json.RawMessage {
	shown, fields := fieldsOf(e.shown), fieldsOf(edit)
	for _, name := range e.bound {
		fields.set(shown.path(name), shown.get(shown.path(name)))
	}
	return jsonx.Must(fields)
}

// typedValue is JSON if it can be, unless the plan had text there, other than a reference.
func typedValue(typed string, old any) any {
	value, err := jsonx.Decode([]byte(typed))
	if was, isText := old.(string); err != nil || isText && typed[0] != '"' && !strings.HasPrefix(was, "$") {
		return typed
	}
	return value
}

// object is a JSON object whose fields are reached by paths.
type object map[string]any

// fieldsOf is nil unless the data is an object.
func fieldsOf(data json.RawMessage) object {
	value, err := jsonx.Decode(data)
	if fields, ok := value.(map[string]any); ok && err == nil {
		return fields
	}
	return nil
}

// path splits a name such as body.cents, unless a field has that very name.
func (o object) path(name string) []string {
	if _, whole := o[name]; whole {
		return []string{name}
	}
	return strings.Split(name, ".")
}

// holder is the object that has a path's last field, or nil.
func (o object) holder(path []string) object {
	for _, name := range path[:len(path)-1] {
		o, _ = o[name].(map[string]any)
	}
	return o
}

func (o object) get(path []string) any { return o.holder(path)[path[len(path)-1]] }

func (o object) remove(path []string) { delete(o.holder(path), path[len(path)-1]) }

func (o object) set(path []string, value any) {
	for _, name := range path[:len(path)-1] {
		if _, ok := o[name].(map[string]any); !ok {
			o[name] = map[string]any{}
		}
		o = o[name].(map[string]any)
	}
	o[path[len(path)-1]] = value
}
