package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// pageBytes bounds the asks that one run of the hook is told of.
const pageBytes = 128 << 10

// pager runs the waiting hook, once for the asks that opened together.
type pager struct {
	*scope
	chores *chores

	// Paged holds the asks that the hook has been told of. A sub-agent's may be shown twice.
	Paged  map[string]bool `json:"paged,omitempty"`
	paging bool
	// seen is how many asks had opened when the desk was last looked at, if that was in this history.
	seen *int
}

func (p *pager) page() {
	if p.paging || p.seen != nil && *p.seen == p.opened || !slices.Contains(p.Admission.Hooks, protocol.HookWaiting) {
		return
	}
	var fresh []protocol.Question
	bytes := 0
	p.seen = new(p.opened)
	for _, ask := range p.desk.Waiting() {
		switch id := ask.Step + " " + ask.AskID; {
		case p.Paged[id]:
		case bytes > pageBytes:
			p.seen = nil
		default:
			p.Paged[id], fresh, bytes = true, append(fresh, ask), bytes+len(jsonx.Must(ask))
		}
	}
	if p.paging = len(fresh) > 0; p.paging {
		p.spawn(p.work, func(ctx workflow.Context) {
			p.chores.hook(ctx, protocol.HookEvent{Event: protocol.HookWaiting}, fresh...)
			p.paging = false
		})
	}
}
