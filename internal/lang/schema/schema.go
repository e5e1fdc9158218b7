// Package schema checks values against JSON Schemas, converts values to the
// types that a schema wants, and describes schemas briefly for prompts.
//
// It never reads a file or the network. What it cannot check (an outside $ref,
// a pattern beyond Go's regexp) it lets through, so that the tool stays usable.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

const (
	location = "plait://schema/root.json"
	// maxNesting is generous because each level of a value takes two or more of its schema.
	maxNesting = 256
)

// Schema is a compiled JSON Schema, safe for concurrent use. A nil *Schema
// accepts anything.
type Schema struct {
	root Place
	// literal is set when the schema was read as written.
	literal bool
	// whole is set when root leaves out the parameters in hidden.
	whole  *Schema
	hidden []string
}

// Compile reads a schema of draft 4 to 2020-12 as its author meant it, past the
// flaws that real servers' schemas have. An empty one accepts anything.
func Compile(raw json.RawMessage) (*Schema, error) { return read(raw, false) }

// CompileAsWritten refuses a flawed schema, and gives neither nullable nor null
// any meaning of its own.
func CompileAsWritten(raw json.RawMessage) (*Schema, error) { return read(raw, true) }

func read(raw json.RawMessage, literal bool) (*Schema, error) {
	if raw = bytes.TrimSpace(raw); len(raw) == 0 || string(raw) == "null" {
		return &Schema{}, nil
	}
	doc, err := jsonx.Decode(raw)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	case jsonx.Depth(raw) > maxNesting:
		return nil, fmt.Errorf("the schema nests more than %d deep", maxNesting)
	case count(doc, subschemaWeight) > maxSubschemas:
		return nil, errTooMany
	}
	dropRef := dropOutsideRef
	if !literal {
		dropRef = mend(doc).dropDanglingRef
	}
	if holds(doc, isHugeNumber) {
		return nil, errors.New("the schema holds a number too large to check against")
	}
	loosen(doc, dropForeignPatterns)
	node, err := compileAnyDraft(doc)
	if err != nil {
		loosen(doc, dropRef)
		node, err = compileAnyDraft(doc)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("not a valid JSON Schema: %s", explain(err))
	case !expands(node):
		return nil, errExpanded
	}
	return &Schema{root: Place{node}, literal: literal}, nil
}

// compileAnyDraft tries the declared draft and then the others, since servers
// often declare none, or one that they do not follow.
func compileAnyDraft(doc any) (*jsonschema.Schema, error) {
	node, first := compile(doc, jsonschema.Draft2020)
	if first == nil {
		return node, nil
	}
	if object, ok := doc.(map[string]any); ok {
		delete(object, "$schema")
	}
	for _, draft := range []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7, jsonschema.Draft4} {
		if node, err := compile(doc, draft); err == nil {
			return node, nil
		}
	}
	return nil, first
}

func compile(doc any, draft *jsonschema.Draft) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.UseLoader(nil) // the default one reads files
	compiler.UseRegexpEngine(lenientRegexp)
	// A format is kept to describe a value, and never checked: few tools are as strict as its standard.
	compiler.AssertFormat()
	loosen(doc, func(node map[string]any) bool {
		if name, ok := node["format"].(string); ok {
			compiler.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(any) error { return nil }})
		}
		return false
	})
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

func explain(err error) string {
	var invalid *jsonschema.SchemaValidationError
	var cause *jsonschema.ValidationError
	if errors.As(err, &invalid) && errors.As(invalid.Err, &cause) {
		if issues := sorted(report{}.issues(cause)); len(issues) > 0 {
			return issues[0].String()
		}
	}
	return text.Line(strings.ReplaceAll(err.Error(), location, ""), maxMessage)
}

// Root is the place of the whole value.
func (s *Schema) Root() Place {
	if s == nil {
		return nil
	}
	return s.root
}
