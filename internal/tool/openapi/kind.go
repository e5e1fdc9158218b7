// Package openapi offers the operations of a REST API as tools, from its OpenAPI
// 3.0 or 3.1 document. The document is read at admission. Each tool then carries
// its route, so a call needs nothing but the admitted agent.
package openapi

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/memo"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool"
)

const (
	kind spec.Kind = "openapi"
	// cachedBytes bounds the documents whose tools a worker remembers.
	cachedBytes = 128 << 20
)

// Kind is the agent key openapi.
type Kind struct{}

// Name implements tool.Kind.
func (Kind) Name() spec.Kind { return kind }

// Sources implements tool.Kind.
func (Kind) Sources(agent plait.Agent) (sources []tool.Source) {
	for _, name := range slices.Sorted(maps.Keys(agent.OpenAPI)) {
		config := agent.OpenAPI[name]
		sources = append(sources, tool.Source{
			Noun: "API", Name: name, Reach: reachOf(config), Files: []string{config.Spec}, Elsewhere: config.BaseURL == "",
			Has: func(t spec.Tool) bool {
				var r route
				return t.Policy.Kind == kind && t.Server == name && json.Unmarshal(t.Route, &r) == nil && chosen(config, t.Original, r.ID)
			},
		})
	}
	return sources
}

func reachOf(config plait.OpenAPIService) tool.Reach {
	return tool.Reach{URL: config.BaseURL, Headers: config.Headers}
}

// Remove implements tool.External.
func (Kind) Remove(agent *plait.Agent) { agent.OpenAPI = nil }

// Open implements tool.Kind.
func (Kind) Open(tool.Worker) (tool.Driver, error) {
	return &driver{listings: memo.New[tool.Listing](cachedBytes), transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 512,
		IdleConnTimeout:     time.Minute,
	}}, nil
}

type driver struct {
	listings  *memo.Cache[tool.Listing]
	transport *http.Transport
}

// service is an agent's entry, with its variables expanded.
func service(scope tool.Scope, name string) (plait.OpenAPIService, error) {
	config := scope.Agent.OpenAPI[name]
	reach, err := reachOf(config).Expand(scope.Expand)
	config.BaseURL, config.Headers = reach.URL, reach.Headers
	return config, err
}

func (d *driver) List(_ context.Context, scope tool.Scope, source tool.Source) (tool.Listing, error) {
	config, err := service(scope, source.Name)
	if err != nil {
		return tool.Listing{}, spec.Errorf(plait.CodeEngineNotReady, "API %s: %v", source.Name, err)
	}
	data, hash, err := scope.Read(config.Spec)
	if err != nil {
		return tool.Listing{}, err
	}
	listing, err := d.listings.Get(hash+source.Name+string(jsonx.Must(config)), len(data), func() (tool.Listing, error) {
		return list(source.Name, config, data)
	})
	if err != nil {
		return tool.Listing{}, spec.Errorf(plait.CodeAgentInvalid, "API %s: %s: %s", source.Name, config.Spec, text.Line(err.Error(), 1000))
	}
	return tool.Listing{Offers: slices.Clone(listing.Offers), Warnings: slices.Clone(listing.Warnings)}, nil
}

func (d *driver) Call(ctx context.Context, call tool.Call) (tool.Result, error) {
	var r route
	config, err := service(call.Scope, call.Tool.Server)
	if err = errors.Join(err, json.Unmarshal(call.Tool.Route, &r)); err != nil {
		return tool.Result{}, &plait.TransportError{Reason: plait.ReasonPermanent, NotSent: true, Err: err}
	}
	request, err := r.request(ctx, config, call.Arguments)
	if err != nil {
		return tool.Result{}, err
	}
	e := exchange{api: call.Tool.Server, changes: call.Tool.Policy.Effect != plait.EffectRead, wantsJSON: r.Accept != ""}
	if key := plait.IdempotencyKey(ctx); key != "" && (e.changes || !isRead(r.Method)) {
		request.Header.Set("Idempotency-Key", key)
	}
	value, err := e.run(d.transport, request)
	return tool.Result{Value: value}, err
}

func (d *driver) Close() error {
	d.transport.CloseIdleConnections()
	return nil
}
