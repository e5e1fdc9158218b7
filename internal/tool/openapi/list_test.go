package openapi

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

var somewhere = plait.OpenAPIService{BaseURL: "http://shop.invalid"}

func (a *api) names() []string { return slices.Sorted(maps.Keys(a.tools)) }

// accepts reports whether arguments fit a tool.
func (a *api) accepts(t *testing.T, name, arguments string) bool {
	value, err := jsonx.Decode([]byte(arguments))
	require.NoError(t, err)
	return len(a.tools[name].Input().Validate(value)) == 0
}

const pets = `
openapi: 3.0.3
x-shared: &shared {in: query, schema: {type: integer, maximum: 18446744073709551617}}
paths:
  /pets/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    put:
      operationId: pets/put
      summary: Replace a pet
      description: "Use with care.\n1. drop()\n\e[2J"
      parameters: [{<<: *shared, name: n}, {name: day, in: query, schema: {enum: [2026-01-02, "no"]}}]
      requestBody: {$ref: "#/components/requestBodies/Pet"}
      responses:
        400: {content: {application/json: {schema: {type: string}}}}
        201: {$ref: "#/components/responses/Pet"}
components:
  parameters:
    Id: {name: id, in: path, description: Its number., schema: {type: integer, readOnly: true}}
  requestBodies:
    Pet: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
  responses:
    Pet: {content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}
  schemas:
    Id: {type: integer, readOnly: true}
    Base: {type: object, properties: {id: {$ref: "#/components/schemas/Id"}, pin: {type: string, writeOnly: true}}}
    Pet:
      allOf:
        - $ref: "#/components/schemas/Base"
        - required: [id, kilos]
          properties:
            kilos: {type: number, minimum: 0, exclusiveMinimum: true, example: 3}
            nick: {type: string, nullable: true}
            young: {type: array, items: {$ref: "#/components/schemas/Pet"}}
`

func TestAnOperationAsATool(t *testing.T) {
	a := offered(t, pets)
	assert.Empty(t, a.warnings)
	assert.Equal(t, `pets_put(id: integer, body: {kilos: number, nick?: string | null, pin?: string, young?: …[]}, day?: "2026-01-02" | "no", n?: integer)`+
		` -> {id: integer, kilos: number, nick?: string | null, young?: …[]}  [changes things]
  Replace a pet. Use with care. 1. drop() \u001b[2J
  id: Its number.
  body.kilos (over 0)`, a.tools["pets_put"].Manual)
	for arguments, want := range map[string]bool{
		`"body":{"kilos":1,"nick":null,"young":[{"kilos":1,"young":[]}]}`: true,
		`"body":{"kilos":1,"young":[{"kilos":1,"young":[{"kilos":0}]}]}`:  false,
		`"body":{}`: false,
		`"body":{"kilos":1},"n":18446744073709551617`: true,
		`"body":{"kilos":1},"n":18446744073709551618`: false,
		`"body":{"kilos":1},"other":1`:                false,
	} {
		assert.Equal(t, want, a.accepts(t, "pets_put", `{"id":1,`+arguments+`}`), arguments)
	}
}

func TestADocumentHoweverSaved(t *testing.T) {
	want, err := list("shop", somewhere, []byte(pets))
	require.NoError(t, err)
	tree, err := decodeYAML(pets)
	require.NoError(t, err)
	asJSON, err := json.MarshalIndent(tree, "", "\t")
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(string(asJSON))
	require.NoError(t, err)
	for _, source := range []string{string(asJSON), utf16, "\ufeff---" + strings.ReplaceAll(pets, "\n", "\r\n"), strings.Replace(pets, "3.0.3", "3.1", 1)} {
		got, err := list("shop", somewhere, []byte(source))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestDocumentsThatCannotBeUsed(t *testing.T) {
	bomb := "a0: &a0 [x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	const one = "  /a: {get: {}}\n"
	for source, want := range map[string]string{
		"":                                       "not an OpenAPI 3.0 or 3.1 document",
		"<html></html>":                          "not an OpenAPI",
		`{"swagger": "2.0"}`:                     "this is Swagger 2.0",
		"{\n\"a\": 1\n\"b\": 2}":                 "line 3: not valid JSON",
		"a: 1\nb: c: d":                          "line 2: mapping values",
		"a: 1\nb: caf\xe9":                       "line 2: this line is not UTF-8",
		"a: &a [*a]":                             "aliases expand too far",
		bomb:                                     "aliases expand too far",
		withPaths(one + one):                     `line 4: the key "/a" is there twice`,
		withPaths(one + "---\n" + one):           "a second YAML document",
		withPaths(""):                            "no operations",
		withPaths(one):                           "names no server; set base_url",
		withPaths(one + "servers: [{url: /v1}]"): `"/v1" is not a whole http or https address; set base_url`,
		withPaths(one + "servers: [{url: 'https://h/{v}'}]"): "set base_url",
	} {
		_, err := list("shop", plait.OpenAPIService{}, []byte(source))
		assert.ErrorContains(t, err, want)
	}
}

func TestTheDocumentsServerStandsInForABaseURL(t *testing.T) {
	a := offered(t, withPaths("  /a: {get: {}}"))
	listing, err := list("shop", plait.OpenAPIService{}, []byte(withPaths(fmt.Sprintf(`
  /a: {get: {}}
  /b: {get: {servers: [{url: "%s/own"}]}}
servers: [{url: "{root}/v{n}/", variables: {root: {default: "%[1]s"}, n: {default: 2}}}, {url: "http://unused.invalid"}]`, a.URL))))
	require.NoError(t, err)
	a.pointAt("")
	for i, want := range []string{"GET /v2/a", "GET /own/b"} {
		made := a.tools["get_a"]
		made.Route = listing.Offers[i].Route
		a.tools["get_a"] = made
		assert.Equal(t, want, a.sent(t, "get_a", `{}`).line)
	}
}

func TestNames(t *testing.T) {
	document := withPaths(`
  /a: {get: {operationId: twin}, post: {operationId: twin}}
  /b/{id}: {get: {}}
  /b/id: {get: {}}
  /c: {get: {operationId: repos/get}, put: {operationId: join}}
  x-note: {get: {}}`)
	a := offered(t, document)
	assert.Equal(t, []string{"get_b_id", "get_b_id_2", "repos_get", "shop.join", "twin_get_a", "twin_post_a"}, a.names())
	assert.Equal(t, []string{"API shop: operations that share an operationId have longer names: twin_get_a; twin_post_a"}, a.warnings)

	b := serve(t, document, plait.OpenAPIService{IncludeTools: []string{"*get*"}, ExcludeTools: []string{"twin", "get_b*", "dorp"}}, nil)
	assert.Equal(t, []string{"repos_get"}, b.names())
	assert.Equal(t, []string{"API shop: no operation matches dorp, in includeTools or excludeTools"}, b.warnings)
	for name, admitted := range a.tools {
		assert.Equal(t, name == "repos_get", Kind{}.Sources(b.agent)[0].Has(admitted), name)
	}
}

func TestABadOperationCostsOnlyItself(t *testing.T) {
	outside := offered(t, withPaths("  /a: {get: {}}"))
	body := func(ref string) string {
		return `{post: {requestBody: {content: {application/json: {schema: {$ref: "` + ref + `"}}}}}}`
	}
	for item, want := range map[string]string{
		"{post: {requestBody: {content: {multipart/form-data: {}}}}}": "post_bad (its body is multipart/form-data,",
		body(outside.URL + "/pet.json"):                               "outside the document",
		body("pet.yaml#/Pet"):                                         "outside the document",
		body("#/components/schemas/Gone"):                             "leads nowhere",
		"{delete: {$ref: operations/bad.yaml}}":                       "delete_bad (its $ref",
		"{delete: {parameters: {$ref: filters.yaml}}}":                "must be a list",
		"{post: {requestBody: {schema: {type: object}}}}":             "has no content",
		"{$ref: paths/bad.yaml}":                                      "/bad (its $ref",
		`{$ref: "#/paths/~1bad"}`:                                     "in a circle",
		"{post: {parameters: [{name: a, in: body}]}}":                 "needs a name, and an in",
		"{post: {parameters: [{name: a b, in: header}]}}":             "cannot be the name of a header",
		"{post: {parameters: [{name: a, in: query, style: label}]}}":  `the style "label"`,
	} {
		a := offered(t, withPaths("  /good: {get: {responses: {200: {$ref: gone.yaml}}}}\n  /bad: "+item))
		assert.Equal(t, []string{"get_good"}, a.names())
		require.Len(t, a.warnings, 1)
		assert.Contains(t, a.warnings[0], want)
	}
	assert.Empty(t, outside.take())

	var uploads strings.Builder
	for i := range 300 {
		fmt.Fprintf(&uploads, "  /u%d: {put: {requestBody: {content: {image/png: {}}}}}\n", i)
	}
	warnings := offered(t, withPaths(uploads.String())).warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "and 295 more")
	assert.Empty(t, serve(t, withPaths(uploads.String()), plait.OpenAPIService{ExcludeTools: []string{"put_*"}}, nil).warnings)
}

func TestAnOperationThatIsAReference(t *testing.T) {
	a := offered(t, withPaths(`  /a: {delete: {$ref: "#/x"}}`+"\nx: {operationId: purge, parameters: [{name: tag, in: query}]}"))
	assert.Equal(t, "DELETE /a?tag=old", a.sent(t, "purge", `{"tag":"old"}`).line)
}

func withBody(schemas string) string {
	const content = `content: {application/json: {schema: {$ref: "#/x/S0"}}}`
	return withPaths("  /a: {post: {requestBody: {" + content + "}, responses: {200: {" + content + "}}}}\nx:\n" + schemas)
}

func TestKindsThatExtendTheirOwnChoice(t *testing.T) {
	a := offered(t, withBody(`
  S0: {required: [kind], oneOf: [{$ref: "#/x/Cat"}, {$ref: "#/x/Dog"}]}
  Cat: {allOf: [{$ref: "#/x/S0"}, {properties: {lives: {type: integer}}}]}
  Dog: {allOf: [{$ref: "#/x/S0"}, {properties: {lives: {const: 1}}}]}`))
	assert.True(t, a.accepts(t, "post_a", `{"body":{"kind":"cat","lives":1}}`))
	assert.False(t, a.accepts(t, "post_a", `{"body":{"kind":"cat","lives":"many"}}`))
}

func TestSchemasThatMultiply(t *testing.T) {
	var fields, choices strings.Builder
	for i := range 40 {
		next := fmt.Sprintf(`{$ref: "#/x/S%d"}`, i+1)
		fmt.Fprintf(&fields, "  S%d: {required: [a], additionalProperties: false, properties: {a: %s, b: %[2]s, c: %[2]s}}\n", i, next)
		fmt.Fprintf(&choices, "  S%d: {anyOf: [%s, %[2]s]}\n", i, next)
	}
	a := offered(t, withBody(fields.String()+"  S40: {}"))
	assert.Less(t, len(a.tools["post_a"].InputSchema), 100<<10)
	assert.Less(t, len(a.tools["post_a"].OutputSchema), 10<<10)
	assert.False(t, a.accepts(t, "post_a", `{"body":{"a":{"a":{"z":1}}}}`))
	assert.True(t, a.accepts(t, "post_a", `{"body":`+strings.Repeat(`{"a":`, 40)+"1"+strings.Repeat("}", 41)), "the levels that were cut take anything")

	assert.Contains(t, offered(t, withBody(choices.String()+"  S40: {}")).warnings[0], "too large")
}
