package calc

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValues(t *testing.T) {
	for source, want := range map[string]string{
		"(2 + 3) * 4": "20", "7 / 2": "3.5", "6 / 3": "2", "1 / 3": "0.3333333333333333", "-7 % 3": "-1", "5.5 % 2": "1.5",
		"2 ^ 10": "1024", "2 ** 3 ** 2": "512", "-2 ^ 2": "-4", "2 ^ -2": "0.25", "3 ^ 39": "4052555153018976267",
		"2 ^ 64": "1.8446744073709552e+19", "6.02 * 10 ^ 23": "6.02e+23", "1.1 ^ 2": "1.21", "9 ^ 0.5": "3", "pow(2, 3)": "8",
		"0.1 + 0.2": "0.3", "0.1 + 0.2 == 0.3": "true", "100.1 - 100": "0.1", "1 / 3 * 3": "1", "sqrt(2) ^ 2": "2", "-0.0": "0",
		"9007199254740993 + 2": "9007199254740995", "floor(9007199254740993)": "9007199254740993", "floor(log(1000, 10))": "3",
		"round(2.675, 2)": "2.68", "round(-2.5)": "-3", "round(1250, -2)": "1300", "abs(-3)": "3", "int(-3.9)": "-3", `int(" 42")`: "42",
		"min(3, 1.5)": "1.5", "max([1, 9], 4)": "9", "sum([0.1, 0.2])": "0.3", "sum([])": "0", "sum(1..100, # * 2)": "10100",
		"mean([1, 2])": "1.5", "median(5, 1, 3)": "3", "median([4, 1, 3, 2])": "2.5", "1 < 2 + 1 < 4": "true", "round(pi, 2)": "3.14",
		`upper("a") + "<b>"`: `"A<b>"`, `len("héllo")`: "5", `split("a,b", ",")`: `["a","b"]`, `join(["a", "b"], "-")`: `"a-b"`,
		`"https://a" matches "^h.+//"`: "true", `"a" not matches "b"`: "true", `trim(" a ")`: `"a"`, "string(1e6)": `"1000000"`,
		`map([{"p": 2}, {"p": null}], #.p ?? 0)`: "[2,0]", "[3, 1, 2] | sort() | first()": "1", "filter(1..5, # % 2 == 0)": "[2,4]",
		"keys({c: 1, a: 2, b: 3})": `["a","b","c"]`, "values({c: 1, a: 2})": "[2,1]", "toPairs({b: 1, a: 2})": `[["a",2],["b",1]]`,
		"groupBy(1..3, # % 2)": `{"0":[2],"1":[1,3]}`, "uniq([[1], 2, [1], 2.0])": "[[1],2]", "reduce(1..5, #acc * #, 1)": "120",
		`fromJSON('{"id": 9007199254740993}').id`: "9007199254740993", "let x = 2; x * x": "4", "True ? None : 1": "null",
		"let o = {a: nil}; o.a?.b": "null", "[1, 2, 3][4 / 2]": "3", "2 in [1, 1 + 1]": "true", `sortBy([{a: 2}, {a: 1}], .a)[0].a`: "1",
		"sum([" + strings.Repeat("1.5,", 20_000) + "0])": "30000",
	} {
		got, err := Eval(t.Context(), source)
		if assert.NoError(t, err, source) {
			assert.Equal(t, want, string(got), source)
		}
	}
}

func TestErrors(t *testing.T) {
	for source, want := range map[string]string{
		" ": "empty", "1 +": "unexpected", "1,000 + 1": "thousands separators", "$5 + 1": "currency", "5 km": "no units",
		"7 // 2": "floor(a / b)", "1 / 0": "division by zero", "1.5 % 0": "division by zero", "sqrt(-1)": "undefined",
		"0 ^ -1": "undefined", "1e308 * 10": "too large", `float("NaN") > 1`: "undefined", "log(8, 0)": "undefined",
		"9223372036854775807 + 1": "64 bits", "4294967296 * 4294967296": "64 bits", "sum([9223372036854775807, 1])": "64 bits",
		"abs(-9223372036854775807 - 1)": "64 bits", "-(-9223372036854775807 - 1)": "64 bits", "reduce(1..30, #acc * #, 1)": "64 bits",
		"2 ^ 100 % 7": "approximate", "int(1e30)": "approximate", `"2" * 3`: "got text", "mean([])": "empty", "round(1, 2, 3)": "arguments",
		"now()": "unknown name now", `date("2026-01-01")`: "unknown name date", "::abs(1)": "no :: operator", "bitshl(1, 64)": "unknown name",
	} {
		_, err := Eval(t.Context(), source)
		assert.ErrorContains(t, err, want, source)
	}
}

func TestWorkIsBounded(t *testing.T) {
	doubling := func(first, next string) string {
		source := "let v0 = " + first + "; "
		for i := range 60 {
			source += fmt.Sprintf("let v%d = "+next+"; ", i+1, i)
		}
		return source + "v60 == v60"
	}
	for name, c := range map[string]struct {
		source string
		want   error
	}{
		"range":        {"len(1..1000000000)", errBudget},
		"repeat":       {`repeat(repeat("a", 100000), 100000)`, errBudget},
		"loops":        {"let r = 1..5000; count(r, all(r, all(r, true)))", errBudget},
		"shared lists": {doubling("[1]", "[v%[2]d, v%[2]d]"), errBudget},
		"long text":    {doubling(`"ab"`, "v%[2]d + v%[2]d"), errBudget},
		"pattern":      {`repeat("a", 900000) matches "(a?){1000}b"`, errBudget},
		"comparisons":  {strings.Repeat("1 < (", 50) + "2" + strings.Repeat(") < 3", 50), errTooLong},
		"source":       {strings.Repeat("1+", 1<<20) + "1", errTooLong},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Eval(t.Context(), c.source)
			require.ErrorIs(t, err, c.want)
		})
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Eval(ctx, "1 + 1")
	require.ErrorIs(t, err, context.Canceled)
}

func FuzzEval(f *testing.F) {
	for _, seed := range []string{"1 + 2.5 ^ 3", `map(split("a b", " "), upper(#))`, "let x = {a: [1]}; sum(x.a) < 2 ? x : nil"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		first, err := Eval(t.Context(), source)
		if err == nil {
			second, err := Eval(t.Context(), source)
			require.NoError(t, err)
			require.Equal(t, string(first), string(second))
		}
	})
}
