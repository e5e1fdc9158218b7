package backend

import (
	"context"
	"net/url"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// resourceHeader is a routing hint, into which the SDK copies the workflow id as it is.
const resourceHeader = "temporal-resource-id"

// escapeResource lets a workflow id be any text. gRPC sends only printable ASCII in a header.
func escapeResource(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	headers, _ := metadata.FromOutgoingContext(ctx)
	for _, id := range headers.Get(resourceHeader) {
		if strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' }) {
			headers.Set(resourceHeader, url.PathEscape(id))
			ctx = metadata.NewOutgoingContext(ctx, headers)
		}
	}
	return invoke(ctx, method, request, reply, conn, options...)
}
