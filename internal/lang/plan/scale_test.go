package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/lang/plan"
)

func manySteps() string {
	calls := []string{`search("a")`}
	for i := 1; i < plait.MaxTasks; i++ {
		calls = append(calls, fmt.Sprintf(`search("%s ${%d}", limit=3)`, strings.Repeat("word ", 14), i))
	}
	return numbered(calls...)
}

func fill(unit string) string { return strings.Repeat(unit, plait.MaxTextBytes/len(unit)) }

func fourBytes() int { return 4 }

func TestTenThousandSteps(t *testing.T) {
	steps, p, defect := stream(manySteps(), env(), fourBytes)
	require.Nil(t, defect)
	require.Len(t, steps, plait.MaxTasks)
	require.Equal(t, []int{plait.MaxTasks - 1}, p.Steps[plait.MaxTasks-1].Deps)
}

// BenchmarkStream feeds 1 MiB replies, among them the shapes that would show a quadratic scan.
func BenchmarkStream(b *testing.B) {
	for name, text := range map[string]string{
		"steps":       manySteps(),
		"long list":   "1. echo([\n" + fill("[1, 'a'],\n") + "])",
		"long string": "1. echo('''" + fill("a line\n") + "''')",
		"references":  "1. open()\n2. echo('" + fill("${1}") + "')",
		"arguments":   "1. open(" + fill("a=1,") + ")",
		"tags":        fill("</think>"),
		"markers":     fill("1. open()<END_OF_PLAN>"),
		"open quotes": fill("1. echo('\n</think>\n"),
		"brackets":    "1. echo(" + fill("("),
		"subscripts":  "1. echo('" + fill("${1[") + "')",
		"functions":   "1. open()\n2. echo('" + fill("${len($1)}${len(") + "')",
		"prose":       fill("a(b "),
		"labels":      fill("Plan: "),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				_, _, _ = stream(text, env(), fourBytes)
			}
		})
	}
}

func BenchmarkReply(b *testing.B) {
	for name, text := range map[string]string{
		"actions": fill("so Action: Finish("), "tags": fill("<think></think>"), "values": fill("{a}\n"), "lines": "Action: Finish(" + fill("(\n"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = plan.ParseVerdict(text, false)
				_, _ = plan.ParseJSON(text, nil)
			}
		})
	}
}

// BenchmarkFlatLoop fills in 10,000 elements of two for clauses, each with a value that is worked out from all of them.
func BenchmarkFlatLoop(b *testing.B) {
	compiled, tool := compile(b, `search("${line} of ${len(unique($1[*][*]))}") for $o in $1 for $line in $o`)
	for b.Loop() {
		scope := results("[" + strings.Repeat("[1, 2],", plait.MaxTasks/2) + "[]]")
		for index := range plait.MaxTasks {
			_, err := compiled.Arguments(scope, index, tool)
			require.NoError(b, err)
		}
	}
}

// BenchmarkLoop selects and fills in 10,000 elements of a list that is held in text.
func BenchmarkLoop(b *testing.B) {
	ids := make([]string, plait.MaxTasks)
	for i := range ids {
		ids[i] = fmt.Sprint(i)
	}
	list := "[" + strings.Join(ids, ",") + "]"
	compiled, tool := compile(b, `search("${item} ${2[$index]}") for $item in $1.body if $item in $2`)
	for b.Loop() {
		scope := results(`{"body": "`+list+`"}`, list)
		_, keep, err := compiled.Select(scope)
		require.NoError(b, err)
		require.Len(b, keep, len(ids))
		for _, index := range keep {
			_, err = compiled.Arguments(scope, index, tool)
		}
		require.NoError(b, err)
	}
}
