package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

func TestAnEditKeepsAllButWhatWasTypedAndWhatIsBound(t *testing.T) {
	e := editor{[]byte(`{"who":"c_ada","n":12345678901234567890,"zip":"01234","ref":"$2.id","body":{"who":"c_ada","cents":9}}`), []string{"body.who", "who"}}
	const body, rest = `{"body":{"cents":9},`, `"n":12345678901234567890,"ref":"$2.id","zip":"01234"}`
	for typed, want := range map[string]string{
		`n=5`:                 body + `"n":5,"ref":"$2.id","zip":"01234"}`,
		`zip = 99`:            body + `"n":12345678901234567890,"ref":"$2.id","zip":"99"}`,
		`ref=7`:               body + `"n":12345678901234567890,"ref":7,"zip":"01234"}`,
		`zip=`:                body + `"n":12345678901234567890,"ref":"$2.id"}`,
		`a=two <words>`:       `{"a":"two <words>",` + body[1:] + rest,
		`body.cents=4`:        `{"body":{"cents":4},` + rest,
		`body={"cents": 4}`:   `{"body":{"cents":4},` + rest,
		`{"n": 1}`:            `{"n":1}`,
		`who=c_bob`:           "who comes from the context",
		`who=`:                "who comes from the context",
		`who.id=1`:            "who comes from the context",
		`body.who=c_bob`:      "body.who comes from the context",
		`body={"who": "bob"}`: "body.who comes from the context",
		`{"who": "c_ada"}`:    "who comes from the context",
		`{"n": 1`:             "not valid JSON",
		`half`:                "NAME=VALUE sets",
	} {
		if got, err := e.apply(nil, typed); want[0] == '{' {
			assert.NoError(t, err, typed)
			assert.Equal(t, want, string(got), typed)
		} else {
			assert.ErrorContains(t, err, want, typed)
		}
	}
	assert.Equal(t, `{"body":{"who":"c_ada"},"n":1,"who":"c_ada"}`, string(e.whole([]byte(`{"n":1}`))))
}

// asking is a dialogue with an ask on its screen. It has no client, so a reply that is sent panics.
func asking(ask plait.Ask) (*dialogue, *strings.Builder) {
	out := new(strings.Builder)
	return &dialogue{app: &app{stderr: out}, open: []plait.Ask{ask}, draft: draft{ask: ask}}, out
}

func TestAnAskThatAllHasMissedIsAskedAgain(t *testing.T) {
	shown := plait.Ask{Step: "task-1", AskID: "ask-1", Kind: plait.AskApproval}
	contested := shown
	contested.Always = true
	d, out := asking(shown)
	require.True(t, d.update(t.Context(), plait.Result{Waiting: []plait.Ask{contested}}))
	assert.Empty(t, out.String(), "it stays on the screen")

	d.settled = map[string]bool{askKey(shown): true}
	assert.Empty(t, d.unsettled(plait.Result{Waiting: []plait.Ask{shown}}))
	assert.Len(t, d.unsettled(plait.Result{Waiting: []plait.Ask{contested}}), 1)
}

func TestAReviewIsAmendedLineByLine(t *testing.T) {
	ask := plait.Ask{Step: "review-1", Kind: plait.AskChanges}
	for _, step := range []string{"task-1", "task-2.1", "task-2.2", "task-10"} {
		ask.Changes = append(ask.Changes, plait.Change{Step: step, Tool: "pay", Arguments: []byte(`{"n":1,"who":"c_ada"}`), Bound: []string{"who"}})
	}
	d, out := asking(ask)
	const edited = `{"edits":{"task-1":{"n":2}}}`
	for _, turn := range []struct{ typed, amendment, shown string }{
		{"d 1, 2.2", `{"drop":["task-1","task-2.2"]}`, "To send: 2 × pay"},
		{"e 2 n=5", `{"drop":["task-1","task-2.2"],"edits":{"task-2.1":{"n":5}}}`, "n: 5  (was 1)"},
		{"drop task-2", `{"drop":["task-1","task-2.1","task-2.2"]}`, "To send: 1 × pay"},
		{"r 2", `{"drop":["task-1"]}`, "To send: 3 × pay"},
		{"e 1 n=lots", `{"edits":{"task-1":{"n":"lots"}}}`, "(was 1)"},
		{"e 1 n=2", edited, "n: 2  (was 1)\n      who: \"c_ada\"  (from the context)"},
		{"e 1 who=c_bob", edited, "cannot be changed"},
		{"e n=3", edited, "say which change"},
		{"d", edited, "say which"},
		{"d 10 7", edited, `"7" is not among the changes`},
		{"?", edited, "restore changes"},
		{"yes, but only half", edited, "not one of the options"},
		{"", edited, "not one of the options"},
		{"r", `null`, "To send: 4 × pay"},
		{"all", `null`, "not one of the options"},
	} {
		out.Reset()
		d.reply(t.Context(), turn.typed, true)
		require.Equal(t, turn.amendment, string(jsonx.Must(d.draft.amendment())), turn.typed)
		require.Contains(t, out.String(), turn.shown, turn.typed)
		require.Contains(t, out.String(), "Approve?")
	}
}

func TestAllDoesNotSendWhatAnEditReplaced(t *testing.T) {
	d, out := asking(plait.Ask{Step: "task-1", Kind: plait.AskApproval, Tool: "pay", Arguments: []byte(`{"n":90,"note":"x","who":"c_ada"}`), Bound: []string{"who"}})
	for _, typed := range []string{"e n=45", "e note=", "a"} {
		d.reply(t.Context(), typed, true)
	}
	assert.Equal(t, `{"n":45}`, string(d.draft.Arguments))
	assert.Contains(t, out.String(), "n: 45  (was 90)\n    who: \"c_ada\"  (from the context)\n    note  (taken out)")
	assert.Contains(t, out.String(), "approve the edit with y first")
}

func TestTheFlagsThatAmendAnApproval(t *testing.T) {
	for args, want := range map[string]string{
		``:                    `null`,
		`--arguments={"n":1}`: `{"arguments":{"n":1}}`,
		`--drop=task-1,task-2 --edit=task-3={"a":"b=c","d":1}`: `{"drop":["task-1","task-2"],"edits":{"task-3":{"a":"b=c","d":1}}}`,
		`--arguments=`:                      "must be a JSON object",
		`--arguments=null`:                  "must be a JSON object",
		`--drop=`:                           "needs a step",
		`--edit=`:                           "takes a step",
		`--edit=task-1={} --edit=task-1={}`: "once",
	} {
		command := new(cobra.Command)
		read := amendmentFlags(command)
		require.NoError(t, command.ParseFlags(strings.Fields(args)))
		if amendment, err := read(); err != nil {
			assert.ErrorContains(t, err, want, args)
		} else {
			assert.Equal(t, want, string(jsonx.Must(amendment)), args)
		}
	}
}
