package httpserve

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
)

type node = map[string]any

// describe makes the OpenAPI description from the routes and the Go types that they send.
func describe(version string) node {
	schemas, paths := components{}, map[string]node{}
	for _, route := range routes {
		if paths[route.path] == nil {
			paths[route.path] = node{}
		}
		paths[route.path][strings.ToLower(route.method)] = schemas.operation(route)
	}
	schemas.of(reflect.TypeFor[starter.TaskEvent]())
	schemas.of(reflect.TypeFor[starter.WaitingEvent]())
	delete(schemas["RunRequest"], "required") // a plan may stand for the input
	return node{
		"openapi": "3.1.0", "paths": paths, "security": []node{{"token": []string{}}, {}},
		"info": node{
			"title": "Plait", "version": version,
			"description": "Starts, follows and steers runs. Later versions may add fields. /mcp offers the agents as MCP tools, over streamable HTTP.",
		},
		"components": node{"schemas": schemas, "securitySchemes": node{"token": node{"type": "http", "scheme": "bearer"}}},
	}
}

// components has the schema of each struct, by name.
type components map[string]node

func (c components) operation(route route) node {
	responses := node{"default": node{"description": "An error, with its cause and what to do.", "content": c.content(errorBody{})}}
	for status, bodies := range route.replies {
		responses[strconv.Itoa(status)] = node{"description": http.StatusText(status), "content": c.content(bodies...)}
	}
	params := []node{}
	for _, p := range route.params {
		params = append(params, node{"in": p.in, "name": p.name, "description": p.about, "required": p.in == "path", "schema": node{"type": p.kind}})
	}
	operation := node{"operationId": route.name, "description": route.about, "parameters": params, "responses": responses}
	if route.body != nil {
		operation["requestBody"] = node{"required": true, "content": c.content(route.body)}
	}
	return operation
}

func (c components) content(bodies ...any) node {
	content, schemas := node{}, []node{}
	for _, body := range bodies {
		if _, streams := body.(eventStream); streams {
			content["text/event-stream"] = node{"schema": node{"type": "string"}}
		} else {
			schemas = append(schemas, c.of(reflect.TypeOf(body)))
		}
	}
	if len(schemas) == 1 {
		content["application/json"] = node{"schema": schemas[0]}
	} else if len(schemas) > 1 {
		content["application/json"] = node{"schema": node{"oneOf": schemas}}
	}
	return content
}

// special has the types whose JSON is not that of their kind.
var special = map[reflect.Type]node{
	reflect.TypeFor[json.RawMessage](): {},
	reflect.TypeFor[time.Time]():       {"type": "string", "format": "date-time"},
	reflect.TypeFor[plait.Cost]():      {"type": "number"},
	reflect.TypeFor[plait.Status](): {"type": "string", "enum": []plait.Status{
		plait.StatusAdmitting, plait.StatusRunning, plait.StatusOK, plait.StatusError, plait.StatusRejected, plait.StatusCancelled,
	}},
}

func (c components) of(t reflect.Type) node {
	if schema, ok := special[t]; ok {
		return maps.Clone(schema)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return c.of(t.Elem())
	case reflect.Struct:
		name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
		if c[name] == nil {
			c[name] = node{"type": "object", "properties": node{}, "required": []string{}}
			c.addFields(c[name], t)
		}
		return node{"$ref": "#/components/schemas/" + name}
	case reflect.Slice:
		return node{"type": "array", "items": c.of(t.Elem())}
	case reflect.Map:
		return node{"type": "object", "additionalProperties": c.of(t.Elem())}
	case reflect.String:
		return node{"type": "string"}
	case reflect.Bool:
		return node{"type": "boolean"}
	case reflect.Float64:
		return node{"type": "number"}
	case reflect.Interface:
		return node{}
	default:
		return node{"type": "integer"}
	}
}

func (c components) addFields(schema node, t reflect.Type) {
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		property := c.of(field.Type)
		if options == "" {
			schema["required"] = append(schema["required"].([]string), name)
			if field.Type.Kind() == reflect.Pointer && property["type"] != nil {
				property["type"] = []any{property["type"], "null"}
			}
		}
		schema["properties"].(node)[name] = property
	}
}
