package schema

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// word names the keyword that failed and says what it wants.
func word(failed jsonschema.ErrorKind) (code, message string) {
	switch failed := failed.(type) {
	case *kind.FalseSchema:
		return "false", "is not allowed"
	case *kind.Not:
		return "not", "has a form that is not allowed"
	case *kind.RefCycle:
		return "$ref", "cannot be checked, because the schema refers to itself without end"
	case *kind.InvalidJsonValue:
		return "type", "is not JSON"
	case *kind.Dependency:
		return "dependencies", "needs " + names(failed.Missing) + " along with " + show(failed.Prop)
	}
	code = "schema"
	if path := failed.KeywordPath(); len(path) > 0 {
		code = path[0]
	}
	if message = wordValue(failed); message == "" {
		message = wordBound(failed)
	}
	if message == "" {
		message = "breaks the schema's " + code + " rule"
	}
	return code, message
}

func wordValue(failed jsonschema.ErrorKind) string {
	switch failed := failed.(type) {
	case *kind.Type:
		return "must be " + strings.Join(failed.Want, " or ") + ", not " + failed.Got
	case *kind.Enum:
		return "is " + show(failed.Got) + " but must be one of " + showAll(failed.Want, ", ")
	case *kind.Const:
		return "must be " + show(failed.Want)
	case *kind.Pattern:
		return "must match the pattern " + failed.Want
	case *kind.Required:
		return "lacks the required " + names(failed.Missing)
	case *kind.DependentRequired:
		return "needs " + names(failed.Missing) + " along with " + show(failed.Prop)
	case *kind.AdditionalProperties:
		return "must not have " + names(slices.Sorted(slices.Values(failed.Properties)))
	case *kind.PropertyNames:
		return "holds a field named " + show(failed.Property) + ", which is not allowed"
	case *kind.UniqueItems:
		return fmt.Sprintf("must not repeat an item, but items %d and %d are equal", failed.Duplicates[0], failed.Duplicates[1])
	case *kind.Contains:
		return "lacks an item of the required form"
	case *kind.OneOf:
		return "fits more than one of the allowed forms, and must fit exactly one"
	}
	return ""
}

func wordBound(failed jsonschema.ErrorKind) string {
	switch failed := failed.(type) {
	case *kind.Minimum:
		return "must be at least " + decimal(failed.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(failed.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(failed.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(failed.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(failed.Want)
	case *kind.MinLength:
		return fmt.Sprintf("must have at least %d characters, not %d", failed.Want, failed.Got)
	case *kind.MaxLength:
		return fmt.Sprintf("must have at most %d characters, not %d", failed.Want, failed.Got)
	case *kind.MinItems:
		return fmt.Sprintf("must have at least %d items, not %d", failed.Want, failed.Got)
	case *kind.MaxItems:
		return fmt.Sprintf("must have at most %d items, not %d", failed.Want, failed.Got)
	case *kind.MinProperties:
		return fmt.Sprintf("must have at least %d fields, not %d", failed.Want, failed.Got)
	case *kind.MaxProperties:
		return fmt.Sprintf("must have at most %d fields, not %d", failed.Want, failed.Got)
	}
	return ""
}

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}

// show is a value as short JSON.
func show(value any) string {
	data, _ := jsonx.Marshal(value) // every value here was decoded from JSON
	return text.Clip(string(data), 80)
}

func showAll[T any](values []T, separator string) string {
	const most = 30
	var shown []string
	for _, value := range values[:min(len(values), most)] {
		shown = append(shown, show(value))
	}
	if len(values) > most {
		shown = append(shown, "…")
	}
	return strings.Join(shown, separator)
}

func names(list []string) string { return showAll(list, ", ") }
