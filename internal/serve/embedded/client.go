package embedded

import (
	"context"
	"log/slog"
	"net"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// ClientOptions are for a client whose connection follows the server from host
// to host. Calls made between two hosts wait for the second. The logger
// discards everything; replace it to hear from the SDK.
func (l *Link) ClientOptions() client.Options {
	return client.Options{
		HostPort:  "passthrough:///plait",
		Namespace: namespace,
		Logger:    log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		ConnectionOptions: client.ConnectionOptions{
			GrpcCompression: &client.GrpcCompressionNone{},
			DialOptions: []grpc.DialOption{
				grpc.WithContextDialer(l.dial),
				grpc.WithChainUnaryInterceptor(l.giveUp),
				grpc.WithConnectParams(grpc.ConnectParams{
					Backoff:           backoff.Config{BaseDelay: 10 * time.Millisecond, Multiplier: 1.6, MaxDelay: 250 * time.Millisecond},
					MinConnectTimeout: 20 * time.Second,
				}),
				grpc.WithStaticStreamWindowSize(flowWindow),
				grpc.WithStaticConnWindowSize(flowWindow),
			},
		},
	}
}

// giveUp keeps the SDK from retrying calls once the link has failed.
func (l *Link) giveUp(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if err != nil && l.alive.Err() != nil {
		return status.Error(codes.Canceled, context.Cause(l.alive).Error())
	}
	return err
}

// dial waits for a host to be ready and connects to it.
func (l *Link) dial(ctx context.Context, _ string) (conn net.Conn, err error) {
	err = poll(ctx, func() (bool, error) {
		if l.alive.Err() != nil {
			return false, context.Cause(l.alive)
		}
		host, err := l.election.host()
		if host == nil {
			return false, err
		}
		if conn, err = new(net.Dialer).DialContext(ctx, "tcp", host.Address); err != nil {
			return false, err
		}
		// Had the host ended just before the dial, its port could be a stranger's.
		if still, err := l.election.host(); still == nil || *still != *host {
			conn.Close()
			return false, err
		}
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	return conn, nil
}
