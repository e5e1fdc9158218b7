package schema

import (
	"slices"
	"strings"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

const (
	maxShape      = 800
	maxShapeDepth = 6
	// A whole shape goes deeper, and has room for enum values besides its limit.
	maxWholeDepth = 10
	maxEnumBytes  = 32 << 10
)

// Shape is the schema as a short TypeScript-like type, such as
// {id: string, tags?: string[]}. A large schema loses its deepest levels first.
func (s *Schema) Shape() string { return s.Root().shape() }

// Signature lists the parameters, as in `query: string, limit?: integer = 10`.
// Those in order come first.
func (s *Schema) Signature(order []string) string {
	return s.signature(order, func(_ string, place Place) string { return place.shape() })
}

func (s *Schema) signature(order []string, shape func(name string, place Place) string) string {
	root := s.Root()
	required := root.required()
	var params []string
	for _, name := range s.ordered(order) {
		place := root.Field(name)
		param := label(name, required) + shape(name, place)
		if usual := place.Default(); usual != nil {
			param += " = " + show(usual)
		}
		params = append(params, param)
	}
	return strings.Join(params, ", ")
}

func (s *Schema) ordered(order []string) []string {
	rest := slices.DeleteFunc(s.Params(), func(name string) bool { return slices.Contains(order, name) })
	return slices.Concat(order, rest)
}

func label(name string, required []string) string {
	if slices.Contains(required, name) {
		return key(name) + ": "
	}
	return key(name) + "?: "
}

func key(name string) string {
	odd := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	if name == "" || strings.ContainsFunc(name, odd) {
		return show(name)
	}
	return name
}

func (p Place) shape() string {
	shape, _ := p.draw(sketch{limit: maxShape})
	return shape
}

// draw gives the deepest shape that fits, and reports whether it leaves anything out.
func (p Place) draw(blank sketch) (shape string, cut bool) {
	depth := maxShapeDepth
	if blank.enumRoom > 0 {
		depth = maxWholeDepth
	}
	for ; ; depth-- {
		s := blank
		s.budget = s.limit
		shape = strings.Join(s.union(p, depth), " | ")
		limit := s.limit + min(s.enumBytes, s.enumRoom)
		if fits := len(shape) <= limit && s.budget >= 0; fits || depth == 1 {
			return text.Clip(shape, limit), s.cut || !fits
		}
	}
}

// sketch draws one shape. Its budget of subschemas stops references from
// multiplying the work.
type sketch struct {
	limit int
	// enumRoom makes the shape a whole one, and is for its enum values.
	enumRoom int

	budget    int
	open      Place // being drawn, so meeting one again is a cycle
	enumBytes int
	cut       bool
}

// values lists an enum's or a const's values.
func (s *sketch) values(values ...any) string {
	if s.enumRoom == 0 {
		return showAll(values, " | ")
	}
	var all []string
	for _, value := range values {
		if s.enumBytes > s.enumRoom {
			s.cut, all = true, append(all, "…")
			break
		}
		all = append(all, string(jsonx.Must(value)))
		s.enumBytes += len(all[len(all)-1]) + len(" | ")
	}
	return strings.Join(all, " | ")
}

// union lists the alternatives of a type.
func (s *sketch) union(nodes Place, depth int) []string {
	var all []string
	for _, node := range nodes {
		for _, form := range s.forms(node, depth) {
			if !slices.Contains(all, form) {
				all = append(all, form)
			}
		}
	}
	if len(all) == 0 || slices.Contains(all, "any") {
		return []string{"any"}
	}
	return all
}

func (s *sketch) forms(node *jsonschema.Schema, depth int) []string {
	if s.budget--; s.budget < 0 || slices.Contains(s.open, node) {
		return []string{"…"}
	}
	s.open = append(s.open, node)
	defer func() { s.open = s.open[:len(s.open)-1] }()

	place := Place{node}
	parts := place.expand(false)
	if len(parts) > 1 && parts[1] == node.Ref && node.Types == nil && node.Properties == nil && node.Enum == nil {
		return s.forms(node.Ref, depth)
	}
	for _, part := range parts {
		switch branches := slices.Concat(part.AnyOf, part.OneOf); {
		case part.Const != nil:
			return []string{s.values(*part.Const)}
		case part.Enum != nil:
			return []string{s.values(part.Enum.Values...)}
		case len(branches) > 0 && len(place.fields(false)) == 0:
			if forms := s.union(branches, depth); forms[0] != "any" {
				return forms
			}
		}
	}
	return s.typed(place, depth)
}

func (s *sketch) typed(place Place, depth int) []string {
	set := place.types()
	switch {
	case set == 0:
		return []string{"never"}
	case set != typeAny:
	case len(place.fields(true)) > 0:
		set = typeObject
	case len(place.Item(0)) > 0:
		set = typeArray
	default:
		return []string{"any"}
	}
	var forms []string
	for _, name := range []string{"string", "number", "integer", "boolean", "array", "object", "null"} {
		members := typesByName[name]
		if set&members != members {
			continue
		}
		set &^= members
		switch {
		case name == "array":
			name = s.array(place, depth)
		case name == "object" && depth > 0:
			name = s.object(place, depth-1)
		case name == "object" && len(place.fields(true)) > 0:
			s.cut = true
		}
		forms = append(forms, name)
	}
	return forms
}

func (s *sketch) array(place Place, depth int) string {
	for _, node := range place.expand(false) {
		if first, _ := items(node); len(first) > 0 {
			shapes := make([]string, len(first))
			for i, item := range first {
				shapes[i] = strings.Join(s.forms(item, depth), " | ")
			}
			return "[" + strings.Join(shapes, ", ") + "]"
		}
	}
	forms := s.union(place.Item(0), depth)
	item := strings.Join(forms, " | ")
	if len(forms) > 1 || item[0] != '{' && strings.Contains(item, " | ") {
		item = "(" + item + ")"
	}
	return item + "[]"
}

func (s *sketch) object(place Place, depth int) string {
	required := place.required()
	var fields []string
	for _, name := range place.fields(true) {
		if len(fields) > s.limit {
			break
		}
		fields = append(fields, label(name, required)+strings.Join(s.union(place.Field(name), depth), " | "))
	}
	if len(fields) > 0 {
		return "{" + strings.Join(fields, ", ") + "}"
	}
	if values := strings.Join(s.union(place.Field(""), depth), " | "); values != "any" {
		return "{[key: string]: " + values + "}"
	}
	return "object"
}
