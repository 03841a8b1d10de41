package deploy_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/redistest"
	"github.com/grantworker/grantworker/internal/rigs/servers"
)

// The ACL lines of the docs, in their order.
const (
	forServers = iota
	forSentinels
)

func addRedisUser(t *testing.T, admin *redis.Client, line int, changes ...string) {
	rules := strings.Fields(matches(t, `ACL SETUSER grantworker on >PASSWORD (.+)`, readFile(t, "../docs/deployment.md"))[line])
	require.NoError(t, admin.ACLSetUser(t.Context(), "grantworker", append(append([]string{"on", ">" + password}, rules...), changes...)...).Err())
}

func requireNoDenials(t *testing.T, admin *redis.Client) {
	denials, err := admin.ACLLog(t.Context(), 10).Result()
	require.NoError(t, err)
	for _, denial := range denials {
		assert.Fail(t, "Redis refused the worker", "%+v", *denial)
	}
}

// startRedisWithUser starts a server that has the documented user.
func startRedisWithUser(t *testing.T, line int, args ...string) (*servers.Redis, *redis.Client) {
	server := redistest.Start(t, args...)
	admin := redistest.Dial(t, server.URL())
	addRedisUser(t, admin, line)
	return server, admin
}

// useRedis starts a replica, and has it take a lock, drop a cached backpack and draw on a rate limit.
func useRedis(t *testing.T, mode, url string) *fleettest.Replica {
	f := fleettest.New(t, "")
	r := f.Start(settings{"GRANT_REDIS_MODE": mode, "GRANT_REDIS_URL": url, "GRANT_REDIS_TIMEOUT": "10s", "GRANT_BULK_RATE": "1000"})
	f.Publish(client.Bulk, "purchase", purchases(0, 3)...)
	f.AwaitAcked()
	return r
}

func requireRedisWorks(t *testing.T, r *fleettest.Replica, admin *redis.Client) {
	require.Contains(t, admin.Info(t.Context(), "commandstats").Val(), "cmdstat_time:", "the rate limit's script has run")
	requireNoDenials(t, admin)
	_, ready := r.Get("/readyz")
	require.Contains(t, ready, `"redis":"ok"`)
}

func TestTheDocumentedUserOnSentinel(t *testing.T) {
	t.Parallel()
	master, admin := startRedisWithUser(t, forServers)
	sentinel, watcher := startRedisWithUser(t, forSentinels, "--sentinel")
	require.NoError(t, watcher.Do(t.Context(), "sentinel", "monitor", "main", "127.0.0.1", master.Port(), 1).Err())
	requireRedisWorks(t, useRedis(t, "sentinel", "redis://grantworker:"+password+"@"+sentinel.Addr()+"/0?master_name=main"), admin)
	requireNoDenials(t, watcher)

	t.Run("the master may have a user of its own", func(t *testing.T) {
		require.NoError(t, admin.ConfigResetStat(t.Context()).Err())
		requireRedisWorks(t, useRedis(t, "sentinel", sentinel.URL()+"?master_name=main&username=grantworker&password="+password), admin)
	})
}

func TestTheDocumentedUserOnARedisCluster(t *testing.T) {
	t.Parallel()
	node, admin := startRedisWithUser(t, forServers, "--cluster-enabled", "yes", "--cluster-port", freePort(t), "--cluster-announce-ip", "127.0.0.1")
	require.NoError(t, admin.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	redistest.Eventually(t, "the cluster forms", func() bool { return strings.Contains(admin.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	requireRedisWorks(t, useRedis(t, "cluster", "redis://grantworker:"+password+"@"+node.Addr()), admin)
}

// serveWithoutAuth answers as a Redis whose AUTH command is turned off, which quotes the password back.
func serveWithoutAuth(t *testing.T) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				for request := make([]byte, 4096); ; {
					if _, err := conn.Read(request); err != nil {
						return
					}
					_, _ = fmt.Fprintf(conn, "-ERR unknown command 'auth', with args beginning with: 'grantworker' '%s'\r\n", password)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func TestRedisSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	withRules := func(changes ...string) func(*testing.T) string {
		return func(t *testing.T) string {
			server := redistest.Start(t)
			addRedisUser(t, redistest.Dial(t, server.URL()), forServers, changes...)
			return server.Addr()
		}
	}
	for words, start := range map[string]func(*testing.T) (addr string){
		"WRONGPASS":              withRules("resetpass", ">another"),
		"NOPERM":                 withRules("-@scripting"),
		"can't run this command": withRules("-time"),
		"unknown command 'auth'": serveWithoutAuth,
		"connection refused": func(t *testing.T) string {
			server := redistest.Start(t)
			server.Stop()
			return server.Addr()
		},
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			r := useRedis(t, "single", "redis://grantworker:"+password+"@"+start(t))
			fleettest.Await(t, func(t *assert.CollectT) { require.Contains(t, r.Log(), words) })
			_, ready := r.Get("/readyz")
			require.Contains(t, ready, words)
			require.Equal(t, 1, strings.Count(r.Log(), "degraded:"))
			require.NotContains(t, ready+r.Log(), password)
		})
	}
}
