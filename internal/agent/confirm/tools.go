package confirm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/memo"
	"github.com/plait-run/plait/internal/base/text"
)

// Fingerprint identifies a set of tools by all that they say of themselves. The
// order of tools and of JSON keys makes no difference.
func Fingerprint(tools []plait.ToolSpec) string {
	hashes := make([]string, len(tools))
	for i, tool := range tools {
		hashes[i] = toolHash(tool)
	}
	slices.Sort(hashes)
	return "sha256:" + jsonx.SHA256(strings.Join(hashes, "\n"))
}

func toolHash(tool plait.ToolSpec) string {
	return jsonx.SHA256(fmt.Appendf(nil, "%d:%s %d:%s %s %s %s %t", len(tool.Name), tool.Name, len(tool.Description), tool.Description,
		schemaHash(tool.InputSchema), schemaHash(tool.OutputSchema), effectOf(tool), tool.Network))
}

func effectOf(tool plait.ToolSpec) plait.Effect { return cmp.Or(tool.Effect, plait.EffectWrite) }

// schemaHashes spares each admission from parsing the schemas that it has seen.
var schemaHashes = memo.New[string](8192)

func schemaHash(schema json.RawMessage) string {
	hash, _ := schemaHashes.Get(jsonx.SHA256(schema), 1, func() (string, error) {
		if len(schema) == 0 {
			schema = nil
		}
		if canonical, err := jsonx.Canonical(schema); err == nil {
			schema = canonical
		}
		return jsonx.SHA256(schema), nil
	})
	return hash
}

// DescribeTools says, one tool a line and safe for a terminal, which tools were
// added, removed or changed. It is empty when none was.
func DescribeTools(before, after []plait.ToolSpec) string {
	old := map[string][]plait.ToolSpec{} // two servers may use one name
	for _, tool := range without(before, after) {
		old[tool.Name] = append(old[tool.Name], tool)
	}
	var lines []string
	for _, tool := range without(after, before) {
		if namesakes := old[tool.Name]; len(namesakes) > 0 {
			lines = append(lines, fmt.Sprintf("changed  %s: %s\n", quote(tool.Name), changes(namesakes[0], tool)))
			old[tool.Name] = namesakes[1:]
		} else {
			lines = append(lines, fmt.Sprintf("added    %s (%s): %s\n", quote(tool.Name), quote(string(effectOf(tool))), excerpt(tool.Description)))
		}
	}
	for name, gone := range old {
		lines = append(lines, slices.Repeat([]string{"removed  " + quote(name) + "\n"}, len(gone))...)
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// without returns the tools that have no equal in others.
func without(tools, others []plait.ToolSpec) []plait.ToolSpec {
	counts := map[string]int{}
	for _, other := range others {
		counts[toolHash(other)]++
	}
	return slices.DeleteFunc(slices.Clone(tools), func(tool plait.ToolSpec) bool {
		hash := toolHash(tool)
		counts[hash]--
		return counts[hash] >= 0
	})
}

func changes(before, after plait.ToolSpec) string {
	var parts []string
	if effectOf(before) != effectOf(after) {
		parts = append(parts, fmt.Sprintf("effect was %s, is %s", quote(string(effectOf(before))), quote(string(effectOf(after)))))
	}
	if before.Network != after.Network {
		parts = append(parts, "use of the network")
	}
	if schemaHash(before.InputSchema) != schemaHash(after.InputSchema) {
		parts = append(parts, "input schema")
	}
	if schemaHash(before.OutputSchema) != schemaHash(after.OutputSchema) {
		parts = append(parts, "output schema")
	}
	if before.Description != after.Description {
		// Whole, because the model reads it, and an instruction can hide at its end.
		parts = append(parts, fmt.Sprintf("description is now %q", after.Description))
	}
	return strings.Join(parts, "; ")
}

func excerpt(description string) string { return text.Line(cmp.Or(description, "no description"), 200) }
