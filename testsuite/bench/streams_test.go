package bench

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// meter is a proxy that counts one client's calls to Temporal.
type meter struct {
	address       string
	polls, others atomic.Int64
}

func newMeter(b *testing.B, temporal string) *meter {
	upstream, err := grpc.NewClient(temporal, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(b, err)
	b.Cleanup(func() { upstream.Close() })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	m := &meter{address: listener.Addr().String()}
	proxy := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, call grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(call)
		if strings.HasSuffix(method, "/GetWorkflowExecutionHistory") {
			m.polls.Add(1)
		} else {
			m.others.Add(1)
		}
		var request, response emptypb.Empty // which keeps the fields that it does not know
		if err := call.RecvMsg(&request); err != nil {
			return err
		}
		headers, _ := metadata.FromIncomingContext(call.Context())
		if err := upstream.Invoke(metadata.NewOutgoingContext(call.Context(), headers), method, &request, &response); err != nil {
			return err
		}
		return call.SendMsg(&response)
	}))
	go proxy.Serve(listener) //nolint:errcheck // it ends only when stopped
	b.Cleanup(proxy.Stop)
	return m
}

// BenchmarkStreams holds a stream open on each of many waiting runs. It reports the peak memory
// of `plait serve http`, and its calls to Temporal in a minute in which nothing happens.
func BenchmarkStreams(b *testing.B) {
	const atOnce, quiet = 10, time.Minute
	for _, streams := range []int{100, 1000} {
		b.Run(fmt.Sprint(streams), func(b *testing.B) {
			for b.Loop() {
				s := startServer(b)
				s.Agent("a", "builtin: [ask_user]")
				s.Script("planner", rig.Plan(`search("x")`, `ask_user("Go on with ${1}?")`))
				calls := newMeter(b, s.dev.Address)
				s.Use(calls.address, plait.DefaultTaskQueue)
				api := s.HTTP()
				var waiting, ended atomic.Int64
				var readers sync.WaitGroup
				for i := 1; i <= streams; i++ {
					started := api.Open("POST", "/v1/runs", `{"agent": "a", "input": "a question", "interactive": true}`)
					started.Body.Close()
					require.Equal(b, 201, started.StatusCode)
					events := rig.Events(api.Open("GET", started.Header.Get("Location")+"/events", "").Body) //nolint:bodyclose // Events closes it
					readers.Go(func() {
						defer ended.Add(1)
						for event := range events {
							if event.Type == "waiting" {
								waiting.Add(1)
							}
						}
					})
					if i%atOnce == 0 {
						s.Until("the runs to ask", func() bool { return waiting.Load() == int64(i) })
					}
				}
				time.Sleep(3 * time.Second) // for the last runs to settle
				calls.polls.Store(0)
				calls.others.Store(0)
				time.Sleep(quiet)
				b.ReportMetric(float64(calls.polls.Load())/quiet.Seconds(), "long-polls/s")
				b.ReportMetric(float64(calls.others.Load())/quiet.Seconds(), "other-calls/s")
				b.ReportMetric(peakMiB(api.PID()), "server-MiB")
				require.Zero(b, ended.Load(), "streams that ended")
				api.Kill()
				readers.Wait()
			}
		})
	}
}
