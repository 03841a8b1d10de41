package ratelimit_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/redistest"
	"github.com/grantworker/grantworker/store/ratelimit"
)

func TestRedisKeyExpiresOnceFull(t *testing.T) {
	client, opts := redistest.Shared(t), patient()
	try(t, ratelimit.NewRedis(client, opts), slow(10), 3)
	ttl := client.PTTL(t.Context(), "{"+opts.Namespace+":limit}:key").Val()
	require.Equal(t, 3*time.Hour, ttl.Round(time.Hour))
	require.True(t, try(t, ratelimit.NewRedis(client, patient()), slow(10), 10).Allowed, "another namespace")
}

// child asks for more than its share, and counts in Redis what it gets.
func child(client *redis.Client, _, namespace string, ready func()) error {
	ctx, opts := context.Background(), patient()
	opts.Namespace = namespace
	l := ratelimit.NewRedis(client, opts)
	ready()
	for range 100 {
		got, err := l.Try(ctx, "key", slow(150), 1)
		if got.Allowed {
			err = client.Incr(ctx, namespace).Err()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestProcessesShareALimit(t *testing.T) {
	t.Parallel()
	namespace := redistest.Namespace()
	redistest.Race(t, namespace, "first", "second", "third")
	require.Equal(t, "150", redistest.Shared(t).Get(t.Context(), namespace).Val())
}

func TestOutage(t *testing.T) {
	t.Parallel()
	redistest.EachOutage(t, func(t *testing.T, doomed redistest.Doomed) {
		scripts := redistest.Count(doomed.Client, "evalsha")
		l := ratelimit.NewRedis(doomed.Client, ratelimit.RedisOptions{Namespace: "lenient", BestEffort: true})
		restore := doomed.Strike()

		for i := range 20 {
			require.Equal(t, i < 10, try(t, l, slow(10), 1).Allowed, "the process enforces the policy alone")
		}
		require.EqualValues(t, 1, scripts.Load(), "only the first call waits for Redis")
		require.True(t, l.Degraded())
		_, err := ratelimit.NewRedis(doomed.Client, ratelimit.RedisOptions{}).Try(t.Context(), "key", slow(1), 1)
		require.ErrorIs(t, err, ratelimit.ErrUnavailable)

		restore()
		redistest.Eventually(t, "Redis decides again", func() bool { return !l.Degraded() && try(t, l, slow(10), 1).Allowed })
	})
}

func TestPrefetchSavesCallsAndGrantsNoMore(t *testing.T) {
	client, opts, policy := redistest.Shared(t), patient(), slow(100_000)
	scripts := redistest.Count(client, "evalsha")
	opts.Prefetch = true
	l, peer := ratelimit.NewRedis(client, opts), ratelimit.NewRedis(client, opts)
	for range 1000 {
		require.True(t, try(t, l, policy, 1).Allowed)
	}
	require.EqualValues(t, 10, scripts.Load())
	require.False(t, try(t, l, policy, 99_001).Allowed, "a refusal keeps what was prefetched")

	var (
		granted atomic.Int64
		group   sync.WaitGroup
	)
	for _, limiter := range []*ratelimit.Limiter{l, peer, l, peer} {
		group.Go(func() {
			for _, n := range []int{1013, 37, 1} {
				for {
					got, err := limiter.Try(t.Context(), "key", policy, n)
					if err != nil || !got.Allowed {
						break
					}
					granted.Add(int64(n))
				}
			}
		})
	}
	group.Wait()
	for _, limiter := range []*ratelimit.Limiter{l, peer} {
		for try(t, limiter, policy, 1).Allowed {
			granted.Add(1)
		}
	}
	require.EqualValues(t, 99_000, granted.Load())
}

func TestABurstSharesThePrefetch(t *testing.T) {
	client, opts := redistest.Shared(t), patient()
	scripts := redistest.Count(client, "evalsha")
	opts.Prefetch = true
	l := ratelimit.NewRedis(client, opts)
	var burst sync.WaitGroup
	for range 1000 {
		burst.Go(func() {
			got, err := l.Try(t.Context(), "key", slow(100_000), 1)
			assert.NoError(t, err)
			assert.True(t, got.Allowed)
		})
	}
	burst.Wait()
	require.EqualValues(t, 10, scripts.Load())
}

func TestPrefetchedPermitsEndWithTheirPolicy(t *testing.T) {
	opts := patient()
	opts.Prefetch = true
	l := ratelimit.NewRedis(redistest.Shared(t), opts)
	try(t, l, slow(100_000), 1)
	require.True(t, try(t, l, slow(1), 1).Allowed)
	require.False(t, try(t, l, slow(1), 1).Allowed)
}

func BenchmarkTry(b *testing.B) {
	client, prefetch := redistest.Shared(b), patient()
	prefetch.Prefetch = true
	for name, l := range map[string]*ratelimit.Limiter{
		"local":    ratelimit.NewLocal(),
		"redis":    ratelimit.NewRedis(client, patient()),
		"prefetch": ratelimit.NewRedis(client, prefetch),
	} {
		b.Run(name, func(b *testing.B) {
			// As many permits as 50,000 a second, refilled too fast to run out.
			policy := ratelimit.Policy{Permits: 50_000, Interval: 5 * time.Millisecond}
			b.ReportAllocs()
			for b.Loop() {
				if _, err := l.Try(b.Context(), "key", policy, 1); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
