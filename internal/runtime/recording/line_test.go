package recording_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/recording"
	"github.com/plait-run/plait/testsuite"
)

func TestTheFrozenProtocolChecksItsLine(t *testing.T) {
	frozen := []byte("a recording")
	sign := func(version, hash, request string) string {
		fields := `{"protocol_version":"` + version + `","recording_sha256":"` + hash + `","request":` + request
		return fields + `,"request_id":"` + jsonx.SHA256(fields+"}") + `"}`
	}
	version, hash := recording.ProtocolVersion, jsonx.SHA256(frozen)
	good := sign(version, hash, `{"agent":"a","input":"é<"}`)
	for name, c := range map[string]struct {
		input string
		code  plait.Code
	}{
		"good":             {good + "\n", ""},
		"no newline":       {good, ""},
		"spelt otherwise":  {strings.Replace(good, `"agent":"a","input":"é<"`, `"input": "\u00e9<", "agent": "a"`, 1) + "\r\n", ""},
		"at the limit":     {good + strings.Repeat(" ", 8<<20-len(good)) + "\n", ""},
		"over the limit":   {good + strings.Repeat(" ", 8<<20-len(good)+1) + "\n", plait.CodeRequestTooLarge},
		"empty":            {"", plait.CodeSchemaInvalid},
		"two lines":        {good + "\n" + good + "\n", plait.CodeSchemaInvalid},
		"two values":       {good + good, plait.CodeSchemaInvalid},
		"unknown field":    {`{"extra":1,` + good[1:], plait.CodeSchemaInvalid},
		"repeated key":     {sign(version, hash, `{"input":"a","input":"b"}`), plait.CodeSchemaInvalid},
		"not UTF-8":        {sign(version, hash, "{\"input\":\"\xff\"}"), plait.CodeSchemaInvalid},
		"no request":       {sign(version, hash, "null"), plait.CodeSchemaInvalid},
		"changed request":  {strings.Replace(good, "é", "e", 1), plait.CodeRequestIDMismatch},
		"other version":    {sign("plait.frozen.v2", hash, `{"input":"a"}`), plait.CodeIdentityMismatch},
		"other recording":  {sign(version, jsonx.SHA256(""), `{"input":"a"}`), plait.CodeDependencyMismatch},
		"misspelt request": {sign(version, hash, `{"inptu":"a"}`), plait.CodeInvalidRequest},
	} {
		t.Run(name, func(t *testing.T) {
			var request plait.Request
			line, err := recording.ReadLine(strings.NewReader(c.input))
			if err == nil {
				request, err = line.RequestFor(frozen)
			}
			if c.code == "" {
				require.NoError(t, err)
				require.Equal(t, plait.Request{Agent: "a", Input: "é<"}, request)
			} else {
				require.Error(t, err)
				require.Equal(t, c.code, spec.Coded(err, "").Code, err)
			}
		})
	}
}

func TestTheReplyIsTheSameBytesEveryTime(t *testing.T) {
	lines := map[string]bool{}
	for range 10 {
		line, err := recording.ReplyLine(replay(t, version1(t), testsuite.ReplayOptions{}))
		require.NoError(t, err)
		lines[string(line)] = true
	}
	require.Len(t, lines, 1)
}

func TestOnlyTimingsAreLeftOutOfTheReply(t *testing.T) {
	line, err := recording.ReplyLine(plait.Result{
		Tasks: []plait.Task{{Output: json.RawMessage(`{"took_ns":1,"started_at":2}`)}},
		Calls: []plait.Call{{Step: "task-1", TotalTime: 5, Attempts: []plait.Attempt{{Number: 1, ServiceTime: 5}}}},
	})
	require.NoError(t, err)
	require.Contains(t, string(line), `"calls":[{"attempts":[{"attempt_number":1,"status":"","will_retry":false}],"step":"task-1"}]`)
	require.Contains(t, string(line), `"output":{"started_at":2,"took_ns":1}`)
}
