package redistest

import (
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers"
)

// Doomed is a server of the test's own, with a client, and one way to take it away.
type Doomed struct {
	Server *servers.Redis
	Client *redis.Client
	// Strike begins the outage, and returns the function that ends it.
	Strike func() (restore func())
}

// EachOutage runs test for each way in which a server stops answering.
func EachOutage(t *testing.T, test func(*testing.T, Doomed)) {
	for name, outage := range map[string]func(testing.TB, *servers.Redis) func(){"dead": kill, "hung": Hang} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := Start(t)
			test(t, Doomed{Server: server, Client: Dial(t, server.URL()), Strike: func() func() { return outage(t, server) }})
		})
	}
}

func kill(t testing.TB, server *servers.Redis) (restore func()) {
	server.Crash()
	return func() { require.NoError(t, server.Start(t.Context())) }
}

// Hang makes a server take connections and never reply.
func Hang(t testing.TB, server *servers.Redis) (restore func()) {
	require.NoError(t, syscall.Kill(server.PID(), syscall.SIGSTOP))
	return func() { require.NoError(t, syscall.Kill(server.PID(), syscall.SIGCONT)) }
}
