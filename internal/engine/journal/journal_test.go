package journal_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/engine/journal"
)

func TestEveryCursorGoesOnWithNoGapOrRepeat(t *testing.T) {
	histories, current, total := map[string]*journal.Journal{}, new(journal.Journal), 0
	for i, events := range []int{3, 0, 12_000, 1, 7} {
		if i > 0 {
			id := "history-" + strconv.Itoa(i)
			histories[id], current = current, &journal.Journal{Earlier: current.Close(id)}
		}
		for range events {
			total++
			current.Add(journal.Event{Step: strconv.Itoa(total)})
		}
	}
	for _, cursor := range []int{0, 2, 3, 4, 5003, 12_002, 12_003, 12_004, total - 1} {
		for cursor < total {
			page := current.Read(cursor)
			require.Equal(t, total, page.Last)
			if page.Earlier != "" {
				require.Empty(t, page.Events)
				page = histories[page.Earlier].Read(cursor)
			}
			require.NotEmpty(t, page.Events)
			require.LessOrEqual(t, len(page.Events), 5000)
			for _, event := range page.Events {
				if cursor++; event != (journal.Event{N: cursor, Step: strconv.Itoa(cursor)}) {
					t.Fatalf("got %+v in place of event %d", event, cursor)
				}
			}
		}
	}
	require.Equal(t, "history-1", current.Read(-5).Earlier)
	require.Empty(t, current.Read(total).Events)
	require.Empty(t, current.Read(journal.End).Events)
}
