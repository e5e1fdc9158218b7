package spec_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
)

func requireRefusal(t *testing.T, err error, code plait.Code, message string) {
	t.Helper()
	var refusal *plait.Error
	require.ErrorAs(t, err, &refusal, message)
	require.Equal(t, code, refusal.Code, message)
	require.Contains(t, refusal.Message, message)
}

func TestParseRequest(t *testing.T) {
	request, err := spec.ParseRequest([]byte(` {"plan":"join()","model":"a/b/c","pins":null,"controls":{"max_tokens":0}}`))
	require.NoError(t, err)
	require.Equal(t, plait.Request{Plan: "join()", Model: "a/b/c", Controls: plait.Controls{MaxTokens: new(0)}}, request)

	long := strings.Repeat("x", plait.MaxTextBytes+1)
	for _, c := range []struct{ raw, want string }{
		{`"a question"`, "must be one JSON object"},
		{`null`, "must be one JSON object"},
		{`{"input":`, "malformed: unexpected EOF"},
		{`{"input":" "}`, `"input" is empty`},
		{`{"inptu":"q"}`, `unknown field "inptu"; did you mean "input"?`},
		{`{"Input":"q"}`, `did you mean "input"?`},
		{`{"input":"q","tools":[]}`, `unknown field "tools"; the fields are input, agent`},
		{`{"input":"q","controls":{"max_task":1}}`, `did you mean "controls.max_tasks"?`},
		{`{"input":7}`, `in "input", expected a string but got number`},
		{`{"input":"q","controls":[]}`, `in "controls", expected an object but got array`},
		{`{"input":"q","controls":{"max_tasks":1.5}}`, `in "controls.max_tasks", expected an integer but got number 1.5`},
		{`{"input":"q","controls":{"max_tasks":10001}}`, "must be from 1 to 10000"},
		{`{"input":"q","controls":{"concurrency":0}}`, "must be from 1 to 1000"},
		{`{"input":"q","controls":{"timeout_seconds":-1}}`, "must be from 0"},
		{`{"input":"q","mode":"dry"}`, `"full" or "plan"`},
		{`{"input":"q","approval":"yes"}`, `"ask", "auto" or "deny"`},
		{`{"input":"q","model":"gpt"}`, "provider/model"},
		{`{"input":"q","session":"a\nb"}`, "printable"},
		{`{"input":"q","agent":"` + long + `"}`, "1,024 bytes"},
		{`{"input":"` + long + `"}`, "the limit is 1 MiB"},
		{`{"plan":"` + long + `"}`, "the limit is 1 MiB"},
		{`{"input":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`, "deeper than 64"},
	} {
		_, err := spec.ParseRequest(json.RawMessage(c.raw))
		requireRefusal(t, err, plait.CodeInvalidRequest, c.want)
	}
}

func TestADigestFollowsContentAndNotSpelling(t *testing.T) {
	plain := spec.RequestDigest([]byte(`{"input":"a<b"}`))
	for raw, same := range map[string]bool{
		`{ "mode": "full", "input": "a\u003cb", "agent": "default" }`: true,
		`{"input":"a<b","interactive":false,"controls":{}}`:           true,
		`{"input":"a<b","controls":{"max_tokens":0}}`:                 false,
		`{"input":"a<b","unknown":1}`:                                 false,
		`{"input":"a<b "}`:                                            false,
	} {
		require.Equal(t, same, spec.RequestDigest([]byte(raw)) == plain, raw)
	}
}

// A stored digest decides whether a repeated request conflicts, so it may never change.
func TestADigestIsTheSameInEveryRelease(t *testing.T) {
	require.Equal(t, "bff87f603e07129ded23fe08730547934793999e0bc78599ca6cef96b44aa5a0", spec.RequestDigest([]byte(`{"input":"a<b"}`)))
}
