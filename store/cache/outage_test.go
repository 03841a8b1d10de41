package cache

import (
	"context"
	"io"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/redistest"
)

func TestReadsGoAroundAnOutage(t *testing.T) {
	t.Parallel()
	redistest.EachOutage(t, func(t *testing.T, doomed redistest.Doomed) {
		reads, deletes := redistest.Count(doomed.Client, "mget"), redistest.Count(doomed.Client, "del")
		c := New(doomed.Client, Options{})
		caches := func(value string) func() bool {
			return func() bool { return get(t, c, "a", value) == value && get(t, c, "a", "missed") == value }
		}
		redistest.Eventually(t, "it caches", caches("old"))
		require.NoError(t, doomed.Client.Save(t.Context()).Err()) // a restart brings "old" back

		restore := doomed.Strike()
		before := reads.Load() + deletes.Load()
		for range 20 {
			require.Equal(t, "new", get(t, c, "a", "new"))
			c.Invalidate(t.Context(), "a")
		}
		require.LessOrEqual(t, reads.Load()+deletes.Load()-before, int64(1), "only the first call waits for Redis")
		require.True(t, c.Degraded())

		restore()
		redistest.Eventually(t, "it recovers", func() bool { return !c.Degraded() })
		require.NotEqual(t, "old", get(t, c, "a", "new"))
		redistest.Eventually(t, "it caches again", caches("new"))
	})
}

func TestLostInvalidationIsMadeGoodForEveryone(t *testing.T) {
	t.Parallel()
	client, opts := redistest.Shared(t), patient()
	c, peer := New(client, opts), New(redistest.Shared(t), opts)
	var cut atomic.Bool
	repairing, proceed := make(chan struct{}), make(chan struct{})
	client.AddHook(redistest.Hook(func(ctx context.Context, cmd redis.Cmder, next redis.ProcessHook) error {
		if cut.Load() {
			return io.ErrUnexpectedEOF
		}
		if cmd.Name() == "del" {
			close(repairing)
			<-proceed
		}
		return next(ctx, cmd)
	}))
	get(t, c, "a", "old")

	cut.Store(true)
	c.Invalidate(t.Context(), "a")
	require.Equal(t, "old", get(t, peer, "a", "new"), "the peer cannot know yet")
	cut.Store(false)

	<-repairing
	require.Equal(t, "new", get(t, c, "a", "new"), "Redis is back, and still holds the old value")
	close(proceed)
	redistest.Eventually(t, "the peer is told", func() bool { return get(t, peer, "a", "new") == "new" })
}
