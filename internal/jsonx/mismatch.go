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
func explain(err error) error {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	// The path before the last key names embedded Go structs too.
	if key := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]; key != "" {
		return fmt.Errorf("in %q, expected %s but got %s", key, kind(wrong.Type), wrong.Value)
	}
	return fmt.Errorf("expected %s but got %s", kind(wrong.Type), wrong.Value)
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
