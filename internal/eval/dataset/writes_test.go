package dataset

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWritesInEveryForm(t *testing.T) {
	const rows = `{"question": "a", "writes": [{"tool": "refund", "arguments": {"id": 7}}, {"tool_name": "close", "step": "task-2"}]}%s
{"question": "b", "Writes": "[]"}%[1]s
{"question": "c", "answer": "yes", "writes": null}`
	for name, source := range map[string]string{
		"a.jsonl": fmt.Sprintf(rows, ""),
		"a.json":  "[" + fmt.Sprintf(rows, ",") + "]",
		"a.csv":   "Question,Expected writes,Answer\n" + `a,"[{""tool"": ""refund"", ""arguments"": {""id"": 7}}, {""tool"": ""close""}]"` + "\nb,[],\nc,,yes\n",
		"a.tsv":   "question\tanswer\twrites\n" + "a\t\t" + `[{"tool": "refund", "arguments": {"id": 7}}, {"tool": "close"}]` + "\nb\t\t[]\nc\tyes\n",
	} {
		set, err := Parse(name, []byte(source), Options{})
		require.NoError(t, err, name)
		require.Empty(t, set.Bad, name)
		assert.Equal(t, "[refund(id=7) close()]", fmt.Sprint(set.Rows[0].Writes), name)
		assert.True(t, set.Rows[1].Writes != nil && len(set.Rows[1].Writes) == 0, "%s: an empty list wants none", name)
		assert.Nil(t, set.Rows[2].Writes, name)
	}
	for name, source := range map[string]string{"only.csv": "question,writes\na,[]\n", "only.json": `{"question": "a", "writes": [{"tool": "t"}]}`} {
		assert.Equal(t, []string{"a="}, pairs(t, name, source, Options{}))
	}
	assert.Equal(t, []string{"a="}, pairs(t, "named.csv", "question,calls\na,[]\n", Options{Writes: "calls"}))
}

func TestMalformedWritesAreRefusedWithTheirLine(t *testing.T) {
	for cell, want := range map[string]string{
		`{"tool": "refund"}`:                       "not a list of calls",
		`"[{'tool': 'refund'}]"`:                   "this is not JSON",
		`"[] []"`:                                  "not a list of calls",
		`["refund"]`:                               "write 1 is not an object",
		`[{"tool": "a"}, {"arguments": {}}]`:       "write 2 names no tool",
		`[{"tool": "refund", "args": {"id": 7}}]`:  `has the key "args"`,
		`[{"tool": "refund", "arguments": [7]}]`:   "not an object",
		`[{"tool": "refund", "tool": "transfer"}]`: `has the key "tool"`,
		`null`: "has no expected answer",
	} {
		set, err := Parse("a.jsonl", []byte(`{"question": "a", "writes": []}`+"\n"+`{"question": "b", "writes": `+cell+"}\n"), Options{})
		require.NoError(t, err, cell)
		require.Len(t, set.Bad, 1, cell)
		assert.Regexp(t, "^a.jsonl:2: .*"+want, set.Bad[0].Error())
	}
	set, err := Parse("a.csv", []byte("question,answer,wirtes\na,b,[]\n"), Options{})
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(set.Notes), `"wirtes" is not checked`)
}
