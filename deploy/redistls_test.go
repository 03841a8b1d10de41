package deploy_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/rigs/redistest"
	"github.com/grantworker/grantworker/internal/rigs/servers"
)

// tlsNode is a Redis with a TLS port. Its admin uses the plain one.
type tlsNode struct {
	admin     *redis.Client
	port, bus string
}

func freePort(t *testing.T) string {
	port, err := servers.FreePort()
	require.NoError(t, err)
	return strconv.Itoa(port)
}

func startTLSNode(t *testing.T, line int, certFile, keyFile string, args ...string) tlsNode {
	node := tlsNode{port: freePort(t), bus: freePort(t)}
	_, node.admin = startRedisWithUser(t, line, append([]string{
		"--tls-port", node.port, "--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-auth-clients", "no", "--cluster-port", node.bus,
	}, args...)...)
	return node
}

// The URL names the first server as localhost, which sends the client on to a second at 127.0.0.1.
func TestEachRedisNodeMayHaveItsOwnCertificate(t *testing.T) {
	t.Parallel()
	for name, second := range map[string]struct {
		host, refusal string
		untrusted     bool
	}{
		"for its own address":    {host: "127.0.0.1"},
		"for the URL's host":     {host: "localhost"},
		"for another host":       {host: "other.example", refusal: "cannot validate certificate for 127.0.0.1"},
		"from another authority": {host: "127.0.0.1", untrusted: true, refusal: "unknown authority"},
	} {
		for _, mode := range []string{"sentinel", "cluster"} {
			t.Run(mode+" "+name, func(t *testing.T) {
				t.Parallel()
				firstCert, firstKey := newCertificate(t, "localhost")
				secondCert, secondKey := newCertificate(t, second.host)
				both := writeFile(t, "ca.crt", readFile(t, firstCert)+readFile(t, secondCert))
				env := settings{"GRANT_REDIS_MODE": mode, "GRANT_REDIS_CA": both}
				if second.untrusted {
					env["GRANT_REDIS_CA"] = firstCert
				}
				url := "rediss://grantworker:" + password + "@localhost:"
				if mode == "sentinel" {
					sentinel := startTLSNode(t, forSentinels, firstCert, firstKey, "--tls-ca-cert-file", both, "--tls-replication", "yes", "--sentinel")
					master := startTLSNode(t, forServers, secondCert, secondKey)
					require.NoError(t, sentinel.admin.Do(t.Context(), "sentinel", "monitor", "main", "127.0.0.1", master.port, 1).Err())
					env["GRANT_REDIS_URL"] = url + sentinel.port + "?master_name=main"
				} else {
					args := []string{"--tls-ca-cert-file", both, "--tls-cluster", "yes", "--cluster-enabled", "yes", "--cluster-announce-ip", "127.0.0.1"}
					seed := startTLSNode(t, forServers, firstCert, firstKey, args...)
					formCluster(t, seed, startTLSNode(t, forServers, secondCert, secondKey, args...))
					env["GRANT_REDIS_URL"] = url + seed.port
				}

				c, err := config.Load(t.Context(), func(name string) string { return env[name] })
				require.NoError(t, err)
				rdb := c.Redis()
				defer rdb.Close()
				if err := rdb.Set(patient(t), "grantworker", 1, 0).Err(); second.refusal == "" {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, second.refusal)
				}
			})
		}
	}
}

// formCluster gives the owner every slot, so that the seed can only point to it.
func formCluster(t *testing.T, seed, owner tlsNode) {
	require.NoError(t, owner.admin.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	require.NoError(t, seed.admin.Do(t.Context(), "cluster", "meet", "127.0.0.1", owner.port, owner.bus).Err())
	for _, node := range []tlsNode{seed, owner} {
		redistest.Eventually(t, "the cluster forms", func() bool {
			return strings.Contains(node.admin.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		})
	}
}
