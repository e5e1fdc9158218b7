package starter

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

// The Client has no Temporal client, so a call to the server would panic.
func TestWhatTemporalCannotTakeIsRejected(t *testing.T) {
	question := plait.Request{Input: "hello"}
	for name, tc := range map[string]struct {
		id      string
		request plait.Request
		want    string
	}{
		"empty id":           {"", question, "1 to 200 bytes"},
		"long id":            {strings.Repeat("x", 201), question, "1 to 200 bytes"},
		"control in id":      {"a\nb", question, "printable"},
		"id is not UTF-8":    {"a\xff", question, "printable"},
		"input over 1 MiB":   {"a", plait.Request{Input: strings.Repeat("x", 3<<20)}, "1 MiB"},
		"grows once escaped": {"a", plait.Request{Input: strings.Repeat("\x01", 400_000)}, "Temporal takes 2 MB"},
	} {
		t.Run(name, func(t *testing.T) {
			runs := New(nil, Options{})
			started, err := runs.Start(t.Context(), tc.id, tc.request)
			require.NoError(t, err)
			assert.Equal(t, plait.StatusRejected, started.Status)
			assert.Equal(t, plait.CodeInvalidRequest, started.FailureCode)
			assert.Contains(t, started.Message, tc.want)

			ran, err := runs.Run(t.Context(), tc.id, tc.request)
			require.NoError(t, err)
			assert.Equal(t, started, ran)
		})
	}
}

func TestAPreviewThatTemporalCannotTakeIsRefused(t *testing.T) {
	_, err := New(nil, Options{}).PreviewFork(t.Context(), plait.Request{Input: strings.Repeat("\x01", 400_000), Fork: &plait.Fork{Run: "r"}})
	assert.ErrorContains(t, err, "Temporal takes 2 MB")
}

func TestNewIDsDiffer(t *testing.T) {
	first := NewID()
	assert.Regexp(t, `^run-\d{8}-\d{6}-[a-z2-7]{8}$`, first)
	assert.NotEqual(t, first, NewID())
}
