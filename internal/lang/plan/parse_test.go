package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/lang/plan"
)

// spellings are model-written ways to say one plan.
var spellings = map[string]string{
	"plain":              "1. search(\"a\")\nThought: next\n2. search($1)\n3. join()<END_OF_PLAN>",
	"fenced":             "Here is my plan:\n```python\n1. search(\"a\")\n2. search($1)\n3. join()\n```\nGood luck!",
	"bold, CRLF":         "\uFEFF**1.** search('a')\r\n**2.** search(query=${1})\r\n",
	"bold calls":         "- **1. search(\"a\")**\n* 2. `search($1)`\n> 3. **join**()",
	"labels":             "Plan: 1. search(\"a\");\n### Step 2: search (\"$1\").\nAction: Join()",
	"lines and comments": "1) search(\n  query=\"a\", # it's (a)\n\n)  // look it up\n# 2. send(\"no\")\n(2) search({\"query\": \"${1}\"})",
	"colons":             "1. search(query: \"a\")\n2. search({query: $1,})\n3. join($1, $2) after $2",
	"reasoning":          "<think>\n1. send(\"draft\n</think>\n1. search(\"a\")\n2. search($1)",
	"closing tag only":   "1. send(\"draft\")\n2. join()\nDone.</think>1. search(\"a\")\n2. search($1)",
	"broken draft":       "1. send(draft\n1. serach(\n</think>\n1. search(\"a\")\n2. search($1)",
	"open quote":         "1. send(\"draft)\n</think>\n1. search(\"a\")\n2. search($1)",
	"reasoning between":  "1. search(\"a\")\n<thinking>2. send(\"no\")</thinking>\n2. search($1)",
	"tag talked about":   "I end with <END_OF_PLAN>.\n1. search(\"a\")\nThought: drop the `</think>` tag\n2. search($1)",
	"steps after join":   "1. search(\"a\")\n2. search($1)\n3. join()\n4. send(\"a </think> b\")\nsend(oops\n5. join()",
	"steps after marker": "1. search(\"a\")\n2. search($1)\n<END_OF_PLAN>\n3. send(\"late\")",
	"numbered prose": "1. First I will search (twice)\n2. Then call search(\"b\") on it\n3. search (again) if needed\n" +
		"4. Paris (France) is big\n\n1. search(\"a\")\nIf $1 is empty, we'll see.\n`search(x)` takes text.\n2. search($1)\njoin() ends it",
}

func TestOnePlanInManySpellings(t *testing.T) {
	for name, text := range spellings {
		t.Run(name, func(t *testing.T) {
			p := mustParse(t, text, env())
			require.Len(t, p.Steps, 2)
			assert.Equal(t, `1. search(query="a")`, p.Steps[0].Source)
			assert.Equal(t, `2. search(query=${1})`, p.Steps[1].Source)
			assert.Equal(t, plan.End{ID: 3, Source: "3. join()"}, p.End)
		})
	}
}

func TestStepFields(t *testing.T) {
	p := mustParse(t, `
		7. store({"a": $1.x, "b": "at ${2} for \$5"}, tags=[$item, $input]) after $5 if $4.ok for $item in $3.tags
		9. finish("${7} $input")`, env(1, 2, 3, 4, 5))
	assert.Equal(t, plan.Plan{
		Steps: []plan.Step{{
			ID: 7, Tool: "store",
			Source:    `7. store(doc={"a": ${1.x}, "b": "at ${2} for \$5"}, tags=[${item}, ${input}]) for $item in ${3.tags} if ${4.ok} after ${5}`,
			Arguments: json.RawMessage(`{"doc":{"a":"$1.x","b":"at ${2} for $5"},"tags":["$item","$input"]}`),
			Deps:      []int{1, 2, 3, 4, 5}, Uses: []int{1, 2, 3, 4}, Whole: []int{2},
			UsesInput: true, Loop: true, Guard: true,
		}},
		End:     plan.End{ID: 9, Finish: true, Source: `9. finish("${7} ${input}")`, Uses: []int{7}, UsesInput: true},
		Text:    `7. store({"a": $1.x, "b": "at ${2} for \$5"}, tags=[$item, $input]) for $item in $3.tags if $4.ok after $5` + "\n",
		EndText: `9. finish("${7} ${input}")` + "\n",
	}, p)
}

func TestAgain(t *testing.T) {
	for call, want := range map[string]string{
		`send("a") again`:                       `send("a") again`,
		`send ("a") again`:                      `send("a") again`,
		`send("a") after $1, again # meant`:     `send("a") again after $1`,
		`send($item) for $item in $1 again`:     `send($item) again for $item in $1`,
		`send ($1) again if $1 == "again"`:      `send($1) again if $1 == "again"`,
		`send("a") if $1 again`:                 `send("a") again if $1`,
		`send("again") # again`:                 `send("again")`,
		`open(again=true)`:                      `open(again=true)`,
		"send(\"a\")\nagain, that is the plan.": `send("a")`,
	} {
		p := mustParse(t, "2. "+call, env(1))
		assert.Equal(t, "2. "+want+"\n", p.Text)
		assert.Equal(t, strings.Contains(want, ") again"), p.Steps[0].Again, call)
		_, err := plan.Compile(p.Steps[0].Source)
		assert.NoError(t, err, call)
	}
}

func TestWhole(t *testing.T) {
	for call, want := range map[string][]int{
		`send($1)`:                             {1},
		`send("see ${2} and ${1.a}")`:          {2},
		`send("${1}.a")`:                       nil,
		`send($1[$2]) if $2`:                   nil,
		`send($item) for $item in $1`:          nil,
		`send($item) for $item in [$1, $2[0]]`: {1},
	} {
		assert.Equal(t, want, mustParse(t, "3. "+call, env(1, 2)).Steps[0].Whole, call)
	}
}

func TestEnds(t *testing.T) {
	for text, want := range map[string]plan.End{
		"join()":                     {ID: 3, Source: "3. join()"},
		"3. join()":                  {ID: 3, Source: "3. join()"},
		"7. open()":                  {ID: 8, Source: "8. join()"},
		`4. join(note="check ${2}")`: {ID: 4, Note: "check ${2}", Source: `4. join("check ${2}")`, Uses: []int{2}},
	} {
		assert.Equal(t, want, mustParse(t, text, env(1, 2)).End, text)
	}
}

func TestArgumentBinding(t *testing.T) {
	for call, want := range map[string]string{
		`search("a", 3)`:                  `search(query="a", limit=3)`,
		`search(limit=3, query="a")`:      `search(query="a", limit=3)`,
		`search({"query": "a"})`:          `search(query="a")`,
		`store({"doc": 1})`:               `store(doc={"doc": 1})`,
		`echo({"value": 1})`:              `echo(value=1)`,
		`echo({"a": 1})`:                  `echo(value={"a": 1})`,
		`echo({})`:                        `echo(value={})`,
		`open({"a b": 1}) `:               `open("a b"=1)`,
		`open(dry-run=True, for=1, in=2)`: `open("dry-run"=true, for=1, in=2)`,
		`crm.get-user()`:                  `crm.get-user()`,
		`3d_view({})`:                     `3d_view()`,
	} {
		assert.Equal(t, "1. "+want, mustParse(t, numbered(call), env()).Steps[0].Source)
	}
}

func TestTextKeepsCallsAsWritten(t *testing.T) {
	text := numbered(`search("x")`, `search($1.a[-1], limit=2) if not ($1.a or $1.b) and $1["c d"] not in [1, "\$"]`, "join()")
	p := mustParse(t, text, env())
	assert.Equal(t, text, p.Text+p.EndText)
}

func TestStepsComeAsTheirLinesEnd(t *testing.T) {
	s := plan.NewStream(env())
	for _, c := range []struct {
		chunk   string
		restart bool
		sources []string
	}{
		{`1. search("a")`, false, nil},
		{"\n2. search(\n", false, []string{`1. search(query="a")`}},
		{"'</think><END_OF_PLAN>')\n", false, []string{`2. search(query="</think><END_OF_PLAN>")`}},
		{"3. serach()\n4. open()\n", false, nil},
		{"</think>\n1. open()\n2. join()\n3. open()\n", true, []string{"1. open()"}},
	} {
		progress := s.Write(c.chunk)
		var sources []string
		for _, step := range progress.Steps {
			sources = append(sources, step.Source)
		}
		assert.Equal(t, c.sources, sources, c.chunk)
		assert.Equal(t, c.restart, progress.Restart, c.chunk)
	}
	p, defect := s.Close()
	require.Nil(t, defect)
	assert.Equal(t, "1. open()\n", p.Text)
	assert.False(t, s.Restarted(), "Write has reported that restart")
}

func TestNestingUpToTheLimit(t *testing.T) {
	deepest := strings.Repeat("[", 64) + strings.Repeat("]", 64)
	assert.JSONEq(t, `{"value":`+deepest+`}`, string(mustParse(t, "1. echo("+deepest+")", env()).Steps[0].Arguments))
}

func TestAFixedPlanMayHaveAnyLineEnds(t *testing.T) {
	fixed := env()
	fixed.Fixed = true
	for _, end := range []string{"\n", "\r\n", "\r"} {
		text := strings.Join([]string{"# Greet", `1. search("a")`, "2. send($1)"}, end)
		assert.Len(t, mustParse(t, text, fixed).Steps, 2, "%q", end)
	}
}
