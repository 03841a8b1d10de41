package lock_test

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/redistest"
	"github.com/grantworker/grantworker/store/lock"
)

// shortLease is long enough to be renewed on a loaded machine.
const shortLease = 1500 * time.Millisecond

func redisKey(opts lock.RedisOptions, key string) string {
	return "{" + opts.Namespace + ":lock}:" + key
}

func ended(t *testing.T, ctx context.Context) error {
	t.Helper()
	redistest.Eventually(t, "the context ends", func() bool { return ctx.Err() != nil })
	return ctx.Err()
}

func exclusive(t *testing.T, l *lock.Locker, key string) (is bool) {
	require.NoError(t, l.DoFree(t.Context(), keys(key), func(_ context.Context, got lock.Claim) error {
		is = got.Exclusive() && !got.Busy(0)
		return nil
	}))
	return is
}

func TestNamespacesAreApart(t *testing.T) {
	client := redistest.Shared(t)
	occupy(t, lock.NewRedis(client, patient()), "a")
	requireFree(t, lock.NewRedis(client, patient()), "a")
}

func TestLeaseIsRenewed(t *testing.T) {
	t.Parallel()
	client, opts := redistest.Shared(t), patient()
	opts.Lease = shortLease
	names := numbered(1001)
	under(t, t.Context(), lock.NewRedis(client, opts), names, func(ctx context.Context) {
		require.Never(t, func() bool { return ctx.Err() != nil }, shortLease*3/2, 10*time.Millisecond)
		requireBusy(t, lock.NewRedis(client, opts), names[0], names[999])
	})
	requireFree(t, lock.NewRedis(client, opts), names...)
}

func TestLostLeaseCancelsTheWorkAndPreventsTheCommit(t *testing.T) {
	t.Parallel()
	client, opts := redistest.Shared(t), patient()
	opts.Lease = shortLease
	l := lock.NewRedis(client, opts)
	var last string
	tx := steps(func(_ context.Context, step string) error { last = step; return nil })
	_, err := lock.Transact(t.Context(), l, keys("outer"), lock.NoWait,
		func(context.Context) (steps, error) { return tx, nil },
		func(ctx context.Context, _ steps) (int, error) {
			under(t, ctx, l, keys("inner"), func(context.Context) {})
			require.NoError(t, client.Set(ctx, redisKey(opts, "inner"), "successor", time.Hour).Err())
			require.Error(t, ended(t, ctx))
			require.ErrorIs(t, context.Cause(ctx), lock.ErrLeaseLost)
			return 0, nil
		})
	require.ErrorIs(t, err, lock.ErrLeaseLost)
	require.Equal(t, "rollback", last)
	require.Equal(t, "successor", client.Get(t.Context(), redisKey(opts, "inner")).Val())
}

func TestOutageIsAnErrorAndEndsTheLease(t *testing.T) {
	t.Parallel()
	redistest.EachOutage(t, func(t *testing.T, doomed redistest.Doomed) {
		// The time-out is longer than the lease, which must not delay the news.
		l := lock.NewRedis(doomed.Client, lock.RedisOptions{Lease: 600 * time.Millisecond, Timeout: time.Hour})
		_, err := lock.Do(t.Context(), l, keys("a"), lock.NoWait, func(ctx context.Context) (int, error) {
			doomed.Strike()
			defer doomed.Server.Crash()
			return 0, ended(t, ctx)
		})
		require.ErrorIs(t, err, lock.ErrLeaseLost)
		require.ErrorIs(t, err, context.Canceled)

		_, err = lock.Do(t.Context(), l, keys("a"), lock.Forever, mustNotRun)
		require.ErrorIs(t, err, lock.ErrUnavailable)
		require.ErrorIs(t, l.DoFree(t.Context(), keys("a"), nil), lock.ErrUnavailable)
		require.True(t, l.Degraded())
		require.NoError(t, doomed.Server.Start(t.Context()))
		redistest.Eventually(t, "the key is not left in the table", func() bool {
			_, err := lock.Do(t.Context(), l, keys("a"), lock.NoWait, nothing)
			return err == nil
		})
	})
}

func TestBestEffortGoesOnThroughAnOutage(t *testing.T) {
	t.Parallel()
	redistest.EachOutage(t, func(t *testing.T, doomed redistest.Doomed) {
		scripts := redistest.Count(doomed.Client, "evalsha")
		l := lock.NewRedis(doomed.Client, lock.RedisOptions{BestEffort: true})
		restore := doomed.Strike()
		for range 20 {
			require.False(t, exclusive(t, l, "a"))
			under(t, t.Context(), l, keys("a"), func(context.Context) { requireBusy(t, l, "a") })
		}
		require.EqualValues(t, 1, scripts.Load(), "only the first call waits for Redis")
		require.True(t, l.Degraded())

		restore()
		redistest.Eventually(t, "it recovers", func() bool { return !l.Degraded() && exclusive(t, l, "b") })
	})
}

func TestBestEffortOutlivesItsLease(t *testing.T) {
	t.Parallel()
	client, opts := redistest.Shared(t), patient()
	opts.Lease, opts.BestEffort = 30*time.Millisecond, true
	scripts := redistest.Count(client, "evalsha")
	l := lock.NewRedis(client, opts)
	under(t, t.Context(), l, keys("a"), func(ctx context.Context) {
		require.NoError(t, client.Del(ctx, redisKey(opts, "a")).Err())
		before := scripts.Load()
		redistest.Eventually(t, "renewals fail", func() bool { return scripts.Load() > before+4 || ctx.Err() != nil })
		require.NoError(t, ctx.Err())
		requireBusy(t, l, "a")
	})
}

func TestKeysLeftBehindCostOneLease(t *testing.T) {
	t.Parallel()
	client, opts := redistest.Shared(t), patient()
	opts.Lease, opts.BestEffort = 200*time.Millisecond, true
	var loseReply atomic.Bool
	client.AddHook(redistest.Hook(func(ctx context.Context, cmd redis.Cmder, next redis.ProcessHook) error {
		err := next(ctx, cmd)
		if err == nil && loseReply.CompareAndSwap(true, false) {
			return io.ErrUnexpectedEOF
		}
		return err
	}))
	l := lock.NewRedis(client, opts)
	under(t, t.Context(), l, keys("stolen", "stranded"), func(ctx context.Context) {
		require.NoError(t, client.Set(ctx, redisKey(opts, "stolen"), "successor", time.Hour).Err())
	})
	loseReply.Store(true)
	require.False(t, exclusive(t, l, "unanswered"))
	for _, key := range keys("stranded", "unanswered") {
		require.LessOrEqual(t, client.PTTL(t.Context(), redisKey(opts, key)).Val(), opts.Lease)
		redistest.Eventually(t, key, func() bool { return exclusive(t, l, key) })
	}
}

func TestBatchGivesUpOnAGroupThatKeepsChanging(t *testing.T) {
	client, thief, opts := redistest.Shared(t), redistest.Shared(t), patient()
	names, stolen := numbered(20), 0
	steal := func(ctx context.Context) error {
		stolen++
		return thief.Set(ctx, redisKey(opts, names[stolen]), "thief", time.Hour).Err()
	}
	client.AddHook(redistest.Hook(func(ctx context.Context, cmd redis.Cmder, next redis.ProcessHook) error {
		if cmd.Name() == "mget" {
			return errors.Join(next(ctx, cmd), steal(ctx))
		}
		return next(ctx, cmd)
	}))
	require.NoError(t, steal(t.Context()))
	require.NoError(t, lock.NewRedis(client, opts).DoFree(t.Context(), names, func(_ context.Context, got lock.Claim) error {
		require.Equal(t, len(names), got.Contended())
		return nil
	}))
	require.Equal(t, 5, stolen)
}

func TestKeysHeldHereAreBusyWithoutAskingRedis(t *testing.T) {
	client := redistest.Shared(t)
	scripts := redistest.Count(client, "evalsha")
	l := lock.NewRedis(client, patient())
	occupy(t, l, "a")
	before := scripts.Load()
	requireBusy(t, l, "a")
	require.False(t, exclusive(t, l, "a"))
	require.Equal(t, before, scripts.Load())
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	l := lock.NewRedis(redistest.Sentinel(t, primary, 1), lock.RedisOptions{BestEffort: true, Timeout: time.Second})
	redistest.Eventually(t, "it locks on the primary", func() bool { return exclusive(t, l, "before") })
	primary.Crash()
	require.False(t, exclusive(t, l, "during"))
	redistest.Eventually(t, "it locks on the promoted replica", func() bool { return exclusive(t, l, "after") })
}
