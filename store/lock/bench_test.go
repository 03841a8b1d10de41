package lock_test

import (
	"context"
	"testing"
	"time"

	"github.com/bsm/redislock"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/redistest"
	"github.com/grantworker/grantworker/store/lock"
)

// BenchmarkOneKey takes turns between Do and bare redislock on one client, so
// that both meet the same load, and reports the ratio of their times.
func BenchmarkOneKey(b *testing.B) {
	ctx, client, namespace := b.Context(), redistest.Shared(b), redistest.Namespace()
	l, bare := lock.NewRedis(client, lock.RedisOptions{Namespace: namespace}), redislock.New(client)
	var ours, theirs time.Duration
	for b.Loop() {
		start := time.Now()
		_, err := lock.Do(ctx, l, keys("a"), lock.NoWait, nothing)
		require.NoError(b, err)
		middle := time.Now()
		held, err := bare.Obtain(ctx, namespace, 5*time.Second, nil)
		require.NoError(b, err)
		require.NoError(b, held.Release(ctx))
		ours, theirs = ours+middle.Sub(start), theirs+time.Since(middle)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(ours)/float64(b.N), "lock-ns/op")
	b.ReportMetric(float64(theirs)/float64(b.N), "redislock-ns/op")
	b.ReportMetric(float64(ours)/float64(theirs), "ratio")
}

func BenchmarkDoFree(b *testing.B) {
	names := numbered(2000)
	for name, l := range map[string]*lock.Locker{
		"local": lock.NewLocal(lock.LocalOptions{}),
		"redis": lock.NewRedis(redistest.Shared(b), patient()),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, l.DoFree(b.Context(), names, func(context.Context, lock.Claim) error { return nil }))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(names)), "ns/key")
		})
	}
}
