package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/lang/plan"
)

var verdicts = map[string]plan.Verdict{
	"Action: Finish(Lyon (France) is larger)":                        {Text: "Lyon (France) is larger"},
	"Thought: ok\r\n**Action:** finish(one\r\ntwo)":                  {Text: "one\ntwo"},
	"Action: Finish(Replanting works)":                               {Text: "Replanting works"},
	"```\nThought: ok\n**Action**:\n`FINISH (a :) b)`\n```":          {Text: "a :) b"},
	"Action: Finish(sad :( )":                                        {Text: "sad :("},
	"Thought: done. Action: Finish(7).":                              {Text: "7"},
	"Thought: not Action: Replan(x) now\nAction: Finish(y)":          {Text: "y"},
	"Action: Finish(Write:\nAction: Replan(why)\nthen stop)":         {Text: "Write:\nAction: Replan(why)\nthen stop"},
	"<think>\nAction: Replan(no)\n</think>\nAction: Finish(y)":       {Text: "y"},
	"Hm <think>\nAction: Replan(no)\n</think>\nAction: Finish(y)":    {Text: "y"},
	"Action: Finish(draft)\n</think>\nAction: Finish(y)":             {Text: "y"},
	"Action: Finish(It ends in </think> always)":                     {Text: "It ends in </think> always"},
	"<think>hm</think>Action: Finish(Use <think> and </think> tags)": {Text: "Use <think> and </think> tags"},
	"Thought: more\nAction: Replan(look further)":                    {Replan: true, Text: "look further"},
	"Action: Replan()":        {Replan: true},
	`Action: Replan("a") (b)`: {Replan: true, Text: `"a") (b`},

	`Action: Finish("Hi,\n\"Ada\" :)")`:                   {Text: "Hi,\n\"Ada\" :)", Literal: `"Hi,\n\"Ada\" :)"`},
	"Action: Finish(\n answer = '''it's\n$5''' )\nBye :)": {Text: "it's\n$5", Literal: "'''it's\n$5'''"},
	`Action: Finish(text="C:\users")`:                     {Text: `C:\users`, Literal: `"C:\users"`},
	"Action: Finish(\"a)\nAction: Replan(b)\")":           {Text: "a)\nAction: Replan(b)", Literal: "\"a)\nAction: Replan(b)\""},
	`Action: Finish("2 \times 3\n\boxed{6}\\b")`:          {Text: "2 \\times 3\n\\boxed{6}\\b", Literal: `"2 \times 3\n\boxed{6}\\b"`},
	`Action: Finish("Emma", "Persuasion")`:                {Text: `"Emma", "Persuasion"`},
	`Action: Finish("a" + "b" is "ab")`:                   {Text: `"a" + "b" is "ab"`},
	`Action: Finish(answer=42)`:                           {Text: "42"},
	`Action: Finish(x="5")`:                               {Text: `x="5"`},
	`Action: Finish(result=5)`:                            {Text: "result=5"},
	`Action: Finish("Emma" or "Persuasion")`:              {Text: `"Emma" or "Persuasion"`},
	`Action: Finish('Tis done)`:                           {Text: "'Tis done"},
	`Action: Finish({"a": "b"})`:                          {Text: `{"a": "b"}`},

	"Action: Finish(7)\n\nNote: see step 2 (the sum).":     {Text: "7"},
	"Action: Finish(7) (rounded)":                          {Text: "7"},
	"Action: Finish(7) is my answer":                       {Text: "7"},
	"Action: Finish(Do:\n1) pack\n2) go (now))\n(Step 1.)": {Text: "Do:\n1) pack\n2) go (now)"},
	"Action: Finish(Hi :)\nBye)":                           {Text: "Hi :)\nBye"},
	"Action: Finish(7)<think>sure (I think)</think>":       {Text: "7"},
	"Action: Finish(<think>6 or 7?</think>7)":              {Text: "7"},
}

func TestVerdicts(t *testing.T) {
	for reply, want := range verdicts {
		got, defect := plan.ParseVerdict(reply, false)
		assert.Nil(t, defect, reply)
		assert.Equal(t, want, got, reply)
	}
}

func TestInvalidVerdicts(t *testing.T) {
	for reply, reason := range map[string]string{
		"":                                       "no_action",
		"The answer is 7.":                       "no_action",
		"Finish(7)":                              "no_action",
		"Action: search(7)":                      "no_action",
		"Transaction: finish(7)":                 "no_action",
		"<think>Action: Finish(7)":               "no_action",
		"Action: Finish(7)</think>(hm)":          "no_action",
		"Action: Finish(7":                       "malformed_action",
		"Action: Finish(Lyon (France) is larger": "malformed_action",
		"Action: Replan(a)\nAction: Finish(b)":   "malformed_action",
		"Action: Finish( )":                      "empty_answer",
		`Action: Finish("")`:                     "empty_answer",
		`Action: Finish(answer=" ")`:             "empty_answer",

		`Action: Finish(answer="7", confidence=0.9)`: "malformed_action",
		`Action: Finish("7",)`:                       "malformed_action",
		`Action: Finish("It is " + $1)`:              "malformed_action",
		`Action: Finish('a\n' + 'b')`:                "malformed_action",
		`Action: Finish(f"It is {total}")`:           "malformed_action",
		`Action: Finish("Hi,\nyour "Lamp" ships.")`:  "malformed_action",

		"Action: Finish(7)\nHope that helps :)":                              "malformed_action",
		"Action: Finish(7) Hope that helps :)":                               "malformed_action",
		"Action: Finish(7)\nNotes: 1) it is rounded":                         "malformed_action",
		"Action: Finish(sad :( )\nNote (a)":                                  "malformed_action",
		"Action: Finish(Glad :)\nSorry :( truly)":                            "malformed_action",
		"Action: Finish(a) pack (b) go":                                      "malformed_action",
		"Action: Finish(\"a\")\nAction: Finish(\"b\")":                       "malformed_action",
		"Action: Finish(Sent.)\n<tool_call>{\"name\": \"send\"}</tool_call>": "unnumbered_call",
	} {
		_, defect := plan.ParseVerdict(reply, false)
		if assert.NotNil(t, defect, reply) {
			assert.Equal(t, plait.CodeOutputInvalid, defect.Code)
			assert.Equal(t, reason, defect.Issues[0].ReasonCode, reply)
		}
	}
}

func TestLastRoundMustFinish(t *testing.T) {
	_, defect := plan.ParseVerdict("Action: Replan(more)", true)
	require.NotNil(t, defect)
	assert.Equal(t, plait.CodeReplanLimitExceeded, defect.Code)
	_, defect = plan.ParseVerdict("Action: Finish(7)", true)
	assert.Nil(t, defect)
}

func TestParseText(t *testing.T) {
	for reply, want := range map[string]string{
		" plain\n":                             "plain",
		"<think>a</think>\n<think>b</think> c": "c",
		"a\n</think>\nb </think> c":            "b </think> c",
		"<think>never closed":                  "",
		"Wrap it in <think> and </think>.":     "Wrap it in <think> and </think>.",
		"It ends in `</think>`.":               "It ends in `</think>`.",

		"<think>a <thought>b</thought> c</think>d":         "d",
		"<think>I open with <think>, so</think>d":          "d",
		"Sure.\n<tool_call>{\"name\":\"a\"}</tool_call>\n": "",
		"Sure.\n<think>\nhm\n</think>\nParis":              "Sure.\nParis",
		"Paris\n[THINK]or Lyon?[/THINK]":                   "Paris",
		"Like so:\n```\n<think>a</think>\n```":             "Like so:\n```\n<think>a</think>\n```",
		"<score>3</score>\n<reasoning>Short.</reasoning>":  "<score>3</score>\n<reasoning>Short.</reasoning>",
	} {
		got, defect := plan.ParseText(reply)
		assert.Equal(t, want, got, reply)
		assert.Equal(t, want == "", defect != nil, reply)
	}
}

func TestParseJSON(t *testing.T) {
	list := mustSchema(`{"type":"array","items":{"type":["string","integer"]}}`)
	for reply, want := range map[string]string{
		` [9007199254740993, "a </think> b"] `:            `[9007199254740993,"a </think> b"]`,
		"```json\n[\"a </think>\"]\n```":                  `["a </think>"]`,
		"Sure [1]:\n```\n[\"a\"]\n```\nMore [2, 3, 4]?":   `["a"]`,
		"<think>[\"draft\"]</think>[\"a\"]":               `["a"]`,
		`As [1] says, it's ["a]", "b"]. Enjoy!`:           `["a]","b"]`,
		"Here:\n[\"a\"]\n[A long source](https://a.test)": `["a"]`,

		"Sure!":                      "no_json",
		`{"items": ["a"], "more": [`: "no_json",
		`See [1]: ['a', 'b']`:        "no_json",
		`{"items": ["a"]}`:           "schema_mismatch",
		"[1]\n[2]":                   "several_values",
		strings.Repeat("[", 65) + strings.Repeat("]", 65): "too_deep",
	} {
		got, defect := plan.ParseJSON(reply, list)
		if defect != nil {
			assert.Equal(t, plait.CodeOutputInvalid, defect.Code)
			got = []byte(defect.Issues[0].ReasonCode)
		}
		assert.Equal(t, want, string(got), reply)
	}
	_, defect := plan.ParseJSON("[true]", list)
	require.NotNil(t, defect)
	assert.Contains(t, defect.Message, "/0: must be integer or string, not boolean")
	assert.Contains(t, defect.Message, "(string | integer)[]")
}
