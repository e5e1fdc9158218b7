package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/lang/plan"
)

const first = "1. search(\"a\")\n"

var invalid = []struct{ text, reason, says string }{
	{"", "no_step", "has no step"},
	{"I cannot help.", "no_step", "1. join()"},
	{"<END_OF_PLAN>\n" + first, "no_step", "has no step"},
	{first + "<think>2. send(\"x\")", "unclosed_reasoning", "</think>"},

	{`1. serach("a")`, "unknown_tool", `did you mean "search"?`},
	{`1. lookup ("a")`, "unknown_tool", "use one of: 3d_view, crm.get-user"},
	{first + first, "repeated_id", "number this one 2"},
	{"2. open()\n1. open()", "bad_id", "must rise"},
	{"0. open()", "bad_id", "number this one 1"},
	{"99999999999999999999. open()", "bad_id", "too large"},

	{`1. search("a"`, "malformed_step", "line 1, column 14: expected `,` or `)`, but the step ends here"},
	{"1. search(\"a\"\n2. search($1)", "malformed_step", "line 1, column 14"},
	{`1. search("a)`, "malformed_step", "never closed"},
	{"1. search(\"a)\n2. search(\"b\")", "malformed_step", "runs past its line"},
	{`1. search("say "hi"")`, "malformed_step", `as \"`},
	{`1. search("a </think> b" oops)` + "\n2. join()", "malformed_step", "oops"},
	{`1. search("a") only when it's needed` + "\n2. open()", "malformed_step", "`only`"},
	{`1. search("a") 2. join()`, "malformed_step", "the end of the line"},
	{`1. search(“a”)`, "malformed_step", "straight quotes"},
	{`1. search(cats)`, "malformed_step", "put text in quotes"},
	{`1. search(echo("a"))`, "malformed_step", "calls do not nest"},
	{`1. search(f"{x}")`, "malformed_step", "f-strings"},
	{`1. search("a" + "b")`, "malformed_step", "joins text"},
	{`1. search("C:\users")`, "malformed_step", "column 14: this escape"},
	{`1. search("\ud800")`, "malformed_step", "escape"},
	{`1. echo(0x1F)`, "malformed_step", "not a decimal number"},
	{`1. echo({"a": 1, "a": 2})`, "malformed_step", "given twice"},
	{first + `2. echo($1.50)`, "malformed_step", "not a reference"},
	{first + `2. open(x={"${1}": 2})`, "malformed_step", "cannot hold a reference"},
	{first + `2. search($-x)`, "malformed_step", "not a reference"},
	{first + `2. open() for x in $1`, "malformed_step", "as $x"},
	{first + `2. open() for $item in "abc"`, "malformed_step", "a reference or a list"},
	{first + `2. open() if $1 = 2`, "malformed_step", "=="},
	{first + `2. open() if 1 < $1 < 3`, "malformed_step", "`<`"},
	{first + `2. open() if !$1 == 2`, "malformed_step", "unclear"},
	{first + `2. open() if $1 if $1`, "malformed_step", "only one if"},
	{first + `2. open() after $1.a`, "malformed_step", "a step such as $2"},
	{`1. search "a"`, "malformed_step", "with the parentheses"},
	{first + "2. join", "malformed_step", "with the parentheses"},
	{first + "2. Call send(\"x\")\n3. join()", "malformed_step", "looks like step 2"},
	{first + `2. {"tool": "send", "args": {"text": "b"}}` + "\n3. join()", "malformed_step", "looks like step 2"},
	{first + `2. "send"("b")`, "malformed_step", "looks like step 2"},
	{first + `2. <send text="b"/>`, "malformed_step", "looks like step 2"},
	{first + `2. sned $1`, "malformed_step", "looks like step 2"},
	{first + "2. send the mail", "malformed_step", "looks like step 2"},
	{"Here it is: 1. search(\"a\")\n2. join()", "malformed_step", "looks like step 1"},

	{first + `send("x")`, "unnumbered_call", "N. send(arguments)"},
	{first + "- `send($item)` for $item in $1", "unnumbered_call", "numbered step"},
	{first + "2. mail = send(\n\"x\")", "unnumbered_call", "nothing before it"},
	{first + `1.1 send("x")`, "unnumbered_call", "numbered step"},
	{first + "  for $item in [1]", "detached_clause", "on the line of its step"},
	{first + "2. send(\"x\")\n  if not $1.ok", "detached_clause", "line 3"},
	{first + "2. send(\"x\")\nagain", "detached_clause", "line 3"},
	{first + "2. send(\"x\")\nafter $1", "detached_clause", "line 3"},
	{first + "2. send(\"x\") if $1.a\n  and $1.b", "detached_clause", "line 3"},
	{first + `2. if $1.ok: send("x")`, "detached_clause", "line 2"},

	{"1. search($2)\n2. search(\"a\")", "unknown_reference", "$2 is not an earlier step"},
	{`1. search("see ${1}")`, "unknown_reference", "column 16"},
	{`1. open() after $4`, "unknown_reference", "$4"},
	{`1. search("$item")`, "unknown_reference", "only in a loop"},
	{first + `2. open() for $item in $1[$index]`, "unknown_reference", "only in a loop"},
	{first + `2. search("${1 + 2}")`, "malformed_reference", "${N.field}"},
	{first + `2. send("awk '{print $1}'")`, "ambiguous_reference", `write ${1} for the result of step 1, or \$1 for the text`},

	{`1. search()`, "schema_mismatch", `lacks the required "query"; the tool is search(query: string, limit?: integer)`},
	{first + `2. search($1, limit=101)`, "schema_mismatch", "column 21: the argument limit must be at most 100"},
	{first + `2. store($1, [$1, 2])`, "schema_mismatch", "tags/1 must be string"},
	{`1. search("a", limt=1)`, "unknown_argument", `did you mean "limit"?`},
	{`1. search("a", 1, 2)`, "bad_arguments", "too many"},
	{`1. search(limit=1, "a")`, "bad_arguments", "follows a named one"},
	{`1. search("a", query="b")`, "bad_arguments", "given twice"},

	{"1. echo(" + strings.Repeat("[", 65) + strings.Repeat("]", 65) + ")", "too_deep", "more than 64"},
	{"1. open() if " + strings.Repeat("not ", 65) + "true", "too_deep", "more than 64"},
	{`1. finish()`, "bad_end", "one value"},
	{`1. join(1)`, "bad_end", "one note"},
	{`1. join() if true`, "bad_end", "no for or if"},
	{"- join()\n2. open()", "bad_end", "steps follow it"},
}

func TestDefects(t *testing.T) {
	for _, c := range invalid {
		_, defect := plan.Parse(c.text, env())
		if assert.NotNil(t, defect, c.text) && assert.Len(t, defect.Issues, 1, defect.Message) {
			assert.Equal(t, plait.CodePlanInvalid, defect.Code, c.text)
			assert.Equal(t, c.reason, defect.Issues[0].ReasonCode, c.text)
			assert.Contains(t, defect.Message, c.says)
		}
	}
}

func TestDefectNamesSeveralPlacesAndIssuesQuoteNothing(t *testing.T) {
	_, defect := plan.Parse("Thought: go\n1. serach(\"é\")\n2. search(\"é\x1b\", $1, $9)", env())
	require.NotNil(t, defect)
	assert.Equal(t, `line 2, column 4: there is no tool "serach"; did you mean "search"?
    1. serach("é")
line 3, column 21: $9 is not an earlier step; a step can use only the steps above it, and \$ in a string is a dollar sign
    2. search("é\u001b", $1, $9)
line 3, column 21: too many arguments without a name; the tool is search(query: string, limit?: integer)
    2. search("é\u001b", $1, $9)`, defect.Error())
	assert.Equal(t, plait.ValidationIssue{Category: "tool", Location: "line 2, column 4", ReasonCode: "unknown_tool"}, defect.Issues[0])
}

func TestDefectsAreBounded(t *testing.T) {
	_, defect := plan.Parse(strings.Repeat(`1. search("`+strings.Repeat("x", 5000)+`", oops)`+"\n", 20), env())
	require.NotNil(t, defect)
	assert.Len(t, defect.Issues, 8)
	assert.Less(t, len(defect.Message), 4000)
	assert.Contains(t, defect.Message, `xxx", oops)`)
}

func TestEnvDecides(t *testing.T) {
	limit := func(e *plan.Env) { e.MaxTasks = 2 }
	for _, c := range []struct {
		text   string
		change func(*plan.Env)
		code   plait.Code
	}{
		{numbered("open()", "open()", "open() for $item in $1"), limit, ""},
		{numbered("open()", "open()", "open()"), limit, plait.CodeTaskLimitExceeded},
		{numbered("open() for $item in [1, 2, 3]"), limit, plait.CodeTaskLimitExceeded},
		{numbered(`finish("x")`), func(e *plan.Env) { e.AllowFinish = false }, plait.CodePlanInvalid},
		{"2. open()", func(e *plan.Env) { e.Earlier = []int{1, 3} }, plait.CodePlanInvalid},
		{"4. echo($2)", func(e *plan.Env) { e.Earlier = []int{1, 3} }, plait.CodePlanInvalid},
		{first + `2. search("under $1 each")`, func(e *plan.Env) { e.Input = "toys under $1." }, plait.CodePlanInvalid},
		{first + `2. search("under $1 each")`, func(e *plan.Env) { e.Input = "toys at $1.50 or $10" }, ""},
		{first + `2. send("$1")`, func(e *plan.Env) { e.Input = "$1" }, ""},
	} {
		e := env()
		c.change(&e)
		var code plait.Code
		if _, defect := plan.Parse(c.text, e); defect != nil {
			code = defect.Code
		}
		assert.Equal(t, c.code, code, c.text)
	}
}
