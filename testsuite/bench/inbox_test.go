package bench

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
)

// BenchmarkInbox gets the console's first page, of 20 runs that wait, among 10,000.
// Those 20 are real. The rest are copies of a row in Temporal's index, which is all
// that a search reads of them, and 1,000 of them are open and began later.
func BenchmarkInbox(b *testing.B) {
	const waiting, all, open = 20, 10_000, 1000
	s := startServer(b)
	s.Agent("a", "approval: ask")
	runs := starter.New(s.client, starter.Options{})
	for i := range waiting {
		_, err := runs.Start(b.Context(), fmt.Sprint("waits-", i), plait.Request{Agent: "a", Input: "q", Interactive: true, Plan: "1. send(\"x\")\n2. finish($1)"})
		require.NoError(b, err)
	}
	s.Until("the runs to wait", func() bool {
		page, _ := runs.Find(b.Context(), starter.Filter{Status: starter.StatusWaiting})
		return len(page.Runs) == waiting
	})

	s.dev.Kill() // a server keeps its files locked
	index, err := sql.Open("sqlite", s.Path(".plait/server/visibility.db"))
	require.NoError(b, err)
	_, err = index.Exec(`
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
		INSERT INTO executions_visibility
			(namespace_id, run_id, workflow_id, workflow_type_name, start_time, execution_time, close_time, status, encoding, search_attributes)
		SELECT namespace_id, 'copy-' || i, 'copy-' || i, workflow_type_name, datetime('now', '+1 hour'), execution_time,
			iif(i > ?2, start_time, NULL), iif(i > ?2, 2, 1), encoding, replace(search_attributes, '"waiting"', iif(i > ?2, '"ok"', '"running"'))
		FROM n, executions_visibility WHERE workflow_id = 'waits-0'`, all-waiting, open)
	require.NoError(b, err)
	require.NoError(b, index.Close())

	api := s.APIOf(s.Dev().Process)
	asks := func() int {
		response, err := http.Get(api.URL + "/console/")
		require.NoError(b, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		require.NoError(b, err)
		return strings.Count(string(page), "<code>send(")
	}
	s.Until("the new worker to load the runs", func() bool { return asks() == waiting })
	var times []time.Duration
	for b.Loop() {
		began := time.Now()
		require.Equal(b, waiting, asks())
		times = append(times, time.Since(began))
	}
	b.ReportMetric(float64(median(times).Milliseconds()), "median-ms")
}
