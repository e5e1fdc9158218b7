package grammar_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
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

const full = `11. join("This plan is as long as one may be.")`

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
	for id := 1; id < 10; id++ {
		long += fmt.Sprintf("%d. now()\n", id)
	}
	for text, want := range map[string]bool{
		"1. join()": true,
		"1. now()":  true,
		"Thought: so.\n1. search(query=\"\\$5\")\n2. search(query=$1.a[0])\n3. join(\"${2}\")":                    true,
		"1. shop.order(id=7, lines=[{\"kg\": 1.5, \"part\": {\"kg\": 2}}], tier=\"gold\", note=null)\n2. join()":  true,
		"1. now()\n2. search(query=$item.id) for $item in $1 if not $item.late or $index < 2 after $1\n3. join()": true,
		"1. open(a=[1], b={\"c\": \"${input}\"})\n2. join()":                                                      true,
		long + "10. search(query=$9)\n" + full:                                                                    true,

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
		long + "10. now()\n11. now()":                                            false,
		long + "10. now()":                                                       false,
		"1. now()\n2. finish($1)":                                                false,
	} {
		assert.Equal(t, want, g.matches(text), text)
	}
}

func TestListsAndFunctionsAreOfferedOnlyWhereTheyFit(t *testing.T) {
	e := env(t, shop)
	e.Tools["now"] = plan.Tool{Name: "now", Schema: e.Tools["now"].Schema}
	first := read(t, grammar.Plan(e, 1))
	assert.False(t, first.matches("1. now() again"))
	assert.False(t, first.matches("1. shop.order(id=len($1), lines=[])"))
	e.Earlier = []int{1}
	g := read(t, grammar.Plan(e, 3))
	for call, want := range map[string]bool{
		"shop.order(id=len($1[*].a), lines=unique($1[*].a[*]))":                                true,
		"search(query=first($1.a, $1.b)) if not failed($1) and len($1) > 2":                    true,
		"search(query=$item) for $item in lines($1)":                                           true,
		"shop.order(id=$item.id, lines=[$part]) for $item in $1 for $part in $item.a if $part": true,
		"now() again if failed($1)":                                                            true,

		"search(query=$1[*].a)":               false,
		"search(query=len($1))":               false,
		"search(query=failed($1))":            false,
		"search(query=$part) for $item in $1": false,
		"now() for $item in len($1)":          false,
		"now() if failed($3)":                 false,
		"search(query=$1) again":              false,
	} {
		assert.Equal(t, want, g.matches("3. "+call), call)
	}
}

func TestWhateverTheGrammarWritesIsAValidPlan(t *testing.T) {
	e := env(t, shop)
	e.Earlier, e.AllowFinish = []int{1, 3}, true
	g, random, steps := read(t, grammar.Plan(e, 5)), rand.New(rand.NewPCG(1, 2)), 0
	for range 200 {
		text := g.sample(g["root"], random, 0)
		parsed, defect := plan.Parse(text, e)
		if defect != nil {
			require.Contains(t, defect.Message, "given twice", text) // as any key may be, in an object of any shape
		}
		steps += len(parsed.Steps)
	}
	assert.Greater(t, steps, 50)
}

func TestAGrammarOfManyToolsStaysSmall(t *testing.T) {
	many := map[string]string{}
	for i := range 100 {
		many[fmt.Sprint("tool", i)] = fmt.Sprintf(`{"properties": {"a%d": {"type": "string"}, "b": {"type": "integer"}, "c": %s}}`, i, shop["search"])
	}
	text := grammar.Plan(env(t, many), 1)
	assert.Less(t, len(text), 200<<10)
	assert.True(t, read(t, text).matches("1. tool7(b=1)\n2. tool99(a99=$1)\n3. join()"))
}

func TestAPlanThatWasEndedForItsModelMayNotWrite(t *testing.T) {
	e := env(t, shop)
	stuck, _ := plan.Parse("10. now()\n"+full, e)
	done, _ := plan.Parse("10. now()\n11. join()", e)
	assert.Nil(t, grammar.Check(e, stuck))
	e.Tools["now"] = plan.Tool{Name: "now"}
	assert.ErrorContains(t, grammar.Check(e, stuck), "at most 9 steps")
	assert.Nil(t, grammar.Check(e, done))
}

func TestASchemaThatHoldsItselfManyTimesEnds(t *testing.T) {
	fields := `"n": {"type": "integer"}`
	for i := range 60 {
		fields += fmt.Sprintf(`, "f%d": {"$ref": "#"}`, i)
	}
	text := grammar.JSON(compile(t, `{"type": "object", "properties": {`+fields+`}}`))
	assert.True(t, read(t, text).matches(`{"f0": {"n": 1}, "f59": {}}`))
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

func TestATurnIsStepsOrAnAnswer(t *testing.T) {
	e := env(t, shop)
	e.Earlier, e.Answers = []int{1}, true
	g := read(t, grammar.Reply(e, 3, compile(t, `{"type": "integer"}`)))
	for text, want := range map[string]bool{
		"Thought: so.\n3. search(query=$1)\n4. join()": true,
		"3. now()":                    true,
		"Action: Finish(7)":           true,
		"Action: Finish(seven)":       false,
		"Action: Replan(more)":        false,
		"3. join()":                   false,
		"3. now()\nAction: Finish(7)": false,
	} {
		assert.Equal(t, want, g.matches(text), text)
	}
	assert.True(t, read(t, grammar.Reply(plan.Env{}, 1, nil)).matches("Action: Finish(Hello.)"))
}
