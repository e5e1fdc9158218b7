package outline

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/sample"
)

func TestAStepShowsTheArgumentsThatWereSent(t *testing.T) {
	r := sample.Replanned()
	r.Decisions = []plait.Decision{
		{Step: "review-1", Edits: map[string]json.RawMessage{"task-1": []byte(`{"query":"a"}`), "task-3.1": []byte(`{}`), "task-3.3": []byte(`{}`)}},
		{Step: "task-1", Kind: plait.AskRetry, Arguments: []byte(`{"query":"b"}`)}, {Step: "task-2", Reason: "no edit"},
	}
	var shown []string
	for _, step := range Of(r, sample.Now).Rounds[0].Tasks[:3] {
		shown = append(shown, step.Signature(100))
	}
	assert.Equal(t, []string{`[edited] search("b")`, `price_list("Globex")`, `[2 edited] fetch($item.url)`}, shown)
	assert.Equal(t, sample.Replanned().Tasks, r.Tasks)
}

func TestADropTakesWhatNeedsIt(t *testing.T) {
	changes := []plait.Change{
		{Step: "task-1"}, {Step: "task-2.1"}, {Step: "task-2.2"},
		{Step: "task-3.1", Needs: []string{"task-1"}}, {Step: "task-4", Needs: []string{"task-3"}}, {Step: "task-5", Needs: []string{"task-2"}},
	}
	left := Left(changes, []string{"task-1", "task-2"})
	var causes []string
	for _, change := range changes {
		causes = append(causes, left[change.Step])
	}
	assert.Equal(t, []string{"task-1", "task-2.1", "task-2.2", "task-1", "task-3", ""}, causes)
}
