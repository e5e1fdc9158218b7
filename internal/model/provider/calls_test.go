package provider

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func written(name, arguments string) string {
	return fmt.Sprintf(`<tool_call>{"name":%q,"arguments":%s}</tool_call>`, name, arguments)
}

func piece(call string) string { return data(`{"choices":[{"delta":{"tool_calls":[` + call + `]}}]}`) }

func TestNativeCallsInChatCompletions(t *testing.T) {
	s := script(apiOpenAI)
	whole, end := piece(`{"function":{"name":"f","arguments":"{\"a\": 1}"}}`), s.stop("tool_calls")+s.end()
	f, g := written("f", `{"a":1}`), written("g", `{}`)
	const message = `{"choices":[{"message":{"content":null,"tool_calls":[{"function":{"name":"f","arguments":{"a":1}}}]},"finish_reason":"tool_calls"}]}`
	checkBodies(t, apiOpenAI, []bodyCase{
		{"alone", whole + end, outcome{text: f}},
		{"under a plain stop", whole + s.stop("stop"), outcome{text: f}},
		{"after blanks and reasoning", s.thought("hm") + s.text("\n") + whole + end, outcome{text: "\n\n" + f}},
		{"in interleaved pieces", piece(`{"index":0,"id":"x","function":{"name":"f","arguments":""}}`) + piece(`{"index":0,"function":{"arguments":"{\"a\""}}`) +
			piece(`{"index":1,"id":"y","function":{"name":"g","arguments":null}}`) + piece(`{"index":0,"function":{"arguments":":\n1}"}}`) + end, outcome{text: f + "\n" + g}},
		{"the name in every piece", piece(`{"function":{"name":"f","arguments":"{\"a\""}}`) + piece(`{"function":{"name":"f","arguments":":1}"}}`) +
			piece(`{"function":{"name":"f"}}`) + end, outcome{text: f}},
		{"two with no index or id", whole + whole + end, outcome{text: f + "\n" + f}},
		{"two told apart by id", piece(`{"id":"x","function":{"name":"g"}},{"id":"y","function":{"name":"g"}}`) + end, outcome{text: g + "\n" + g}},
		{"the older field", data(`{"choices":[{"delta":{"function_call":{"name":"g"}}}]}`) + s.stop("function_call"), outcome{text: g}},
		{"not streamed", message, outcome{text: f}},
		{"repeated at the end", whole + data(message), outcome{text: f}},
		{"only at the end, beside text", s.text("a") + data(message), invalidAs("a\n"+f, plait.OutputUnexpectedStop)},
		{"a closing tag in an argument", piece(`{"function":{"name":"f","arguments":{"a":"</tool_call>"}}}`) + end, outcome{text: written("f", `{"a":"\u003c/tool_call\u003e"}`)}},
		{"beside text", s.text("join()") + whole + s.stop("stop"), invalidAs("join()\n"+f, plait.OutputUnexpectedStop)},
		{"broken arguments", piece(`{"function":{"name":"f","arguments":"{a"}}`) + end, invalidAs(written("f", "{a"), plait.OutputUnexpectedStop)},
		{"of an unknown form", piece(`{"type":"custom"}`) + end, invalidAs(written("", "{}"), plait.OutputUnexpectedStop)},
		{"at the token cap", whole + s.stop("length"), invalidAs(f, plait.OutputTokenCap)},
		{"cut", whole, outcome{reason: plait.ReasonTransient, kind: plait.KindStreamCut}},
	})

	request := question
	request.Role = plait.RoleLLM
	result := call(t, serve(t, answer{body: whole + end}).model(apiOpenAI), request)
	assert.Equal(t, plait.ReasonOutputInvalid, result.Reason, "a call is not the llm tool's answer")
	assert.Equal(t, f, result.Text)
}

func TestNativeCallsInMessages(t *testing.T) {
	s := script(apiAnthropic)
	block := func(index int, kind, name string, pieces ...string) string {
		out := data(fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":{"type":%q,"id":"t","name":%q,"input":{}}}`, index, kind, name))
		for _, p := range pieces {
			out += data(fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"type":"input_json_delta","partial_json":%q}}`, index, p))
		}
		return out + data(`{"type":"content_block_stop"}`)
	}
	f, end := written("f", `{"a":1}`), s.stop("tool_use")+s.end()
	checkBodies(t, apiAnthropic, []bodyCase{
		{"in pieces", block(0, "tool_use", "f", "", `{"a"`, `: 1}`) + block(1, "tool_use", "g") + end, outcome{text: f + "\n" + written("g", "{}")}},
		{"not streamed", `{"type":"message","content":[{"type":"tool_use","name":"f","input":{"a":1}}],"stop_reason":"tool_use"}`, outcome{text: f}},
		{"beside text", s.text("a") + block(1, "tool_use", "f", `{"a":1}`) + end, invalidAs("a\n"+f, plait.OutputUnexpectedStop)},
		{"run by the provider", block(0, "server_tool_use", "web_search", `{"q":1}`) + s.whole("ab"), ab},
	})
}

func TestACallThatTheServerRefusedIsShownForRepair(t *testing.T) {
	const refusal = `{"error":{"type":"invalid_request_error","code":"tool_use_failed","failed_generation":"<function=f>{}"}}`
	for want, a := range map[string]answer{
		"<function=f>{}":    {status: 400, body: refusal},
		"a\n<function=f>{}": {body: script(apiOpenAI).text("a") + "event: error\n" + data(refusal)},
		"":                  {status: 500, body: `{"error":{"message":"error parsing tool call: raw='x'"}}`},
	} {
		server := serve(t, a)
		result := call(t, server.model(apiOpenAI), question)
		require.Equal(t, plait.ReasonOutputInvalid, result.Reason)
		assert.Equal(t, plait.OutputUnexpectedStop, result.Failure.OutputFailureMode)
		assert.Equal(t, want, result.Text)
		assert.Len(t, server.seen(), 1)
	}
}
