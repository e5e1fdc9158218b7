package embedded

import (
	"context"
	"database/sql"
	"path"
	"strings"
	"time"

	"google.golang.org/grpc"
)

const listingWait = 2 * time.Second

// freshListings makes a listing show all that happened before it was asked
// for, even under a host that has since been killed. Temporal updates listings
// from a queue, and deletes a task from it soon after the task is done.
func (s *store) freshListings(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	method := path.Base(info.FullMethod)
	listing := strings.HasSuffix(method, "WorkflowExecutions")
	if paged, ok := request.(interface{ GetNextPageToken() []byte }); ok && len(paged.GetNextPageToken()) > 0 {
		listing = false
	}
	if listing {
		_ = s.awaitVisibility(ctx) // a listing that lags is better than none
	}
	return handle(ctx, request)
}

func (s *store) awaitVisibility(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, listingWait)
	defer cancel()
	var last sql.NullInt64
	err := s.main.pool.QueryRowContext(ctx, "SELECT max(task_id) FROM visibility_tasks WHERE shard_id = 1").Scan(&last)
	if err != nil || !last.Valid {
		return err
	}
	return poll(ctx, func() (done bool, err error) {
		const query = "SELECT NOT EXISTS (SELECT 1 FROM visibility_tasks WHERE shard_id = 1 AND task_id <= ?)"
		err = s.main.pool.QueryRowContext(ctx, query, last.Int64).Scan(&done)
		return done, err
	})
}
