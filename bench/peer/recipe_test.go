package main

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/warpstreamlabs/bento/public/service"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/servers"
)

// Only the first of these can be mapped. Its uid is one that a float would round.
const unusualOrders = `{"event":"order.paid","data":{"order":{"number":"W2","customer":{"id":9007199254740993}},"lines":[{"product":"gems_500","count":1}]}}
{"event":"order.paid","data":{"order":{"number":"W3","customer":{"id":1}},"lines":[{"product":"gems_500"}]}}
{"event":"order.refunded","data":{"order":{"number":"W1"},"refund":{"id":"R2"},"lines":[]}}
{"event":"order.gifted","order_id":"W4","uid":1,"item_id":10}
not JSON
`

// TestTheBentoRecipe runs the bridge of docs/recipes.md. It is here because only this module depends on Bento.
func TestTheBentoRecipe(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	bridgeURL, db := startWorker(ctx, t)

	upstream := startNATS(ctx, t, "")
	conn, err := nats.Connect(upstream.URL())
	check(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(t, err)
	orders, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders"}})
	check(t, err)
	consumer, err := orders.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "grants-bridge"})
	check(t, err)
	example := readFile(t, "examples/bento/orders.jsonl")
	for line := range strings.Lines(example + example + unusualOrders) {
		_, err := js.Publish(ctx, "orders", []byte(line))
		check(t, err)
	}

	t.Setenv("UPSTREAM_NATS_URL", upstream.URL())
	t.Setenv("GRANT_NATS_URL", bridgeURL)
	builder := service.NewStreamBuilder()
	check(t, builder.SetYAML(readFile(t, "examples/bento/bridge.yaml")))
	bridge, err := builder.Build()
	check(t, err)
	go func() { _ = bridge.Run(ctx) }()
	defer func() { _ = bridge.StopWithin(time.Second) }()

	const want = "30003 has 1000, 9007199254740993 has 500; malformed, malformed, malformed, malformed"
	const state = `select concat(
		(select string_agg(uid || ' has ' || gems, ', ' order by uid) from (select uid, sum(remaining) gems from grantworker.user_backpack group by 1) b),
		'; ', (select string_agg(reason, ', ') from grantworker.parked_events))`
	waiting, cancel := context.WithTimeout(ctx, 90*time.Second)
	defer cancel()
	for ; ; backoff.Sleep(waiting, 20*time.Millisecond) {
		var got string
		check(t, db.QueryRow(ctx, state).Scan(&got))
		info, err := consumer.Info(ctx)
		check(t, err)
		unacked := int(info.NumPending) + info.NumAckPending
		if got == want && unacked == 0 {
			return
		}
		if waiting.Err() != nil {
			t.Fatalf("got %q with %d unacked, want %q", got, unacked, want)
		}
	}
}

// startWorker starts a worker on a NATS server with the shipped users and the recipe's.
func startWorker(ctx context.Context, t *testing.T) (bridgeURL string, db *pgx.Conn) {
	dir, password := t.TempDir(), "p"+rand.Text()
	for user := range strings.FieldsSeq("SHOP CHAT SIGNUP PAYMENTS WORKER OPERATOR AUDITOR ADMIN BRIDGE") {
		t.Setenv("NATS_"+user+"_PASSWORD", password)
	}
	users := strings.Replace(readFile(t, "deploy/nats/users.conf"), "users: [", "users: [\n"+readFile(t, "examples/bento/user.conf"), 1)
	check(t, os.WriteFile(filepath.Join(dir, "users.conf"), []byte(users), 0o600))
	login := ":" + password + "@" + startNATS(ctx, t, filepath.Join(dir, "users.conf")).Addr()
	postgres, err := servers.StartPostgres(ctx, servers.PostgresOptions{Dir: t.TempDir()})
	check(t, err)
	t.Cleanup(postgres.Stop)

	run := func(cmd *exec.Cmd) {
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", cmd.Args, err, output)
		}
	}
	grantworker := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, filepath.Join(dir, "grantworker"), args...)
		cmd.Env = []string{
			"GRANT_DATABASE_URL=" + postgres.URL(), "GRANT_NATS_URL=nats://worker" + login, "GRANT_NATS_INBOX_PREFIX=_INBOX_worker",
			"GRANT_HTTP_ADDR=127.0.0.1:0",
		}
		return cmd
	}
	run(exec.CommandContext(ctx, "go", "build", "-C", "../..", "-o", dir, "./cmd/grantworker"))
	run(grantworker("catalog", "apply", "../../examples/catalog.yaml"))
	worker := grantworker("run")
	worker.Stderr = t.Output()
	wait, err := servers.Spawn(worker, syscall.SIGKILL)
	check(t, err)
	t.Cleanup(func() { _ = wait() }) // The context has killed it by then.

	db, err = pgx.Connect(ctx, postgres.URL())
	check(t, err)
	t.Cleanup(func() { _ = db.Close(context.Background()) })
	return "nats://bridge" + login, db
}

func startNATS(ctx context.Context, t *testing.T, configFile string) *servers.NATS {
	server, err := servers.StartNATS(ctx, servers.NATSOptions{Dir: t.TempDir(), ConfigFile: configFile})
	check(t, err)
	t.Cleanup(server.Stop)
	return server
}

// readFile takes a path from the root of the repository.
func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join("../..", path))
	check(t, err)
	return string(text)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
