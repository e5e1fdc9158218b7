package match

import (
	"reflect"
	"slices"
)

// Rule names the arguments in which a call of the right tool is not the wanted one. It gets decoded
// JSON whose numbers are json.Number, spelt so that two are equal just when their values are.
type Rule func(wanted, made map[string]any) (differing []string)

// Exact wants the same arguments.
func Exact(wanted, made map[string]any) (differing []string) {
	for name, want := range wanted {
		if got, given := made[name]; !given || !reflect.DeepEqual(want, got) {
			differing = append(differing, name)
		}
	}
	for name := range made {
		if _, named := wanted[name]; !named {
			differing = append(differing, name)
		}
	}
	return differing
}

// Named looks only at the arguments that the wanted call names, and in an object
// among them only at its named fields. Null also stands for one that is left out.
func Named(wanted, made map[string]any) (differing []string) {
	for name, want := range wanted {
		if !covers(want, made[name]) {
			differing = append(differing, name)
		}
	}
	return differing
}

func covers(want, got any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		return ok && len(Named(want, fields)) == 0
	case []any:
		items, ok := got.([]any)
		return ok && slices.EqualFunc(want, items, covers)
	}
	return want == got
}
