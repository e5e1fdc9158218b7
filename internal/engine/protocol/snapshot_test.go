package protocol_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// costly is text that grows sixfold in Temporal's converter.
func costly(n int) string { return strings.Repeat("<", n) }

func TestASummaryAlwaysFits(t *testing.T) {
	big := jsonx.Must(costly(8 << 10))
	for name, grow := range map[string]func(*plait.Result){
		"texts":  func(r *plait.Result) { r.Input, r.Plan = costly(1<<20), costly(1<<20) },
		"answer": func(r *plait.Result) { r.FinalAnswer += costly(1 << 20); r.Output = jsonx.Must(r.FinalAnswer) },
		"tasks": func(r *plait.Result) {
			r.Tasks = slices.Repeat([]plait.Task{{Arguments: big, Output: big, Message: costly(8 << 10)}}, 200)
		},
		"dependencies": func(r *plait.Result) {
			r.Tasks = slices.Repeat([]plait.Task{{Dependencies: slices.Repeat([]int{1_000_000}, plait.MaxTasks)}}, 20)
		},
		"loops": func(r *plait.Result) {
			r.Tasks = []plait.Task{{Loop: &plait.Loop{Failures: slices.Repeat([]plait.ItemFailure{{Message: costly(300)}}, 1000)}}}
		},
		"warnings": func(r *plait.Result) { r.Warnings = slices.Repeat([]string{costly(2000)}, 100) },
		"events":   func(r *plait.Result) { r.SchedulerEvents = make([]plait.SchedulerEvent, 4*plait.MaxTasks) },
		"asks": func(r *plait.Result) {
			r.Waiting = slices.Repeat([]plait.Ask{{Prompt: costly(8 << 10), Arguments: big, Diff: costly(8 << 10), Choices: []string{costly(8 << 10)}}}, 100)
		},
		"decisions": func(r *plait.Result) { r.Decisions = slices.Repeat([]plait.Decision{{Answer: costly(8 << 10)}}, 100) },
		"calls": func(r *plait.Result) {
			r.Calls = slices.Repeat([]plait.Call{{Attempts: make([]plait.Attempt, 3000)}}, 4)
		},
		"signals": func(r *plait.Result) {
			r.IgnoredSignals = slices.Repeat([]plait.IgnoredSignal{{Reason: costly(500)}}, 200)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := protocol.Snapshot{Result: protocol.Blank("id", plait.StatusOK)}
			s.Result.FinalAnswer, s.Result.Usage.ToolCalls = "the answer", 7
			grow(&s.Result)
			before := jsonx.SHA256(jsonx.Must(s))
			summary := s.Summary()
			require.True(t, protocol.Fits(summary))
			require.True(t, summary.Truncated)
			require.True(t, strings.HasPrefix(summary.FinalAnswer, "the answer"))
			require.Equal(t, s.Result.Usage, summary.Usage)
			require.Equal(t, len(s.Result.Waiting) > 0, len(summary.Waiting) > 0)
			require.Equal(t, before, jsonx.SHA256(jsonx.Must(s)), "a query must not change the run")
		})
	}
}

func TestFillPutsBackWhatIsStored(t *testing.T) {
	at := func(step string, second int64, dropped bool) plait.Call {
		return plait.Call{Step: step, Round: 1, StartedAt: time.Unix(second, 0).UTC(), Dropped: dropped}
	}
	stored := map[string][]byte{
		"text": []byte(`"whole"`), "json": []byte(`{"a":1}`),
		"calls": jsonx.Must([]plait.Call{at("dropped", 1, true), at("second", 3, false)}),
	}
	s := protocol.Snapshot{Archive: []string{"calls"}, Result: plait.Result{
		Tasks: make([]plait.Task, 1), Waiting: make([]plait.Ask, 1), Decisions: make([]plait.Decision, 1), Calls: []plait.Call{at("first", 2, false)},
	}}
	for key, fields := range map[string][]protocol.Field{
		"text": {protocol.FieldInput, protocol.FieldPlan, protocol.FieldTaskMessage, protocol.FieldAskPrompt, protocol.FieldAskDiff, protocol.FieldDecisionAnswer},
		"json": {protocol.FieldOutput, protocol.FieldTaskArguments, protocol.FieldTaskOutput, protocol.FieldAskArguments, protocol.FieldDecisionArguments},
	} {
		for _, field := range fields {
			s.Put(field, 0, protocol.Value{Key: key, Preview: "wh…"})
		}
	}
	require.True(t, s.Summary().Truncated)
	require.Equal(t, "wh…", s.Summary().Input)

	result, err := s.Fill(func(keys []string) (values [][]byte, _ error) {
		require.Len(t, keys, len(stored), "each value is fetched once")
		for _, key := range keys {
			values = append(values, stored[key])
		}
		return values, nil
	})
	require.NoError(t, err)
	object := json.RawMessage(`{"a":1}`)
	require.Equal(t, plait.Result{
		Input: "whole", Plan: "whole", Output: object, FinalAnswer: `{"a":1}`,
		Tasks:     []plait.Task{{Round: 1, Arguments: object, Output: object, Message: "whole"}},
		Waiting:   []plait.Ask{{Prompt: "whole", Diff: "whole", Arguments: object}},
		Decisions: []plait.Decision{{Answer: "whole", Arguments: object}},
		Calls:     []plait.Call{at("first", 2, false), at("second", 3, false), at("dropped", 1, true)},
	}, result)
	require.Equal(t, result, s.Summary())
}

func TestFillSaysWhyItCannot(t *testing.T) {
	fetch := func([]string) ([][]byte, error) { return nil, errors.New("no worker") }
	for version, want := range map[int]string{protocol.SnapshotVersion: "no worker", protocol.SnapshotVersion + 1: "needs a newer Plait"} {
		_, err := (&protocol.Snapshot{Version: version, Archive: []string{"a"}}).Fill(fetch)
		require.ErrorContains(t, err, want)
	}
}
