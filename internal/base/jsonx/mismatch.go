package jsonx

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// explain restates a type mismatch in JSON's terms, as its reader may be a
// model or the user of another language. Other errors pass unchanged.
func explain(err error, target any) error {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	if wrong.Field == "" {
		return fmt.Errorf("expected %s but got %s", kind(wrong.Type), wrong.Value)
	}
	return fmt.Errorf("in %q, expected %s but got %s", keys(wrong.Field, reflect.TypeOf(target)), kind(wrong.Type), wrong.Value)
}

// keys cuts from a path the structs that t embeds, which the decoder names and the JSON does not.
func keys(path string, t reflect.Type) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if first, rest, nested := strings.Cut(path, "."); nested && t.Kind() == reflect.Struct {
		if field, _ := t.FieldByName(first); field.Anonymous {
			return keys(rest, field.Type)
		}
	}
	return path
}

func kind(t reflect.Type) string {
	switch value := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return kind(t.Elem())
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()), t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case value.CanInt():
		return "an integer"
	case value.CanUint():
		return "an integer of 0 or more"
	case value.CanFloat():
		return "a number"
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return "an array"
	default:
		return "an object"
	}
}
