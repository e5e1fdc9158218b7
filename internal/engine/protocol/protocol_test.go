package protocol_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

// pager serves each key as its own value, size bytes at a time.
func pager(t *testing.T, size int) func(protocol.LoadInput) (protocol.Page, error) {
	return func(input protocol.LoadInput) (page protocol.Page, _ error) {
		require.LessOrEqual(t, len(input.Keys), 2000, "the keys must fit a payload too")
		for i, room := 0, size; i < len(input.Keys) && room > 0; i, input.Offset = i+1, 0 {
			rest := input.Keys[i][input.Offset:]
			page.Parts, page.More = append(page.Parts, []byte(rest[:min(len(rest), room)])), len(rest) > room
			room -= len(rest)
		}
		return page, nil
	}
}

func TestFetchJoinsPagesOfAnySize(t *testing.T) {
	for _, c := range []struct{ keys, size int }{{0, 1}, {30, 1}, {30, 3}, {30, 4}, {30, 7}, {4500, 1 << 20}} {
		keys, want := []string{}, [][]byte{}
		for i := range c.keys {
			keys = append(keys, fmt.Sprint(i, strings.Repeat("x", i%9)))
			want = append(want, []byte(keys[i]))
		}
		values, err := protocol.Fetch(keys, pager(t, c.size))
		require.NoError(t, err)
		require.Equal(t, want, values, "%+v", c)
	}
	missing := errors.New("missing")
	_, err := protocol.Fetch([]string{"a"}, func(protocol.LoadInput) (protocol.Page, error) { return protocol.Page{}, missing })
	require.ErrorIs(t, err, missing)
}

func TestAValueSurvivesHistory(t *testing.T) {
	for want, value := range map[string]protocol.Value{
		"": {}, "null": protocol.Inline(nil), "a < b": protocol.Inline("a < b"), `["&"]`: protocol.Inline([]string{"&"}), "ab…": {Key: "k", Preview: "ab…"},
	} {
		data, err := json.Marshal(protocol.Outcome{Value: value})
		require.NoError(t, err)
		var outcome protocol.Outcome
		require.NoError(t, json.Unmarshal(data, &outcome))
		require.Equal(t, want, outcome.Value.Text())
		require.Equal(t, want == "", outcome.Value.IsZero())
	}
}

func TestAParentOnlyNarrowsItsSubAgent(t *testing.T) {
	parent := protocol.Parent{MaxTokens: 100, MaxTasks: 5, ReadOnly: true, Offline: true}
	require.Equal(t, spec.Controls{MaxTokens: 100, MaxTasks: 3, TimeoutSeconds: 9, ReadOnly: true, Offline: true},
		parent.Cap(parent.Narrow(spec.Controls{MaxTokens: 0, MaxTasks: 3, TimeoutSeconds: 9})))
	require.Equal(t, spec.Controls{MaxTokens: 100, MaxTasks: 5, ReadOnly: true, Offline: true}, parent.Cap(parent.Narrow(spec.Controls{MaxTokens: 900, MaxTasks: 900})))
}

func TestALabelIsShortAndStaysText(t *testing.T) {
	require.Equal(t, "task-1 `a 'b' $1 $2`", protocol.Label("task-1", "a `b`\n$1 $2"))
	require.Equal(t, "task-1", protocol.Label("task-1", " "))
	encoded, err := json.Marshal(protocol.Label("task-1", costly(1000)))
	require.NoError(t, err)
	require.LessOrEqual(t, len(encoded), 300)
}
