package deploy_test

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

// startPgBouncer returns the URL of the database behind a small pool in
// transaction mode, so that clients keep changing server connections.
func startPgBouncer(t *testing.T, databaseURL string) string {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	require.NoError(t, err, "install it with scripts/require.sh pgbouncer")
	u, err := url.Parse(databaseURL)
	require.NoError(t, err)
	password, _ := u.User.Password()
	addr := freeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	users := writeFile(t, "users.txt", fmt.Sprintf("%q %q\n", u.User.Username(), password))
	cmd := exec.Command(program, writeFile(t, "pgbouncer.ini", fmt.Sprintf(`[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
log_connections = 0
log_disconnections = 0
`, u.Hostname(), u.Port(), host, port, users)))
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--user=nobody") // it refuses to stay root
	}
	spawn(t, cmd)
	fleettest.Await(t, func(t *assert.CollectT) {
		conn, err := net.Dial("tcp", addr)
		require.NoError(t, err)
		require.NoError(t, conn.Close())
	})
	u.Host = addr
	return u.String() + "&default_query_exec_mode=cache_describe"
}

func TestThroughPgBouncer(t *testing.T) {
	t.Parallel()
	database := servertest.Database(t)
	f := fleettest.On(t, database, servertest.NATS(t))
	env := with(f.Settings, settings{"GRANT_DATABASE_URL": startPgBouncer(t, database), "GRANT_BATCH_SIZE": "50", "GRANT_REDIS_URL": ""})

	var migrations sync.WaitGroup
	for range 3 {
		migrations.Go(func() {
			output, err := command(env, "grantworker", "migrate").CombinedOutput()
			assert.NoError(t, err, "%s", output)
		})
	}
	migrations.Wait()
	run(t, env, "grantworker", "catalog", "apply", exampleCatalog)
	replicas := []*process{startWorker(t, env), startWorker(t, env)}

	var lanterns []string
	for n := range 300 {
		lanterns = append(lanterns, fmt.Sprintf(`{"order_id":"L%d","uid":%d,"item_id":11}`, n, n%20))
	}
	f.Publish(client.Bulk, "purchase", purchases(0, 1000)...)
	run(t, env, "grantworker", "pause", "--item", "11")
	f.Publish(client.Live, "purchase", append(purchases(0, 1000), lanterns...)...)
	run(t, env, "grantworker", "resume", "--item", "11")
	f.AwaitAcked()
	// Twenty users, and a cap of two.
	f.AwaitRows("select item_id || ':' || sum(quantity) from grantworker.user_backpack group by item_id order by item_id", "1:1000", "11:40")
	f.AwaitRows("select count(*) from grantworker.receipts", "1300")
	f.AwaitRows("select count(*) from grantworker.outbox", "0")

	file := writeFile(t, "orders.jsonl", strings.Join(purchases(1000, 1002), "\n"))
	require.Contains(t, run(t, env, "publisher", "send", file, "--type", "purchase", "--wait"), "2 granted")
	require.Contains(t, run(t, env, "grantworker", "explain", "--order", "A1001"), "Rename card")
	run(t, env, "grantworker", "status")
	run(t, env, "grantworker", "import", writeFile(t, "old.csv", oldBackpack))
	for _, replica := range replicas {
		require.NotContains(t, replica.log(), "level=WARN")
	}
}
