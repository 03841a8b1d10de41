package lock_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/redistest"
	"github.com/grantworker/grantworker/store/lock"
)

const increments = 100

// child holds a key until it is killed, or counts under the two keys that its role names.
func child(client *redis.Client, role, namespace string, ready func()) error {
	ctx, opts := context.Background(), patient()
	opts.Namespace = namespace
	if role == "hold" {
		opts.Lease = shortLease
		_, err := lock.Do(ctx, lock.NewRedis(client, opts), keys("a"), lock.Forever, func(context.Context) (int, error) {
			ready()
			return 0, nil
		})
		return err
	}
	l := lock.NewRedis(client, opts)
	ready()
	for range increments {
		_, err := lock.Do(ctx, l, keys(role[:1], role[1:]), lock.Forever, func(ctx context.Context) (string, error) {
			n, _ := client.Get(ctx, namespace).Int()
			return client.Set(ctx, namespace, n+1, 0).Result()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func TestProcessesExcludeEachOther(t *testing.T) {
	t.Parallel()
	namespace := redistest.Namespace()
	redistest.Race(t, namespace, "ab", "ba", "ca")
	require.Equal(t, fmt.Sprint(3*increments), redistest.Shared(t).Get(t.Context(), namespace).Val())
}

func TestKilledHolderCostsOneLease(t *testing.T) {
	t.Parallel()
	client, opts := redistest.Shared(t), patient()
	l := lock.NewRedis(client, opts)
	holder := redistest.Spawn(t, opts.Namespace, "hold")
	requireBusy(t, l, "a")
	require.NoError(t, holder.Kill())
	require.Error(t, holder.Wait())

	require.LessOrEqual(t, client.PTTL(t.Context(), redisKey(opts, "a")).Val(), shortLease)
	_, err := lock.Do(t.Context(), l, keys("a"), lock.Within(redistest.Patience), nothing)
	require.NoError(t, err)
}
