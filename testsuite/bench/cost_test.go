package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/testsuite"
)

const question = "a question"

// cost is what a run asks of its model.
type cost struct {
	calls int
	// warm counts the bytes of each prompt after what it shares with the one before, when a
	// provider has the system prompt cached from another run. cold counts that too.
	warm, cold int
}

// chat is a prompt as a model reads it, in the ChatML template.
func chat(system string, messages []plait.Message) string {
	var out strings.Builder
	for _, message := range slices.Concat([]plait.Message{{Role: "system", Content: system}}, messages) {
		fmt.Fprintf(&out, "<|im_start|>%s\n%s<|im_end|>\n", message.Role, message.Content)
	}
	return out.String()
}

func costOf(requests []plait.ModelRequest) cost {
	before := chat(requests[0].System, nil)
	c := cost{calls: len(requests), cold: len(before)}
	for _, request := range requests {
		now, shared := chat(request.System, request.Messages), 0
		for shared < min(len(before), len(now)) && before[shared] == now[shared] {
			shared++
		}
		c.warm, before = c.warm+len(now)-shared, now
	}
	c.cold += c.warm
	return c
}

// listener keeps a model's requests as they are sent.
type listener struct {
	plait.Model
	requests []plait.ModelRequest
}

func (l *listener) Generate(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
	l.requests = append(l.requests, request)
	return l.Model.Generate(ctx, request, emit)
}

// use is a call that a tool answered.
type use struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	result    json.RawMessage
}

// tapped is a tool that files its uses by their results.
type tapped struct {
	plait.Tool
	uses *sync.Map
}

func (t tapped) Call(ctx context.Context, arguments json.RawMessage) (json.RawMessage, error) {
	result, err := t.Tool.Call(ctx, arguments)
	key, _ := jsonx.Canonical(result) // if it is not JSON, the run fails
	t.uses.Store(string(key), use{t.Spec().Name, arguments, result})
	return result, err
}

// costs runs an errand on Plait, and has a tool loop make the same calls.
func (e errand) costs(t testing.TB) (planned, looped cost) {
	var uses sync.Map
	scripted := new(testsuite.Model)
	script(scripted, e.replies, func(text string) testsuite.Reply { return testsuite.Text(text) })
	model := &listener{Model: scripted}
	h := testsuite.Harness{Model: model, Agents: []plait.Agent{{
		Name: "bench", Builtin: []string{}, GoTools: []string{"*"}, Approval: plait.ApprovalAuto, Controls: plait.Controls{DirectFinish: &e.direct},
	}}}
	for _, tool := range e.tools {
		h.Tools = append(h.Tools, tapped{tool, &uses})
	}
	result, err := h.Run(t.Context(), plait.Request{Agent: "bench", Input: question})
	require.NoError(t, err)
	require.Equal(t, plait.StatusOK, result.Status, result.Message)
	turns := turnsOf(t, result.Tasks, &uses)
	require.Len(t, slices.Concat(turns...), result.Usage.ToolCalls)
	return costOf(model.requests), costOf(loopRequests(e.tools, turns))
}

// turnsOf puts each call in the earliest turn that a loop could make it in: after
// the results that it uses, and after those that the model read before it chose it.
func turnsOf(t testing.TB, tasks []plait.Task, uses *sync.Map) (turns [][]use) {
	turnOf, round, first := map[int]int{}, 0, 0
	for _, task := range tasks {
		if task.Round != round {
			round, first = task.Round, len(turns)
		}
		turn := first
		for _, id := range task.Dependencies {
			turn = max(turn, turnOf[id]+1)
		}
		if turnOf[task.TaskID] = turn; turn == len(turns) {
			turns = append(turns, nil)
		}
		results := []json.RawMessage{task.Output}
		if task.Loop != nil {
			results = nil
			require.NoError(t, json.Unmarshal(task.Output, &results))
		}
		for _, result := range results {
			key, err := jsonx.Canonical(result)
			require.NoError(t, err)
			made, found := uses.Load(string(key))
			require.True(t, found, "no call gave %s", key)
			turns[turn] = append(turns[turn], made.(use))
		}
	}
	return turns
}

// loopRequests is the baseline: native tool calls, in the tags of Qwen's and Hermes's chat
// templates. It is as lean as a loop can be, with compact JSON, no call ids, no
// instructions, no date, no result shapes and no text beside the calls.
func loopRequests(tools []plait.Tool, turns [][]use) []plait.ModelRequest {
	system := "# Tools\n\nYou may call these functions:\n<tools>\n"
	for _, tool := range tools {
		spec := tool.Spec()
		system += fmt.Sprintf(`{"type":"function","function":{"name":%q,"description":%q,"parameters":%s}}`+"\n", spec.Name, spec.Description, spec.InputSchema)
	}
	system += "</tools>\n\nWrite each call as:\n<tool_call>\n{\"name\":<name>,\"arguments\":<object>}\n</tool_call>"
	messages := []plait.Message{{Role: "user", Content: question}}
	requests := []plait.ModelRequest{{System: system, Messages: messages}}
	for _, turn := range turns {
		var calls, results []string
		for _, u := range turn {
			calls = append(calls, fmt.Sprintf("<tool_call>\n%s\n</tool_call>", jsonx.Must(u)))
			results = append(results, fmt.Sprintf("<tool_response>\n%s\n</tool_response>", jsonx.Text(u.result)))
		}
		messages = append(messages, plait.Message{Role: "assistant", Content: strings.Join(calls, "\n")}, plait.Message{Role: "user", Content: strings.Join(results, "\n")})
		requests = append(requests, plait.ModelRequest{System: system, Messages: messages})
	}
	return requests
}

// BenchmarkCost counts model calls and new prompt text. Neither depends on the machine.
func BenchmarkCost(b *testing.B) {
	for _, e := range errands() {
		b.Run(e.name, func(b *testing.B) {
			var planned, looped cost
			for b.Loop() {
				planned, looped = e.costs(b)
			}
			for who, c := range map[string]cost{"plait": planned, "loop": looped} {
				b.ReportMetric(float64(c.calls), "calls-"+who)
				b.ReportMetric(float64(c.warm), "warm-B-"+who)
				b.ReportMetric(float64(c.cold), "cold-B-"+who)
			}
		})
	}
}

func TestARoundCostsOneModelCall(t *testing.T) {
	want := map[string][2]int{ // Plait's, and the loop's
		"greeting": {1, 1}, "compare2": {2, 2}, "fan8": {2, 2}, "dag9": {2, 4}, "chain10": {2, 11}, "map20": {2, 3},
		"rounds6": {7, 7}, "shop": {3, 5}, "shop-direct": {2, 5},
	}
	for _, e := range errands() {
		planned, looped := e.costs(t)
		assert.Equal(t, want[e.name], [2]int{planned.calls, looped.calls}, e.name)
		const preface = 100 // the date and the labels around a request, which the loop does without
		assert.LessOrEqual(t, planned.warm, looped.warm+preface, e.name)
	}
}
