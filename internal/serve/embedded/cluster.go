package embedded

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/service/frontend"
	"go.temporal.io/server/service/history"
	"go.temporal.io/server/service/history/replication"
	"go.temporal.io/server/service/history/shard"
	"go.temporal.io/server/service/matching"
	"go.temporal.io/server/temporal"
	"go.uber.org/fx"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"
)

const (
	// flowWindow is fixed, which spares gRPC a ping with nearly every call.
	flowWindow = 4 << 20
	// flushTime is how long a stopping server lets its last replies drain.
	flushTime = 25 * time.Millisecond
)

// cluster is Temporal's frontend, history and matching services. It is put
// together here, and not by temporal.NewServer, so that the frontend uses a
// listener that is already open and the other two need no port at all.
// Temporal's worker service is left out: it takes a second to stop.
type cluster struct {
	listener net.Listener
	store    *store
	log      *serverLog
	gate     *gate
	pipes    map[primitives.ServiceName]*bufconn.Listener
	base     *temporal.ServerFx
	running  []*service
}

type service struct {
	name    primitives.ServiceName
	modules fx.Option
	app     *fx.App
	rpc     *grpc.Server
}

func newCluster(listener net.Listener, store *store, log *serverLog) *cluster {
	return &cluster{
		listener: listener, store: store, log: log, gate: newGate(),
		pipes: map[primitives.ServiceName]*bufconn.Listener{
			primitives.HistoryService:  bufconn.Listen(256 << 10),
			primitives.MatchingService: bufconn.Listen(256 << 10),
		},
	}
}

func (c *cluster) start() error {
	var common temporal.ServiceProviderParamsCommon
	if err := c.log.guard(func() error { return c.startBase(&common) }); err != nil {
		return err
	}
	var shards shard.Controller
	services := []*service{
		{name: primitives.MatchingService, modules: matching.Module},
		{name: primitives.HistoryService, modules: fx.Options(history.QueueModule, history.Module, replication.Module, fx.Populate(&shards))},
		{name: primitives.FrontendService, modules: fx.Options(fx.Supply(common.CustomFrontendInterceptors), frontend.Module)},
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, s := range services {
		if err := c.log.guard(func() error { return c.build(s, common) }); err != nil {
			return err
		}
		if err := c.log.guard(func() error { return s.app.Start(ctx) }); err != nil {
			return err
		}
		c.running = append(c.running, s)
	}
	// A call that came before the shard is loaded would be retried after a pause.
	only, err := shards.GetShardByID(1)
	if err == nil {
		_, err = only.GetEngine(ctx)
	}
	return err
}

// startBase runs the part of Temporal that is common to its services.
func (c *cluster) startBase(common *temporal.ServiceProviderParamsCommon) error {
	address := c.listener.Addr().String()
	base, err := temporal.NewServerFx(
		fx.Options(
			temporal.TopLevelModule,
			fx.Replace([]trace.SpanExporter(nil)), // whatever OTEL_* variables say
			fx.Populate(common),
		),
		temporal.ForServices(nil),
		temporal.WithConfig(clusterConfig(address, c.store)),
		temporal.WithDynamicConfigClient(settings()),
		temporal.WithLogger(c.log.temporal()),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithChainedFrontendGrpcInterceptors(c.gate.frontend, pacePolls, c.store.freshListings),
		temporal.WithStaticHosts(map[primitives.ServiceName]static.Hosts{
			primitives.FrontendService: static.SingleLocalHost(address),
			// These are only names: nothing can listen on port 0.
			primitives.HistoryService:  static.SingleLocalHost("127.0.0.2:0"),
			primitives.MatchingService: static.SingleLocalHost("127.0.0.3:0"),
			primitives.WorkerService:   static.SingleLocalHost("127.0.0.4:0"),
		}),
	)
	if err == nil {
		err = base.Start()
	}
	if err == nil {
		c.base = base
	}
	return err
}

func (c *cluster) build(s *service, common temporal.ServiceProviderParamsCommon) error {
	listener := c.listener
	if pipe, ok := c.pipes[s.name]; ok {
		listener = pipe
	}
	s.app = fx.New(
		common.GetCommonServiceOptions(s.name),
		s.modules,
		fx.Decorate(func() net.Listener { return listener }, c.dialPipes),
		fx.Decorate(s.tune()),
		fx.Populate(&s.rpc),
		fx.NopLogger,
	)
	return s.app.Err()
}

// tune decorates the options of the service's gRPC server.
func (s *service) tune() any {
	extra := []grpc.ServerOption{
		grpc.UnaryInterceptor(growStack),
		grpc.StaticStreamWindowSize(flowWindow),
		grpc.StaticConnWindowSize(flowWindow),
	}
	if s.name == primitives.FrontendService {
		return func(base frontend.GrpcServerOptions) frontend.GrpcServerOptions {
			base.Options = append(base.Options, extra...)
			return base
		}
	}
	return func(base []grpc.ServerOption) []grpc.ServerOption { return append(base, extra...) }
}

// growStack makes a call's stack large while it is shallow and cheap to move.
// Left to double as the call descends, it takes a tenth of the server's time.
func growStack(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	reserveStack(0)
	return handle(ctx, request)
}

//go:noinline
func reserveStack(i int) byte {
	var frame [40 << 10]byte
	return frame[i]
}

type dialOptions = map[primitives.ServiceName][]grpc.DialOption

func (c *cluster) dialPipes(options dialOptions) dialOptions {
	for name, pipe := range c.pipes {
		options[name] = append(options[name],
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }),
			grpc.WithChainUnaryInterceptor(c.gate.internal),
			grpc.WithStaticStreamWindowSize(flowWindow),
			grpc.WithStaticConnWindowSize(flowWindow),
		)
	}
	return options
}

func (c *cluster) stop() (err error) {
	c.log.level.SetLevel(zap.FatalLevel) // calls that are cut short are no news
	c.gate.close()
	for _, s := range slices.Backward(c.running) {
		if s.name != primitives.FrontendService {
			s.rpc.Stop()
		}
		cut := time.AfterFunc(flushTime, s.rpc.Stop)
		err = errors.Join(err, s.app.Stop(context.Background()))
		cut.Stop()
	}
	if c.base != nil {
		err = errors.Join(err, c.base.Stop())
	}
	return err
}
