package openapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// A document's schemas refer to each other without end, so each tool gets a copy of
// the levels that fit in so many parts. What lies deeper is the API's to check.
const (
	inputParts = 500
	// outputParts is about what a planner is shown of a result.
	outputParts = 100
	// maxParts bounds even the first level.
	maxParts = 5000
	maxDepth = 12
)

var (
	shapeKeywords = strings.Fields("type enum const nullable x-nullable")
	inputKeywords = append(strings.Fields("description default format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf "+
		"minLength maxLength minItems maxItems uniqueItems minProperties maxProperties"), shapeKeywords...)
	errTooLarge = errors.New("its schema is too large")
)

func (d *document) inputSchema(schema any) (any, error) {
	return copier{document: d, keywords: inputKeywords, unsent: "readOnly"}.fit(schema, 2, inputParts)
}

// clearable lets the fields of a copy be null, which a merge patch takes for "remove it".
// Otherwise such a field would be left out, and the patch would succeed and change nothing.
func clearable(schema object) {
	for name := range schema.child("properties") {
		if field := schema.child("properties").child(name); field != nil {
			field["nullable"] = true
			clearable(field)
		}
	}
	for _, part := range slices.Concat(schema.list("allOf"), schema.list("anyOf")) {
		clearable(asObject(part))
	}
}

// outputSchema is nil for a shape that is not known.
func (d *document) outputSchema(schema any) json.RawMessage {
	written := string(jsonx.Must(schema)) // most are a $ref that many operations share
	if _, done := d.outputs[written]; !done {
		shape, _ := copier{document: d, keywords: shapeKeywords, unsent: "writeOnly", output: true}.fit(schema, 1, outputParts)
		if d.outputs[written] = nil; len(asObject(shape)) > 0 {
			d.outputs[written] = jsonx.Must(shape)
		}
	}
	return d.outputs[written]
}

// copier writes a schema out with no reference to its document. The copy takes every value
// that the original does. OpenAPI 3.0's own keywords are left for package schema to read.
type copier struct {
	*document
	// keywords are kept as they are, and a property with the flag unsent is left out.
	keywords []string
	unsent   string
	// output lets anything stand for a $ref that cannot be followed.
	output bool

	open        []opened
	parts, room int
	cut         bool
	err         error
}

// opened is a $ref that is being copied, at a level of the value.
type opened struct {
	ref    string
	level  int
	anchor string
}

// fit returns the deepest copy within the limit, or else the shallowest.
func (c copier) fit(schema any, depth, limit int) (best any, err error) {
	for c.room = maxParts; depth <= maxDepth; depth++ {
		attempt := c
		copied := attempt.copy(schema, depth, 0, nil)
		if best != nil && errors.Is(attempt.err, errTooLarge) {
			break
		} else if attempt.err != nil {
			return nil, attempt.err
		}
		if best, c.room = copied, limit; !attempt.cut || attempt.parts > limit {
			break
		}
	}
	return best, nil
}

// copy takes depth more levels of objects. hidden is the properties that another part of the same value leaves out.
func (c *copier) copy(schema any, depth, level int, hidden []string) any {
	from := asObject(schema)
	if c.parts++; c.parts > c.room && c.err == nil {
		c.err = errTooLarge
	}
	if from == nil || c.err != nil {
		return schema != false
	}
	to := map[string]any{}
	for keyword, value := range from {
		if slices.Contains(c.keywords, keyword) {
			to[keyword] = value
		}
	}
	if depth > 0 {
		if level > 0 || c.output { // an input's first level is its parameters
			hidden = slices.Concat(hidden, c.hidden(from))
		}
		c.fields(from, to, depth-1, level+1, hidden)
	} else if from["properties"] != nil || from["patternProperties"] != nil || from.child("additionalProperties") != nil {
		if c.cut = true; to["type"] == nil {
			to["type"] = "object"
		}
	}
	each := func(list []any, level int, hidden []string) (copies []any) {
		for _, part := range list {
			copies = append(copies, c.copy(part, depth, level, hidden))
		}
		return copies
	}
	if items := from.child("items"); items != nil {
		to["items"] = c.copy(from["items"], depth, level+1, nil)
	}
	if first := each(from.list("prefixItems"), level+1, nil); first != nil {
		to["prefixItems"] = first
	}
	// Real documents' oneOf overlap, and so do parts that are cut short.
	if choices := each(slices.Concat(from.list("anyOf"), from.list("oneOf")), level, hidden); choices != nil {
		to["anyOf"] = choices
	}
	all := each(from.list("allOf"), level, hidden)
	if ref := from.text("$ref"); ref != "" {
		target := c.reference(ref, depth, level, hidden)
		if len(to)+len(all) == 0 {
			return target
		}
		all = append(all, target)
	}
	if all != nil {
		to["allOf"] = all
	}
	return to
}

func (c *copier) fields(from object, to map[string]any, depth, level int, hidden []string) {
	for _, keyword := range []string{"properties", "patternProperties"} {
		if fields := from.child(keyword); fields != nil {
			copies := make(map[string]any, len(fields))
			for _, name := range fields.keys() { // in order, so that anchors get the same names each time
				if !slices.Contains(hidden, name) {
					copies[name] = c.copy(fields[name], depth, level, nil)
				}
			}
			to[keyword] = copies
		}
	}
	if rest := from["additionalProperties"]; rest != nil {
		to["additionalProperties"] = c.copy(rest, depth, level, nil)
	}
	required := slices.DeleteFunc(slices.Clone(from.list("required")), func(name any) bool { return slices.Contains(hidden, fmt.Sprint(name)) })
	if len(required) > 0 {
		to["required"] = required
	}
}

func (c *copier) reference(ref string, depth, level int, hidden []string) any {
	if i := slices.IndexFunc(c.open, func(o opened) bool { return o.ref == ref }); i >= 0 {
		if c.open[i].level == level { // as when a choice lists kinds that each extend it
			return true
		}
		if c.open[i].anchor == "" {
			c.open[i].anchor = fmt.Sprintf("a%d", c.parts)
		}
		return map[string]any{"$ref": "#" + c.open[i].anchor}
	}
	target, err := c.find(ref)
	if err != nil && !c.output {
		c.err = err
	}
	c.parts-- // the reference and its target are one part
	c.open = append(c.open, opened{ref: ref, level: level})
	copied := c.copy(target, depth, level, hidden)
	anchor := c.open[len(c.open)-1].anchor
	if c.open = c.open[:len(c.open)-1]; anchor != "" {
		return map[string]any{"$anchor": anchor, "allOf": []any{copied}}
	}
	return copied
}

// hidden lists the properties of a value that do not travel in this direction.
func (c *copier) hidden(schema object) (names []string) {
	for _, part := range c.always(schema) {
		for name := range part.child("properties") {
			if slices.ContainsFunc(c.always(part.child("properties").child(name)), func(o object) bool { return o.flag(c.unsent) }) {
				names = append(names, name)
			}
		}
	}
	return names
}

// always lists a schema and those that apply with it, through $ref and allOf.
func (d *document) always(schema object) []object {
	parts, seen := []object{schema}, []string{""}
	for i := 0; i < len(parts); i++ {
		if ref := parts[i].text("$ref"); !slices.Contains(seen, ref) {
			target, _ := d.find(ref) // reference reports it
			parts, seen = append(parts, asObject(target)), append(seen, ref)
		}
		for _, part := range parts[i].list("allOf") {
			parts = append(parts, asObject(part))
		}
	}
	return parts
}
