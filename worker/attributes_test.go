package worker

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"

	"github.com/plait-run/plait/internal/engine/protocol"
)

type namespace struct {
	client.Client
	operatorservice.OperatorServiceClient
	types               map[string]enumspb.IndexedValueType
	listErr, countError error
}

func (n *namespace) OperatorService() operatorservice.OperatorServiceClient { return n }

func (n *namespace) ListSearchAttributes(context.Context, *operatorservice.ListSearchAttributesRequest, ...grpc.CallOption) (*operatorservice.ListSearchAttributesResponse, error) {
	return &operatorservice.ListSearchAttributesResponse{CustomAttributes: n.types}, n.listErr
}

func (n *namespace) CountWorkflow(context.Context, *workflowservice.CountWorkflowExecutionsRequest) (*workflowservice.CountWorkflowExecutionsResponse, error) {
	return nil, n.countError
}

func TestAttributesAreUsedOnlyWhereTheNamespaceHasThemAll(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	n, now := &namespace{types: map[string]enumspb.IndexedValueType{}}, time.Now()
	a := &attributes{client: n, log: zap.New(core)}
	after := func(d time.Duration) bool {
		now = now.Add(d)
		return a.in(t.Context(), "shop", func() time.Time { return now })
	}
	for _, name := range protocol.Attributes {
		n.types[name] = enumspb.INDEXED_VALUE_TYPE_KEYWORD
	}
	n.types[protocol.AttributeStatus] = enumspb.INDEXED_VALUE_TYPE_INT
	assert.False(t, after(0), "one has another type")
	assert.False(t, after(attributesFresh))
	require.Equal(t, 1, logs.Len(), "it is said once")
	assert.Equal(t, "temporal operator search-attribute create --namespace shop --name PlaitStatus --type Keyword", logs.All()[0].ContextMap()["with"])

	n.types[protocol.AttributeStatus] = enumspb.INDEXED_VALUE_TYPE_KEYWORD
	assert.False(t, after(time.Second), "the answer stands for a while")
	assert.True(t, after(attributesFresh), "no restart is needed")

	n.listErr, n.countError = serviceerror.NewPermissionDenied("no", ""), serviceerror.NewUnavailable("down")
	assert.True(t, after(attributesFresh), "no answer changes nothing")
	n.countError = serviceerror.NewInvalidArgument("no such attribute")
	assert.False(t, after(attributesDoubt))
	n.countError = nil
	assert.True(t, after(attributesFresh))
}
