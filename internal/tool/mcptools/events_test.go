package mcptools

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEventReader(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	for name, test := range map[string]struct {
		stream string
		want   []int64
		lastID string
	}{
		"keep-alives":       {stream: ": wait\n\ndata:\n\nevent: x\n\n\ndata: {\"id\":1}\n\n", want: []int64{1}},
		"CRLF":              {stream: "event: message\r\ndata:{\"id\":1}\r\n\r\ndata: {\"id\":\"2\"}\r\n\r\n", want: []int64{1, 2}},
		"several lines":     {stream: "data: {\n: note\ndata: \"id\":1}\n\n", want: []int64{1}},
		"no last blank":     {stream: `data: {"id":1}`, want: []int64{1}},
		"other events":      {stream: "event: ping\ndata: {\"id\":1}\n\ndata: {\"id\":2}\n\n", want: []int64{0, 2}},
		"long lines":        {stream: ":" + long + "\ndata: {\"result\":[\"" + long + "\"],\"id\":1}\n\n", want: []int64{1}},
		"above the limit":   {stream: "data: {\"result\":[\"" + long + long + "\"],\"id\":1}\n\ndata: {\"id\":2}\n\n", want: []int64{1, 2}},
		"half-read event":   {stream: "id: a\ndata:\n\nid: b\ndata: {\"id\"", want: []int64{0}, lastID: "a"},
		"request, no reply": {stream: "data: {\"id\":1,\"method\":\"ping\"}\n\n", want: []int64{0}},
	} {
		t.Run(name, func(t *testing.T) {
			events := newEventReader(iotest.OneByteReader(strings.NewReader(test.stream)), 15_000)
			var got []int64
			err := events.next()
			for ; err == nil; err = events.next() {
				got = append(got, events.message().replyID())
				assert.LessOrEqual(t, len(events.data.data), 15_000)
			}
			require.ErrorIs(t, err, io.EOF)
			assert.Equal(t, test.want, got)
			assert.Equal(t, test.lastID, events.lastID)
		})
	}
}
