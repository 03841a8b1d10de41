package lock_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/servers"
	"github.com/grantworker/grantworker/internal/servers/servertest"
	"github.com/grantworker/grantworker/store/internal/redistest"
	"github.com/grantworker/grantworker/store/lock"
)

const (
	roleEnv      = "LOCK_TEST_ROLE"
	urlEnv       = "LOCK_TEST_URL"
	namespaceEnv = "LOCK_TEST_NAMESPACE"
	increments   = 100
)

// child is the main of the test binary when a test runs it as another process.
// It prints a line when it is ready, and goes on when its input closes.
func child(role string) int {
	conn, err := redis.ParseURL(os.Getenv(urlEnv))
	if err != nil {
		panic(err)
	}
	client, opts := redis.NewClient(conn), patient()
	opts.Namespace = os.Getenv(namespaceEnv)
	ready := func(context.Context) (int64, error) {
		fmt.Println("ready")
		return io.Copy(io.Discard, os.Stdin)
	}

	ctx := context.Background()
	if role == "hold" {
		opts.Lease = shortLease
		_, err = lock.Do(ctx, lock.NewRedis(client, opts), keys("a"), lock.Forever, ready)
	} else {
		l := lock.NewRedis(client, opts)
		_, err = ready(ctx)
		for i := 0; i < increments && err == nil; i++ {
			_, err = lock.Do(ctx, l, keys(role[:1], role[1:]), lock.Forever, func(ctx context.Context) (string, error) {
				n, _ := client.Get(ctx, opts.Namespace).Int()
				return client.Set(ctx, opts.Namespace, n+1, 0).Result()
			})
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

type process struct {
	*os.Process
	input io.Closer
	wait  func() error
}

func spawn(t *testing.T, role, namespace string) process {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), roleEnv+"="+role, urlEnv+"="+servertest.Redis(t), namespaceEnv+"="+namespace)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	wait, err := servers.Spawn(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	_, err = bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	return process{Process: cmd.Process, input: input, wait: wait}
}

func TestProcessesExcludeEachOther(t *testing.T) {
	t.Parallel()
	namespace := redistest.Namespace()
	var processes []process
	for _, twoKeys := range []string{"ab", "ba", "ca"} {
		processes = append(processes, spawn(t, twoKeys, namespace))
	}
	for _, p := range processes {
		require.NoError(t, p.input.Close())
	}
	for _, p := range processes {
		require.NoError(t, p.wait())
	}
	require.Equal(t, fmt.Sprint(len(processes)*increments), redistest.Shared(t).Get(t.Context(), namespace).Val())
}

func TestKilledHolderCostsOneLease(t *testing.T) {
	t.Parallel()
	client, opts := redistest.Shared(t), patient()
	l := lock.NewRedis(client, opts)
	holder := spawn(t, "hold", opts.Namespace)
	requireBusy(t, l, "a")
	require.NoError(t, holder.Kill())
	require.Error(t, holder.wait())

	require.LessOrEqual(t, client.PTTL(t.Context(), redisKey(opts, "a")).Val(), shortLease)
	_, err := lock.Do(t.Context(), l, keys("a"), lock.Within(redistest.Patience), nothing)
	require.NoError(t, err)
}
