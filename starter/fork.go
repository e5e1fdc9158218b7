package starter

import (
	"context"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

// PreviewFork says what a request with a [plait.Fork] would inherit, run again and send. It calls
// no model or tool, and uses up no id. [Client.Start] makes the fork. A refusal is a [*plait.Error].
func (c *Client) PreviewFork(ctx context.Context, request plait.Request) (preview plait.ForkPreview, err error) {
	if err := spec.CheckRequest(request); err != nil {
		return preview, err
	}
	raw, err := jsonx.Marshal(request)
	if err != nil {
		return preview, err
	}
	if err := tooLarge(raw); err != nil {
		return preview, err
	}
	run, err := c.call(ctx, protocol.ActivityPreviewFork, protocol.Verbatim(raw), &preview)
	if run != nil {
		c.discard(ctx, run)
	}
	return preview, err
}
