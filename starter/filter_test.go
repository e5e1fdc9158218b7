package starter

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFiltersValuesCannotLeaveTheirQuotes(t *testing.T) {
	plain := Filter{Agents: []string{"a"}, Session: "b"}.query(true)
	for _, value := range []string{`x' OR 'a'='a`, `x\`, `"`, "a\x00", "\xff", strings.Repeat("a", 256)} {
		query := Filter{Agents: []string{value}, Session: value}.query(true)
		assert.NotContains(t, query, value)
		assert.Equal(t, strings.Count(plain, "'"), strings.Count(query, "'"))
	}
	assert.ErrorIs(t, Filter{Status: "ok' OR '"}.Check(), ErrBadFilter)
}

func TestADamagedCursorIsRefused(t *testing.T) {
	cursor := encodeCursor([]byte(`{"RunID":"x"}`))
	require.NoError(t, Filter{After: cursor}.Check())
	for _, damaged := range []string{"x", "AAAAAA", "!!", cursor[1:], cursor[:len(cursor)-2], cursor + "A"} {
		assert.ErrorIs(t, Filter{After: damaged}.Check(), ErrBadFilter, damaged)
	}
}

func TestParseSince(t *testing.T) {
	now := time.Date(2026, 3, 14, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m": "2026-03-14T09:30:00Z", "7d": "2026-03-07T11:00:00Z", "2026-01-31": "2026-01-30T23:00:00Z",
		"2026-01-31T08:00:00-02:00": "2026-01-31T10:00:00Z", "": "0001-01-01T00:00:00Z",
	} {
		since, err := ParseSince(text, now)
		require.NoError(t, err)
		assert.Equal(t, want, since.UTC().Format(time.RFC3339))
	}
	for _, text := range []string{"7", "-1h", "-1d", "yesterday", "2026-02-30"} {
		_, err := ParseSince(text, now)
		assert.ErrorIs(t, err, ErrBadFilter, text)
	}
}
