package provider

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

// outcome is what a body should come to. An empty reason is a success.
type outcome struct {
	text   string
	reason plait.Reason
	kind   plait.FailureKind
	mode   plait.OutputFailureMode
}

var (
	ab        = outcome{text: "ab"}
	cutAfterA = outcome{text: "a", reason: plait.ReasonTransient, kind: plait.KindStreamCut}
	notTheAPI = outcome{reason: plait.ReasonPermanent, kind: plait.KindProtocol}
)

func invalidAs(text string, mode plait.OutputFailureMode) outcome {
	return outcome{text, plait.ReasonOutputInvalid, plait.KindOutputInvalid, mode}
}

func inner(text string, reason plait.Reason) outcome {
	return outcome{text: text, reason: reason, kind: plait.KindProviderError}
}

type bodyCase struct {
	name, body string
	want       outcome
}

// checkBodies reads each body whole over HTTP, and again one byte at a time.
func checkBodies(t *testing.T, api string, cases []bodyCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			trickle := streaming(api, http.StatusOK, func(*http.Request) io.Reader { return iotest.OneByteReader(strings.NewReader(c.body)) })
			for _, model := range []plait.Model{serve(t, answer{body: c.body}).model(api), trickle} {
				result := call(t, model, question)
				got := outcome{text: result.Text, reason: result.Reason}
				if result.Failure != nil {
					got.kind, got.mode = result.Failure.Kind, result.Failure.OutputFailureMode
					assert.NotContains(t, result.Failure.SafeMessage, "canary")
				}
				assert.Equal(t, c.want, got)
			}
		})
	}
}

func TestFraming(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string, s script) {
		a, b := s.text("a"), s.whole("b")
		checkBodies(t, api, []bodyCase{
			{"plain", a + b, ab},
			{"comments", ": wait\n\n" + a + ": wait\n\n" + b, ab},
			{"empty events", "\ndata:\n\n" + a + "event: x\n\n\n\nevent: error\n\nid: 1\nretry: 5\n\n" + b, ab},
			{"pings", a + "event: ping\ndata: {\"type\":\"ping\"}\n\nevent: ping\ndata: 12:00\n\ndata: keep-alive\n\ndata: : x\n\n" + b, ab},
			{"unknown event", a + data(`{"type":"news"}`, `null`, `{}`) + b, ab},
			{"CRLF", strings.ReplaceAll(": wait\n\ndata:\n\n"+a+b, "\n", "\r\n"), ab},
			{"CR", strings.ReplaceAll(a+b, "\n", "\r"), ab},
			{"BOM", "\ufeff" + a + b, ab},
			{"no space after the colon", strings.ReplaceAll(a+b, "data: ", "data:"), ab},
			{"no blank lines", strings.ReplaceAll(a+b, "\n\n", "\n"), ab},
			{"no last newline", a + s.text("b") + strings.TrimSpace(s.end()), ab},
			{"data over lines", strings.ReplaceAll(strings.Replace(a, `"delta":`, "\"delta\":\ndata: ", 1), "\n", "\r\n") + b, ab},
			{"text after the end", a + b + s.text("c"), ab},
			{"characters survive", s.whole("é\u2028😀\r\n"), outcome{text: "é\u2028😀\r\n"}},
		})
	})
}

func TestEndings(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string, s script) {
		stopped := func(reason string) string { return s.text("a") + s.stop(reason) + s.end() }
		a := outcome{text: "a"}
		refused := outcome{text: "a", reason: plait.ReasonPermanent, kind: plait.KindRefusal}
		checkBodies(t, api, []bodyCase{
			{"end_turn", stopped("end_turn"), a},
			{"stop_sequence", stopped("stop_sequence"), a},
			{"upper case", stopped("STOP"), a},
			{"end marker without a reason", s.text("a") + s.end(), a},
			{"reason without an end marker", s.text("a") + s.stop("stop"), a},
			{"usage cut off", s.text("a") + s.stop("stop") + `data: {"usage":{"pro`, a},
			{"neither", s.text("a"), cutAfterA},
			{"an empty reason is none", s.text("a") + s.stop(""), cutAfterA},
			{"cut inside an event", s.text("a") + `data: {"choices":[{"del`, cutAfterA},
			{"garbled event", s.text("a") + data(`{"canary`) + s.whole("b"), cutAfterA},
			{"prose event", s.text("a") + data(`canary went away`) + s.end(), cutAfterA},
			{"proxy page in the stream", s.text("a") + "<html>canary</html>", cutAfterA},
			{"only comments", ": wait\n\n", outcome{reason: plait.ReasonTransient, kind: plait.KindStreamCut}},
			{"no body", "", outcome{reason: plait.ReasonTransient, kind: plait.KindStreamCut}},

			{"error", stopped("error"), inner("a", plait.ReasonTransient)},
			{"network_error", stopped("network_error"), inner("a", plait.ReasonTransient)},
			{"insufficient_system_resource", stopped("insufficient_system_resource"), inner("a", plait.ReasonTransient)},
			{"content_filter", stopped("content_filter"), refused},
			{"a filter and its reason", stopped("content_filter: PROHIBITED_CONTENT"), refused},
			{"a call that was filtered", stopped("function_call_filter: MALFORMED_FUNCTION_CALL"), invalidAs("a", plait.OutputUnexpectedStop)},
			{"refusal", stopped("refusal"), refused},
			{"length", stopped("length"), invalidAs("a", plait.OutputTokenCap)},
			{"length with no text", s.stop("length") + s.end(), invalidAs("", plait.OutputTokenCap)},
			{"length, then stop", s.text("a") + s.stop("length") + s.stop("stop"), invalidAs("a", plait.OutputTokenCap)},
			{"max_tokens", stopped("max_tokens"), invalidAs("a", plait.OutputTokenCap)},
			{"context window", stopped("model_context_window_exceeded"), invalidAs("a", plait.OutputContextWindow)},
			{"tool_use", stopped("tool_use"), invalidAs("a", plait.OutputUnexpectedStop)},
			{"tool_calls", stopped("tool_calls"), invalidAs("a", plait.OutputUnexpectedStop)},
			{"pause_turn", stopped("pause_turn"), invalidAs("a", plait.OutputUnexpectedStop)},
			{"unknown reason", stopped("canary"), invalidAs("a", plait.OutputUnexpectedStop)},
			{"no text", s.whole(""), invalidAs("", plait.OutputEmpty)},
			{"only reasoning", s.thought("1. f()") + s.stop("stop") + s.end(), invalidAs("", plait.OutputEmpty)},
			{"reasoning, then text", s.thought("1. f()") + s.whole("a"), a},
			{"a bare closing tag is left to the parser", s.whole("x</think>a"), outcome{text: "x</think>a"}},
		})
	})
}

func TestErrorsInsideA200(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string, s script) {
		after := func(tail string) string { return s.text("a") + tail + s.end() }
		checkBodies(t, api, []bodyCase{
			{"inner 502", after(data(`{"choices":[],"error":{"code":502,"message":"canary"}}`)), inner("a", plait.ReasonTransient)},
			{"inner 429", after(data(`{"choices":[],"error":{"code":429,"message":"canary"}}`)), inner("a", plait.ReasonRateLimit)},
			{"inner 400 as text", after(data(`{"choices":[],"error":{"code":"400"}}`)), inner("a", plait.ReasonPermanent)},
			{"error field", "error: {\"code\":400,\"message\":\"canary\"}\n\ndata: [DONE]\n\n", inner("", plait.ReasonPermanent)},
			{"overloaded event", after("event: error\n" + data(`{"type":"error","error":{"type":"overloaded_error"}}`)), inner("a", plait.ReasonTransient)},
			{"rate limit event", after(data(`{"type":"error","error":{"type":"rate_limit_error"}}`)), inner("a", plait.ReasonRateLimit)},
			{"invalid request event", after(data(`{"type":"error","error":{"type":"invalid_request_error"}}`)), inner("a", plait.ReasonPermanent)},
			{"api_error event", after(data(`{"type":"error","error":{"type":"api_error"}}`)), inner("a", plait.ReasonTransient)},
			{"prose error event", after("event: error\ndata: canary\n\n"), inner("a", plait.ReasonTransient)},
			{"string error", after(data(`{"error":"canary"}`)), inner("a", plait.ReasonTransient)},
			{"list", after(data(`[{"error":{"code":429}}]`)), inner("a", plait.ReasonRateLimit)},
			{"unframed", after(`{"error":{"code":429}}` + "\n"), inner("a", plait.ReasonRateLimit)},
			{"after the finish", after(s.stop("stop") + data(`{"error":{"code":502}}`)), inner("a", plait.ReasonTransient)},
			{"no error at all", after(data(`{"error":null}`, `{"error":""}`, `{"error":{}}`)), outcome{text: "a"}},
			{"whole body", `{"error":{"code":429,"message":"canary"}}`, inner("", plait.ReasonRateLimit)},
			{"whole body as a list", `[{"error":{"code":429}}]`, inner("", plait.ReasonRateLimit)},
			{"a gateway's own names", `{"success":false,"code":429,"msg":"canary"}`, inner("", plait.ReasonRateLimit)},
			{"nested", `{"object":"chat.completion","base_resp":{"status_code":1008,"status_msg":"insufficient balance"}}`, inner("", plait.ReasonPermanent)},
			{"as an event", data(`{"errorCode":7,"errorMessage":"canary"}`) + s.end(), inner("", plait.ReasonTransient)},
			{"under any name", data(`{"oops":"canary"}`) + s.end(), inner("", plait.ReasonTransient)},
			{"in place of the rest", after(data(`{"status_code":503,"message":"canary"}`)), inner("a", plait.ReasonTransient)},
			{"a remark is no error", data(`{"message":"queued"}`) + s.whole("ab"), ab},
			{"wrong path", `{"error":"Unexpected endpoint or method."}`, inner("", plait.ReasonPermanent)},
		})
	})
}

func TestBodiesThatAreNotStreams(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string, s script) {
		checkBodies(t, api, []bodyCase{
			{"completion", s.plain("ab", "stop"), ab},
			{"after blank lines", "\n\n \r\n" + s.plain("ab", ""), ab},
			{"at the token cap", s.plain("a", "length"), invalidAs("a", plait.OutputTokenCap)},
			{"cut", s.plain("ab", "stop")[:30], outcome{reason: plait.ReasonTransient, kind: plait.KindStreamCut}},
			{"page", "\n<html>canary</html>", notTheAPI},
			{"prose", "canary is running", notTheAPI},
			{"other JSON", `{"status":"canary"}`, notTheAPI},
			{"other list", `[1]`, notTheAPI},
		})
	})
}

func TestChatCompletionQuirks(t *testing.T) {
	s := script(apiOpenAI)
	checkBodies(t, apiOpenAI, []bodyCase{
		{"filter results first", data(`{"id":"","choices":[],"prompt_filter_results":[]}`) + s.whole("ab"), ab},
		{"reasoning by its other name", data(`{"choices":[{"delta":{"reasoning":"1. f()"}}]}`) + s.whole("ab"), ab},
		{"content in parts", data(`{"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"x"}]},{"type":"text","text":"a"}]}}]}`) + s.whole("b"), ab},
		{"odd types", data(`{"id":7,"usage":{"prompt_tokens":"x"},"choices":[{"delta":{"content":"a","reasoning":{}}}]}`) + s.whole("b"), ab},
		{"message repeated at the end", s.text("ab") + data(s.plain("ab", "stop")), ab},
		{"whole message as one event", data(s.plain("ab", "stop")), ab},
		{"refusal field", data(`{"choices":[{"delta":{"refusal":"canary"}}]}`) + s.whole(""), outcome{reason: plait.ReasonPermanent, kind: plait.KindRefusal}},
		{"error in the choice", data(`{"choices":[{"finish_reason":"error","error":{"code":429}}]}`), inner("", plait.ReasonRateLimit)},
		{"error as the object", data(`{"object":"error","code":400,"message":"canary"}`), inner("", plait.ReasonPermanent)},
		{"no choices", `{"choices":[]}`, invalidAs("", plait.OutputEmpty)},
		{"the other API", data(`{"type":"message_start","message":{}}`), notTheAPI},
	})
}

func TestMessagesQuirks(t *testing.T) {
	s := script(apiAnthropic)
	checkBodies(t, apiAnthropic, []bodyCase{
		{"text in the block's start", data(`{"type":"content_block_start","content_block":{"type":"text","text":"a"}}`) + s.whole("b"), ab},
		{"signature", data(`{"type":"content_block_delta","delta":{"type":"signature_delta","signature":"x"}}`) + s.whole("ab"), ab},
		{"thinking in a whole message", `{"type":"message","content":[{"type":"thinking","thinking":"x"},{"type":"text","text":"ab"}]}`, ab},
		{"a proxy's end marker proves nothing", s.text("a") + data("[DONE]"), cutAfterA},
		{"a proxy's end marker after the reason", s.text("ab") + s.stop("end_turn") + data("[DONE]"), ab},
		{"the other API", script(apiOpenAI).whole("a"), notTheAPI},
	})
}

func TestNoPrefixOfAStreamPassesForTheWhole(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string, s script) {
		text := s.text("a") + s.text("b")
		stream := text + s.stop("stop") + s.end()
		finished := len(text + strings.TrimSpace(s.stop("stop")))
		for n := range len(stream) {
			for _, end := range []error{io.EOF, io.ErrUnexpectedEOF} {
				result := call(t, streaming(api, http.StatusOK, func(*http.Request) io.Reader {
					return io.MultiReader(strings.NewReader(stream[:n]), iotest.ErrReader(end))
				}), question)
				if n < finished {
					require.Equal(t, plait.ReasonTransient, result.Reason, "%q then %v", stream[:n], end)
				} else {
					require.Equal(t, ab, outcome{text: result.Text, reason: result.Reason})
				}
			}
		}
	})
}

func TestUsage(t *testing.T) {
	chat, messages := script(apiOpenAI), script(apiAnthropic)
	start := data(`{"type":"message_start","message":{"id":"m1","usage":{"input_tokens":5,"cache_read_input_tokens":7,"cache_creation_input_tokens":3,"output_tokens":1}}}`)
	tokens := func(input, output int) *plait.Tokens { return &plait.Tokens{Input: input, Output: output} }
	for _, c := range []struct {
		name, api, body string
		want            plait.ModelReply
	}{
		{"none", apiOpenAI, chat.whole("a"), plait.ModelReply{ID: "req-1"}},
		{"after the finish", apiOpenAI, chat.text("a") + chat.stop("stop") + data(`{"id":"c1","choices":[],"usage":{"prompt_tokens":5,"completion_tokens":2}}`, "[DONE]"),
			plait.ModelReply{ID: "c1", Tokens: tokens(5, 2)}},
		{"running, then cut", apiOpenAI, data(`{"usage":{"prompt_tokens":5,"completion_tokens":1}}`, `{"usage":{"prompt_tokens":5,"completion_tokens":2.0}}`, `{"usage":{"prompt_tokens":0}}`, `{"usage":null}`),
			plait.ModelReply{ID: "req-1", Tokens: tokens(5, 2)}},
		{"reasoning only in the total", apiOpenAI, data(`{"usage":{"prompt_tokens":5,"completion_tokens":2,"total_tokens":17}}`),
			plait.ModelReply{ID: "req-1", Tokens: &plait.Tokens{Input: 5, Output: 12, Reasoning: 10}}},
		{"parts and cost", apiOpenAI, data(`{"usage":{"prompt_tokens":9,"completion_tokens":4,"cost":0.5,"prompt_tokens_details":{"cached_tokens":6,"cache_write_tokens":2},"completion_tokens_details":{"reasoning_tokens":3}}}`),
			plait.ModelReply{ID: "req-1", Tokens: &plait.Tokens{Input: 9, Output: 4, Cached: 6, CacheWrite: 2, Reasoning: 3, Cost: plait.Cost{USD: 0.5, Known: true}}}},
		{"the user's own key", apiOpenAI, data(`{"usage":{"prompt_tokens":9,"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":5}}}`),
			plait.ModelReply{ID: "req-1", Tokens: &plait.Tokens{Input: 9, Cost: plait.Cost{USD: 5.25, Known: true}}}},
		{"odd parts", apiOpenAI, data(`{"usage":{"prompt_tokens":9,"cost":{"total":1},"prompt_tokens_details":[],"completion_tokens_details":null}}`, `{"usage":{"cost":0}}`),
			plait.ModelReply{ID: "req-1", Tokens: tokens(9, 0)}},
		{"under Groq's key", apiOpenAI, data(`{"x_groq":{"usage":{"prompt_tokens":5,"completion_tokens":2}}}`), plait.ModelReply{ID: "req-1", Tokens: tokens(5, 2)}},
		{"beside an error", apiOpenAI, data(`{"error":{"code":502},"usage":{"prompt_tokens":5,"completion_tokens":-2}}`), plait.ModelReply{ID: "req-1", Tokens: tokens(5, 0)}},
		{"prose for an id", apiOpenAI, data(`{"id":"some words"}`), plait.ModelReply{}},
		{"the key for an id", apiOpenAI, data(`{"id":"` + testKey + `"}`), plait.ModelReply{}},
		{"cached input", apiAnthropic, start + messages.text("a") + data(`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":null,"cache_read_input_tokens":7,"output_tokens":9}}`),
			plait.ModelReply{ID: "m1", Tokens: &plait.Tokens{Input: 15, Output: 9, Cached: 7, CacheWrite: 3}}},
		{"cut", apiAnthropic, start, plait.ModelReply{ID: "m1", Tokens: &plait.Tokens{Input: 15, Output: 1, Cached: 7, CacheWrite: 3}}},
		{"whole message", apiAnthropic, `{"type":"message","id":"m2","content":[],"usage":{"input_tokens":5,"output_tokens":2}}`, plait.ModelReply{ID: "m2", Tokens: tokens(5, 2)}},
	} {
		t.Run(c.api+"/"+c.name, func(t *testing.T) {
			model := serve(t, answer{body: c.body, header: map[string]string{"X-Request-Id": "req-1"}}).model(c.api)
			assert.Equal(t, c.want, call(t, model, question).Reply)
		})
	}
}

func TestSizeLimits(t *testing.T) {
	s := script(apiOpenAI)
	for name, body := range map[string]string{
		"line":  "data: " + strings.Repeat("x", maxEventBytes+1),
		"event": strings.Repeat("data: "+strings.Repeat("x", 1<<20)+"\n", 9),
		"body":  s.plain(strings.Repeat("x", maxEventBytes), "stop"),
	} {
		result := call(t, serve(t, answer{body: body}).model(apiOpenAI), question)
		require.NotNil(t, result.Failure, name)
		assert.Equal(t, plait.OutputTooLarge, result.Failure.OutputFailureMode, name)
	}
	escaped := strings.Repeat("\x01", plait.MaxTextBytes)
	assert.Nil(t, call(t, serve(t, answer{body: s.whole(escaped)}).model(apiOpenAI), question).Failure)
}

func TestAServerThatIgnoresMaxTokensIsStopped(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string, s script) {
		request := question
		request.MaxTokens = 10
		result := call(t, serve(t, answer{body: strings.Repeat(s.text("and so on "), 1000) + s.whole(".")}).model(api), request)
		require.NotNil(t, result.Failure)
		assert.Contains(t, result.Failure.SafeMessage, "token cap of 10")
		assert.Less(t, len(result.Text), 5000)
	})
}

func FuzzResponse(f *testing.F) {
	for _, api := range bothAPIs {
		s := script(api)
		f.Add(s.thought("x")+s.whole("a"), false)
		f.Add(s.plain("a", "length"), false)
	}
	f.Add("error: {\"code\":400}\r\n\r\n", false)
	f.Add(`[{"error":{"message":{"detail":[{"loc":["body","stream_options"]}]},"details":[{"retryDelay":"1s"}]}}]`, true)
	f.Fuzz(func(t *testing.T, body string, refused bool) {
		status := http.StatusOK
		if refused {
			status = http.StatusBadRequest
		}
		for _, api := range bothAPIs {
			result := call(t, streaming(api, status, func(*http.Request) io.Reader { return strings.NewReader(body) }), question)
			require.NotEqual(t, plait.ReasonInternal, result.Reason, result.Envelope)
			require.False(t, refused && result.Failure == nil)
		}
	})
}
