package condition

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/schema"
)

// last is what a condition makes of the last of some calls: true, false or the error.
func last(t require.TestingT, source string, calls ...string) string {
	c, err := Compile(source)
	require.NoError(t, err, source)
	names, _ := c.Sums()
	facts := Facts{Context: map[string]any{"tier": "gold", "limit": json.Number("50"), "domain": "shop.example"}}
	for _, call := range calls {
		value, err := jsonx.Decode([]byte(call))
		require.NoError(t, err)
		facts.Args = value.(map[string]any)
		carried := jsonx.Must(facts.Totals.Add(facts.Args, names)) // as a history holds them
		facts.Totals = Totals{}
		require.NoError(t, json.Unmarshal(carried, &facts.Totals))
	}
	holds, err := c.Holds(facts)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(holds)
}

func TestWhatHolds(t *testing.T) {
	for _, c := range [][]string{
		{"true", `args.n > 50`, `{"n": 51}`},
		{"false", `args.n > 50`, `{"n": 50.0}`},
		{"true", `args.n > 50`, `{"n": " 5.1e1 "}`},
		{"true", `args.n > 9007199254740992`, `{"n": 9007199254740993}`},
		{"true", `args.n * 2 > 0`, `{"n": 9223372036854775807}`},
		{"true", `-args.n < -1e30`, `{"n": 1000000000000000000000000000001}`},
		{"false", `total.n > 0.3`, `{"n": 0.1}`, `{"n": "0.2"}`},
		{"true", `total.n > 9223372036854775807`, `{"n": 9223372036854775807}`, `{"n": 1}`},
		{"true", `total.n > 100`, `{"n": -1000}`, `{"n": 101}`},
		{"true", `total.n < -100`, `{"n": 1000}`, `{"n": -101}`},
		{"false", `total.n > 100`, `{"n": -1000}`, `{"n": 100}`, `{}`, `{"n": null}`},
		{"true", `total.n > 100`, `{"N": 101}`},
		{"true", `total.body.n > 100`, `{"body": {"n": 60}}`, `{"body": {"n": 60}}`},
		{"true", `count > 2`, `{}`, `{}`, `{}`},
		{"true", `10 < args.n + 1 < 20`, `{"n": 12}`},
		{"true", `args.n > context.limit and context.tier != "free"`, `{"n": 60}`},
		{"true", `args.n in [1, 2.5] and args.n not in 3..5 and "a" in args.o`, `{"n": "2.50", "o": {"a": 1}}`},
		{"false", `args.id == "7"`, `{"id": "007"}`},
		{"true", `args.day >= "2026-01-01"`, `{"day": "2026-03-01"}`},
		{"false", `not (lower(args.to) endsWith "@" + context.domain)`, `{"to": "A@Shop.example"}`},
		{"true", `sum(args.items, .price * .n) > 10 && any(args.items, .n > 2)`, `{"items": [{"price": "2.5", "n": 3}, {"price": 3, "n": 1}]}`},
		{"true", `max(abs(args.n), 3) / 2 == 2.5 and min(args.l) == args.l[0]`, `{"n": -5, "l": [1.5, 2]}`},
		{"false", `let n = args.n ?? 0; n > 1`, `{}`},
		{"true", `args.force`, `{"force": true}`},
		{"a value that it needs is absent", `args.n > 50`, `{}`},
		{`"$60" is not a number`, `args.n > 50`, `{"n": "$60"}`},
		{`"abc" is not a number`, `args.n > "50"`, `{"n": "abc"}`},
		{"1e99999 is not a number", `args.n > 50`, `{"n": 1e99999}`},
		{"total.n is not known", `total.n > 100`, `{"n": "1,000"}`, `{"n": 1}`},
		{"total.body.n is not known", `total.body.n > 100`, `{"body": "{\"n\": 500}"}`},
		{"division by zero", `1 / args.n > 1`, `{"n": 0}`},
		{"neither true nor false", `args.force`, `{"force": "no"}`},
	} {
		assert.Contains(t, last(t, c[1], c[2:]...), c[0], c[1:])
	}
}

func TestNoOrderOfAmountsGetsPastACap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var gone []string
		paid := 0
		for _, amount := range rapid.SliceOfN(rapid.IntRange(-150, 150), 1, 8).Draw(t, "amounts") {
			call := fmt.Sprintf(rapid.SampledFrom([]string{`{"n": %d}`, `{"n": "%d.00"}`, `{"n": %de0}`}).Draw(t, "form"), amount)
			asks := last(t, "total.n > 100", append(gone[:len(gone):len(gone)], call)...)
			require.Equal(t, fmt.Sprint(paid+max(amount, 0) > 100), asks)
			if asks == "false" {
				gone, paid = append(gone, call), paid+max(amount, 0)
			}
		}
	})
}

func TestMistakes(t *testing.T) {
	input, err := schema.Compile([]byte(`{"properties": {"cents": {"type": "integer"}, "tags": {"type": "array"}, "body": {"properties": {"n": {}}}}}`))
	require.NoError(t, err)
	for source, want := range map[string]string{
		`args.cents >`:           "unexpected token",
		`cents > 5`:              `there is no name "cents"`,
		`$env.args.cents > 5`:    `there is no name "$env"`,
		`args.cnts == 5`:         `there is no parameter "cnts"; did you mean "cents"?`,
		`args?.cnts == 5`:        `there is no parameter "cnts"`,
		`total["cnts"] > 5`:      `there is no parameter "cnts"`,
		`args.body.m == 5`:       `there is no field "m"`,
		`args.cents.n == 5`:      `there is no field "n"`,
		`context.whom == "a"`:    `there is no context value "whom"`,
		`total.tags > 5`:         "tags has no total",
		`total > 5`:              "total needs a name after it",
		`args["a" + "b"] == 1`:   "args needs a name after it",
		`count`:                  "count is a number",
		`args.cents`:             "neither true nor false",
		`args.cents + 1`:         "neither true nor false",
		`mean(args.tags) > 1`:    `there is no function "mean"`,
		`args.tags.Len() > 1`:    "there is no function",
		`len(args.tags) > count`: "",
	} {
		c, err := Compile(source)
		if err == nil {
			err = c.Check(input.Root(), map[string]schema.Place{"who": nil})
		}
		if want == "" {
			assert.NoError(t, err, source)
		} else {
			assert.ErrorContains(t, err, want, source)
		}
	}
}
