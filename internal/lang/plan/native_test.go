package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait/internal/lang/plan"
)

func TestAReplyOfJSONCallsRuns(t *testing.T) {
	for _, reply := range []string{
		"<tool_call>\n{\"name\": \"search\", \"arguments\": {\"query\": \"a\"}}\n</tool_call>\n<tool_call>{\"name\": \"open\"}</tool_call>\njoin()",
		"<think>{\"name\": \"send\"}</think>```json\n[\n {\"tool\": \"search\",\n  \"args\": {\"query\": \"a\"}},\n {\"tool\": \"open\", \"args\": {}}\n]\n```",
		`[TOOL_CALLS][{"id": "c1", "type": "function", "function": {"name": "search", "arguments": "{\"query\": \"a\"}"}}, {"name": "open"}]`,
		"Thought: not {\"name\": \"send\"} yet\n" + `<|python_tag|>{"name": "search", "parameters": {"query": "a"}}; {"name": "open", "input": {}}`,
	} {
		assert.Equal(t, "3. search(query=\"a\")\n4. open()\n", mustParse(t, reply, env(1, 2)).Text, reply)
	}
	assert.JSONEq(t, `{"doc": {"doc": "\\ $"}}`, string(mustParse(t, `{"name": "store", "arguments": {"doc": {"doc": "\\ $"}}}`, env()).Steps[0].Arguments))
}

func TestAnyOtherCallInAModelsOwnFormIsRepaired(t *testing.T) {
	const send = `{"name": "send", "arguments": {"text": "b"}}`
	for _, reply := range []string{
		first + send + "\n2. join()",
		first + "2. join()\n<tool_call>" + send + "</tool_call>",
		"I could use " + send + ", but no.\njoin()",
		`{"name": "send", "arguments": {"text": "$1"}}` + "\njoin()",
		`{"name": "send", "arguments": {"text": 7}}` + "\njoin()",
		`{"name": "send", "arguments": {"text": "b"}, "if": false}` + "\njoin()",
		`<tool_call>{"name": "sned"}</tool_call>` + "\njoin()",
		`{"send": {"text": "b"}}` + "\njoin()",
		"{'name': 'functions.send', 'arguments': {'text': 'b'}}\njoin()",
		"- tool: send\n  text: b\njoin()",
		"Action: send\nAction Input: b\njoin()",
		"<function=send><parameter=text>b</parameter></function>\njoin()",
		`<invoke name="send"><parameter name="text">b</parameter></invoke>` + "\njoin()",
		`[TOOL_CALLS]send[ARGS]{"text": "b"}` + "\njoin()",
	} {
		_, defect := plan.Parse(reply, env())
		if assert.NotNil(t, defect, reply) {
			assert.Contains(t, defect.Message, "write each call as a numbered step", reply)
		}
	}
}
