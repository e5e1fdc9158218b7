package plan_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/lang/plan"
)

func parseUndo(text string) (*plan.Undo, error) {
	return plan.ParseUndo(text, slices.Sorted(maps.Keys(tools)), func(name string) plan.Tool { return tools[name] })
}

func TestAMistakeInAnUndoIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		``:                                  "write one call",
		`send`:                              "write one call",
		`1. send("x")`:                      "write one call",
		`sned("x")`:                         `there is no tool "sned"`,
		`send()`:                            "text",
		`send(txt="x")`:                     `no argument "txt"`,
		`send("x", "y")`:                    "too many arguments",
		`send(7`:                            "",
		`send($reslt.id)`:                   "$reslt",
		`send("order ${reslt.id}")`:         "$reslt has no value here",
		`send("order $context.id")`:         "$context has no value here",
		`send($1)`:                          "only to $result and $args",
		`send($input)`:                      "only to $result and $args",
		`send($x) for $x in $result`:        "with nothing after it",
		`send("x") if $result.id == 1`:      "with nothing after it",
		`send("x") again`:                   "with nothing after it",
		"send(\"x\")\nsend(\"y\")":          "with nothing after it",
		`send("x"); send("y")`:              "",
		`search("x", limit=500)`:            "100",
		`send($args.quary)`:                 `$args has no "quary"`,
		`send("of ${args.quary}")`:          `$args has no "quary"`,
		`send(first($result.idd, "other"))`: `$result has no "idd"`,
	} {
		undo, err := parseUndo(text)
		if err == nil {
			err = undo.Check(tools["search"].Schema, mustSchema(`{"properties": {"id": {}}}`))
		}
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAnUndosArguments(t *testing.T) {
	const sent = `{"query": "lamps"}`
	for text, want := range map[string]string{
		`send($result.id)`:                       `{"text":"b-1"}`,
		`send("${result.id} of ${args.query}")`:  `{"text":"b-1 of lamps"}`,
		`send("\$5")`:                            `{"text":"$5"}`,
		`search($args.query, limit=$args.limit)`: `{"query":"lamps"}`,
		`echo($args)`:                            `{"value":{"query":"lamps"}}`,
		`echo($result.lines[*].n)`:               `{"value":[1,2]}`,
	} {
		undo, err := parseUndo(text)
		require.NoError(t, err, text)
		arguments, err := undo.Arguments([]byte(sent), plan.NewValue([]byte(`{"id": "b-1", "lines": [{"n": 1}, {"n": 2}]}`)))
		require.NoError(t, err, text)
		assert.JSONEq(t, want, string(arguments), text)
	}

	undo, err := parseUndo(`search($args.query, limit=$result.n)`)
	require.NoError(t, err)
	assert.Equal(t, [][]string{{"query", "limit"}, {"query"}}, [][]string{undo.Params(), undo.ByPosition})
	for want, result := range map[string]*plan.Value{"was lost": nil, "$result": plan.NewValue([]byte(`{}`)), "100": plan.NewValue([]byte(`{"n": 101}`))} {
		_, err = undo.Arguments([]byte(sent), result)
		assert.ErrorContains(t, err, want)
	}
}

func TestNoWriteFollowsOneThatCannotBeUndone(t *testing.T) {
	atomic := func(followed bool) plan.Env {
		e := env()
		e.Tools = maps.Clone(tools)
		send, echo := tools["send"], tools["echo"]
		send.Final, send.Followed, echo.Read = true, followed, false
		e.Tools["send"], e.Tools["echo"] = send, echo
		return e
	}
	for text, want := range map[string]string{
		numbered(`echo(1)`, `send("x")`, `search("y")`):     "",
		numbered(`send($x) for $x in ["a"]`):                "",
		numbered(`send("x")`, `search("y")`, `echo(1)`):     "step 3 changes something after it",
		numbered(`send("x")`, `send("y")`):                  "step 2 changes something after it",
		numbered(`search("y")`, `send($x) for $x in $1`):    "more than once",
		numbered(`send($x) for $x in ["a", "b"]`, `open()`): "more than once",
	} {
		if _, defect := plan.Parse(text, atomic(false)); want == "" {
			assert.Nil(t, defect, text)
		} else if assert.NotNil(t, defect, text) {
			assert.Contains(t, defect.Message, want)
		}
	}
	_, defect := plan.Parse(numbered(`send("x")`), atomic(true))
	require.NotNil(t, defect)
	assert.Contains(t, defect.Message, "other changes follow this request")
}
