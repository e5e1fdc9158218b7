package grammar_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/lang/grammar"
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/lang/schema"
)

const order = `{"type": "object", "required": ["id", "lines"], "properties": {
	"id": {"type": "integer"}, "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
	"tier": {"enum": ["gold", "a \"$1\" deal", 3]}, "dry run": {"type": "boolean"},
	"lines": {"type": "array", "items": {"$ref": "#/$defs/line"}}},
	"$defs": {"line": {"type": "object", "required": ["kg"], "properties": {"kg": {"type": "number"}, "part": {"$ref": "#/$defs/line"}}}}}`

func compile(t *testing.T, raw string) *schema.Schema {
	s, err := schema.Compile(json.RawMessage(raw))
	require.NoError(t, err)
	return s
}

func env(t *testing.T, schemas map[string]string) plan.Env {
	e := plan.Env{Tools: map[string]plan.Tool{}, MaxTasks: 1000}
	for name, raw := range schemas {
		s := compile(t, raw)
		e.Tools[name] = plan.Tool{Name: name, Schema: s, Params: s.Params(), Read: true}
	}
	return e
}

var shop = map[string]string{
	"shop.order": order,
	"search":     `{"properties": {"query": {"type": "string"}}, "required": ["query"]}`,
	"now":        `{"type": "object", "additionalProperties": false}`,
}

func TestPlansThatMatchAndPlansThatDoNot(t *testing.T) {
	e := env(t, shop)
	e.Tools["open"] = plan.Tool{Name: "open"}
	g := read(t, grammar.Plan(e, 1))
	long := ""
	for id := 1; id < 40; id++ {
		long += fmt.Sprintf("%d. now()\n", id)
	}
	for text, want := range map[string]bool{
		"1. join()": true,
		"Thought: so.\n1. search(query=\"\\$5\")\n2. search(query=$1.a[0])\n3. join(\"${2}\")":                    true,
		"1. shop.order(id=7, lines=[{\"kg\": 1.5, \"part\": {\"kg\": 2}}], tier=\"gold\", note=null)\n2. join()":  true,
		"1. now()\n2. search(query=$item.id) for $item in $1 if not $item.late or $index < 2 after $1\n3. join()": true,
		"1. open(a=[1], b={\"c\": $input})\n2. join()":                                                            true,
		long + "40. search(query=$39)\n41. join()":                                                                true,

		"1. serach(query=\"a\")\n2. join()":                                      false,
		"1. search(q=\"a\")\n2. join()":                                          false,
		"1. search()\n2. join()":                                                 false,
		"1. search(query=7)\n2. join()":                                          false,
		"1. now(a=1)\n2. join()":                                                 false,
		"1. shop.order(id=7.5, lines=[])\n2. join()":                             false,
		"1. shop.order(id=7, lines=[{}])\n2. join()":                             false,
		"1. shop.order(id=7, lines=[], tier=\"tin\")\n2. join()":                 false,
		"1. shop.order(id=7, lines=[], tier=\"gold\", tier=\"gold\")\n2. join()": false,
		"1. now()\n2. search(query=$2)\n3. join()":                               false,
		"1. now()\n2. search(query=$item)\n3. join()":                            false,
		"1. now()\n1. now()\n2. join()":                                          false,
		"1. now()\n":                                                             false,
		"1. now()\n2. finish($1)":                                                false,
	} {
		assert.Equal(t, want, g.matches(text), text)
	}
}

func TestWhateverTheGrammarWritesIsAValidPlan(t *testing.T) {
	e := env(t, shop)
	e.Earlier, e.AllowFinish = []int{1, 3}, true
	g, random, steps := read(t, grammar.Plan(e, 5)), rand.New(rand.NewPCG(1, 2)), 0
	for range 500 {
		text := g.sample(g["root"], random, 0)
		parsed, defect := plan.Parse(text, e)
		if defect != nil {
			// An object of any shape may repeat a key, and the last steps may take any number.
			require.Regexp(t, "given twice|step numbers must rise|already a step|not an earlier step", defect.Message, text)
			require.True(t, strings.Contains(defect.Message, "given twice") || strings.Count(text, "\n") > 5, text)
		}
		steps += len(parsed.Steps)
	}
	assert.Greater(t, steps, 100)
}

func TestAGrammarOfManyToolsStaysSmall(t *testing.T) {
	many := map[string]string{}
	for i := range 300 {
		many[fmt.Sprint("tool", i)] = fmt.Sprintf(`{"properties": {"a%d": {"type": "string"}, "b": {"type": "integer"}, "c": %s}}`, i, shop["search"])
	}
	text := grammar.Plan(env(t, many), 1)
	assert.Less(t, len(text), 400<<10)
	assert.True(t, read(t, text).matches("1. tool7(b=1)\n2. tool299(a299=$1)\n3. join()"))
}

func TestVerdicts(t *testing.T) {
	free, last := read(t, grammar.Verdict(nil, false)), read(t, grammar.Verdict(nil, true))
	assert.True(t, last.matches("Thought: done.\nAction: Finish(1) \"a\"\n2) b)"))
	assert.True(t, free.matches("Action: Replan(more)"))
	for _, text := range []string{"Action: Replan(more)", "Action: Finish()", "Seven.", "Action: Finish(7"} {
		assert.False(t, last.matches(text), text)
	}
}

func TestWhateverTheGrammarWritesFitsTheSchema(t *testing.T) {
	shape, random := compile(t, `{"anyOf": [{"type": "array", "items": {"enum": ["$1", null]}},
		{"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}, "s": {"type": "string"}}}]}`), rand.New(rand.NewPCG(1, 2))
	value, verdict := read(t, grammar.JSON(shape)), read(t, grammar.Verdict(shape, true))
	for range 200 {
		answer, defect := plan.ParseVerdict(verdict.sample(verdict["root"], random, 0), true)
		require.Nil(t, defect)
		for _, text := range []string{answer.Text, value.sample(value["root"], random, 0)} {
			_, defect = plan.ParseJSON(text, shape)
			require.Nil(t, defect, text)
		}
	}
}
