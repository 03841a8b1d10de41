package lock_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/internal/rigs/redistest"
	"github.com/grantworker/grantworker/store/lock"
)

func TestMain(m *testing.M) {
	redistest.RunIfChild(child)
	os.Exit(redistest.Main(m))
}

// contract is what every backend promises. l and rival contend for the same
// keys: on Redis they stand for two processes, and locally they are one Locker.
var contract = redistest.Contract[*lock.Locker]{
	"returns the value and the error": testResult,
	"refuses bad keys":                testBadKeys,
	"ways to wait":                    testWaits,
	"the wait does not bound work":    testWaitBoundsOnlyAcquiring,
	"always releases":                 testAlwaysReleases,
	"all or nothing":                  testAllOrNothing,
	"excludes in any key order":       testExclusion,
	"re-entry":                        testReentry,
	"a stale context holds nothing":   testStaleContext,
	"wrap":                            testWrap,
	"scope":                           testScope,
	"nested scopes":                   testNestedScopes,
	"scope outlives a re-entered key": testScopeOutlivesCall,
	"transact":                        testTransact,
	"batch takes what is free":        testBatch,
	"batch re-entry":                  testBatchReentry,
	"large batch":                     testLargeBatch,
}

func TestContract(t *testing.T) {
	t.Parallel()
	for name, shards := range map[string]int{"local": 0, "local with one shard": 1} {
		t.Run(name, func(t *testing.T) {
			contract.Run(t, func() (_, _ *lock.Locker) {
				l := lock.NewLocal(lock.LocalOptions{Shards: shards})
				return l, l
			})
		})
	}
	redistest.EachShape(t, func(t *testing.T, client redis.UniversalClient) {
		contract.Run(t, func() (_, _ *lock.Locker) {
			opts := patient()
			return lock.NewRedis(client, opts), lock.NewRedis(client, opts)
		})
	})
}

// patient returns options under which no lease or time-out ends during a test.
func patient() lock.RedisOptions {
	return lock.RedisOptions{Namespace: redistest.Namespace(), Lease: time.Hour, Timeout: redistest.Patience}
}

func keys(names ...string) []string { return names }

func numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("3_A", i)
	}
	return names
}

func nothing(context.Context) (int, error) { return 0, nil }

func mustNotRun(context.Context) (int, error) { panic("ran without the lock") }

// under runs fn holding names, which must be free.
func under(t *testing.T, ctx context.Context, l *lock.Locker, names []string, fn func(context.Context)) {
	t.Helper()
	_, err := lock.Do(ctx, l, names, lock.NoWait, func(ctx context.Context) (int, error) {
		fn(ctx)
		return 0, nil
	})
	require.NoError(t, err)
}

// occupy holds names until release is called or the test ends.
func occupy(t *testing.T, l *lock.Locker, names ...string) (release func()) {
	t.Helper()
	ctx, end := lock.Scope(t.Context())
	t.Cleanup(end)
	under(t, ctx, l, names, func(context.Context) {})
	return end
}

func requireFree(t *testing.T, l *lock.Locker, names ...string) {
	t.Helper()
	under(t, t.Context(), l, names, func(context.Context) {})
}

func requireBusy(t *testing.T, l *lock.Locker, names ...string) {
	t.Helper()
	for _, name := range names {
		_, err := lock.Do(t.Context(), l, keys(name), lock.NoWait, nothing)
		require.ErrorIs(t, err, lock.ErrNotObtained, name)
	}
}

func busyIndexes(got lock.Claim, n int) (busy []int) {
	for i := range n {
		if got.Busy(i) {
			busy = append(busy, i)
		}
	}
	return busy
}

func testResult(t *testing.T, l, rival *lock.Locker) {
	failure, names := errors.New("failure"), keys("b", "a", "b")
	value, err := lock.Do(t.Context(), l, names, lock.Forever, func(context.Context) (string, error) {
		requireBusy(t, rival, "a", "b")
		requireFree(t, rival, "A", "a ", "ab")
		return "value", failure
	})
	require.Equal(t, "value", value)
	require.Same(t, failure, err)
	require.Equal(t, keys("b", "a", "b"), names, "the caller's slice")
	requireFree(t, rival, "a", "b")
}

func testBadKeys(t *testing.T, l, _ *lock.Locker) {
	for _, names := range [][]string{nil, {""}, {"a", " \t"}, slices.Repeat(keys("a"), lock.MaxKeys+1)} {
		_, err := lock.Do(t.Context(), l, names, lock.Forever, mustNotRun)
		require.ErrorIs(t, err, lock.ErrInvalidKeys)
		if names != nil {
			require.ErrorIs(t, l.DoFree(t.Context(), names, nil), lock.ErrInvalidKeys)
		}
	}
}

func testWaits(t *testing.T, l, rival *lock.Locker) {
	const short = 20 * time.Millisecond
	release := occupy(t, rival, "a")
	for _, wait := range []lock.Wait{lock.NoWait, lock.Within(-1), lock.Within(short)} {
		start := time.Now()
		_, err := lock.Do(t.Context(), l, keys("a"), wait, mustNotRun)
		require.ErrorIs(t, err, lock.ErrNotObtained)
		require.ErrorContains(t, err, `"a"`)
		require.GreaterOrEqual(t, time.Since(start), time.Duration(wait))
	}

	ctx, cancel := context.WithTimeout(t.Context(), short)
	defer cancel()
	for _, key := range keys("a", "free, but the context has ended") {
		_, err := lock.Do(ctx, l, keys(key), lock.Forever, mustNotRun)
		require.ErrorIs(t, err, lock.ErrNotObtained)
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}

	time.AfterFunc(short, release)
	_, err := lock.Do(t.Context(), l, keys("a"), lock.Within(redistest.Patience), nothing)
	require.NoError(t, err)
}

func testWaitBoundsOnlyAcquiring(t *testing.T, l, _ *lock.Locker) {
	_, err := lock.Do(t.Context(), l, keys("a"), lock.Within(time.Millisecond), func(ctx context.Context) (int, error) {
		require.Never(t, func() bool { return ctx.Err() != nil }, 20*time.Millisecond, time.Millisecond)
		return 0, nil
	})
	require.NoError(t, err)
}

func testAlwaysReleases(t *testing.T, l, rival *lock.Locker) {
	require.PanicsWithValue(t, "boom", func() {
		under(t, t.Context(), l, keys("a"), func(context.Context) { panic("boom") })
	})
	require.PanicsWithValue(t, "boom", func() {
		_ = l.DoFree(t.Context(), keys("b"), func(context.Context, lock.Claim) error { panic("boom") })
	})
	ctx, cancel := context.WithCancel(t.Context())
	under(t, ctx, l, keys("c"), func(context.Context) { cancel() })
	requireFree(t, rival, "a", "b", "c")
	requireFree(t, l, "a", "b", "c")
}

func testAllOrNothing(t *testing.T, l, rival *lock.Locker) {
	many := numbered(4500) // past what one script can take
	release := occupy(t, rival, "z")
	_, err := lock.Do(t.Context(), l, append(keys("z"), many...), lock.NoWait, mustNotRun)
	require.ErrorIs(t, err, lock.ErrNotObtained)
	requireFree(t, rival, many...)
	release()
	requireFree(t, l, "z", many[0])
}

func testExclusion(t *testing.T, l, rival *lock.Locker) {
	ctx, cancel := context.WithTimeout(t.Context(), redistest.Patience)
	defer cancel()
	var (
		holders sync.Map
		runs    atomic.Int64
		group   errgroup.Group
	)
	work := func(names []string) error {
		runs.Add(1)
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			if _, twice := holders.LoadOrStore(name, true); twice {
				return fmt.Errorf("%s has two holders", name)
			}
			defer holders.Delete(name)
		}
		runtime.Gosched()
		return nil
	}
	for seed := range uint64(8) {
		locker, random := []*lock.Locker{l, rival}[seed%2], rand.New(rand.NewPCG(seed, 0))
		group.Go(func() error {
			for range 30 {
				var names []string
				for range 3 {
					names = append(names, fmt.Sprint(random.IntN(6)))
				}
				do := func(context.Context) (int, error) { return 0, work(names) }
				var err error
				switch random.IntN(3) {
				case 0:
					_, err = lock.Do(ctx, locker, names, lock.Forever, do)
				case 1: // waits that end just as a key is handed over
					if _, err = lock.Do(ctx, locker, names, lock.Within(50*time.Microsecond), do); errors.Is(err, lock.ErrNotObtained) {
						err = nil
					}
				default:
					err = locker.DoFree(ctx, names, func(_ context.Context, got lock.Claim) error {
						var mine []string
						for i, name := range names {
							if !got.Busy(i) {
								mine = append(mine, name)
							}
						}
						return work(mine)
					})
				}
				if err != nil {
					return fmt.Errorf("seed %d: %w", seed, err)
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	require.Greater(t, runs.Load(), int64(100))
	requireFree(t, l, "0", "1", "2", "3", "4", "5")
	requireFree(t, rival, "0", "1", "2", "3", "4", "5")
}

func testReentry(t *testing.T, l, rival *lock.Locker) {
	under(t, t.Context(), l, keys("a"), func(ctx context.Context) {
		under(t, ctx, l, keys("a", "b"), func(ctx context.Context) {
			under(t, ctx, l, keys("b", "a"), func(context.Context) {})
			requireBusy(t, rival, "a", "b")
		})
		require.NoError(t, ctx.Err())
		requireBusy(t, rival, "a")
		requireBusy(t, l, "a")
		requireFree(t, rival, "b")
	})
	requireFree(t, rival, "a")
}

func testStaleContext(t *testing.T, l, _ *lock.Locker) {
	var stale context.Context
	under(t, t.Context(), l, keys("a"), func(ctx context.Context) { stale = ctx })
	require.Error(t, stale.Err())
	occupy(t, l, "a")
	_, err := lock.Do(context.WithoutCancel(stale), l, keys("a"), lock.NoWait, mustNotRun)
	require.ErrorIs(t, err, lock.ErrNotObtained)
}

func testWrap(t *testing.T, l, rival *lock.Locker) {
	var count func(context.Context, []string) (int, error)
	count = lock.Wrap(l, "user:", func(users []string) []string { return users }, lock.NoWait,
		func(ctx context.Context, users []string) (int, error) {
			requireBusy(t, rival, "user:"+users[0])
			if len(users) == 1 {
				return 1, nil
			}
			rest, err := count(ctx, users[1:])
			return rest + 1, err
		})
	n, err := count(t.Context(), keys("ada", "bob"))
	require.NoError(t, err)
	require.Equal(t, 2, n)

	_, err = count(t.Context(), keys(""))
	require.ErrorIs(t, err, lock.ErrInvalidKeys)
	occupy(t, rival, "user:bob")
	_, err = count(t.Context(), keys("ada", "bob"))
	require.ErrorIs(t, err, lock.ErrNotObtained)
}

func testBatch(t *testing.T, l, rival *lock.Locker) {
	occupy(t, rival, "there")
	occupy(t, l, "here")
	failure, names := errors.New("failure"), keys("a", "there", "a", "here", "b", "there", "here")
	require.Same(t, failure, l.DoFree(t.Context(), names, func(ctx context.Context, got lock.Claim) error {
		require.Equal(t, []int{1, 3, 5, 6}, busyIndexes(got, len(names)))
		require.Equal(t, 4, got.Contended())
		require.Equal(t, l != rival, got.Exclusive())
		requireBusy(t, rival, "a", "b")
		_, err := lock.Do(ctx, l, keys("there"), lock.NoWait, mustNotRun)
		require.ErrorIs(t, err, lock.ErrNotObtained, "a busy key is not re-entered")
		return failure
	}))
	requireFree(t, rival, "a", "b")
	requireBusy(t, rival, "here", "there")

	for _, names := range [][]string{nil, {"there"}, {"here"}} {
		require.Same(t, failure, l.DoFree(t.Context(), names, func(_ context.Context, got lock.Claim) error {
			require.Equal(t, len(names), got.Contended())
			return failure
		}))
	}
}

func testBatchReentry(t *testing.T, l, rival *lock.Locker) {
	under(t, t.Context(), l, keys("a"), func(ctx context.Context) {
		require.NoError(t, l.DoFree(ctx, keys("a", "b"), func(ctx context.Context, got lock.Claim) error {
			require.Zero(t, got.Contended())
			require.Equal(t, l != rival, got.Exclusive())
			under(t, ctx, l, keys("a", "b"), func(context.Context) {})
			return nil
		}))
		requireBusy(t, rival, "a")
		requireFree(t, rival, "b")
	})
}

func testLargeBatch(t *testing.T, l, rival *lock.Locker) {
	names := numbered(10_000)
	occupy(t, rival, names[0], names[999], names[1000], names[9999])
	require.NoError(t, l.DoFree(t.Context(), names, func(_ context.Context, got lock.Claim) error {
		require.Equal(t, []int{0, 999, 1000, 9999}, busyIndexes(got, len(names)))
		return rival.DoFree(t.Context(), names, func(_ context.Context, got lock.Claim) error {
			require.Equal(t, len(names), got.Contended())
			return nil
		})
	}))
	requireFree(t, rival, names[1001:9999]...)
}
