package screen

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/sample"
)

func TestReviews(t *testing.T) {
	file := sample.Open().Waiting[0]
	ask := plait.Ask{Step: "review-1", Kind: plait.AskChanges, Prompt: "Make these 4 changes?\ntask-6 (tag) is not listed: it depends on what happens after these.", Changes: []plait.Change{
		{Step: "task-2", Tool: "book", Arguments: []byte(`{"body":{"customer":"c_ada"},"day":"Friday"}`), Bound: []string{"body.customer"}, Undo: "unbook($result.id)"},
		{Step: "task-3", Tool: "refund", Arguments: []byte(`{"cents":8900,"customer":"c_ada","note":"late"}`), Bound: []string{"customer"}, Why: "ask_if is true: args.cents > 5000"},
		{Step: "task-4", Tool: "mail", Arguments: []byte(`{"text":"See ${2.id}"}`), References: []string{"text"}, Needs: []string{"task-2"}},
		{Step: "task-5", Tool: file.Tool, Arguments: file.Arguments, Diff: file.Diff, Undo: "restore the file"},
	}}
	var out transcript
	Review(out.next("as planned"), ask, plait.Amendment{})
	amendment := plait.Amendment{Drop: []string{"task-2"}, Edits: map[string]json.RawMessage{
		"task-3": []byte(`{"cents":4500,"customer":"c_ada","to":"card"}`), "task-5": []byte(`{"content":"a\nb","path":"notes.md"}`),
	}}
	Review(out.next("amended"), ask, amendment)

	ask.Prompt, ask.Changes = "", ask.Changes[:3]
	for i := range 6 {
		ask.Changes = append(ask.Changes, plait.Change{Step: fmt.Sprint("task-5.", i+1), Tool: "tag", Arguments: jsonx.Must(map[string]int{"order": i})})
	}
	Review(out.next("many"), ask, plait.Amendment{Drop: []string{"task-5.2"}})
	ask.Changes, ask.MoreChanges = ask.Changes[3:4], 30
	Ask(out.next("truncated"), ask)

	s := screen{out: out.next("decisions")}
	s.print(s.decisions([]plait.Decision{
		{Step: "review-1", Kind: plait.AskChanges, Proceed: true, Drop: amendment.Drop, Edits: amendment.Edits, Reason: "half", By: "lead", At: sample.Now},
		{Step: "task-7", Kind: plait.AskApproval},
	})...)
	golden(t, "review", out.String())
}

func TestAReviewKeepsHostileTextAsText(t *testing.T) {
	const bad = sample.Attack
	object, names := jsonx.Must(map[string]string{bad: bad}), []string{bad}
	change := plait.Change{Step: bad, Tool: bad, Arguments: object, References: names, Bound: names, Why: bad, Diff: bad, Undo: bad}
	ask := plait.Ask{Step: bad, Tool: bad, Kind: plait.AskChanges, Prompt: bad + "\n" + bad, Arguments: object, Bound: []string{bad + "." + bad}}
	var out strings.Builder
	for range roomyChanges + 1 {
		ask.Changes = append(ask.Changes, change)
		Review(&out, ask, plait.Amendment{})
		Review(&out, ask, plait.Amendment{Edits: map[string]json.RawMessage{bad: []byte(`{}`)}})
	}
	Edited(&out, ask, jsonx.Must(map[string]int{bad: 1}))
	s := screen{out: &out}
	s.print(s.decisions([]plait.Decision{{Step: bad, Reason: bad, By: bad, Answer: bad, Drop: names, Edits: map[string]json.RawMessage{bad: object}}})...)
	assert.Equal(t, text.Safe(out.String()), out.String())
}
