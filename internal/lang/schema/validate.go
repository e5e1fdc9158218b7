package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/plait-run/plait/internal/base/text"
)

const (
	maxMessage = 300
	// maxDigits bounds a number's length and exponent, as checks use exact arithmetic.
	maxDigits = 4000
)

// Issue is one way in which a value breaks a schema.
type Issue struct {
	// Location is a JSON pointer into the value, empty for the whole.
	Location string
	// Code is the keyword that failed.
	Code string
	// Message says what is wanted there. It may quote the value.
	Message string
}

// String is the location and the message on one line.
func (i Issue) String() string {
	if i.Location == "" {
		return i.Message
	}
	return text.Line(i.Location, 100) + ": " + i.Message
}

// Unknown stands, anywhere in a value, for a part that is not known yet.
// Validate then reports only what is wrong whatever that part turns out to be.
type Unknown struct{}

// Validate checks a value as jsonx.Decode returns it. Issues are ordered by location.
func (s *Schema) Validate(value any) []Issue {
	if s != nil && s.whole != nil {
		return s.validateShown(value)
	}
	root := s.Root()
	if len(root) == 0 {
		return nil
	}
	if holds(value, isHugeNumber) {
		return []Issue{{Code: "type", Message: "holds a number too large to check"}}
	}
	if !affordable(root[0], value) {
		return []Issue{tooCostly}
	}
	var failure *jsonschema.ValidationError
	if !errors.As(root[0].Validate(value), &failure) {
		return nil
	}
	return sorted(report{value: value, partial: holds(value, isUnknown)}.issues(failure))
}

func sorted(issues []Issue) []Issue {
	slices.SortFunc(issues, func(a, b Issue) int {
		return cmp.Or(cmp.Compare(a.Location, b.Location), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(issues)
}

// report flattens the validator's tree of errors about one value.
type report struct {
	value   any
	partial bool
}

func (r report) issues(failure *jsonschema.ValidationError) []Issue {
	if r.partial && r.undecided(failure) {
		return nil
	}
	switch failed := failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		var all []Issue
		for _, cause := range failure.Causes {
			all = append(all, r.issues(cause)...)
		}
		return all
	case *kind.AnyOf:
		return r.alternatives(failure, "anyOf")
	case *kind.OneOf:
		if failed.Subschemas == nil {
			return r.alternatives(failure, "oneOf")
		}
	case *kind.PropertyNames:
		// The validator overwrites this error's location as it goes on, so it has none.
		code, message := word(failed)
		return []Issue{issue(nil, code, message)}
	}
	code, message := word(failure.ErrorKind)
	return []Issue{issue(failure.InstanceLocation, code, message)}
}

// alternatives explains a value that fits no branch: by the one branch of the
// right type if there is one, else by the first issue of each.
func (r report) alternatives(failure *jsonschema.ValidationError, code string) []Issue {
	here := pointer(failure.InstanceLocation)
	var rightType [][]Issue
	var reasons []string
	for _, cause := range failure.Causes {
		branch := sorted(r.issues(cause))
		if len(branch) == 0 {
			return nil // it may yet fit
		}
		first := branch[0]
		if first.Code != "type" || first.Location != here {
			rightType = append(rightType, branch)
		}
		first.Location = strings.TrimPrefix(first.Location, here)
		reasons = append(reasons, first.String())
	}
	if len(rightType) == 1 {
		return rightType[0]
	}
	message := "fits none of the allowed forms: " + strings.Join(slices.Compact(reasons), "; or ")
	return []Issue{issue(failure.InstanceLocation, code, message)}
}

// undecided reports whether a failure could be down to an [Unknown].
func (r report) undecided(failure *jsonschema.ValidationError) bool {
	// These apply only because some other subschema failed.
	segments := strings.Split(failure.SchemaURL, "/")
	for i, segment := range segments {
		conditional := segment == "then" || segment == "else" || strings.HasPrefix(segment, "unevaluated")
		if conditional && i > 0 && segments[i-1] != "properties" {
			return true
		}
	}
	switch failed := failure.ErrorKind.(type) {
	case *kind.InvalidJsonValue:
		return true
	case *kind.OneOf:
		return failed.Subschemas != nil && r.unknownAt(failure.InstanceLocation)
	case *kind.Const, *kind.Enum, *kind.Not, *kind.Contains, *kind.MinContains, *kind.UniqueItems:
		return r.unknownAt(failure.InstanceLocation)
	}
	return false
}

func (r report) unknownAt(path []string) bool { return holds(descend(r.value, path), isUnknown) }

// descend follows a path into a value, and gives nil if it leads nowhere.
func descend(value any, path []string) any {
	for _, key := range path {
		list, _ := value.([]any)
		object, _ := value.(map[string]any)
		if index, err := strconv.Atoi(key); err == nil && index >= 0 && index < len(list) {
			value = list[index]
		} else {
			value = object[key]
		}
	}
	return value
}

func issue(path []string, code, message string) Issue {
	return Issue{Location: pointer(path), Code: code, Message: text.Line(message, maxMessage)}
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func pointer(path []string) string {
	var out strings.Builder
	for _, key := range path {
		out.WriteString("/" + pointerEscapes.Replace(key))
	}
	return out.String()
}

// holds reports whether any scalar in value matches.
func holds(value any, match func(any) bool) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holds(item, match) })
	case map[string]any:
		for _, field := range value {
			if holds(field, match) {
				return true
			}
		}
		return false
	}
	return match(value)
}

func isUnknown(value any) bool {
	_, ok := value.(Unknown)
	return ok
}

func isHugeNumber(value any) bool {
	number, _ := value.(json.Number)
	if at := strings.IndexAny(string(number), "eE"); at >= 0 {
		exponent, err := strconv.Atoi(string(number[at+1:]))
		if err != nil || exponent > maxDigits || exponent < -maxDigits {
			return true
		}
	}
	return len(number) > maxDigits
}
