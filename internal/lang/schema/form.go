package schema

import "slices"

// Form is one way to write a value, told one level deep.
type Form struct {
	// Values, if there are any, are the only ones of this form. Else Type is its JSON type.
	Values []any
	Type   string
	// Item is a list's items.
	Item Place
	// Required and Optional are an object's fields, found in Fields. With Open it takes others too.
	Required, Optional []string
	Fields             Place
	Open               bool
}

// Forms lists the ways to write a value here, or gives nil if any value will
// do. They may allow more than the schema does.
func (p Place) Forms() []Form { return p.forms(nil) }

func (p Place) forms(open Place) (forms []Form) {
	for _, node := range p {
		var own []Form
		if !slices.Contains(open, node) {
			own = Place{node}.ownForms(append(open, node))
		}
		if own == nil {
			return nil
		}
		forms = append(forms, own...)
	}
	return forms
}

func (p Place) ownForms(open Place) (forms []Form) {
	for _, part := range p.expand(false) {
		switch branches := Place(slices.Concat(part.AnyOf, part.OneOf)); {
		case part.Const != nil:
			return []Form{{Values: []any{*part.Const}}}
		case part.Enum != nil && len(part.Enum.Values) > 0:
			return []Form{{Values: part.Enum.Values}}
		case len(branches) > 0 && len(p.fields(false)) == 0:
			forms = branches.forms(open)
		}
	}
	set := p.types()
	if forms != nil || set == typeAny {
		return forms
	}
	for _, name := range []string{"string", "number", "integer", "boolean", "array", "object", "null"} {
		if members := typesByName[name]; set&members == members {
			set &^= members
			forms = append(forms, p.form(name))
		}
	}
	return forms
}

// Arguments is the form of the whole value, taken as an object.
func (s *Schema) Arguments() Form {
	form := s.Root().form("object")
	form.Open = s.Accepts("\x00")
	return form
}

func (p Place) form(name string) Form {
	form := Form{Type: name}
	switch name {
	case "array":
		form.Item = p.Item(0)
		for _, node := range p.expand(true) {
			if first, _ := items(node); len(first) > 0 {
				form.Item = nil
			}
		}
	case "object":
		all := p.fields(true)
		form.Required, form.Fields, form.Open = p.required(), p, len(all) == 0
		form.Optional = all[len(form.Required):]
		for _, node := range p.expand(true) {
			form.Open = form.Open || invitesMore(node) || len(node.PatternProperties) > 0
		}
	}
	return form
}
