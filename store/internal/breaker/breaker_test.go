package breaker_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/redistest"
	"github.com/grantworker/grantworker/store/internal/breaker"
)

func TestMain(m *testing.M) { os.Exit(redistest.Main(m)) }

func ping(b *breaker.Breaker) func(context.Context) error {
	return func(ctx context.Context) error { return b.Client.MGet(ctx, "key").Err() }
}

func TestOutageIsNoticedWithoutCalls(t *testing.T) {
	redistest.EachOutage(t, func(t *testing.T, doomed redistest.Doomed) {
		b := breaker.New(doomed.Client, "", "test", 0)
		restore := doomed.Strike()
		redistest.Eventually(t, "asking notices the outage", b.Check)
		require.ErrorIs(t, b.Call(t.Context(), ping(b)), breaker.ErrAway)
		restore()
		redistest.Eventually(t, "the return is noticed unasked", func() bool { return !b.Away() })
	})
}

func TestFullServerIsAway(t *testing.T) {
	server := redistest.Start(t, "--maxmemory", "1")
	redistest.Eventually(t, "it answers PING, but takes no write", breaker.New(redistest.Dial(t, server.URL()), "", "test", 0).Check)
}

func TestTimeoutHoldsForAClientThatIgnoresDeadlines(t *testing.T) {
	server := redistest.Start(t)
	opts, err := redis.ParseURL(server.URL())
	require.NoError(t, err)
	opts.ReadTimeout = time.Hour
	client := redis.NewClient(opts)
	defer client.Close()
	require.NoError(t, client.Ping(t.Context()).Err())

	b := breaker.New(client, "", "test", 50*time.Millisecond)
	redistest.Hang(t, server)
	redistest.Eventually(t, "the call ends", func() bool { return b.Call(t.Context(), ping(b)) != nil })
}

func TestCallerThatGivesUpIsNoOutage(t *testing.T) {
	b := breaker.New(redistest.Shared(t), "", "test", redistest.Patience)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, b.Call(ctx, ping(b)))
	require.False(t, b.Away())
}

func TestProbingEndsWithTheClient(t *testing.T) {
	client := redistest.Shared(t)
	probes := redistest.Count(client, "set")
	b := breaker.New(client, "", "test", 0)
	require.NoError(t, client.Close())
	redistest.Eventually(t, "a closed client is away", b.Check)
	require.Never(t, func() bool { return !b.Check() || probes.Load() > 1 }, 600*time.Millisecond, 10*time.Millisecond)
}

func TestNamespaceCannotBreakTheHashTag(t *testing.T) {
	b := breaker.New(redistest.Shared(t), "}a", "test", 0)
	require.Equal(t, []string{"{%7Da:test}:x", "{%7Da:test}:probe"}, b.Keys([]string{"x", "probe"}))
	require.Equal(t, "{%7Da:test}probe", b.Own("probe"))
}
