package memo_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/memo"
)

func TestTheLeastRecentlyUsedGoFirst(t *testing.T) {
	weights := map[rune]int{'a': 1, 'b': 1, 'c': 1, 'X': 9}
	for gets, want := range map[string]string{"abab": "ab", "abcab": "abcab", "abacab": "abcb", "aXXa": "aXa"} {
		cache, computed := memo.New[rune](2), ""
		for _, key := range gets {
			value, err := cache.Get(string(key), weights[key], func() (rune, error) {
				computed += string(key)
				return key, nil
			})
			require.NoError(t, err)
			require.Equal(t, key, value)
		}
		require.Equal(t, want, computed, gets)
	}
}

func TestAnErrorIsNotKept(t *testing.T) {
	cache, failure := memo.New[int](1), errors.New("not now")
	_, err := cache.Get("a", 1, func() (int, error) { return 0, failure })
	require.ErrorIs(t, err, failure)
	value, err := cache.Get("a", 1, func() (int, error) { return 7, nil })
	require.NoError(t, err)
	require.Equal(t, 7, value)
}

func TestCallersShareOneComputation(t *testing.T) {
	cache := memo.New[int32](1)
	var computed, sum atomic.Int32
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			value, _ := cache.Get("a", 1, func() (int32, error) { return computed.Add(1), nil })
			sum.Add(value)
		})
	}
	callers.Wait()
	require.EqualValues(t, 20, sum.Load())
}

func TestASlowKeyBlocksNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, release := memo.New[int](2), make(chan int)
		go cache.Get("slow", 1, func() (int, error) { return <-release, nil }) //nolint:errcheck // it cannot fail
		synctest.Wait()
		value, err := cache.Get("quick", 1, func() (int, error) { return 7, nil })
		require.NoError(t, err)
		require.Equal(t, 7, value)
		close(release)
	})
}
