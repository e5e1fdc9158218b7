package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/lang/plan"
)

// shop has a loop's orders, of which one failed and one is JSON in text. Step 4 failed.
func shop() plan.Scope {
	scope := results(
		`[{"city": "Oslo", "items": [{"id": "p1"}, {"id": "p2", "gift": true}]}, null,
		  "{\"city\": \"Bern\", \"items\": [{\"id\": \"p1\"}]}", {"city": null, "items": null}]`,
		`{"b": {"n": 2}, "a": {"n": 1}}`,
		`"één\r\n\n  two\n"`,
	)
	scope.Failed = []int{4}
	return scope
}

// sent gives what each element of a call sends to echo, or the first error.
func sent(t *testing.T, call string, scope plan.Scope) string {
	compiled, tool := compile(t, call)
	length, keep, err := compiled.Select(scope)
	values := make([]string, length)
	for i := 0; err == nil && i < len(keep); i++ {
		var raw json.RawMessage
		raw, err = compiled.Arguments(scope, keep[i], tool)
		values[keep[i]] = strings.TrimSuffix(strings.TrimPrefix(string(raw), `{"value":`), "}")
	}
	if err != nil {
		return err.Error()
	}
	return strings.Join(values, " | ")
}

func TestProjectionsAndFunctions(t *testing.T) {
	for value, want := range map[string]string{
		`$1[*].city`:                `["Oslo",null,"Bern",null]`,
		`$1[*].items[*].id`:         `["p1","p2","p1"]`,
		`"$1[*].items[*].id"`:       `["p1","p2","p1"]`,
		`"ids ${1[0].items[*].id}"`: `"ids [\"p1\",\"p2\"]"`,
		`$2[*].n`:                   `[1,2]`,
		`"${2.a.n}[*].id"`:          `"1[*].id"`,
		`$1[*].items[*].gift`:       `$1[0].items[0] has no field "gift"; it has: id`,
		`$1[*].items[0]`:            `$1[3].items has no item 0; it is null`,
		`$2[*].n[*]`:                `[*] needs a list or an object, but $2.a.n is 1`,
		`$1[1][*]`:                  `[*] needs a list or an object, but $1[1] is null`,

		`unique($1[*].items[*].id)`:                   `["p1","p2"]`,
		`unique([1, 1.0, null, "07", "7", [1], [1]])`: `[1,"07","7",[1]]`,
		`unique($2)`:    `$2 is an object with the fields a, b, but unique takes one list, as in unique($1[*].id)`,
		`lines($3)`:     `["één","  two"]`,
		`lines($3)[-1]`: `"  two"`,
		`lines("")`:     `[]`,
		`lines($2.a.n)`: `$2.a.n is 1, but lines takes one text, as in lines($1)`,
		`[len($1), len($2), len($1[2]), len("één"), len("123")]`: `[3,2,2,3,3]`,
		`len($1[1])`:                          `$1[1] is null, but len takes one list, object or text, as in len($1)`,
		`"${len(unique($1[*].city))} cities"`: `"2 cities"`,
		`"${first($4, 'a}')}${len(x)}"`:       `"a}${len(x)}"`,

		`first($4.id, $1[1], $2.gone, "a ${4}", 0, 1)`: `0`,
		`first($4, $2).a.n`:                            `1`,
		`first($4, null)`:                              `null`,
		`first($4, $1[1])`:                             `first found no value: step 4 has no result; $1[1] is null`,
		`first($2[*].gone, [])`:                        `$2.a has no field "gone"; it has: n`,
		`[failed($4), failed($2)]`:                     `[true,false]`,
	} {
		assert.Equal(t, want, sent(t, "echo(value="+value+")", shop()), value)
	}
}

func TestALoopsGapsAreNotResults(t *testing.T) {
	scope := results(`[null, null]`, `["a", null]`, `["b", "c"]`)
	scope.Results[4] = plan.NewWrapped(json.RawMessage(`[{"result": null}, null]`), "", map[int]string{0: "result"})
	scope.Failed = []int{2}
	for call, want := range map[string]string{
		`echo("found some") if len($1) > 0`:    ``,
		`echo([len($1), len($2[*]), len($4)])`: `[0,1,1]`,
		`echo(first($2, $3))`:                  `["b","c"]`,
		`echo(first($2[0], $3))`:               `"a"`,
		`echo(first($2, $1[0]))`:               `first found no value: elements of $2 failed; $1[0] is null`,
	} {
		assert.Equal(t, want, sent(t, call, scope), call)
	}
}

func TestClauses(t *testing.T) {
	for call, want := range map[string]string{
		`echo("$index ${o.city} ${line.id}") for $o in $1 for $line in $o.items if not $line.gift`: `"0 Oslo p1" |  | "2 Bern p1"`,

		`echo("$a$b") for $a in [1, 2] for $b in [$a, None, "x"]`:    `"11" |  | "1x" | "22" |  | "2x"`,
		`echo("$id $ids ${name} $HOME") for $id in unique([7, 7])`:   `"7 $ids ${name} $HOME"`,
		`echo("$id ${id} ${id[*]}")`:                                 `"$id ${id} ${id[*]}"`,
		`echo($x) for $x in ["$x"]`:                                  `"$x"`,
		`echo("$o.items[*].id") for $o in $1 if $o.items`:            `["p1","p2"] |  | ["p1"] | `,
		`echo([$c, $1[$index].items[0].id]) for $c in $1[*].city`:    `["Oslo","p1"] |  | ["Bern","p1"] | `,
		`echo(len($l)) for $l in lines($3) if len($l) <= len($1[*])`: `3 | `,
		`echo($l) for $o in $1 for $l in $o.lines`:                   `with item 0 as $o: $o has no field "lines"; it has: city, items`,
		`echo($l) for $o in $1[1] for $l in $o`:                      `for needs a list, but $1[1] is null`,
		`echo(1) if failed($4) or $4.n == 0`:                         `1`,
		`echo(1) if $2[*].gone`:                                      `$2.a has no field "gone"; it has: n`,
		`echo(1) if $2.gone[*]`:                                      ``,
	} {
		assert.Equal(t, want, sent(t, call, shop()), call)
	}
}

func TestProjectionsSeeThroughWrappers(t *testing.T) {
	wrapped := plan.NewWrapped(json.RawMessage(`[{"result": [1, 2]}, null, {"result": "[2]"}]`), "", map[int]string{0: "result", 2: "result"})
	scope := plan.Scope{Results: map[int]*plan.Value{1: wrapped}}
	for call, want := range map[string]string{
		`echo($1[*][*])`:                            `[1,2,2]`,
		`echo($1[*].result[*])`:                     `[1,2,2]`,
		`echo($x.result[0]) for $x in unique($1)`:   `1 | 2`,
		`echo($n) for $x in $1 for $n in $x.result`: `1 | 2 | 2`,
	} {
		assert.Equal(t, want, sent(t, call, scope), call)
	}
}

func TestACrossProductIsBounded(t *testing.T) {
	scope := results("[" + strings.Repeat("1,", 999) + "1]")
	assert.Contains(t, sent(t, `echo(1) for $a in $1 for $b in $1 for $c in []`, scope), "more than 100000 elements")
}

func TestOneRunsValuesNeverServeAnother(t *testing.T) {
	compiled, tool := compile(t, `echo([$b, len($1), failed($2)]) for $a in $1 for $b in $a`)
	scope := results(`[[1]]`)
	for _, want := range []string{"[1,1,false]", "[1,1,true]", "[2,2,true]"} {
		got, err := compiled.Arguments(scope, 0, tool)
		require.NoError(t, err)
		assert.JSONEq(t, `{"value":`+want+`}`, string(got))
		if scope.Failed != nil {
			scope = results(`[[2], []]`)
		}
		scope.Failed = []int{2}
	}
}

func TestAnElementNeedsNoList(t *testing.T) {
	compiled, tool := compile(t, `echo([$index, $x.result]) for $x in $1 if $x > 1`)
	for raw, want := range map[string]bool{`{"result": 2}`: true, `{"result": 1}`: false, `null`: false} {
		scope := plan.Scope{Element: plan.NewWrapped(json.RawMessage(raw), "result", nil)}
		runs, err := compiled.Runs(scope, 7)
		require.NoError(t, err)
		if assert.Equal(t, want, runs, raw); runs {
			got, err := compiled.Arguments(scope, 7, tool)
			require.NoError(t, err)
			assert.JSONEq(t, `{"value": [7, 2]}`, string(got))
		}
	}
}

func TestWhatAStepNeeds(t *testing.T) {
	for call, want := range map[string]string{
		`send(first($1.a, $2)) if failed($3)`:                 "deps [1 2 3] uses [1 2] whole [2] watches [1 2 3] over 0 false",
		`send($1) if not failed($1)`:                          "deps [1] uses [1] whole [] watches [1] over 0 false",
		`send($1[*].id) if len($2) > len($3[0])`:              "deps [1 2 3] uses [1 2 3] whole [1 2] watches [] over 0 false",
		`send($x) for $x in $1 if $x not in $2[*].id`:         "deps [1 2] uses [1 2] whole [2] watches [] over 1 false",
		`send($x) for $x in $1 after $1`:                      "deps [1] uses [1] whole [] watches [] over 0 false",
		`send($1[0]) for $x in $1`:                            "deps [1] uses [1] whole [] watches [] over 0 false",
		`send($x) for $x in unique($1[*].id)`:                 "deps [1] uses [1] whole [] watches [] over 0 true",
		`send($b[*].id) for $a in [$1] for $b in [$a, $2[0]]`: "deps [1 2] uses [1 2] whole [1] watches [] over 0 true",
	} {
		s := mustParse(t, "4. "+call, env(1, 2, 3)).Steps[0]
		assert.Equal(t, want, fmt.Sprint("deps ", s.Deps, " uses ", s.Uses, " whole ", s.Whole, " watches ", s.Watches, " over ", s.Over, " ", s.Derived), call)
	}
}

func TestMistakesInTheseFormsNameTheFix(t *testing.T) {
	for call, want := range map[string]string{
		`echo($id)`:                                 `bind it with "for $id in LIST"`,
		`echo("a $item") for $id in $1`:             "the variables are $id",
		`echo(id) for id in $1`:                     "write this variable as $id",
		`echo(id) for $id in $1`:                    "write $id, with the dollar sign",
		`echo($l) for $l in $o.a for $o in $1`:      "before any list that uses it",
		`echo($a) for $a in $1 for $a in $1`:        "another name",
		`echo($k) for $k, $v in $1`:                 "with one variable",
		`echo(1) for $index in $1`:                  "another name",
		`echo(1) for $a in $1 for $b in $1[$index]`: "the list of one cannot use it",
		`send("Dear $c.name,") for $c in $1`:        "write ${c.name} for that part, or ${c} before text",
		`echo("${c.}") for $c in $1`:                "malformed",
		`echo(1) if $1 if $1`:                       "with and",
		`echo(first($1))`:                           "the first item of a list is $1[0]",
		`echo(1) if failed($1.id)`:                  "failed takes one step",
		`echo(len($1, $1))`:                         "len takes one",
		`echo(sum($1))`:                             "The only functions are",
		`echo("a ${len($1) + 1}")`:                  "column 12: expected `}`",
		`echo(failed($7))`:                          "not an earlier step",
		"send('a')\n  if not failed($1)":            "on the line of its step",
	} {
		_, defect := plan.Parse("2. "+call, env(1))
		if assert.NotNil(t, defect, call) {
			assert.Contains(t, defect.Message, want, call)
		}
	}
}

func TestTheFirstEditionRefusesTheseFormsAsItDid(t *testing.T) {
	e := env(1)
	e.FirstEdition = true
	for call, want := range map[string]string{
		`echo($x) for $x in $1`:                   "this is not a reference; write $N, $N.field, $N[0], $item, $index or $input, and put text in quotes",
		`echo($1[*])`:                             "this is not a reference; write $N, $N.field, $N[0], $item, $index or $input, and put text in quotes",
		`echo(1) for x in $1`:                     "write a loop as `for $item in LIST`; its variable is always $item",
		`echo(len($1))`:                           `calls do not nest; make "len" a step of its own and pass its result as $N`,
		`echo(1) for $item in $1 for $item in $1`: "a step takes only one for clause",
		`echo(1) again`:                           "expected for, if, after, a # comment or the end of the line, but found `again`",
	} {
		_, defect := plan.Parse("2. "+call, e)
		if assert.NotNil(t, defect, call) {
			assert.Contains(t, defect.Message, ": "+want+"\n", call)
		}
	}
}
