package realmodel

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/match"
)

// bfclCase is a question in the format of the Berkeley Function Calling Leaderboard.
type bfclCase struct {
	ID       string
	Question [][]plait.Message
	Function []bfclFunction
	// Truth has, for each call that must be made, the tool and the accepted values of its arguments.
	Truth []map[string]json.RawMessage `json:"ground_truth"`
}

type bfclFunction struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// call is one that a model made.
type call struct {
	Tool      string
	Arguments json.RawMessage
}

var pythonTypes = regexp.MustCompile(`"type": *"(dict|float|tuple|any)"`)

func jsonType(written string) string {
	return `"type": ` + map[string]string{
		"dict": `"object"`, "float": `"number"`, "tuple": `"array"`, "any": `["string", "number", "boolean", "array", "object"]`,
	}[pythonTypes.FindStringSubmatch(written)[1]]
}

// loadCases reads the single-turn cases of a folder that have an answer in its possible_answer.
func loadCases(t *testing.T, dir string) (cases []bfclCase) {
	answers, _ := filepath.Glob(filepath.Join(dir, "possible_answer", "*.json"))
	require.NotEmpty(t, answers, "%s has no possible_answer/*.json", dir)
	for _, name := range answers {
		lines := func(name string) []string {
			data, err := os.ReadFile(name)
			require.NoError(t, err)
			return slices.Collect(strings.Lines(strings.TrimSpace(string(data))))
		}
		questions := map[string]bfclCase{}
		for _, line := range lines(filepath.Join(dir, filepath.Base(name))) {
			var c bfclCase
			require.NoError(t, json.Unmarshal([]byte(pythonTypes.ReplaceAllStringFunc(line, jsonType)), &c))
			questions[c.ID] = c
		}
		for _, line := range lines(name) {
			var answer struct{ ID string }
			require.NoError(t, json.Unmarshal([]byte(line), &answer))
			if c := questions[answer.ID]; len(c.Question) == 1 && len(c.Function) > 0 {
				require.NoError(t, json.Unmarshal([]byte(line), &c))
				cases = append(cases, c)
			}
		}
	}
	return cases
}

func (c bfclCase) input() string {
	var parts []string
	for _, message := range c.Question[0] {
		parts = append(parts, message.Content)
	}
	return strings.Join(parts, "\n\n")
}

// correct reports whether the calls are those that are wanted and no others, in any order.
func correct(truth []map[string]json.RawMessage, calls []call) bool {
	var wanted, made []match.Call
	for _, one := range truth {
		for tool, accepted := range one {
			wanted = append(wanted, match.Call{Tool: tool, Arguments: accepted})
		}
	}
	for _, c := range calls {
		if !json.Valid(c.Arguments) {
			return false
		}
		made = append(made, match.Call{Tool: c.Tool, Arguments: c.Arguments})
	}
	return len(match.Compare(wanted, made, unaccepted)) == 0
}

// unaccepted is the leaderboard's rule. The wanted call lists the accepted
// values of each argument, and "" among them lets it be left out.
func unaccepted(wanted, made map[string]any) (names []string) {
	for name := range made {
		if wanted[name] == nil {
			names = append(names, name)
		}
	}
	for name, values := range wanted {
		options, _ := values.([]any)
		value, given := made[name]
		if !slices.ContainsFunc(options, func(option any) bool { return !given && option == "" || given && accepts(option, value) }) {
			names = append(names, name)
		}
	}
	return names
}

// loosely is how the leaderboard compares text.
var loosely = strings.NewReplacer(" ", "", ",", "", ".", "", "/", "", "-", "", "_", "", "*", "", "^", "", "'", `"`)

// accepts compares a value with one that is accepted. An object in that is written as a call is.
func accepts(want, got any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		return ok && len(unaccepted(want, fields)) == 0
	case []any:
		items, ok := got.([]any)
		return ok && slices.EqualFunc(want, items, accepts)
	case string:
		text, ok := got.(string)
		return ok && strings.EqualFold(loosely.Replace(want), loosely.Replace(text))
	}
	return want == got
}

func TestReadingAndScoringCases(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "possible_answer"), 0o700))
	for name, line := range map[string]string{
		"a.json": `{"id": "a0", "question": [[{"role": "user", "content": "Ship both"}]], "function": [{"name": "ship", "parameters": {"type": "dict"}}]}`,
		"possible_answer/a.json": `{"id": "a0", "ground_truth": [{"ship": {"to": ["New York", "Oslo"], "kg": [2.0, ""]}},` +
			`{"ship": {"to": ["Oslo"], "box": [{"sides": [[1, 2]]}, ""]}}]}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(line+"\n"), 0o600))
	}
	cases := loadCases(t, dir)
	require.Len(t, cases, 1)
	assert.Equal(t, "Ship both", cases[0].input())
	assert.JSONEq(t, `{"type": "object"}`, string(cases[0].Function[0].Parameters))

	for made, want := range map[string]bool{
		`{"to": "Oslo"};{"to": "new-york", "kg": 2}`:              true,
		`{"to": "Oslo"};{"to": "Oslo", "box": {"sides": [1, 2]}}`: true,
		`{"to": "Oslo"};{"to": "Oslo", "box": {"sides": [2, 1]}}`: false,
		`{"to": "New York"};{"to": "New York"}`:                   false,
		`{"to": "Oslo"};{"to": "Oslo", "kg": "2"}`:                false,
		`{"to": "Oslo"};{"to": "Oslo", "by": "air"}`:              false,
		`{"to": "Oslo"};{}`:                                       false,
		`{"to": "Oslo"}`:                                          false,
		`{"to": "Oslo"};{"to": "Oslo"};{"to": "Oslo"}`:            false,
	} {
		var calls []call
		for arguments := range strings.SplitSeq(made, ";") {
			calls = append(calls, call{"ship", json.RawMessage(arguments)})
		}
		assert.Equal(t, want, correct(cases[0].Truth, calls), made)
	}
}

func (c call) String() string { return fmt.Sprintf("%s(%s)", c.Tool, c.Arguments) }
