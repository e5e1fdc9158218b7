package builtin

import (
	"encoding/json"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

// tools are in the order that [Names] gives.
var tools = []entry{
	{
		name: "calculator",
		description: "Evaluates an expression, such as \"(${1} + 20) * 1.5\". Has + - * / % ^, comparisons, a ? b : c, " +
			"min, max, sum([…]), mean, median, abs, round(x, places), floor, ceil, sqrt, log, exp, len, sort, uniq, " +
			"filter(list, # > 2), map(list, #.price), upper, lower, split, join, replace. Numbers take no units or commas.",
		parameters: []parameter{{name: "expression", schema: stringSchema}},
		output:     `{"description":"The value: a number, text, boolean, list or object."}`,
		effect:     plait.EffectRead,
		call:       decoding(calculate),
	},
	{
		name: "llm",
		description: "Asks a language model to extract, summarise, compare or write. It sees only the prompt, so put the " +
			"results that it needs in it. Returns text, or JSON that fits the JSON Schema given as schema.",
		parameters: []parameter{{name: "prompt", schema: stringSchema}, {name: "schema", schema: `{"type":"object"}`, optional: true}},
		output:     `{"description":"Text, or JSON that fits schema."}`,
		effect:     plait.EffectRead,
	},
	{
		name:        "ask_user",
		description: "Asks the user a question and waits for the answer. Use it only for what no other tool can find out.",
		parameters:  []parameter{{name: "question", schema: stringSchema}, {name: "choices", schema: stringsSchema, optional: true}},
		output:      stringSchema,
		effect:      plait.EffectRead,
	},
	{
		name:        "fetch",
		description: "Gets an http or https URL. Returns a page as readable text with its links, and JSON as JSON.",
		parameters:  []parameter{{name: "url", schema: stringSchema}},
		output:      `{"description":"Text, or the JSON that the URL serves."}`,
		effect:      plait.EffectRead,
		network:     true,
		call:        decoding(fetch),
	},
	{
		name:        "read_file",
		description: "Returns the text of a file. Paths are relative to the workspace.",
		parameters:  []parameter{{name: "path", schema: stringSchema}},
		output:      stringSchema,
		effect:      plait.EffectRead,
		local:       true,
		call:        decoding(readFile),
	},
	{
		name:        "list_files",
		description: `Returns the sorted paths of the workspace's files that match a glob, such as "docs/*.md", or "**" for all.`,
		parameters:  []parameter{{name: "pattern", schema: stringSchema}},
		output:      stringsSchema,
		effect:      plait.EffectRead,
		local:       true,
		call:        decoding(listFiles),
	},
	{
		name:        "write_file",
		description: "Creates or replaces a file in the workspace, and any directories that it needs.",
		parameters:  []parameter{{name: "path", schema: stringSchema}, {name: "content", schema: stringSchema}},
		output:      changeSchema,
		effect:      plait.EffectWrite,
		local:       true,
		change:      parseChange[writeFile],
	},
	{
		name:        "edit_file",
		description: "Replaces the text old with new in a file. old must occur exactly once, spaces and line breaks included.",
		parameters: []parameter{
			{name: "path", schema: stringSchema}, {name: "old", schema: stringSchema}, {name: "new", schema: stringSchema},
		},
		output: changeSchema,
		effect: plait.EffectWrite,
		local:  true,
		change: parseChange[editFile],
	},
	{
		name:        "delete_file",
		description: "Deletes one file in the workspace.",
		parameters:  []parameter{{name: "path", schema: stringSchema}},
		output:      changeSchema,
		effect:      plait.EffectWrite,
		local:       true,
		change:      parseChange[deleteFile],
	},
	{
		name: "shell",
		description: `Runs a program in the workspace and returns its output. argv is a list, such as ["git", "status"]; ` +
			"no shell reads it, so pipes and wildcards are plain text. Fails if the exit code is not 0.",
		parameters: []parameter{
			{name: "argv", schema: `{"type":"array","items":{"type":"string"},"minItems":1}`},
			{name: "stdin", schema: stringSchema, optional: true},
		},
		output:  stringSchema,
		effect:  plait.EffectWrite,
		network: true,
		local:   true,
		call:    decoding(shell),
	},
}

const (
	stringSchema  = `{"type":"string"}`
	stringsSchema = `{"type":"array","items":{"type":"string"}}`
	changeSchema  = `{"type":"object","properties":{"path":{"type":"string"},` +
		`"action":{"type":"string","enum":["created","updated","deleted"]},"bytes":{"type":"integer"}},` +
		`"required":["path","action","bytes"]}`
)

type parameter struct {
	name     string
	schema   string
	optional bool
}

// inputSchema lists the required parameters in their positional order.
func inputSchema(parameters []parameter) json.RawMessage {
	schema := struct {
		Type       string                     `json:"type"`
		Properties map[string]json.RawMessage `json:"properties"`
		Required   []string                   `json:"required"`
		Additional bool                       `json:"additionalProperties"`
	}{Type: "object", Properties: map[string]json.RawMessage{}}
	for _, p := range parameters {
		schema.Properties[p.name] = json.RawMessage(p.schema)
		if !p.optional {
			schema.Required = append(schema.Required, p.name)
		}
	}
	return jsonx.Must(schema)
}

// Names lists the built-in tools.
func Names() []string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.name
	}
	return names
}

// Spec describes a built-in tool.
func Spec(name string) (plait.ToolSpec, bool) {
	t, ok := find(name)
	if !ok {
		return plait.ToolSpec{}, false
	}
	return plait.ToolSpec{
		Name: t.name, Description: t.description, Effect: t.effect, Network: t.network, Offline: !t.network,
		InputSchema: inputSchema(t.parameters), OutputSchema: json.RawMessage(t.output),
	}, true
}

// Source names what a tool acts on. Reads and writes of one source keep plan order.
func Source(name string) string {
	if t, _ := find(name); t.local {
		return "workspace"
	}
	return name
}

// Tracked reports whether a tool's changes are recorded for rollback.
func Tracked(name string) bool {
	t, _ := find(name)
	return t.change != nil
}

func find(name string) (entry, bool) {
	i := slices.IndexFunc(tools, func(t entry) bool { return t.name == name })
	if i < 0 {
		return entry{}, false
	}
	return tools[i], true
}
