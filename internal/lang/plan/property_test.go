package plan_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/plan"
)

// writer makes up plans. Most are valid, and all are awkward.
type writer struct{ *rand.Rand }

func newWriter(seed int) writer { return writer{rand.New(rand.NewPCG(uint64(seed), 1))} }

func (w writer) pick(options ...string) string { return options[w.IntN(len(options))] }

func (w writer) several(most int, separator string, one func() string) string {
	parts := make([]string, w.IntN(most+1))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, separator)
}

func (w writer) characters() string {
	return w.several(5, "", func() string {
		return w.pick("a", " ", "é", "😀", "\u2028", `\n`, `\"`, `\\`, `\$`, "'", "$", "$1", "$2.a", "${1}", "${2['k $1']}", "$9", "$input",
			"$x", "${x}", "${len($1)}", `${first($2.a, '\\$')}`, "[*]", ".a", "[0]", "5", "k", "#", ")", "</think>", "<END_OF_PLAN>")
	})
}

func (w writer) value(depth int) string {
	inner := func() string { return w.value(depth - 1) }
	switch n := w.IntN(8); {
	case n == 0 && depth > 0:
		return "[" + w.several(3, w.pick(", ", ",\n", ", # (\n"), inner) + "]"
	case n == 1 && depth > 0:
		return `{"a": ` + inner() + `, 'é\$': ` + inner() + ",}"
	case n == 2 && depth > 0:
		return w.pick("len(", "unique(", "lines(", "first($1.gone, ") + inner() + w.pick(")", ")[0]", ")[*].a")
	case n < 5:
		return `"` + w.characters() + `"`
	}
	return w.pick("True", "null", "-1.5e3", ".5", "$1", "${2}.a[-1]", `$1["a\"b"]`, "$2[$1.n]", "$2[*][*]", "${1.a[*]}", "failed($2)", "$input", "'''a\n\"b'''", `r'\d\$'`)
}

func (w writer) condition(depth int) string {
	if depth == 0 {
		return w.value(0) + w.pick("", " == 1", " not in [1]", " is None", " < $2")
	}
	left, right := w.condition(depth-1), w.condition(w.IntN(depth))
	return w.pick(left, "not "+left, "("+left+")", "!("+left+")", left+" and "+right, "("+left+") or "+right, left+" && ("+right+")")
}

func (w writer) plan() string {
	id := 2
	return w.several(5, w.pick("\n", "\r\n"), func() string {
		if w.IntN(5) == 0 {
			return w.pick("Thought: é (so)", "```", "</think>", "<think>\n3. open(\n</think>", "1. First, think", "")
		}
		id += 1 + w.IntN(2)
		call := w.pick("echo(%s)", "echo(value=%s)", "open(a=1, b=%s)", "echo([$item, %s]) for $item in $1",
			"echo([$x, $index, %s]) for $x in unique($1.a)", "echo([$é, %s]) for $y in $2[*] for $é in [$y, '${y}!']")
		return fmt.Sprintf(w.pick("%d. ", "**%d.** ", "- %d) ")+call, id, w.value(2)) + w.pick("", " again", " after $1, 2", " if "+w.condition(2))
	}) + w.pick("", "\n99. join()", "\n99. join(\""+w.characters()+"\")", "\n99. finish("+w.value(1)+")")
}

// namesAProjectionOrCall finds the two things in a string that the first edition sent as garbled text.
var namesAProjectionOrCall = regexp.MustCompile(`\[ *\* *\]|\$\{ *\w+\(`)

// checkPlan holds for any text at all. It reports whether the text is a plan.
func checkPlan(t *testing.T, text string, seed int) bool {
	e := env(1, 2)
	whole, defect := plan.Parse(text, e)

	w := newWriter(seed)
	steps, chunked, chunkedDefect := stream(text, e, func() int { return 1 + w.IntN(7) })
	require.Equal(t, defect, chunkedDefect, text)
	require.Equal(t, whole, chunked, text)
	if defect != nil {
		require.NotEmpty(t, defect.Issues)
		require.LessOrEqual(t, len(defect.Issues), 8)
		return false
	}

	old := env(1, 2)
	old.FirstEdition = true
	if was, defect := plan.Parse(text, old); defect == nil && !namesAProjectionOrCall.MatchString(text) {
		require.Equal(t, was, whole, text)
	}

	e.Input = "$1 $2 $3 $4 $5"
	require.Equal(t, whole, mustParse(t, whole.Text+whole.EndText, e), text)

	scope := results(`{"a": [1, "x"], "n": 0}`, `[{"a": 1}, null, "[2]"]`)
	for _, step := range whole.Steps {
		require.NotContains(t, step.Source, "\n")
		compiled, err := plan.Compile(step.Source)
		require.NoError(t, err, text)
		_, keep, _ := compiled.Select(scope)
		for _, index := range keep {
			if arguments, err := compiled.Arguments(scope, index, tools[step.Tool]); err == nil {
				require.True(t, json.Valid(arguments), text)
			}
		}
	}
	_, err := plan.Compile(whole.End.Source)
	require.NoError(t, err, text)

	require.LessOrEqual(t, len(steps), len(whole.Steps), text)
	for i, step := range steps {
		require.Equal(t, whole.Steps[i], step, text)
	}
	return true
}

func TestAnyChunkingAndReprintingGiveTheSamePlan(t *testing.T) {
	valid := 0
	for seed := range 1500 {
		if checkPlan(t, newWriter(seed).plan(), seed) {
			valid++
		}
	}
	require.Greater(t, valid, 1000, "too few of the plans are valid to prove much")
}

func TestAnyJSONStringSurvivesOnceItsDollarsAreEscaped(t *testing.T) {
	for seed := range 500 {
		w := newWriter(seed)
		value := w.characters() + string(rune(w.IntN(0x2100))) + w.characters()
		compiled, tool := compile(t, "echo("+strings.ReplaceAll(string(jsonx.Must(value)), "$", `\$`)+")")
		got, err := compiled.Arguments(plan.Scope{}, 0, tool)
		require.NoError(t, err)
		require.Equal(t, jsonx.Must(map[string]string{"value": value}), got)
	}
}

func FuzzPlan(f *testing.F) {
	renumber := strings.NewReplacer("1. ", "3. ", "2. ", "4. ", "3. ", "5. ")
	for _, text := range spellings {
		f.Add(renumber.Replace(text), 0)
	}
	for _, c := range invalid {
		f.Add(renumber.Replace(c.text), 1)
	}
	for seed := range 20 {
		f.Add(newWriter(seed).plan(), seed)
	}
	f.Fuzz(func(t *testing.T, text string, seed int) { checkPlan(t, text, seed) })
}

func FuzzReply(f *testing.F) {
	for reply := range verdicts {
		f.Add(reply)
	}
	f.Add("Here [1]:\n```json\n{\"a\": [\"]\"]}\n```")
	f.Fuzz(func(t *testing.T, reply string) {
		if verdict, defect := plan.ParseVerdict(reply, true); defect == nil {
			require.False(t, verdict.Replan)
			require.NotEmpty(t, verdict.Text)
			require.Contains(t, strings.ReplaceAll(reply, "\r\n", "\n"), verdict.Literal)
		}
		if value, defect := plan.ParseJSON(reply, nil); defect == nil {
			require.True(t, json.Valid(value))
		}
		text, _ := plan.ParseText(reply)
		require.LessOrEqual(t, len(text), len(reply))
	})
}
