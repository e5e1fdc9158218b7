package object_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/store/statedir"
	"github.com/plait-run/plait/internal/store/storetest"
)

func TestADirectoryConforms(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (_, _ object.Store) {
		state, err := statedir.Open(t.TempDir())
		require.NoError(t, err)
		return object.NewDir(state.Path, true), object.NewDir(state.Path, true)
	})
}

func newBucket(t *testing.T) (*object.Bucket, *storetest.Memory) {
	service := new(storetest.Memory)
	require.NoError(t, service.Write(t.Context(), object.Stamp, []byte("{}"), object.Any))
	return object.NewBucket("s3://b", service), service
}

func TestABucketConforms(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (_, _ object.Store) {
		bucket, service := newBucket(t)
		return bucket, object.NewBucket("s3://b", service)
	})
}

func TestABucketThatIgnoresAConditionIsFoundOut(t *testing.T) {
	bucket, service := newBucket(t)
	require.NoError(t, bucket.Probe(t.Context()))
	for _, absent := range []bool{true, false} {
		service.Ignores = func(version string) bool { return (version == object.Absent) == absent }
		assert.ErrorContains(t, bucket.Probe(t.Context()), "s3://b does not keep to conditional writes")
	}
	left, err := bucket.List(t.Context(), "probes/")
	require.NoError(t, err)
	assert.Empty(t, left)
}

func uses(ctx context.Context, s object.Store) []func() error {
	return []func() error{
		func() error { _, err := s.Get(ctx, "f/a"); return err },
		func() error { _, err := s.List(ctx, "f/"); return err },
		func() error { return s.Put(ctx, "f/a", []byte("x")) },
		func() error { return s.Delete(ctx, "f/") },
		func() error { return s.Update(ctx, "f/a", func([]byte) ([]byte, error) { return []byte("x"), nil }) },
	}
}

func TestTroubleIsNeverTakenForMissing(t *testing.T) {
	for want, before := range map[string]func(context.Context, string, string) error{
		"access denied":             func(context.Context, string, string) error { return errors.New("access denied") },
		"it did not answer in time": func(ctx context.Context, _, _ string) error { <-ctx.Done(); return ctx.Err() },
	} {
		synctest.Test(t, func(t *testing.T) {
			bucket, service := newBucket(t)
			service.Before = before
			began := time.Now()
			for _, use := range uses(t.Context(), bucket) {
				var failure *object.Failure
				require.ErrorAs(t, use(), &failure)
				assert.Regexp(t, "^the store s3://b failed.*"+want, failure.Error())
			}
			assert.LessOrEqual(t, time.Since(began), 10*time.Second, "only one request is waited for")

			service.Before = nil
			time.Sleep(time.Second)
			assert.ErrorIs(t, uses(t.Context(), bucket)[0](), object.ErrNotFound)
		})
	}
}

func TestALargeValueGetsLongerOnASlowLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket, service := newBucket(t)
		service.Before = func(ctx context.Context, _, _ string) error { time.Sleep(time.Minute); return ctx.Err() }
		assert.NoError(t, bucket.Put(t.Context(), "f/large", make([]byte, 8<<20)))
		assert.Error(t, bucket.Put(t.Context(), "f/small", []byte("x")))
	})
}

func TestAnUpdateThatAlwaysConflictsEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket, service := newBucket(t)
		service.Before = func(_ context.Context, request, _ string) error {
			return map[string]error{"write": object.ErrConflict}[request]
		}
		assert.ErrorContains(t, uses(t.Context(), bucket)[4](), "others kept changing f/a")
	})
}

// The docs give these counts.
func TestRoundTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket, service := newBucket(t)
		ctx, shelf := t.Context(), blob.NewShelf(bucket, nil)
		count := func(do func() error) (requests int) {
			service.Before = func(context.Context, string, string) error { requests++; return nil }
			require.NoError(t, do())
			return requests
		}
		put := func(owner string, n int) func() error {
			return func() error { return shelf.Put(ctx, owner, blob.Key(owner, fmt.Append(nil, n)), fmt.Append(nil, n)) }
		}
		assert.Equal(t, 2, count(put("run", 1)))
		assert.Equal(t, 1, count(put("run", 2)))
		assert.Equal(t, 1, count(func() error { _, err := shelf.Get(ctx, blob.Key("run", []byte("1"))); return err }))
		assert.Equal(t, 3, count(put(blob.Agents, 1)))
		assert.Equal(t, 1, count(put(blob.Agents, 1)))
	})
}
