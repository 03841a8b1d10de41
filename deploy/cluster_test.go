package deploy_test

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers"
)

// startCluster starts three servers from server.conf. No other test reads its variables.
func startCluster(t *testing.T, certFile, keyFile string) (cluster []*servers.NATS) {
	routes := []string{freeAddr(t), freeAddr(t), freeAddr(t)}
	for i, route := range routes {
		for name, value := range map[string]string{
			"NATS_NAME": fmt.Sprint("nats-", i), "NATS_LISTEN": freeAddr(t), "NATS_MONITOR_LISTEN": freeAddr(t), "NATS_CLUSTER_LISTEN": route,
			"NATS_ROUTES":   "[nats://" + strings.Join(routes, ", nats://") + "]",
			"NATS_TLS_CERT": certFile, "NATS_TLS_KEY": keyFile, "NATS_TLS_CA": certFile,
		} {
			require.NoError(t, os.Setenv(name, value))
		}
		cluster = append(cluster, startNATS(t, "nats/server.conf"))
		require.True(t, cluster[i].Server().JetStreamConfig().SyncAlways)
	}
	return cluster
}

func (p *process) call(t *testing.T, method, path, body string) string {
	request, err := http.NewRequestWithContext(patient(t), method, p.url+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + password}, "Content-Type": {"application/json"}, "Idempotency-Key": {"once"}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Less(t, response.StatusCode, http.StatusMultipleChoices, "%s", answer)
	return string(answer)
}

func TestOverTLSOnACluster(t *testing.T) {
	t.Parallel()
	certFile, keyFile := newCertificate(t, "127.0.0.1")
	cluster := startCluster(t, certFile, keyFile)
	s := newSite(t)
	s.nats = cluster[0]
	s.offerTLS(certFile, keyFile)
	node := startTLSNode(t, forServers, certFile, keyFile)
	rdb, redisURL := node.admin, "rediss://grantworker:"+password+"@127.0.0.1:"+node.port
	run(t, s.as("migrator", ""), "grantworker", "catalog", "apply", exampleCatalog)

	t.Run("a certificate from another authority is refused", func(t *testing.T) {
		other := *s
		other.ca, _ = newCertificate(t, "127.0.0.1")
		require.Contains(t, runFailing(t, other.as("reader", ""), "grantworker", "status"), "certificate")
		require.Contains(t, runFailing(t, other.as("reader", "operator"), "publisher", "replay"), "certificate")
	})

	// The recipe: ORDERS is the stream that a team already has.
	js, err := jetstream.New(s.connectNATS(t, "admin"), jetstream.WithDefaultTimeout(time.Second))
	require.NoError(t, err)
	var recipe jetstream.StreamConfig
	text := strings.Replace(readFile(t, "nats/grants-from-orders.json"), "FIRST_SEQUENCE", "2", 1)
	require.NoError(t, json.Unmarshal([]byte(text), &recipe))
	for _, config := range []jetstream.StreamConfig{{Name: "ORDERS", Subjects: []string{"orders.>"}}, recipe} {
		fleettest.Await(t, func(c *assert.CollectT) { // until the servers have a leader
			_, err := js.CreateStream(t.Context(), config)
			require.NoError(c, err)
		})
	}

	worker := startWorker(t, with(s.as("worker", "worker"), settings{
		"GRANT_REDIS_URL": redisURL, "GRANT_REDIS_CA": certFile, "GRANT_REDIS_TIMEOUT": "10s",
		"GRANT_API_TOKENS": `[{"name":"game","token":"` + password + `","scopes":["read","spend","send:purchase"]}]`,
	}))
	for _, event := range [][2]string{
		{"orders.paid", `{"orderId":"BEFORE","user_id":1,"item_id":1}`},
		{"orders.created", `{"orderId":"UNPAID","user_id":1,"item_id":1}`},
		{"orders.paid", `{"orderId":"A1","user_id":1,"item_id":1,"qty":2,"coupon":"none"}`},
		{"orders.paid", `{"orderId":"A2","user_id":1,"item_id":1}`},
		{"orders.refunded", `{"orderId":"A2","user_id":1}`},
	} {
		_, err := js.Publish(patient(t), event[0], []byte(event[1]))
		require.NoError(t, err)
	}
	require.NoError(t, s.client(t, "shop").Publish(patient(t), client.Purchase{OrderID: "A3", UID: "1", Items: []client.Item{{ID: 1}}}))
	s.await(t, "select business_id || ':' || (refunded_at is null) from grantworker.receipts order by 1", "A1:true A2:false A3:true")
	s.await(t, "select idempotent || ':' || remaining from grantworker.user_backpack where remaining > 0 order by 1", "1_3_A1:2 1_3_A3:1")
	// The API brings the cache, the rate limit and further tables into play.
	require.Contains(t, worker.call(t, "GET", "/v1/users/1/backpack", ""), `"remaining":3`)
	worker.call(t, "POST", "/v1/users/1/items/1/use", `{"quantity":1}`)
	require.Contains(t, worker.call(t, "GET", "/v1/users/1/backpack", ""), `"remaining":2`)
	worker.call(t, "POST", "/v1/events", `{"type":"purchase","order_id":"A4","uid":2,"item_id":1}`)
	s.await(t, "select idempotent from grantworker.user_backpack where uid = '2'", "1_3_A4")
	s.await(t, "select id::text from grantworker.outbox", "")
	run(t, s.as("reader", "auditor"), "grantworker", "audit")

	require.Equal(t, 3, s.stream(t, "GRANT_RESULTS").CachedInfo().Config.Replicas)
	require.Equal(t, "true", s.column(t, `select distinct ssl::text from pg_stat_ssl join pg_stat_activity using (pid) where usename = 'grantworker_worker'`))
	require.Contains(t, rdb.ClientList(t.Context()).Val(), "user=grantworker")
	requireNoDenials(t, rdb)
	_, ready := worker.get("/readyz")
	require.Contains(t, ready, `"redis":"ok"`)
	require.NotContains(t, worker.log(), password)
}
