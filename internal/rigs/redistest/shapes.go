package redistest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers"
)

const (
	loopback = "127.0.0.1"
	group    = "main"
)

// EachShape runs suite against a single server, a Sentinel group and a Cluster.
func EachShape(t *testing.T, suite func(*testing.T, redis.UniversalClient)) {
	for name, start := range map[string]func(*testing.T) redis.UniversalClient{
		"single":   func(t *testing.T) redis.UniversalClient { return Shared(t) },
		"sentinel": func(t *testing.T) redis.UniversalClient { return Sentinel(t, Start(t), 0) },
		"cluster":  cluster,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			suite(t, start(t))
		})
	}
}

// Contract is what every backend promises, under each promise's name. A test's
// two parties stand for two processes.
type Contract[T any] map[string]func(t *testing.T, one, other T)

// Run runs each test on a new pair.
func (c Contract[T]) Run(t *testing.T, pair func() (one, other T)) {
	for name, test := range c {
		t.Run(name, func(t *testing.T) {
			one, other := pair()
			test(t, one, other)
		})
	}
}

// Sentinel starts replicas of primary and a Sentinel that watches them, and
// returns a client that finds the current primary through it.
func Sentinel(t testing.TB, primary *servers.Redis, replicas int) *redis.Client {
	t.Helper()
	for range replicas {
		startReplica(t, primary)
	}
	sentinel := Start(t, "--sentinel")
	admin, secret := Dial(t, sentinel.URL()), password(t, primary)
	require.NoError(t, admin.Do(t.Context(), "sentinel", "monitor", group, loopback, primary.Port(), 1).Err())
	require.NoError(t, admin.Do(t.Context(), "sentinel", "set", group, "auth-pass", secret, "down-after-milliseconds", 1000, "failover-timeout", 2000).Err())
	Eventually(t, "the sentinel finds the replicas", func() bool {
		found, err := admin.Do(t.Context(), "sentinel", "replicas", group).Slice()
		return err == nil && len(found) == replicas
	})
	return closing(t, redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: group, SentinelAddrs: []string{sentinel.Addr()},
		SentinelPassword: password(t, sentinel), Password: secret, ContextTimeoutEnabled: true,
	}))
}

// startReplica starts a replica of primary, and returns once it has caught up.
func startReplica(t testing.TB, primary *servers.Redis) {
	t.Helper()
	secret := password(t, primary)
	require.NoError(t, Dial(t, primary.URL()).ConfigSet(t.Context(), "repl-diskless-sync-delay", "0").Err())
	replica := Dial(t, Start(t, "--replicaof", loopback, strconv.Itoa(primary.Port()), "--masterauth", secret).URL())
	require.NoError(t, replica.ConfigSet(t.Context(), "requirepass", secret).Err())
	Eventually(t, "the replica catches up", func() bool {
		return strings.Contains(replica.Info(t.Context(), "replication").Val(), "master_link_status:up")
	})
}

// cluster starts three primaries that share the slots.
func cluster(t *testing.T) redis.UniversalClient {
	const size, slots = 3, 16384
	var (
		nodes  []*redis.Client
		addrs  []string
		secret = Namespace()
	)
	for i := range size {
		bus, err := servers.FreePort()
		require.NoError(t, err)
		server := Start(t, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(bus))
		node := Dial(t, server.URL())
		require.NoError(t, node.Do(t.Context(), "acl", "setuser", "default", ">"+secret).Err())
		require.NoError(t, node.Do(t.Context(), "cluster", "set-config-epoch", i+1).Err())
		require.NoError(t, node.Do(t.Context(), "cluster", "addslotsrange", i*slots/size, (i+1)*slots/size-1).Err())
		for _, other := range nodes {
			require.NoError(t, other.Do(t.Context(), "cluster", "meet", loopback, server.Port(), bus).Err())
		}
		nodes, addrs = append(nodes, node), append(addrs, server.Addr())
	}
	for _, node := range nodes {
		Eventually(t, "the cluster forms", func() bool {
			return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		})
	}
	return closing(t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs, Password: secret, ContextTimeoutEnabled: true}))
}

func password(t testing.TB, server *servers.Redis) string {
	opts, err := redis.ParseURL(server.URL())
	require.NoError(t, err)
	return opts.Password
}
