package ratelimit_test

import (
	"context"
	"math"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/internal/rigs/redistest"
	"github.com/grantworker/grantworker/store/ratelimit"
)

func TestMain(m *testing.M) {
	redistest.RunIfChild(child)
	os.Exit(redistest.Main(m))
}

// contract is what every backend promises. l and peer share their limits: on
// Redis they stand for two processes, and locally they are one Limiter.
var contract = redistest.Contract[*ratelimit.Limiter]{
	"takes all or none":          testAllOrNone,
	"a new policy resets":        testPolicyChange,
	"refuses bad requests":       testBadRequests,
	"refills, but only to full":  testRefill,
	"waits its turn":             testWait,
	"a near deadline takes none": testDeadline,
	"cancelling gives back":      testCancel,
	"never grants too many":      testContention,
	"extreme policies":           testExtremes,
}

func TestContract(t *testing.T) {
	t.Parallel()
	onRedis := func(t *testing.T, client redis.UniversalClient, prefetch bool) {
		contract.Run(t, func() (_, _ *ratelimit.Limiter) {
			opts := patient()
			opts.Prefetch = prefetch
			return ratelimit.NewRedis(client, opts), ratelimit.NewRedis(client, opts)
		})
	}
	t.Run("local", func(t *testing.T) {
		contract.Run(t, func() (_, _ *ratelimit.Limiter) {
			l := ratelimit.NewLocal()
			return l, l
		})
	})
	t.Run("prefetch", func(t *testing.T) { onRedis(t, redistest.Shared(t), true) })
	redistest.EachShape(t, func(t *testing.T, client redis.UniversalClient) { onRedis(t, client, false) })
}

func patient() ratelimit.RedisOptions {
	return ratelimit.RedisOptions{Namespace: redistest.Namespace(), Timeout: redistest.Patience}
}

// slow gains a permit an hour, so none comes back during a test.
func slow(permits int) ratelimit.Policy {
	return ratelimit.Policy{Permits: permits, Interval: time.Duration(permits) * time.Hour}
}

func try(t testing.TB, l *ratelimit.Limiter, policy ratelimit.Policy, n int) ratelimit.Decision {
	t.Helper()
	got, err := l.Try(t.Context(), "key", policy, n)
	require.NoError(t, err)
	return got
}

// hoursAway is how long n permits of a slow policy are from being there.
func hoursAway(t *testing.T, l *ratelimit.Limiter, policy ratelimit.Policy, n int) int {
	return int(try(t, l, policy, n).RetryAfter.Round(time.Hour).Hours())
}

func testAllOrNone(t *testing.T, l, peer *ratelimit.Limiter) {
	require.Equal(t, ratelimit.Decision{Allowed: true}, try(t, l, slow(5), 3))
	require.False(t, try(t, peer, slow(5), 3).Allowed)
	require.Equal(t, 3, hoursAway(t, peer, slow(5), 5))
	require.True(t, try(t, peer, slow(5), 2).Allowed)
	require.False(t, try(t, l, slow(5), 1).Allowed)

	got, err := l.Try(t.Context(), "another key", slow(5), 5)
	require.NoError(t, err)
	require.True(t, got.Allowed)
}

func testPolicyChange(t *testing.T, l, peer *ratelimit.Limiter) {
	for _, policy := range []ratelimit.Policy{slow(2), {Permits: 3, Interval: 2 * time.Hour}, slow(3), slow(2)} {
		require.True(t, try(t, l, policy, policy.Permits).Allowed, policy)
		require.False(t, try(t, peer, policy, 1).Allowed, policy)
	}
}

func testBadRequests(t *testing.T, l, _ *ratelimit.Limiter) {
	for _, c := range []struct {
		key    string
		policy ratelimit.Policy
		n      int
	}{
		{" ", slow(1), 1}, {"key", slow(1), 0}, {"key", slow(1), -1}, {"key", slow(1), 2},
		{"key", ratelimit.PerSecond(0), 1}, {"key", ratelimit.Policy{Permits: 1}, 1},
	} {
		_, err := l.Try(t.Context(), c.key, c.policy, c.n)
		require.ErrorIs(t, err, ratelimit.ErrInvalid, c)
		require.ErrorIs(t, l.Wait(t.Context(), c.key, c.policy, c.n), ratelimit.ErrInvalid, c)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, l.Wait(ctx, "key", slow(1), 1), context.Canceled)
	require.True(t, try(t, l, slow(1), 1).Allowed)
}

func testRefill(t *testing.T, l, peer *ratelimit.Limiter) {
	policy := ratelimit.Policy{Permits: 3, Interval: 30 * time.Millisecond}
	try(t, l, policy, 3)
	<-time.After(4 * policy.Interval) // The passing of time is what is tested, and Redis's clock cannot be set.
	start, taken := time.Now(), 0
	for try(t, peer, policy, 3).Allowed {
		taken++
	}
	require.Positive(t, taken)
	require.LessOrEqual(t, taken, 1+int(time.Since(start)/policy.Interval))
}

func testWait(t *testing.T, l, peer *ratelimit.Limiter) {
	policy := ratelimit.Policy{Permits: 10, Interval: 40 * time.Millisecond}
	start := time.Now()
	var group errgroup.Group
	for _, limiter := range []*ratelimit.Limiter{l, peer, l, peer} {
		group.Go(func() error { return limiter.Wait(t.Context(), "key", policy, 10) })
	}
	require.NoError(t, group.Wait())
	require.GreaterOrEqual(t, time.Since(start), 3*policy.Interval)
}

func testDeadline(t *testing.T, l, peer *ratelimit.Limiter) {
	try(t, l, slow(2), 1)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.ErrorIs(t, l.Wait(ctx, "key", slow(2), 2), context.DeadlineExceeded)
	require.NoError(t, peer.Wait(ctx, "key", slow(2), 1))
}

func testCancel(t *testing.T, l, peer *ratelimit.Limiter) {
	policy := slow(4)
	try(t, l, policy, 4)
	queue := func(n, hours int) (leave func()) {
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error, 1)
		go func() { done <- l.Wait(ctx, "key", policy, n) }()
		redistest.Eventually(t, "the waiter is ahead of a newcomer", func() bool { return hoursAway(t, peer, policy, 1) == hours })
		return func() {
			cancel()
			require.ErrorIs(t, <-done, context.Canceled)
		}
	}
	queue(3, 4)()
	require.Equal(t, 1, hoursAway(t, peer, policy, 1))

	first, second := queue(3, 4), queue(1, 5)
	defer second()
	first()
	require.Equal(t, 3, hoursAway(t, peer, policy, 1), "the permit that the second is queued behind stays taken")
}

func testContention(t *testing.T, l, peer *ratelimit.Limiter) {
	var (
		granted atomic.Int64
		group   errgroup.Group
	)
	for i := range 8 {
		group.Go(func() error {
			for range 25 {
				got, err := []*ratelimit.Limiter{l, peer}[i%2].Try(t.Context(), "key", slow(100), 1)
				if err != nil {
					return err
				}
				if got.Allowed {
					granted.Add(1)
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	require.EqualValues(t, 100, granted.Load())
}

func testExtremes(t *testing.T, l, _ *ratelimit.Limiter) {
	for _, policy := range []ratelimit.Policy{
		{Permits: math.MaxInt, Interval: time.Nanosecond},
		{Permits: math.MaxInt, Interval: math.MaxInt64},
		{Permits: 1, Interval: time.Nanosecond},
		{Permits: 1, Interval: math.MaxInt64},
	} {
		require.True(t, try(t, l, policy, policy.Permits).Allowed, policy)
	}
	require.Greater(t, try(t, l, ratelimit.Policy{Permits: 1, Interval: math.MaxInt64}, 1).RetryAfter, 100*365*24*time.Hour)
}
