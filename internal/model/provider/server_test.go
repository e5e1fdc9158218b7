package provider

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/model/modelcall"
)

const testKey = "sk-test-0123456789"

var (
	bothAPIs = []string{apiOpenAI, apiAnthropic}
	question = plait.ModelRequest{Model: "m", System: "Be brief.", Messages: []plait.Message{{Role: "user", Content: "Hi <you>"}}}
)

// answer is one scripted response. Its status is 200 unless set.
type answer struct {
	status int
	body   string
	header map[string]string
}

type seen struct {
	uri, body string
	header    http.Header
}

// server plays its answers in order and repeats the last.
type server struct {
	*httptest.Server
	mu       sync.Mutex
	requests []seen
	// models answers a GET of /models, and listings counts those.
	models   string
	listings int
}

func serve(t *testing.T, answers ...answer) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/models") {
			defer s.mu.Unlock()
			s.listings++
			_, _ = io.WriteString(w, s.models)
			return
		}
		a := answers[min(len(s.requests), len(answers)-1)]
		s.requests = append(s.requests, seen{r.RequestURI, string(body), r.Header})
		s.mu.Unlock()
		for name, value := range a.header {
			w.Header().Set(name, value)
		}
		w.WriteHeader(max(a.status, http.StatusOK))
		_, _ = io.WriteString(w, a.body)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) seen() []seen {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func (s *server) model(api string) plait.Model {
	return New(Config{API: api, BaseURL: s.URL + "/v1", APIKey: testKey})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// inMemory is a model with no socket under it, for tests on a fake clock.
func inMemory(api string, trip roundTripper) plait.Model {
	c := New(Config{API: api, BaseURL: "http://model.test/v1"}).(*client)
	c.http.Transport = trip
	return c
}

func streaming(api string, status int, body func(*http.Request) io.Reader) plait.Model {
	return inMemory(api, func(r *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Body: io.NopCloser(body(r))}, nil
	})
}

func call(t *testing.T, model plait.Model, request plait.ModelRequest) modelcall.Result {
	return modelcall.Do(t.Context(), model, request, plait.Timeouts{}, nil)
}

func data(documents ...string) string {
	return "data: " + strings.Join(documents, "\n\ndata: ") + "\n\n"
}

// script writes the same reply in either API.
type script string

func (s script) text(text string) string {
	if s == apiAnthropic {
		return "event: content_block_delta\n" + data(fmt.Sprintf(`{"type":"content_block_delta","delta":{"type":"text_delta","text":%s}}`, jsonx.Must(text)))
	}
	return data(fmt.Sprintf(`{"choices":[{"delta":{"content":%s},"finish_reason":null}]}`, jsonx.Must(text)))
}

func (s script) thought(text string) string {
	if s == apiAnthropic {
		return data(fmt.Sprintf(`{"type":"content_block_delta","delta":{"type":"thinking_delta","thinking":%q}}`, text))
	}
	return data(fmt.Sprintf(`{"choices":[{"delta":{"content":null,"reasoning_content":%q}}]}`, text))
}

func (s script) stop(reason string) string {
	if s == apiAnthropic {
		return data(fmt.Sprintf(`{"type":"message_delta","delta":{"stop_reason":%q}}`, reason))
	}
	return data(fmt.Sprintf(`{"choices":[{"delta":{},"finish_reason":%q}]}`, reason))
}

func (s script) end() string {
	if s == apiAnthropic {
		return data(`{"type":"message_stop"}`)
	}
	return data("[DONE]")
}

func (s script) whole(text string) string { return s.text(text) + s.stop("stop") + s.end() }

func (s script) plain(text, reason string) string {
	if s == apiAnthropic {
		return fmt.Sprintf(`{"type":"message","content":[{"type":"text","text":%q}],"stop_reason":%q}`, text, reason)
	}
	return fmt.Sprintf(`{"choices":[{"message":{"content":%q},"finish_reason":%q}]}`, text, reason)
}

func eachAPI(t *testing.T, test func(t *testing.T, api string, s script)) {
	for _, api := range bothAPIs {
		t.Run(api, func(t *testing.T) { test(t, api, script(api)) })
	}
}
