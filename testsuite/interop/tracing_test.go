package interop

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.temporal.io/sdk/interceptor"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
	"github.com/plait-run/plait/testsuite/internal/rig"
	"github.com/plait-run/plait/worker"
)

func TestARunIsOneTraceWithASpanForEachAttempt(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	tracing, err := opentelemetry.NewTracingInterceptor(opentelemetry.TracerOptions{Tracer: provider.Tracer("temporal")})
	require.NoError(t, err)
	p := newProgram(t, client.Options{Interceptors: []interceptor.ClientInterceptor{tracing}})
	model := new(testsuite.Model).Planner("no plan", string(rig.Plan(`echo($item) for $item in ["a", "b"]`, `helper("x")`)), "1. join()").
		Always(plait.RoleJoiner, testsuite.Text("Action: Finish(done)"))
	agents := append(clerk(), plait.Agent{Name: "helper"})
	agents[0].Agents = []string{"helper"}
	p.serve(worker.Options{Agents: agents, Tools: []plait.Tool{echoTool()}, Models: map[string]plait.Model{"mine": model}, Traces: provider})

	requireOK(t, p.run("first", plait.Request{Agent: "clerk", Input: "q"}))
	requireOK(t, p.run("second", plait.Request{Agent: "clerk", Input: "q", Plan: "1. echo($input)\n2. finish($1)"}))

	byTrace := map[string][]string{}
	for _, span := range recorder.Ended() {
		values := map[string]string{}
		for _, attribute := range span.Attributes() {
			values[string(attribute.Key)] = attribute.Value.String()
		}
		if id := span.SpanContext().TraceID().String(); values["plait.step"] != "" {
			line := fmt.Sprintf("%s %s #%s %s %s", values["plait.request_id"], values["plait.step"], values["plait.attempt"], span.Name(), values["error.type"])
			byTrace[id] = append(byTrace[id], strings.TrimSpace(line))
		}
	}
	var traces [][]string
	for _, lines := range byTrace {
		traces = append(traces, slices.Sorted(slices.Values(lines)))
	}
	assert.ElementsMatch(t, [][]string{{
		"first join-1 #1 chat large",
		"first plan-1 #1 chat large output_invalid",
		"first plan-1 #2 chat large",
		"first task-1.1 #1 execute_tool echo",
		"first task-1.2 #1 execute_tool echo",
		"first/task-2 join-1 #1 chat large",
		"first/task-2 plan-1 #1 chat large",
	}, {
		"second task-1 #1 execute_tool echo",
	}}, traces)
}

// collector takes spans over OTLP, by HTTP or gRPC.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	mu       sync.Mutex
	requests []*collectorpb.ExportTraceServiceRequest
}

func (c *collector) Export(_ context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = append(c.requests, request)
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *collector) listenHTTP(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		request := new(collectorpb.ExportTraceServiceRequest)
		body, err := io.ReadAll(r.Body)
		if assert.NoError(t, err) && assert.Equal(t, "/v1/traces", r.URL.Path) && assert.NoError(t, proto.Unmarshal(body, request)) {
			_, _ = c.Export(r.Context(), request) // it cannot fail
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (c *collector) listenGRPC(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(server, c)
	go server.Serve(listener) //nolint:errcheck // it ends only when stopped
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

// received gives the names of the spans, the number of traces that hold an attempt, and everything as text.
func (c *collector) received() (names []string, traces int, all string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids := map[string]bool{}
	for _, request := range c.requests {
		all += request.String()
		for _, resource := range request.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				for _, span := range scope.GetSpans() {
					if names = append(names, span.GetName()); scope.GetScope().GetName() != "temporal" {
						ids[string(span.GetTraceId())] = true
					}
				}
			}
		}
	}
	return names, len(ids), all
}

func TestTheCommandLineExportsSpans(t *testing.T) {
	for protocol, listen := range map[string]func(*collector, *testing.T) string{"": (*collector).listenHTTP, "grpc": (*collector).listenGRPC} {
		t.Run("protocol "+protocol, func(t *testing.T) {
			p, spans := rig.NewProject(t), new(collector)
			p.Env["OTEL_EXPORTER_OTLP_ENDPOINT"], p.Env["OTEL_EXPORTER_OTLP_PROTOCOL"], p.Env["OTEL_SERVICE_NAME"] = listen(spans, t), protocol, "billing-agents"
			p.Script("planner", rig.Plan(`search($input)`))

			result, _ := p.Result("run", "-a", "a", "a "+private+" question")

			requireOK(t, result)
			names, traces, all := spans.received()
			assert.Subset(t, names, []string{"invoke_agent a", "chat planner", "execute_tool search", "chat joiner"})
			assert.Equal(t, 1, traces)
			assert.Contains(t, all, "billing-agents")
			assert.NotContains(t, all, private)
		})
	}
}

func TestExportedContentHoldsNoSecret(t *testing.T) {
	p, spans := rig.NewProject(t), new(collector)
	p.Env["OTEL_EXPORTER_OTLP_ENDPOINT"], p.Env["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = spans.listenHTTP(t), "true"
	p.Script("planner", rig.Plan(`search($input)`))

	result, _ := p.Result("run", "-a", "a", "a "+private+" question about "+rig.Key)

	requireOK(t, result)
	_, _, all := spans.received()
	assert.True(t, strings.Contains(all, private+" question about [redacted]"))
	assert.False(t, strings.Contains(all, rig.Key))
}

func TestNoSpanIsExportedWhenTheSDKIsDisabled(t *testing.T) {
	p, spans := rig.NewProject(t), new(collector)
	p.Env["OTEL_EXPORTER_OTLP_ENDPOINT"], p.Env["OTEL_SDK_DISABLED"] = spans.listenHTTP(t), "true"

	result, _ := p.Result("run", "-a", "a", "q")

	requireOK(t, result)
	names, _, _ := spans.received()
	assert.Empty(t, names)
}

// A process that traces puts its context into the headers of the workflow that it starts.
func TestNothingIsTracedOrServedUnlessConfigured(t *testing.T) {
	p := rig.NewProject(t)
	dev := p.Dev()
	c := dial(t, client.Options{HostPort: dev.Address})
	traced := func(id string) bool {
		requireOK(t, runPlan(p, id, "1. search(\"x\")\n2. finish($1)"))
		first, err := c.GetWorkflowHistory(patient(t), id, "", false, 0).Next()
		require.NoError(t, err)
		return len(first.GetWorkflowExecutionStartedEventAttributes().GetHeader().GetFields()) > 0
	}

	assert.False(t, traced("plain"))
	assert.NotContains(t, dev.Stderr(), "/metrics")
	p.Env["OTEL_EXPORTER_OTLP_ENDPOINT"] = new(collector).listenHTTP(t)
	assert.True(t, traced("configured"))
}
