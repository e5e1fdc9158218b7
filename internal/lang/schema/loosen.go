package schema

import (
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// loosen applies drop to every subschema of doc, and reports whether it dropped
// anything. The result accepts at least what doc did.
func loosen(doc any, drop func(map[string]any) bool) (dropped bool) {
	switch doc := doc.(type) {
	case []any:
		for _, item := range doc {
			dropped = loosen(item, drop) || dropped
		}
	case map[string]any:
		dropped = drop(doc)
		var loosened []string
		for keyword, value := range doc {
			if loosen(subschemas(keyword, value), drop) {
				loosened = append(loosened, keyword)
			}
		}
		for _, keyword := range loosened {
			keepPermissive(doc, keyword)
			dropped = true
		}
	}
	return dropped
}

func subschemas(keyword string, value any) any {
	switch keyword {
	case "const", "enum", "default", "examples":
		return nil
	case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
		named, _ := value.(map[string]any)
		list := make([]any, 0, len(named))
		for _, sub := range named {
			list = append(list, sub)
		}
		return list
	}
	return value
}

// keepPermissive mends the keywords under which a looser subschema refuses more.
func keepPermissive(doc map[string]any, keyword string) {
	switch keyword {
	case "not", "if":
		delete(doc, keyword)
	case "oneOf":
		if doc["anyOf"] == nil {
			doc["anyOf"] = doc[keyword]
		}
		delete(doc, keyword)
	}
}

// dropForeignPatterns drops patterns with lookaround, backreferences and
// whatever else Go's regexp lacks.
func dropForeignPatterns(doc map[string]any) (dropped bool) {
	if pattern, ok := doc["pattern"].(string); ok && !compiles(pattern) {
		delete(doc, "pattern")
		dropped = true
	}
	byPattern, _ := doc["patternProperties"].(map[string]any)
	for pattern := range byPattern {
		if !compiles(pattern) {
			byPattern[pattern] = map[string]any{}
			dropped = true
		}
	}
	return dropped
}

func dropOutsideRef(doc map[string]any) bool {
	ref, ok := doc["$ref"].(string)
	if !ok || strings.HasPrefix(ref, "#") {
		return false
	}
	delete(doc, "$ref")
	return true
}

func compiles(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err == nil
}

// lenientRegexp matches everything in place of a pattern that it cannot compile.
func lenientRegexp(pattern string) (jsonschema.Regexp, error) {
	if compiled, err := regexp.Compile(pattern); err == nil {
		return compiled, nil
	}
	return regexp.Compile("")
}
