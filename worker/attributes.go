package worker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/plait-run/plait/internal/engine/protocol"
)

const (
	// attributesFresh is how long an answer about the namespace stands, and
	// attributesDoubt how long the lack of one does.
	attributesFresh, attributesDoubt = time.Minute, 5 * time.Second
	attributesWait                   = 2 * time.Second
)

// attributes knows whether the worker's namespace has Plait's search attributes.
type attributes struct {
	client client.Client
	log    *zap.Logger

	mu            sync.Mutex
	until         time.Time
	present, told bool
}

func (a *attributes) indexed(ctx context.Context) bool {
	return a.in(ctx, activity.GetInfo(ctx).Namespace, time.Now)
}

func (a *attributes) in(ctx context.Context, namespace string, now func() time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now().Before(a.until) {
		return a.present
	}
	missing, err := a.missing(ctx, namespace)
	if a.until = now().Add(attributesDoubt); err != nil {
		a.log.Warn("cannot tell whether the namespace has Plait's search attributes", zap.Error(err))
		return a.present
	}
	if len(missing) > 0 && !a.told {
		command := "temporal operator search-attribute create --namespace " + namespace + " --name " + strings.Join(missing, " --type Keyword --name ") + " --type Keyword"
		a.log.Warn("the namespace lacks Plait's search attributes, so runs work but are slow to find; add them as Keywords", zap.String("with", command))
	}
	a.until, a.present, a.told = now().Add(attributesFresh), len(missing) == 0, len(missing) > 0
	return a.present
}

func (a *attributes) missing(ctx context.Context, namespace string) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), attributesWait)
	defer cancel()
	listed, err := a.client.OperatorService().ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: namespace})
	if err == nil {
		return slices.DeleteFunc(slices.Clone(protocol.Attributes), func(name string) bool {
			return listed.GetCustomAttributes()[name] == enumspb.INDEXED_VALUE_TYPE_KEYWORD
		}), nil
	}
	// A worker may have no right to the operator's service. A query that names them all tells as well.
	query := strings.Join(protocol.Attributes, " STARTS_WITH '-' AND ") + " STARTS_WITH '-'"
	_, err = a.client.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Namespace: namespace, Query: query})
	if _, refused := errors.AsType[*serviceerror.InvalidArgument](err); refused {
		return protocol.Attributes, nil
	}
	return nil, err
}
