package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/lang/plan"
)

func sample() plan.Scope {
	return results(
		`{"n": 7, "tags": ["x", "$1"], "odd key": {"a-b": null}, "big": 9007199254740993, "body": "{\"ok\": true}"}`,
		`"report"`,
		"\"```json\\n[\\\"10\\\", null, \\\"9\\\", \\\"x\\\"]\\n```\"",
		`"false"`,
	)
}

func TestValues(t *testing.T) {
	for argument, want := range map[string]string{
		`[True, None, -1.5e3, 9007199254740993, +.5, 2., 1_000]`: `[true,null,-1.5e3,9007199254740993,0.5,2.0,1000]`,
		`[(1, 2), (1,), (1), ()]`:                                `[[1,2],[1],1,[]]`,
		`"f(a, b) # not a comment"`:                              `"f(a, b) # not a comment"`,
		`'it\'s \u00e9\ud83d\ude00\x41 \d+'`:                     `"it's é😀A \\d+"`,
		`r"\n\$1"`:                                               `"\\n\\$1"`,
		"\"\"\"a \"b\"\r\n2. send(\"c\")\n\"\"\"":                `"a \"b\"\n2. send(\"c\")\n"`,

		`$1.n`:                   `7`,
		`"$1.n"`:                 `7`,
		`"${1}.n"`:               `7`,
		`"${1.tags[0]}"`:         `"x"`,
		`{"deep": [${1}.big]}`:   `{"deep":[9007199254740993]}`,
		`$1.tags[-1]`:            `"$1"`,
		`$1.tags.0`:              `"x"`,
		`$1["odd key"].a-b`:      `null`,
		`"${1["odd key"]}!"`:     `"{\"a-b\":null}!"`,
		`"${1['odd key']}"`:      `{"a-b":null}`,
		`$1.body.ok`:             `true`,
		`$3[0]`:                  `"10"`,
		`$input.city`:            `"Lyon"`,
		`"${2}.txt"`:             `"report.txt"`,
		`"see $2.txt"`:           `"see report.txt"`,
		`"${1.n}, ${1.tags[1]}"`: `"7, $1"`,

		`"$1.50, $1,000, $2k, $2 million, $15, \$1, \${1}"`: `"$1.50, $1,000, $2k, $2 million, $15, $1, ${1}"`,
		`"$HOME ${PATH} $item $items $"`:                    `"$HOME ${PATH} $item $items $"`,
		`"$15"`:                                             `"$15"`,
		`"C:\\${2}"`:                                        `"C:\\report"`,
	} {
		compiled, tool := compile(t, "echo(value="+argument+")")
		got, err := compiled.Arguments(sample(), 0, tool)
		require.NoError(t, err, argument)
		assert.Equal(t, `{"value":`+want+`}`, string(got), argument)
	}
}

func TestArguments(t *testing.T) {
	for call, want := range map[string]string{
		`search($1.n, $3[0])`:        `{"limit":10,"query":"7"}`,
		`search($1.tags, "${1.n}0")`: `{"limit":70,"query":"[\"x\",\"$1\"]"}`,
		`store($1.body, [$1.big])`:   `{"doc":{"ok":true},"tags":["9007199254740993"]}`,

		`search("a", limit=None)`: `{"query":"a"}`,
		`search("a", $3[1])`:      `{"query":"a"}`,

		`search("a", $2)`:     "the argument limit must be integer, not string; the tool is search(query: string, limit?: integer)",
		`search($3[1])`:       "the argument query must be string, not null; the tool is search(query: string, limit?: integer)",
		`search($1.url)`:      `$1 has no field "url"; it has: big, body, n, odd key, tags`,
		`search("${1}.url")`:  `$1 has no field "url"; it has: big, body, n, odd key, tags`,
		`search("$2.url")`:    `$2 has no field "url"; it is the text "report"`,
		`search($1.tags[2])`:  "$1.tags has no item 2; it is a list of 2",
		`search($1.tags.url)`: `$1.tags has no field "url"; it is a list of 2, so pick one with [0] or go through them with for`,
		`search($3[$1.tags])`: "an index must be a number or text, but $1.tags is a list of 2",
	} {
		compiled, tool := compile(t, call)
		got, err := compiled.Arguments(sample(), 0, tool)
		if err != nil {
			got = []byte(err.Error())
		}
		assert.Equal(t, want, string(got), call)
	}
}

func TestConditions(t *testing.T) {
	for want, conditions := range map[int][]string{
		1: {
			`$1`, `$1.n == 7.0`, `$1.n == "7"`, `$1.n >= 7 and $1.n <= 7`, `$3[0] > $3[2]`, `"a" < "b"`, `-2 < -1.5`, `1e400 > 9e399`,
			`$1.big > 9007199254740992`, `$1.gone == null`, `$1.gone.deeper is None`, `$1.n is not None`, `not $1.gone`,
			`"x" in $1.tags`, `9 in $3`, `"n" in $1`, `"port" in $2`, `$2 not in ("a", "b")`, `$4 == false`,
			`$1.body == {"ok": True}`, `[1] in [[1.0]]`, `true or false and false`, `true || $1.gone > 1`, `!($1.n) && 1 or ($1.n) > 1`,
		},
		0: {
			`$4`, `$1.gone`, `$2.gone`, `0.0`, `""`, `[]`, `{}`, `$1.gone != null`, `"7.0" == "7"`, `1 == true`, `"1" in $3`,
			`(true or false) and false`, `not $1.n == 7`, `$1.gone and $1.gone > 1`, `0.05 > 0.5`,
		},
	} {
		for _, condition := range conditions {
			compiled, _ := compile(t, "open() if "+condition)
			length, keep, err := compiled.Select(sample())
			require.NoError(t, err, condition)
			assert.Equal(t, 1, length)
			assert.Len(t, keep, want, condition)
		}
	}
}

func TestSelectErrors(t *testing.T) {
	for clause, want := range map[string]string{
		`if $1.gone == 1`:              `$1 has no field "gone"`,
		`if $2 > 1`:                    `cannot tell whether $2 > 1: the left is the text "report", and the right is 1`,
		`if 1 in $1.n`:                 "the right is 7",
		`for $item in $1`:              "for needs a list, but $1 is an object with the fields big, body",
		`for $item in $3 if $item > 0`: "element 3: cannot tell",
		`for $item in [1, $1.gone]`:    `element 1: $1 has no field "gone"`,
	} {
		compiled, _ := compile(t, "open() "+clause)
		_, _, err := compiled.Select(sample())
		assert.ErrorContains(t, err, want)
	}
	compiled, _ := compile(t, "open() if $2.ok")
	_, _, err := compiled.Select(results("1"))
	assert.EqualError(t, err, "step 2 has no result")
	_, _, err = compiled.Select(results("1", "{"))
	assert.ErrorContains(t, err, "not JSON")
}

func TestLoops(t *testing.T) {
	scope := results(`["a", "bad", "skip", "b"]`, `["A", null, null, "B"]`, `[{"url": "u", "score": 0.9}, {"url": "v", "score": "0.1"}]`, "[]")
	for call, want := range map[string][]string{
		`search($item) for $item in $1 if $item != "skip"`:       {"a", "bad", "", "b"},
		`search("${1[$index]}=${item}") for $item in $2`:         {"a=A", "", "", "b=B"},
		`search("${1}[$index]") for $item in $2`:                 {"a", "", "", "b"},
		`search("$index: $item") for $item in $1 if $2[$index]`:  {"0: a", "", "", "3: b"},
		`search($item.url) for $item in $3 if $item.score > 0.5`: {"u", ""},
		`search("${item}.md") for $item in [1, None, $1[0]]`:     {"1.md", "", "a.md"},
		`search($item) for $item in $4`:                          {},
	} {
		compiled, tool := compile(t, call)
		length, keep, err := compiled.Select(scope)
		require.NoError(t, err, call)
		got := make([]string, length)
		for _, index := range keep {
			raw, err := compiled.Arguments(scope, index, tool)
			require.NoError(t, err, call)
			var arguments struct{ Query string }
			require.NoError(t, json.Unmarshal(raw, &arguments))
			got[index] = arguments.Query
		}
		assert.Equal(t, want, got, call)
		_, err = compiled.Arguments(scope, length, tool)
		assert.ErrorContains(t, err, "has no element")
	}
}

func TestAnswer(t *testing.T) {
	for call, want := range map[string]string{
		`finish("found ${2}")`: `"found report"`,
		`finish({"n": $1.n})`:  `{"n":7}`,
		`join()`:               `""`,
		`join("${1.n}")`:       `"7"`,
	} {
		compiled, _ := compile(t, call)
		got, err := compiled.Answer(sample())
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}

func TestOversizedArgumentsAreRefused(t *testing.T) {
	scope := results(`"` + strings.Repeat("x", 1<<20) + `"`)
	times := 2*plait.MaxResultBytes>>20 + 1
	for _, argument := range []string{`"` + strings.Repeat("${1}", 100*times) + `"`, "[" + strings.Repeat("$1,", times) + "]"} {
		compiled, tool := compile(t, "echo("+argument+")")
		_, err := compiled.Arguments(scope, 0, tool)
		assert.ErrorIs(t, err, plan.ErrTooLarge)
	}
}

func TestTasksShareValuesAndSources(t *testing.T) {
	compiled, tool := compile(t, `search("${item} ${1.tags[0]} ${input.city}") for $item in $3`)
	values := sample()
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			scope := plan.Scope{Results: values.Results, Input: fmt.Sprintf(`{"city": %d}`, i)}
			got, err := compiled.Arguments(scope, 0, tool)
			assert.NoError(t, err)
			assert.JSONEq(t, fmt.Sprintf(`{"query": "10 x %d"}`, i), string(got))
		})
	}
	group.Wait()
}

func TestCompileRefusesOtherText(t *testing.T) {
	for _, source := range []string{"", "search()", "1. search(", `1. search("a")`, "1. search(query=$item)"} {
		_, err := plan.Compile(source)
		assert.Error(t, err, source)
	}
}

func TestCheck(t *testing.T) {
	got, err := tools["search"].Check(json.RawMessage(`{"query": "<$1>", "limit": 2}`))
	require.NoError(t, err)
	assert.Equal(t, `{"limit":2,"query":"<$1>"}`, string(got))

	got, err = tools["search"].Check(json.RawMessage(`{"query": "a", "limit": null}`))
	require.NoError(t, err)
	assert.Equal(t, `{"query":"a"}`, string(got))

	for arguments, want := range map[string]string{
		`{`:                      "not JSON",
		`["a"]`:                  "must be a JSON object",
		`{"qurey": "a"}`:         `did you mean "query"?`,
		`{"query": 1}`:           "query must be string",
		strings.Repeat("[", 100): "nests",
	} {
		_, err := tools["search"].Check(json.RawMessage(arguments))
		assert.ErrorContains(t, err, want)
	}
}
