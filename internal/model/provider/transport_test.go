package provider

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func send(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	w.(http.Flusher).Flush()
}

func TestDeltasArriveAtOnceAndCancelHangsUp(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string, s script) {
		hungUp := make(chan struct{})
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			send(w, ": wait\n\n"+s.text("")+s.thought("hm")+s.text("a"))
			<-r.Context().Done()
			close(hungUp)
		}))
		defer server.Close()

		ctx, cancel := context.WithCancelCause(t.Context())
		cause := errors.New("enough")
		var deltas []plait.Delta
		_, err := New(Config{API: api, BaseURL: server.URL}).Generate(ctx, question, func(d plait.Delta) {
			if deltas = append(deltas, d); !d.Reasoning {
				cancel(cause)
			}
		})
		assert.Same(t, cause, err)
		assert.Equal(t, []plait.Delta{{Text: "hm", Reasoning: true}, {Text: "a"}}, deltas)
		<-hungUp
	})
}

// holding sends start, then filler every second until the client hangs up.
func holding(api string, status int, start, filler string) plait.Model {
	return streaming(api, status, func(r *http.Request) io.Reader {
		reader, writer := io.Pipe()
		context.AfterFunc(r.Context(), func() { writer.CloseWithError(r.Context().Err()) })
		go func() {
			for text := start; r.Context().Err() == nil; text = filler {
				_, _ = io.WriteString(writer, text)
				select {
				case <-time.After(time.Second):
				case <-r.Context().Done():
				}
			}
		}()
		return reader
	})
}

func TestAServerThatHoldsTheConnection(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string, s script) {
		for _, c := range []struct {
			name          string
			status        int
			start, filler string
			want          plait.Reason
			phase         string
		}{
			{"comments are not progress", 200, "\n", ": wait\n\n", plait.ReasonTimeout, "first_event"},
			{"nor are blank lines", 200, "\n", "\n", plait.ReasonTimeout, "first_event"},
			{"nor are empty deltas", 200, s.text("a"), s.text(""), plait.ReasonTimeout, "idle"},
			{"reasoning is", 200, "\n", s.thought("hm"), plait.ReasonTimeout, "absolute"},
			{"after the finish reason", 200, s.text("a") + s.stop("stop"), ": wait\n\n", "", ""},
			{"after the end marker", 200, s.whole("a"), ": wait\n\n", "", ""},
			{"after a plain completion", 200, s.plain("a", "stop"), "\n", "", ""},
			{"after an error status", 429, "{", " ", plait.ReasonRateLimit, ""},
		} {
			synctest.Test(t, func(t *testing.T) {
				result := call(t, holding(api, c.status, c.start, c.filler), question)
				require.Equal(t, c.want, result.Reason, c.name)
				if result.Failure != nil {
					assert.Equal(t, c.phase, result.Failure.StreamTimeoutPhase, c.name)
				}
			})
		}
	})
}

func TestConnectionsArePooled(t *testing.T) {
	const callers = 50
	var opened atomic.Int32
	var together sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		together.Done()
		together.Wait()
		_, _ = io.WriteString(w, script(apiOpenAI).whole("a"))
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	defer server.Close()

	model := New(Config{BaseURL: server.URL})
	for range 3 {
		together.Add(callers)
		var calls sync.WaitGroup
		for range callers {
			calls.Go(func() { assert.Nil(t, call(t, model, question).Failure) })
		}
		calls.Wait()
	}
	assert.Less(t, int(opened.Load()), 2*callers)
}

func TestABrokenConnectionIsNotReplayed(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, script(apiOpenAI).whole("a"))
	}))
	defer server.Close()

	model := New(Config{BaseURL: server.URL})
	require.Nil(t, call(t, model, question).Failure)
	result := call(t, model, question)
	require.Equal(t, plait.ReasonTransient, result.Reason)
	assert.Equal(t, plait.KindConnection, result.Failure.Kind)
	assert.EqualValues(t, 2, requests.Load())
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	elsewhere := serve(t, answer{})
	for _, status := range []int{301, 302, 307, 308} {
		server := serve(t, answer{status: status, header: map[string]string{"Location": elsewhere.URL}})
		result := call(t, server.model(apiAnthropic), question)
		require.Equal(t, plait.ReasonPermanent, result.Reason)
		assert.Contains(t, result.Failure.SafeMessage, "redirected")
	}
	assert.Empty(t, elsewhere.seen())
}

func TestTLSMistakesFailForGood(t *testing.T) {
	selfSigned := httptest.NewUnstartedServer(http.NotFoundHandler())
	selfSigned.Config.ErrorLog = log.New(io.Discard, "", 0)
	selfSigned.StartTLS()
	defer selfSigned.Close()
	for base, want := range map[string]string{
		selfSigned.URL: "not trusted",
		strings.Replace(serve(t, answer{}).URL, "http://", "https://me:canary@", 1): "does not speak TLS",
	} {
		result := call(t, New(Config{BaseURL: base}), question)
		require.Equal(t, plait.ReasonPermanent, result.Reason)
		assert.Contains(t, result.Failure.SafeMessage, want)
		assert.NotRegexp(t, "canary|me:", result.Failure.SafeMessage+result.Envelope)
	}
}

func TestNetworkFailures(t *testing.T) {
	for _, c := range []struct {
		err     error
		reason  plait.Reason
		message string
	}{
		{&net.OpError{Op: "dial", Err: errors.New("refused")}, plait.ReasonTransient, "could not connect to model.test"},
		{&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}, plait.ReasonTransient, "did not resolve"},
		{&net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}, plait.ReasonTimeout, "timed out"},
		{&net.OpError{Op: "proxyconnect", Err: errors.New("refused")}, plait.ReasonTransient, "HTTPS_PROXY"},
	} {
		result := call(t, inMemory(apiOpenAI, func(*http.Request) (*http.Response, error) { return nil, c.err }), question)
		require.Equal(t, c.reason, result.Reason)
		assert.Contains(t, result.Failure.SafeMessage, c.message)
		assert.Equal(t, c.err.Error(), result.Envelope)
	}
}

func TestAnOpenThinkingBlockIsProgress(t *testing.T) {
	open := func(kind string) string {
		return data(`{"type":"content_block_start","content_block":{"type":"` + kind + `","thinking":""}}`)
	}
	details := data(`{"choices":[{"delta":{"content":"","reasoning_details":[{"type":"reasoning.encrypted"}]}}]}`)
	for _, c := range []struct{ api, start, phase string }{
		{apiAnthropic, open("thinking"), "absolute"},
		{apiAnthropic, open("redacted_thinking"), "absolute"},
		{apiAnthropic, open("thinking") + script(apiAnthropic).thought("hm"), "absolute"},
		{apiAnthropic, open("thinking") + data(`{"type":"content_block_stop"}`), "idle"},
		{apiAnthropic, open("thinking") + script(apiAnthropic).text("a"), "idle"},
		{apiAnthropic, open("text"), "first_event"},
		{apiOpenAI, details, "absolute"},
		{apiOpenAI, details + script(apiOpenAI).text("a"), "idle"},
		{apiOpenAI, data(`{"choices":[{"delta":{"role":"assistant","reasoning_details":[]}}]}`), "first_event"},
	} {
		synctest.Test(t, func(t *testing.T) {
			result := call(t, holding(c.api, http.StatusOK, c.start, ": wait\n\n"), question)
			assert.Equal(t, c.phase, result.Failure.StreamTimeoutPhase, c.start)
		})
	}
}
