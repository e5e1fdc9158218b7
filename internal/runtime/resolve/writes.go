package resolve

import (
	"context"

	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/writes"
)

// Pages reads the writes of earlier rounds.
func (s *Store) Pages(ctx context.Context, earlier protocol.Earlier) (pages []writes.Page, err error) {
	pages = make([]writes.Page, len(earlier.Pages))
	for i, key := range earlier.Pages {
		pages[i], err = s.written.Get(key, 1, func() (writes.Page, error) { return Unpack(ctx, s, protocol.Packed[writes.Page]{Key: key}) })
		if err != nil {
			return nil, err
		}
	}
	return pages, nil
}
