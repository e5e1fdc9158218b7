package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// Models that were trained to call tools fall back on the form that they learned.
var (
	// nativeCall marks a call in a chat template's own markup.
	nativeCall = regexp.MustCompile(`(?i)<\|?(?:\w+:)?(?:tool[_▁]?calls?|tool_use|tool_code|function_calls?|python_tag|invoke name)|<｜tool▁call|<function=|\[TOOL_CALLS\]|\bto=functions\.|^\W*Action Input\W*:`)
	// nativeLine is how a provider hands on a call that came beside the text.
	nativeLine = regexp.MustCompile(`<tool_call>\{"name":.*</tool_call>$`)
	// namedAsData finds what may be a tool's name in JSON or YAML, as a value or as a key.
	namedAsData = regexp.MustCompile(`(?i)\b(?:name|tool|tool_name|function|action)["']?\s*[:=]\s*["']?([\pL\pN_.-]+)|["']([\pL\pN_.-]+)["']\s*:\s*\{`)
	// namedAsCode finds one that is a tag at the start of a line, or a method of what a model was trained to take for its tools.
	namedAsCode = regexp.MustCompile(`^\s*<([\pL\pN_.-]+)(?: [^<>]*)?>|\b(?:functions|tools|default_api)\.([\pL\pN_.-]+)\(`)
	// addressed is the head of a channel that goes to a tool, and so is no reasoning.
	addressed = regexp.MustCompile(`^(?:<\|start\|>assistant)? to=\w+`)
	// aroundCalls is all that may stand beside calls which are run as they are.
	aroundCalls = regexp.MustCompile("</?tool_calls?>|\\[TOOL_CALLS\\]|<\\|python_tag\\|>|```\\w*|(?m:^Thought:.*)|(?:\\d+\\. *)?join\\(\\)|[\\s,;]")
	// mayRefer finds a dollar sign that a model may have meant as a reference.
	mayRefer = regexp.MustCompile(`\$(?:[\d{]|item|index|input)`)
)

// nativeCallIn reports whether a line that is no step holds a call in such a form.
func (e Env) nativeCallIn(line string) bool {
	for _, match := range append(namedAsData.FindAllStringSubmatch(line, -1), namedAsCode.FindAllStringSubmatch(line, -1)...) {
		if e.isTool(strings.TrimPrefix(match[1]+match[2], "functions.")) {
			return true
		}
	}
	return nativeCall.MatchString(line)
}

// jsonCall is a call in any of the usual spellings.
type jsonCall struct {
	ID, Type                           json.RawMessage
	Name, Tool                         string
	Arguments, Parameters, Args, Input json.RawMessage
	Function                           *jsonCall
}

// stepsFromJSON rewrites a reply that is nothing but calls in JSON as a plan,
// which spares a repair. It gives "" for any other reply.
func stepsFromJSON(reply string, firstID int) string {
	reply = stripReasoning(reply)
	var calls []jsonCall
	var around strings.Builder
	read := 0
	for _, span := range bracketed(reply) {
		list := span.text
		if list[0] == '{' {
			list = "[" + list + "]"
		}
		var more []jsonCall
		// A call in a thought is only being considered.
		considered := strings.HasPrefix(reply[strings.LastIndexByte(reply[:span.at], '\n')+1:], "Thought:")
		if !considered && jsonx.Strict([]byte(list), &more) == nil {
			calls = append(calls, more...)
			around.WriteString(reply[read:span.at])
			read = int(span.at) + len(span.text)
		}
	}
	if aroundCalls.ReplaceAllString(around.String()+reply[read:], "") != "" {
		return ""
	}
	var steps strings.Builder
	for i, call := range calls {
		if call.Function != nil {
			call = *call.Function
		}
		arguments := cmp.Or(string(call.Arguments)+string(call.Parameters)+string(call.Args)+string(call.Input), "{}")
		var named map[string]json.RawMessage
		name := cmp.Or(call.Name, call.Tool)
		if json.Unmarshal([]byte(jsonx.Text([]byte(arguments))), &named) != nil || mayRefer.MatchString(arguments) || name == "" || leading(name, isNameChar) != name {
			return ""
		}
		var fields []string
		for key, value := range named {
			fields = append(fields, fmt.Sprintf("%s=%s", jsonx.Must(key), jsonx.Must(value)))
		}
		slices.Sort(fields)
		fmt.Fprintf(&steps, "%d. %s(%s)\n", firstID+i, name, strings.Join(fields, ", "))
	}
	return steps.String()
}
