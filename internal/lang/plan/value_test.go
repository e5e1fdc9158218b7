package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/lang/plan"
)

func wrapping(inner string) plan.Scope {
	return plan.Scope{Results: map[int]*plan.Value{1: plan.NewWrapped(json.RawMessage(`{"result":`+inner+`}`), "result", nil)}}
}

// calls gives the arguments of each element that runs.
func calls(t *testing.T, call string, scope plan.Scope) string {
	compiled, tool := compile(t, call)
	_, keep, err := compiled.Select(scope)
	require.NoError(t, err, call)
	var all []string
	for _, index := range keep {
		arguments, err := compiled.Arguments(scope, index, tool)
		require.NoError(t, err, call)
		all = append(all, string(arguments))
	}
	return strings.Join(all, " ")
}

func TestAWrapperStandsForItsField(t *testing.T) {
	for _, c := range []struct{ inner, call, want string }{
		{`"a"`, `send($1)`, `{"text":"a"}`},
		{`"a"`, `echo([$1, $1.result, "${1}.result", "${1}.txt", "to ${1}"])`, `{"value":["a","a","a","a.txt","to a"]}`},
		{`"{\"b\":  0.10}"`, `send($1)`, `{"text":"{\"b\":  0.10}"}`},
		{`"{\"b\": 1}"`, `store($1, [$1.b, $1.result.b])`, `{"doc":{"b":1},"tags":["1","1"]}`},
		{`{"result":1}`, `echo([$1.result, $1.result.result])`, `{"value":[{"result":1},1]}`},
		{`"a"`, `store($1)`, `{"doc":{"result":"a"}}`},
		{`7`, `search("a", $1) if $1 > 6 and $1 in [7]`, `{"limit":7,"query":"a"}`},
		{`null`, `search("a", $1) if $1 == null`, `{"query":"a"}`},
		{`false`, `open() if $1`, ``},
		{`[]`, `open() if $1`, ``},
		{`["a","b"]`, `send("${item}${1[0]}") for $item in $1`, `{"text":"aa"} {"text":"ba"}`},
		{`["a"]`, `send($item) for $item in $1.result`, `{"text":"a"}`},
		{`"a"`, `echo([$item, $item.result]) for $item in [$1]`, `{"value":["a","a"]}`},
	} {
		assert.Equal(t, c.want, calls(t, c.call, wrapping(c.inner)), c.call)
	}
}

func TestALoopsResultsKeepTheirWrappers(t *testing.T) {
	list := json.RawMessage(`[{"result":"a"},null,{"result":"real"},{"result":null}]`)
	scope := plan.Scope{Results: map[int]*plan.Value{1: plan.NewWrapped(list, "", map[int]string{0: "result", 3: "result"})}}
	for call, want := range map[string]string{
		`echo($1)`:                                             `{"value":["a",null,{"result":"real"},null]}`,
		`echo([$1[0], $1[0].result])`:                          `{"value":["a","a"]}`,
		`open() if "a" in $1`:                                  `{}`,
		`echo($item) for $item in $1`:                          `{"value":"a"} {"value":{"result":"real"}}`,
		`store($item) for $item in $1`:                         `{"doc":{"result":"a"}} {"doc":{"result":"real"}}`,
		`echo($index) for $item in $1 if $item.result == null`: `{"value":3}`,
	} {
		assert.Equal(t, want, calls(t, call, scope), call)
	}
}

func TestAnAnswerKeepsTheWrapperThatItsSchemaNames(t *testing.T) {
	compiled, _ := compile(t, "finish($1)")
	for output, want := range map[string]string{``: `7`, `{"type":"string"}`: `7`, `{"properties":{"result":{}}}`: `{"result":7}`} {
		scope := wrapping("7")
		scope.Output = mustSchema(output)
		got, err := compiled.Answer(scope)
		require.NoError(t, err)
		assert.Equal(t, want, string(got), output)
	}
}

func TestDeepTextIsNotMadeIntoArguments(t *testing.T) {
	scope := results(`"{\"a\":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + `}"`)
	assert.Contains(t, calls(t, "send($1)", scope), "[[]]")
	compiled, tool := compile(t, "store($1)")
	_, err := compiled.Arguments(scope, 0, tool)
	assert.ErrorContains(t, err, "nests more than 1000 deep")
}
