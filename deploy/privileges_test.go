package deploy_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

const oldBackpack = "idempotent,uid,item_id,status,create_time\n1_3_OLD1,7,1,0,2025-03-01T10:00:00Z\n"

func TestLeastPrivilege(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.nats = startNATS(t, "nats/users.conf")
	require.Contains(t, runFailing(t, s.as("worker", ""), "grantworker", "migrate"), "permission denied")
	// Some sites take this right away, but even the reader needs two functions.
	s.exec(s.admin, "alter default privileges for role grantworker_migrator revoke execute on functions from public")
	run(t, s.as("migrator", ""), "grantworker", "catalog", "apply", exampleCatalog)
	run(t, s.as("migrator", ""), "grantworker", "import", writeFile(t, "old.csv", oldBackpack))
	worker := startWorker(t, s.as("worker", "worker"))

	t.Run("upstreams publish and listen", s.upstreamsWork)
	t.Run("operators act", s.operatorsWork)
	t.Run("the reader reads", s.readerWorks)
	t.Run("support corrects", s.supportWorks)
	t.Run("Postgres refuses the rest", s.postgresRefuses)
	t.Run("NATS refuses the rest", s.natsRefuses)
	t.Run("a reply subject or header grants nothing", s.detoursGrantNothing)

	_, metrics := worker.get("/metrics")
	require.Contains(t, metrics, "\ngrantworker_oldest_event_age_seconds{")
	require.NoError(t, worker.stop())
	require.NotContains(t, worker.log(), "WARN")

	t.Run("the worker trims", func(t *testing.T) {
		startWorker(t, with(s.as("worker", "worker"), settings{"GRANT_REPLAY_WINDOW": "1s"}))
		stream := s.stream(t, "GRANTS")
		fleettest.Await(t, func(c *assert.CollectT) {
			info, err := stream.Info(t.Context())
			require.NoError(c, err)
			require.Zero(c, info.State.Msgs)
		})
	})
}

func TestAWorkerThatMayNotBindNamesThePermission(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	users, err := os.ReadFile("nats/users.conf")
	require.NoError(t, err)
	const permission = "$JS.API.CONSUMER.CREATE.GRANTS.grantworker-binding.>"
	s.nats = startNATS(t, writeFile(t, "users.conf", strings.Replace(string(users), `"`+permission+`",`, "", 1)))
	run(t, s.as("migrator", ""), "grantworker", "catalog", "apply", exampleCatalog)
	worker := with(s.as("worker", "worker"), settings{"GRANT_HTTP_ADDR": "127.0.0.1:0"})
	require.Contains(t, runFailing(t, worker, "grantworker", "run"), "let it publish to "+permission)
}

func (s *site) stream(t *testing.T, name string) jetstream.Stream {
	js, err := s.domain.JetStream(s.connectNATS(t, "admin"))
	require.NoError(t, err)
	stream, err := js.Stream(patient(t), name)
	require.NoError(t, err)
	return stream
}

func (s *site) client(t *testing.T, user string) *client.Client {
	c, err := client.New(s.connectNATS(t, user), client.Options{Domain: s.domain})
	require.NoError(t, err)
	return c
}

func (s *site) await(t *testing.T, query, want string) {
	t.Helper()
	fleettest.Await(t, func(t *assert.CollectT) { require.Equal(t, want, s.column(t, query)) })
}

func (s *site) upstreamsWork(t *testing.T) {
	ctx, stop := context.WithCancel(patient(t))
	defer stop()
	order := func(id string, item client.Item) client.Purchase {
		return client.Purchase{OrderID: id, UID: "1", Items: []client.Item{item}}
	}
	require.NoError(t, s.client(t, "shop").Publish(ctx, order("A1", client.Item{ID: 1}), order("A2", client.Item{ID: 1}),
		order("A3", client.Item{ID: 11, Quantity: 3}), client.Refund{OrderID: "A2", UID: "1"}, client.Reversal{OrderID: "A2"}))
	require.NoError(t, s.client(t, "chat").Publish(ctx, client.LikeCount{MessageID: "M1", AuthorUID: "1", Count: 11}))
	require.NoError(t, s.client(t, "signup").Publish(ctx, client.Registration{UID: "1", Name: "ada"}))
	s.await(t, "select business_id from grantworker.receipts where uid = '1' order by 1", "1 A1 A2 A3 M1")

	var refused string
	listener := s.client(t, "payments").NewListener("payments", client.ListenerOptions{})
	listener.On(grants.Refused, "purchase", func(_ context.Context, r grants.Result) error {
		refused = r.BusinessID
		stop()
		return nil
	})
	require.NoError(t, listener.Run(ctx))
	require.Equal(t, "A3", refused)
	consumer, err := s.stream(t, "GRANT_RESULTS").Consumer(patient(t), "payments_refused_purchase")
	require.NoError(t, err)
	require.Zero(t, consumer.CachedInfo().NumAckPending)
}

func (s *site) operatorsWork(t *testing.T) {
	publisher, operator := s.as("reader", "operator"), s.as("worker", "operator")
	file := writeFile(t, "orders.jsonl", strings.Join(purchases(10, 12), "\n"))
	require.Contains(t, run(t, publisher, "publisher", "send", file, "--type", "purchase", "--wait"), "2 granted")
	require.Contains(t, run(t, publisher, "publisher", "replay", "--order", "A10", "--wait"), "1 duplicate")
	s.aReplayNeedsNoRoom(t)
	users := writeFile(t, "users.csv", "uid\n1\n2\n")
	require.Contains(t, run(t, publisher, "publisher", "campaign", "spring", users, "--item", "10", "--wait"), "2 granted")
	run(t, operator, "grantworker", "revoke", "--campaign", "spring", "--reason", "a mistake", "--yes")

	run(t, operator, "grantworker", "pause", "--source", "purchase")
	require.NoError(t, s.client(t, "shop").Publish(patient(t), client.Purchase{OrderID: "P1", UID: "2", Items: []client.Item{{ID: 99}}}))
	s.await(t, "select reason from grantworker.parked_events", "paused")
	run(t, operator, "grantworker", "resume", "--source", "purchase")
	s.await(t, "select reason from grantworker.parked_events", "unknown_item")
	run(t, operator, "grantworker", "parked", "discard", s.column(t, "select id::text from grantworker.parked_events"))
	s.await(t, "select reason from grantworker.parked_events", "")
}

func (s *site) aReplayNeedsNoRoom(t *testing.T) {
	js, err := s.domain.JetStream(s.connectNATS(t, "admin"))
	require.NoError(t, err)
	info := s.stream(t, "GRANTS").CachedInfo()
	tight := info.Config
	tight.MaxBytes = 2 * int64(info.State.Bytes)
	_, err = js.UpdateStream(patient(t), tight)
	require.NoError(t, err)
	require.Contains(t, run(t, s.as("reader", "operator"), "publisher", "replay", "--wait"), "duplicate")
	require.Equal(t, info.State.LastSeq, s.stream(t, "GRANTS").CachedInfo().State.LastSeq)
	_, err = js.UpdateStream(patient(t), info.Config)
	require.NoError(t, err)
}

func (s *site) readerWorks(t *testing.T) {
	reader, file := s.as("reader", "auditor"), writeFile(t, "orders.jsonl", strings.Join(purchases(10, 12), "\n"))
	require.Contains(t, run(t, reader, "grantworker", "status"), "Stream GRANT_RESULTS")
	require.Contains(t, run(t, reader, "grantworker", "explain", "--uid", "1"), "A1")
	require.Contains(t, run(t, reader, "publisher", "send", file, "--type", "purchase", "--dry-run"), "2 duplicate")
	require.Contains(t, run(t, s.as("reader", "operator"), "publisher", "replay", "--order", "A10", "--dry-run"), "1 duplicate")
	run(t, reader, "publisher", "reconcile", file, "--type", "purchase")
	run(t, reader, "grantworker", "catalog", "apply", exampleCatalog, "--dry-run")
	run(t, reader, "grantworker", "parked", "list")
	run(t, reader, "grantworker", "audit")
}

// supportWorks previews each correction as the reader, who may not make it, and makes it as the worker.
func (s *site) supportWorks(t *testing.T) {
	const pass = "  - {id: 7001, name: Club, kind: pass, lasts: 30d, max_per_user: 5, per: week}\n"
	catalog := strings.Replace(readFile(t, exampleCatalog), "items:\n", "items:\n"+pass, 1)
	run(t, s.as("migrator", ""), "grantworker", "catalog", "apply", writeFile(t, "catalog.yaml", catalog))
	reader, worker := s.as("reader", "auditor"), s.as("worker", "operator")
	for _, command := range []string{
		"give --uid 1 --item 7001 --quantity 2 --id T1", "take --uid 1 --item 7001 --id T2", "revoke --order A1", "reinstate --order A1",
		"user erase --uid 424242",
	} {
		args := append(strings.Fields("grantworker "+command), "--reason", "a ticket")
		require.Contains(t, run(t, reader, args...), "Add --yes")
		require.Contains(t, runFailing(t, reader, append(args, "--yes")...), "permission denied")
		run(t, worker, append(args, "--yes")...)
	}
	run(t, reader, "grantworker", "reinstate", "--catalog-version", "1", "--refusal", "retired", "--reason", "a ticket")
	require.Contains(t, run(t, reader, "grantworker", "explain", "--uid", "1"), "30d of the pass")
	run(t, reader, "grantworker", "audit")
}

func (s *site) postgresRefuses(t *testing.T) {
	s.exec(s.admin, "create table public.players (id int)")
	changes := []string{
		"create table grantworker.more (id int)", "drop table grantworker.ledger", "truncate grantworker.ledger",
		"alter table grantworker.ledger drop constraint ledger_pkey", "drop view grantworker.receipts", "select from public.players",
		"create or replace function grantworker.now() returns timestamptz language sql return now()",
	}
	for role, statements := range map[string][]string{
		"migrator": {"select from public.players", "create schema more", "create role more"},
		"worker":   changes,
		"reader": append([]string{
			"delete from grantworker.ledger", "delete from grantworker.receipts", "update grantworker.ledger set remaining = 0",
			"delete from grantworker.passes", "insert into grantworker.closed_campaigns (name) values ('x')",
		}, changes...),
	} {
		conn := s.connect(s.databaseURL("grantworker_" + role))
		for _, statement := range statements {
			_, err := conn.Exec(t.Context(), statement)
			assert.ErrorContains(t, err, "SQLSTATE 42501", "%s: %s", role, statement)
		}
	}
}

func (s *site) natsRefuses(t *testing.T) {
	nobody := []string{
		"$JS.API.STREAM.DELETE.GRANTS", "$JS.API.STREAM.UPDATE.GRANTS", "$JS.API.STREAM.MSG.DELETE.GRANTS", "$JS.API.STREAM.CREATE.OTHER",
		"$JS.API.STREAM.DELETE.GRANT_RESULTS", "$JS.API.CONSUMER.DELETE.GRANTS.grantworker-live", "$JS.API.CONSUMER.CREATE.GRANTS",
		"$JS.API.CONSUMER.CREATE.GRANTS.grantworker-live", "$JS.API.CONSUMER.DURABLE.CREATE.GRANTS.grantworker-live", "_INBOX_worker.x",
	}
	workers := []string{
		"grants.results.granted.purchase", "$JS.API.STREAM.PURGE.GRANTS", "$JS.API.CONSUMER.MSG.NEXT.GRANTS.grantworker-bulk",
		"$JS.API.CONSUMER.CREATE.GRANTS.grantworker-live.grants.live.like", "$JS.ACK.GRANTS.grantworker-live.1.1.1.1.0", "$JS.API.STREAM.PURGE.GRANT_RESULTS",
		"$JS.ACK.hub.account.GRANTS.grantworker-live.1.1.1.1.0", "$JS.ACK.GRANTS.grantworker-live.GRANT_RESULTS.payments_refused_purchase.1.1.0",
	}
	operators := []string{"grants.bulk.purchase", "grants.replay.purchase", "grants.live.campaign"}
	readers := []string{"$JS.API.STREAM.MSG.GET.GRANTS", "$JS.API.CONSUMER.CREATE.GRANTS.mine"}
	upstream := func(more ...string) [][]string { return [][]string{nobody, workers, operators, readers, more} }
	for user, lists := range map[string][][]string{
		"shop":     upstream("grants.live.like", "grants.live.registration"),
		"chat":     upstream("grants.live.purchase", "grants.live.refund_reversal"),
		"signup":   upstream("grants.live.purchase", "grants.live.like"),
		"payments": upstream("grants.live.purchase", "$JS.API.CONSUMER.MSG.NEXT.GRANT_RESULTS.other_granted"),
		"auditor":  {nobody, workers, operators, {"$JS.API.CONSUMER.CREATE.GRANTS.mine"}},
		"operator": {nobody, workers},
		"worker":   {nobody, {"grants.bulk.purchase", "grants.replay.purchase"}},
	} {
		conn := s.connectNATS(t, user)
		refused := func(action, subject string) {
			require.NoError(t, conn.FlushWithContext(patient(t)))
			assert.ErrorContains(t, conn.LastError(), fmt.Sprintf("Permissions Violation for %s to %q", action, subject), user)
		}
		for _, list := range lists {
			for _, subject := range list {
				require.NoError(t, conn.Publish(subject, nil))
				refused("Publish", subject)
				if call, ok := strings.CutPrefix(subject, "$JS.API."); ok {
					require.NoError(t, conn.Publish("$JS.hub.API."+call, nil))
					refused("Publish", "$JS.hub.API."+call)
				}
			}
		}
		for _, subject := range []string{">", "*.>", "grants.>", "_INBOX.>", "_INBOX_admin.>"} {
			_, err := conn.SubscribeSync(subject)
			require.NoError(t, err)
			refused("Subscription", subject)
		}
	}
	_, err := nats.Connect(s.nats.URL())
	require.ErrorIs(t, err, nats.ErrAuthorization)
}

// Permissions do not cover a reply subject, so the server can be made to send its
// own answer to any subject. That answer is no event.
func (s *site) detoursGrantNothing(t *testing.T) {
	const purchase = `{"order_id":"FORGED","uid":9,"item_id":1}`
	chat := s.connectNATS(t, "chat")
	for _, msg := range []nats.Msg{
		{Data: []byte(`{"type":"purchase","order_id":"FORGED","uid":9,"item_id":1}`)},
		{Reply: "grants.live.purchase"},
		{Reply: "$JS.API.STREAM.PURGE.GRANTS"},
		{Header: nats.Header{"Nats-Subject": {"grants.live.purchase"}}},
		{Header: nats.Header{"Nats-Trace-Dest": {"grants.live.purchase"}}},
		{Header: nats.Header{"Nats-Schedule": {"@at 2020-01-01T00:00:00Z"}, "Nats-Schedule-Target": {"grants.live.purchase"}}},
		{Header: nats.Header{"Nats-Rollup": {"all"}}},
	} {
		if msg.Subject = "grants.live.like"; msg.Data == nil {
			msg.Data = []byte(purchase)
		}
		require.NoError(t, chat.PublishMsg(&msg))
	}
	_, err := chat.RequestWithContext(patient(t), "grants.live.like", []byte(purchase))
	require.NoError(t, err)
	stream := s.stream(t, "GRANTS")
	fleettest.Await(t, func(c *assert.CollectT) {
		consumer, err := stream.Consumer(t.Context(), client.Live.Consumer())
		require.NoError(c, err)
		require.GreaterOrEqual(c, consumer.CachedInfo().AckFloor.Stream, stream.CachedInfo().State.LastSeq)
	})
	require.EqualValues(t, 1, stream.CachedInfo().State.FirstSeq, "nothing was purged")
	require.Empty(t, s.column(t, "select business_id from grantworker.receipts where uid = '9'"))
	require.Equal(t, "malformed", s.column(t, "select distinct reason from grantworker.parked_events"))
}
