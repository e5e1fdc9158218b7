package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

// AnyModel asks a local server for whichever model it has.
const AnyModel = "default"

// serve sends a request. If the model is not served, it turns to one of the
// stand-ins, or else says which models are.
func (c *client) serve(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (*reply, *plait.ModelError) {
	asked := request.Model
	if standIn, ok := c.standIn.Load(asked); ok {
		request.Model = standIn.(string)
	}
	got, failed := c.negotiate(ctx, request, emit)
	if !got.unserved() {
		return got, failed
	}
	offered := slices.DeleteFunc(c.models(ctx), func(name string) bool { return name == request.Model })
	standIns := c.config.StandIns
	if slices.Contains(standIns, AnyModel) {
		standIns = offered[:min(len(offered), 1)]
	}
	for _, request.Model = range standIns {
		if !slices.Contains(offered, request.Model) {
			continue
		}
		if got, failed = c.negotiate(ctx, request, emit); !got.unserved() {
			c.standIn.Store(asked, request.Model)
			c.log.Warn("the default model is not served, so another takes its place", zap.String("default", asked), zap.String("model", request.Model))
			return got, failed
		}
	}
	if len(offered) > 0 {
		failed.Message = "the provider does not serve this model; set another with --model or in the agent file, such as " + nearest(asked, offered)
	}
	return got, failed
}

func (r *reply) unserved() bool {
	return r.complaint != nil && !r.started && r.complaint.explained(r.header) == notFound
}

// models lists what the server offers, as far as it will say. Both APIs have the same list.
func (c *client) models(ctx context.Context) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	response, err := c.send(ctx, http.MethodGet, "/models", nil)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var list struct {
		Data []struct{ ID string }
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxEventBytes)).Decode(&list) // the list is only a help
	for _, model := range list.Data {
		if name := c.safeID(strings.TrimPrefix(model.ID, "models/")); name != "" { // the prefix is Gemini's
			names = append(names, name)
		}
	}
	return names
}

// nearest names the few that are most like the one asked for.
func nearest(asked string, names []string) string {
	closest := text.Closest(asked, names)
	likeness := func(name string) (n int) {
		if name == closest {
			return len(asked) + 1
		}
		for n < min(len(name), len(asked)) && name[n] == asked[n] {
			n++
		}
		return n
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(likeness(b), likeness(a)) })
	return strings.Join(names[:min(len(names), 5)], ", ")
}

// answeredBy names the model that answered in place of the one asked for, if any did.
func (c *client) answeredBy(asked string, got *reply) string {
	switch {
	case got.request.Model != asked:
		return got.request.Model
	case asked == AnyModel:
		return c.safeID(got.model)
	}
	return ""
}
