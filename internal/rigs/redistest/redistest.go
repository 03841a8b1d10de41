// Package redistest gives the tests of locks, limits and the cache a real Redis
// in each of its shapes, and ways to make it fail.
package redistest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

// Patience is how long a test waits for what must happen, on a loaded machine.
const Patience = 30 * time.Second

// Main runs the tests, and fails them if they leave a goroutine behind.
func Main(m *testing.M) int {
	logging.Disable()
	if code := servertest.Main(m); code != 0 {
		return code
	}
	// go-redis redials for up to a second after it is closed.
	for deadline := time.Now().Add(10 * time.Second); ; {
		err := goleak.Find()
		if err == nil {
			return 0
		}
		if time.Now().After(deadline) {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
}

// Eventually waits until holds does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, Patience, 2*time.Millisecond, what)
}

// Namespace returns a namespace that no other test uses.
func Namespace() string { return rand.Text()[:10] }

// Shared returns a new client of the server that the tests share.
func Shared(t testing.TB) *redis.Client { return Dial(t, servertest.Redis(t)) }

// Dial returns a client that obeys deadlines and does not retry.
func Dial(t testing.TB, url string) *redis.Client {
	t.Helper()
	opts, err := redis.ParseURL(url)
	require.NoError(t, err)
	opts.ContextTimeoutEnabled, opts.MaxRetries, opts.DialerRetries = true, -1, 1
	opts.ReadTimeout = Patience
	return closing(t, redis.NewClient(opts))
}

func closing[C interface{ Close() error }](t testing.TB, client C) C {
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Start returns a server of the test's own, to crash or hang.
func Start(t testing.TB, args ...string) *servers.Redis {
	t.Helper()
	server, err := servers.StartRedis(t.Context(), servers.RedisOptions{Dir: t.TempDir(), Args: args})
	require.NoError(t, err)
	t.Cleanup(server.Crash)
	return server
}

// Hook is a redis.Hook that stands around each command.
type Hook func(ctx context.Context, cmd redis.Cmder, next redis.ProcessHook) error

// ProcessHook implements redis.Hook.
func (h Hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { return h(ctx, cmd, next) }
}

// DialHook implements redis.Hook.
func (Hook) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessPipelineHook implements redis.Hook.
func (Hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// Count counts from now on the commands of one name that client has finished.
func Count(client redis.UniversalClient, name string) *atomic.Int64 {
	count := new(atomic.Int64)
	client.AddHook(Hook(func(ctx context.Context, cmd redis.Cmder, next redis.ProcessHook) error {
		if cmd.Name() == name {
			defer count.Add(1)
		}
		return next(ctx, cmd)
	}))
	return count
}
