package consumer_test

import (
	"context"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/drill/link"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/redistest"
	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

// proxy puts a fault proxy between the fleet's replicas and one of their servers.
func proxy(t *testing.T, f *fleettest.Fleet, setting string) *link.Link {
	u := must(url.Parse(f.Settings[setting]))
	l := must(link.Open(u.Host))
	t.Cleanup(func() { l.Set(link.None); l.Cut() })
	u.Host = l.Addr()
	f.Settings[setting] = u.String()
	return l
}

func awaitProbe(t *testing.T, r *fleettest.Replica, status int, says string) {
	t.Helper()
	fleettest.Await(t, func(t *assert.CollectT) {
		got, body := r.Get("/readyz")
		require.Equal(t, status, got, body)
		require.Contains(t, body, says)
	})
	alive, _ := r.Get("/healthz")
	require.Equal(t, 200, alive)
}

var impatient = fleettest.Settings{"GRANT_DATABASE_TIMEOUT": "1s", "GRANT_NATS_TIMEOUT": "1s", "GRANT_RETRY_BACKOFF": "100ms", "GRANT_ACK_WAIT": "2s"}

func TestOutagesAreNamedAndWaitedOut(t *testing.T) {
	t.Parallel()
	for server, setting := range map[string]string{"postgres": "GRANT_DATABASE_URL", "nats": "GRANT_NATS_URL"} {
		for _, kind := range []string{"cut", "black hole"} {
			t.Run(server+" "+kind, func(t *testing.T) {
				t.Parallel()
				f := fleettest.New(t, "")
				l := proxy(t, f, setting)
				r := f.Start(impatient)
				if kind == "cut" {
					l.Cut()
				} else {
					l.Set(link.BlackHole)
				}
				publish(f, purchases("o", 50, 1))
				awaitProbe(t, r, 503, `"`+server+`":"away`)
				fleettest.Await(t, func(t *assert.CollectT) { require.Equal(t, 50, f.Unacked(client.Live)) })
				if server == "postgres" {
					fleettest.Await(t, func(c *assert.CollectT) {
						lane := must(f.JS.Consumer(t.Context(), f.Namespace.Stream(), client.Live.Consumer()))
						require.Zero(c, lane.CachedInfo().NumWaiting, "still fetching")
					})
				}

				if l.Set(link.None); kind == "cut" {
					require.NoError(t, l.Restore())
				}
				f.AwaitAcked()
				require.Equal(t, []string{"granted 50"}, f.Rows(receiptCounts))
				require.Empty(t, f.Rows(parkedCounts))
				awaitProbe(t, r, 200, `"ready":true`)
				require.Less(t, strings.Count(r.Log(), "\n"), 20)
				require.NotContains(t, r.Log(), must(url.Parse(f.Settings["GRANT_DATABASE_URL"])).User.String())
			})
		}
	}
}

func TestAReplicaWaitsForItsServersAndForACatalog(t *testing.T) {
	t.Parallel()
	f := fleettest.On(t, servertest.Database(t), servertest.NATS(t))
	postgres, nats := proxy(t, f, "GRANT_DATABASE_URL"), proxy(t, f, "GRANT_NATS_URL")
	postgres.Cut()
	nats.Cut()
	r := f.Launch(impatient)
	awaitProbe(t, r, 503, `"nats":"away`)
	awaitProbe(t, r, 503, `"postgres":"away: failed to connect`)

	require.NoError(t, nats.Restore())
	f.AwaitAcked() // the streams are there
	publish(f, purchases("o", 5, 1))
	require.NoError(t, postgres.Restore())
	awaitProbe(t, r, 503, "catalog apply")
	require.Zero(t, must(f.JS.Consumer(t.Context(), f.Namespace.Stream(), client.Live.Consumer())).CachedInfo().Delivered.Consumer)
	fleettest.Await(t, func(t *assert.CollectT) { require.Contains(t, r.Log(), "until there is a catalog") })

	storetest.Apply(t, f.Store, "")
	f.AwaitRows(rowCount, "5")
}

func TestEightReplicasStartTogetherOnNothing(t *testing.T) {
	t.Parallel()
	f := fleettest.On(t, servertest.Database(t), servertest.NATS(t))
	var replicas []*fleettest.Replica
	for range 8 {
		replicas = append(replicas, f.Launch())
	}
	for _, r := range replicas {
		awaitProbe(t, r, 503, "catalog apply")
	}
	storetest.Apply(t, f.Store, "")
	for _, r := range replicas {
		r.AwaitReady()
	}
	require.Empty(t, f.Rows(`select version_id from grantworker.schema_versions group by 1 having count(*) > 1`))
}

func TestLostCommitRepliesDoubleNothing(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	l := proxy(t, f, "GRANT_DATABASE_URL")
	f.Start(impatient)
	l.Set(link.DropCommitReplies)
	publish(f, append(purchases("o", 3, 11),
		event{"purchase", "garbage"}, event{"like", `{"message_id":1,"author_uid":1,"liker_uid":2}`}))
	fleettest.Await(t, func(t *assert.CollectT) { require.Positive(t, l.Hits()) })
	l.Set(link.None)
	f.AwaitAcked()

	require.Equal(t, []string{"3"}, f.Rows(`select granted from grantworker.item_config where id = 11`))
	require.Equal(t, []string{"1"}, f.Rows(`select likers from grantworker.messages`))
	require.Equal(t, []string{"malformed 1"}, f.Rows(parkedCounts))
	require.Equal(t, map[string]int{"granted": 3, "parked malformed": 1}, countOutcomes(results(t, f)))
}

// onOwnPostgres is for a test that stops the server or changes its settings.
func onOwnPostgres(t *testing.T) (*fleettest.Fleet, *servers.Postgres) {
	t.Helper()
	postgres := must(servers.StartPostgres(t.Context(), servers.PostgresOptions{Dir: t.TempDir(), Settings: map[string]string{"fsync": "off"}}))
	t.Cleanup(postgres.Stop)
	f := fleettest.On(t, postgres.URL(), servertest.NATS(t))
	require.NoError(t, f.Store.Migrate(t.Context(), nil))
	storetest.Apply(t, f.Store, "")
	return f, postgres
}

func TestAReadOnlyServerIsAnOutage(t *testing.T) {
	t.Parallel()
	f, _ := onOwnPostgres(t)
	r := f.Start(impatient)
	readOnly := func(on string) {
		exec(t, f, `alter system set default_transaction_read_only = `+on)
		exec(t, f, `select pg_reload_conf()`)
	}
	readOnly("on")
	awaitProbe(t, r, 503, "read only")
	publish(f, purchases("o", 5, 1))
	readOnly("off")
	f.AwaitAcked()
	require.Equal(t, []string{"granted 5"}, f.Rows(receiptCounts))
}

func TestGrantsGoOnDegradedWhileRedisIsAway(t *testing.T) {
	t.Parallel()
	redistest.EachOutage(t, func(t *testing.T, doomed redistest.Doomed) {
		f := fleettest.New(t, "")
		f.Settings["GRANT_REDIS_URL"] = doomed.Server.URL()
		r, _ := f.Start(smallBatches), f.Start(smallBatches)
		restore := doomed.Strike()
		publish(f, thrice(purchases("o", 200, 1)))
		f.AwaitAcked()
		require.Equal(t, []string{"200"}, f.Rows(rowCount))
		awaitProbe(t, r, 200, `"redis":"away`)
		_, metrics := r.Get("/metrics")
		require.Contains(t, metrics, "grantworker_degraded 1")

		restore()
		awaitProbe(t, r, 200, `"redis":"ok"`)
	})
}

func TestSendingTheWindowAgainRepairsARestoredDatabase(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	r := f.Start()
	before := append(purchases("a", 40, 11), event{"registration", `{"uid":1}`}, event{"purchase", "garbage"})
	after := append(purchases("b", 40, 11), event{"registration", `{"uid":2}`}, event{"refund", `{"order_id":"a3"}`})
	// A statement gets the table's name and its columns, without the generated ones, as in a dump.
	eachTable := func(statement string) {
		must(f.DB.Exec(context.Background(), `do $$ declare name text; stored text; begin
			for name, stored in
				select tablename, string_agg(quote_ident(column_name), ', ')
				from pg_tables join information_schema.columns on (table_schema, table_name) = (schemaname, tablename)
				where schemaname = 'grantworker' and is_generated = 'NEVER' group by 1
			loop
				execute format('`+statement+`', name, stored);
			end loop; end $$`))
	}
	publish(f, before)
	f.AwaitAcked()
	eachTable(`create table public.%1$I as table grantworker.%1$I`)
	publish(f, after)
	f.AwaitAcked()
	want := f.Rows(backpackRows)
	r.Stop()

	eachTable(`delete from grantworker.%1$I; insert into grantworker.%1$I (%2$s) overriding system value select %2$s from public.%1$I`)
	require.NotEqual(t, want, f.Rows(backpackRows))
	startThree(f)
	publish(f, append(before, after...))
	f.AwaitAcked()
	require.Equal(t, want, f.Rows(backpackRows))
	require.Equal(t, []string{"79"}, f.Rows(`select granted from grantworker.item_config where id = 11`))
	require.Equal(t, []string{"malformed 1"}, f.Rows(parkedCounts))
}
