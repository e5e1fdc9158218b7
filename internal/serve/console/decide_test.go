package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
)

func TestEachButtonSendsItsDecision(t *testing.T) {
	question := plait.Ask{Step: "task-1", AskID: "ask-1", Kind: plait.AskQuestion, Prompt: "Which?"}
	choice, failure := question, approval(`{"n":1}`)
	choice.Choices, failure.Kind, failure.FailedAttempt = []string{"red", "dark\nblue"}, plait.AskRetry, 3
	for name, test := range map[string]struct {
		ask          plait.Ask
		button, want string
		typed        []string
	}{
		"approve":            {approval(`{"n":1}`), "yes", `{"step":"task-1","approve":true,"ask_id":"ask-1"}`, nil},
		"deny ignores edits": {approval(`{"n":1}`), "no", `{"step":"task-1","approve":false,"ask_id":"ask-1","reason":"too much"}`, []string{"reason", " too much ", "a0.0", "{"}},
		"review":             {review(), "yes", `{"step":"review-1","approve":true,"ask_id":"ask-1"}`, nil},
		"answer":             {question, "yes", `{"step":"task-1","answer":"a\nb","ask_id":"ask-1"}`, []string{"reply", "a\r\nb"}},
		"choose":             {choice, "yes", `{"step":"task-1","answer":"dark\nblue","ask_id":"ask-1"}`, []string{"choice", "1"}},
		"retry":              {failure, "yes", `{"step":"task-1","expected_failed_attempt":3}`, nil},
		"give up":            {failure, "no", `{"step":"task-1","expected_failed_attempt":3,"skip":true}`, nil},
		"no button":          {approval(`{"n":1}`), "", "", nil},
		"no answer":          {question, "yes", "", []string{"reply", " "}},
		"no such choice":     {choice, "yes", "", []string{"choice", "2"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, test.ask)
			done := r.press(r.get(runPath), test.button, test.typed...)
			if test.want == "" {
				assert.Equal(t, http.StatusUnprocessableEntity, done.Code)
				assert.Empty(t, r.sent)
				return
			}
			assert.Equal(t, []string{test.want}, r.sent)
			assert.Contains(t, r.get(done.Header().Get("Location")).html, "<h3>"+test.ask.Step+" approved by you")
		})
	}
}

func TestAnEditChangesOnlyWhatWasTyped(t *testing.T) {
	const untouched = `"id":9007199254740993,"rate":0.10,"zip":"90210","dos":"a\r\nb","lines":"\na\n","hidden":"a\u200bb","list":[1e400,null]`
	for name, test := range map[string]struct{ input, typed, want string }{
		"a long number": {"a0.1", "12345678901234567890.10", `"cents":12345678901234567890.10,"note":"hi","body":{"n":1}`},
		"text":          {"a0.2", "7\r\n8", `"cents":8900,"note":"7\n8","body":{"n":1}`},
		"taken out":     {"a0.1", " ", `"note":"hi","body":{"n":1}`},
		"beside bound":  {"a0.3", `{"n":2,"n":3}`, `"cents":8900,"note":"hi","body":{"n":3}`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, approval(`{"customer":"ada","cents":8900,"note":"hi","body":{"who":"ada","n":1},`+untouched+`}`, "customer", "body.who"))
			preview := r.press(r.get(runPath), "yes", test.input, test.typed, "a0.0", "bob")
			require.Contains(t, preview.html, "Nothing has been sent yet")
			require.Empty(t, r.sent)
			r.press(preview, "yes")
			assert.Equal(t, []string{`{"step":"task-1","approve":true,"ask_id":"ask-1","arguments":{` + test.want + "," + untouched + `}}`}, r.sent)
		})
	}
}

func TestAnEditIsSentOnlyFromAPageThatShowedIt(t *testing.T) {
	r := newRig(t, approval(`{"cents":8900}`))
	page := r.press(r.get(runPath), "yes", "a0.0", "45,00")
	assert.Contains(t, page.html, "cents of task-1 must be JSON")
	assert.Contains(t, page.html, "45,00</textarea>", "what was typed stays")
	page = r.press(page, "yes", "a0.0", "4500")
	assert.Contains(t, page.html, "<del>8900</del> <ins>4500</ins>")
	page = r.press(page, "yes", "a0.0", "450")
	assert.Contains(t, page.html, "<ins>450</ins>")
	page = r.press(page, "yes", "a0.0", "8900")
	assert.Contains(t, page.html, "<samp>8900</samp>")
	assert.Empty(t, r.sent)
}

func TestAReviewShowsWhatADropTakesWithIt(t *testing.T) {
	r := newRig(t, review())
	preview := r.press(r.get(runPath), "yes", "drop", "task-1", "a0.0", "5", "a1.0", "2")
	assert.Contains(t, preview.html, "It needs task-1, so it will not be sent either")
	assert.Contains(t, preview.html, "Confirm: send 1 of 3")
	r.press(preview, "yes")
	assert.Equal(t, []string{`{"step":"review-1","approve":true,"ask_id":"ask-1","drop":["task-1"],"edits":{"task-2":{"n":2}}}`}, r.sent)
}

func TestAStalePageDecidesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*rig)
		want   string
	}{
		"decided":         {func(r *rig) { r.settle("task-1", "Bo") }, "task-1 approved by Bo"},
		"ended":           {func(r *rig) { r.result.Waiting = nil }, "no longer waits"},
		"asked again":     {func(r *rig) { r.result.Waiting[0].AskID = "ask-2" }, "asks something else"},
		"other arguments": {func(r *rig) { r.result.Waiting[0].Arguments = json.RawMessage(`{"n":2}`) }, "asks something else"},
		"other context":   {func(r *rig) { r.result.Context = &plait.Context{"customer": "bob"} }, "asks something else"},
		"in the last moment": {func(r *rig) {
			r.meanwhile = func() error { r.settle("task-1", "Bo"); return starter.ErrRefused }
		}, "task-1 approved by Bo"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, approval(`{"n":1}`))
			page := r.get(runPath)
			test.change(r)
			page = r.press(page, "yes")
			assert.Equal(t, http.StatusConflict, page.Code)
			assert.Contains(t, page.html, "Your decision was not applied")
			assert.Contains(t, page.html, test.want)
			assert.Empty(t, r.sent)
		})
	}
}

func TestARefusalKeepsTheFormAndSilenceIsNotOne(t *testing.T) {
	r := newRig(t, approval(`{"n":1}`))
	preview := r.press(r.get(runPath), "yes", "a0.0", "-1")
	r.meanwhile = func() error { return fmt.Errorf("%w: n must be positive", starter.ErrRefused) }
	page := r.press(preview, "yes")
	assert.Contains(t, page.html, "Nothing was sent: n must be positive.")
	assert.Contains(t, page.html, "-1</textarea>")
	r.meanwhile = func() error { return starter.ErrNoWorker }
	assert.Contains(t, r.press(preview, "yes").html, "It may still take effect")
}

func TestWhatCannotBeShownWholeCanOnlyBeDenied(t *testing.T) {
	for name, cut := range map[string]func(*plait.Result){
		"a summary":    func(r *plait.Result) { r.Truncated = true },
		"more changes": func(r *plait.Result) { r.Waiting[0].MoreChanges = 1 },
		"a preview":    func(r *plait.Result) { r.Waiting[0].Changes[1].Arguments = json.RawMessage(`"{\"n\":…"`) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, review())
			cut(&r.result)
			page := r.get(runPath)
			assert.NotContains(t, page.html, `value="yes"`)
			assert.Equal(t, http.StatusUnprocessableEntity, r.press(page, "yes").Code)
			assert.Equal(t, http.StatusSeeOther, r.press(page, "no").Code)
			assert.Len(t, r.sent, 1)
		})
	}
}

func TestNoValueCanPassForAnother(t *testing.T) {
	for value, want := range map[string]string{
		`7`: `7`, `"7"`: `"7"`, `"null"`: `"null"`, `""`: `""`, `"ada "`: `"ada "`, `"ada"`: `ada`, `"a\nb\n"`: "a\nb\n",
		`"a\u202eb"`: `"a\u202eb"`, `"a\udb40\udc41"`: `"a\udb40\udc41"`,
	} {
		shown, _ := spell(json.RawMessage(value))
		assert.Equal(t, want, shown)
	}
}

func TestASubAgentsAskIsAcknowledgedThoughItsDecisionIsElsewhere(t *testing.T) {
	ask := approval(`{"n":1}`)
	ask.Step = "task-1/task-2"
	r := newRig(t, ask)
	r.meanwhile = func() error { return nil }
	assert.Contains(t, r.get(r.press(r.get(runPath), "yes").Header().Get("Location")).html, "passed to the sub-agent")
}
