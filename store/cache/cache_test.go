package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/internal/rigs/redistest"
)

func TestMain(m *testing.M) { os.Exit(redistest.Main(m)) }

// In each test of the contract, c and peer stand for two processes.
var contract = redistest.Contract[*Cache]{
	"caches any bytes":                   testValues,
	"does not cache errors":              testErrors,
	"invalidates":                        testInvalidate,
	"misses share a load":                testSharedLoad,
	"an invalidation cuts off a load":    testOvertakenLoad,
	"a caller's leaving fails no other":  testCancellation,
	"a panic reaches the caller":         testPanic,
	"no read is older than a past write": testFreshness,
}

func TestContract(t *testing.T) {
	t.Parallel()
	redistest.EachShape(t, func(t *testing.T, client redis.UniversalClient) {
		contract.Run(t, func() (_, _ *Cache) {
			opts := patient()
			return New(client, opts), New(client, opts)
		})
	})
}

func TestAValueIsNeverKeptUnderALongerLease(t *testing.T) {
	t.Parallel()
	redistest.EachShape(t, func(t *testing.T, client redis.UniversalClient) {
		opts := patient()
		long := New(client, opts)
		opts.TTL /= 2
		_, err := long.lookUp(t.Context(), long.breaker.Prefix+"a")
		require.NoError(t, err)
		require.Equal(t, "1", get(t, New(client, opts), "a", "1"))
		require.Equal(t, "2", get(t, long, "a", "2"))
	})
}

func patient() Options {
	return Options{Namespace: redistest.Namespace(), TTL: time.Hour, Timeout: redistest.Patience}
}

// get reads key while the source holds current.
func get(t testing.TB, c *Cache, key, current string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), redistest.Patience)
	defer cancel()
	value, err := c.Get(ctx, key, func(context.Context) ([]byte, error) { return []byte(current), nil })
	require.NoError(t, err)
	return string(value)
}

func testValues(t *testing.T, c, peer *Cache) {
	for _, value := range []string{"", "v", "l", "epoch", "\x00\xff\r\n"} {
		require.Equal(t, value, get(t, c, value, value))
		require.Equal(t, value, get(t, peer, value, "loaded again"))
	}
}

func testErrors(t *testing.T, c, _ *Cache) {
	failure := errors.New("failure")
	_, err := c.Get(t.Context(), "a", func(context.Context) ([]byte, error) { return []byte("partial"), failure })
	require.Same(t, failure, err)
	require.Equal(t, "1", get(t, c, "a", "1"))
	require.Equal(t, "1", get(t, c, "a", "2"))
}

func testInvalidate(t *testing.T, c, peer *Cache) {
	many := make([]string, 2*deleteSize+1)
	for i := range many {
		many[i] = fmt.Sprint(i)
	}
	sample := []string{many[0], many[deleteSize], many[len(many)-1]}
	for _, key := range append(sample, "kept") {
		get(t, c, key, "old")
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	peer.Invalidate(ended)
	peer.Invalidate(ended, many...)
	for _, key := range sample {
		require.Equal(t, "new", get(t, c, key, "new"))
	}
	require.Equal(t, "old", get(t, c, "kept", "new"))
	peer.InvalidateAll(ended)
	require.Equal(t, "new", get(t, c, "kept", "new"))
	require.Equal(t, "newer", get(t, c, many[0], "newer"))
}

func TestWaitingReadsShareRoundTrips(t *testing.T) {
	const callers = 2*readSize + 1
	client := redistest.Shared(t)
	c := New(client, patient())
	for i := range callers {
		get(t, c, fmt.Sprint(i), fmt.Sprint(i))
	}
	trips, proceed := redistest.Count(client, "mget"), make(chan struct{})
	client.AddHook(redistest.Hook(func(ctx context.Context, cmd redis.Cmder, next redis.ProcessHook) error {
		<-proceed
		return next(ctx, cmd)
	}))
	var group errgroup.Group
	start := func(i int) {
		group.Go(func() error {
			value, err := c.Get(t.Context(), fmt.Sprint(i), func(context.Context) ([]byte, error) { return nil, nil })
			if string(value) != fmt.Sprint(i) {
				return errors.Join(err, fmt.Errorf("key %d got %q", i, value))
			}
			return err
		})
	}
	queued := func(want int) func() bool {
		return func() bool {
			c.reads.mu.Lock()
			defer c.reads.mu.Unlock()
			n := 0
			for _, r := range c.reads.waiting {
				n += len(r.names) - 1
			}
			return c.reads.busy && n == want
		}
	}
	start(0)
	redistest.Eventually(t, "the first read is sent", queued(0))
	for i := range callers {
		start(i)
	}
	redistest.Eventually(t, "the others wait for the next", queued(callers))
	close(proceed)
	require.NoError(t, group.Wait())
	require.EqualValues(t, 4, trips.Load())
}

func TestNilCacheAlwaysLoads(t *testing.T) {
	var c *Cache
	c.Invalidate(t.Context(), "a")
	c.InvalidateAll(t.Context())
	require.Equal(t, "1", get(t, c, "a", "1"))
	require.Equal(t, "2", get(t, c, "a", "2"))
	require.False(t, c.Degraded())
}

func TestTTLCountsFromBeforeTheLoad(t *testing.T) {
	client, opts := redistest.Shared(t), patient()
	opts.TTL = 0
	c := New(client, opts)
	ttl := func() time.Duration { return client.PTTL(t.Context(), c.breaker.Prefix+"a").Val() }
	slow := startLoad(t, t.Context(), c, "a", "value")
	redistest.Eventually(t, "the load takes a while", func() bool { return ttl() < 29900*time.Millisecond })
	slow.finish(t)
	require.Less(t, ttl(), 29900*time.Millisecond)
	require.Positive(t, ttl())
}

func BenchmarkGet(b *testing.B) {
	c := New(redistest.Shared(b), patient())
	load := func(context.Context) ([]byte, error) { return make([]byte, 500), nil }
	b.ReportAllocs()
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for key := redistest.Namespace(); pb.Next(); {
			if _, err := c.Get(b.Context(), key, load); err != nil {
				b.Error(err)
			}
		}
	})
}

func BenchmarkInvalidate(b *testing.B) {
	c, keys := New(redistest.Shared(b), patient()), make([]string, 2000)
	for i := range keys {
		keys[i] = fmt.Sprint(i)
	}
	for b.Loop() {
		c.Invalidate(b.Context(), keys...)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(keys)), "ns/key")
}
