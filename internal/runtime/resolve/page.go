package resolve

import (
	"context"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/store/blob"
)

// pageReading bounds what is read for one page of values that are cut short.
const pageReading = 64 << 20

// pageWait ends a page early, as a query must answer soon and each value may be a request to a bucket.
const pageWait = 2 * time.Second

// Page reads the next page of values. Admitted agents are not for clients.
func (s *Store) Page(ctx context.Context, input protocol.LoadInput) (protocol.Page, error) {
	page := protocol.Page{Lost: map[string]string{}}
	if err := s.Check(input.Store); err != nil {
		return page, err
	}
	room, offset, read := protocol.PageBytes, input.Offset, 0
	began := time.Now()
	for _, key := range input.Keys {
		if blob.IsAgent(key) {
			return page, spec.Errorf(plait.CodeInvalidRequest, "an admitted agent may hold credentials, and stays on the worker")
		}
		data, err := s.paged.Get(key, 1, func() ([]byte, error) { return s.get(ctx, key) })
		if err != nil && (!input.Lenient || offset > 0) {
			return page, err
		} else if err != nil {
			page.Lost[key] = spec.Coded(err, "").Message
			room -= len(key) + len(page.Lost[key])
		}
		if read += len(data); input.Limit > 0 && len(data) > input.Limit {
			data = jsonx.Must(preview(data, input.Limit))
		}
		data = data[min(max(offset, 0), len(data)):]
		room = max(room, 0)
		page.Parts, page.More = append(page.Parts, data[:min(len(data), room)]), len(data) > room
		if room, offset = room-len(data), 0; room <= 0 || read > pageReading || time.Since(began) > pageWait {
			break
		}
	}
	return page, nil
}
