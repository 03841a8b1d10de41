package consumer_test

import (
	"context"
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/consumer/binding"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/action"
)

const outboxCount = `select count(*) from grantworker.outbox`

// exits waits for the replica to give up, and returns why it did.
func exits(t *testing.T, r *fleettest.Replica) error {
	t.Helper()
	select {
	case <-r.Done:
	case <-time.After(fleettest.Patience):
		require.Fail(t, "the replica runs on")
	}
	return r.Err
}

func refused(t *testing.T, r *fleettest.Replica, because string) {
	t.Helper()
	require.ErrorIs(t, exits(t, r), binding.ErrMismatch)
	require.ErrorContains(t, r.Err, because)
}

// onStreamsOf returns a fleet with that database and the other's streams.
func onStreamsOf(t *testing.T, other *fleettest.Fleet, databaseURL string) *fleettest.Fleet {
	f := fleettest.On(t, databaseURL, other.Settings["GRANT_NATS_URL"])
	f.Namespace, f.Settings["GRANT_NAMESPACE"] = other.Namespace, string(other.Namespace)
	return f
}

func stagingBeside(t *testing.T, production *fleettest.Fleet) *fleettest.Fleet {
	_, databaseURL := storetest.Open(t, "")
	return onStreamsOf(t, production, databaseURL)
}

// backUp copies the database of a fleet whose replicas are stopped.
func backUp(t *testing.T, f *fleettest.Fleet) *fleettest.Fleet {
	from, to := must(url.Parse(f.Settings["GRANT_DATABASE_URL"])), must(url.Parse(servertest.Database(t)))
	server := *to
	server.Path = "postgres"
	admin := must(pgx.Connect(t.Context(), server.String()))
	defer admin.Close(context.Background())
	f.DB.Reset()
	f.Store.DB.Pool.Reset()
	must(admin.Exec(t.Context(), "drop database "+to.Path[1:]))
	must(admin.Exec(t.Context(), "create database "+to.Path[1:]+" template "+from.Path[1:]))
	return onStreamsOf(t, f, to.String())
}

// settle has a replica grant some orders and relay their results.
func settle(f *fleettest.Fleet, prefix string, changes ...fleettest.Settings) {
	defer f.Start(changes...).Stop()
	publish(f, purchases(prefix, 20, 1))
	f.AwaitAcked()
	f.AwaitRows(outboxCount, "0")
}

// unbind leaves things as a release without bindings did.
func unbind(t *testing.T, f *fleettest.Fleet) {
	exec(t, f, `delete from grantworker.binding`)
	require.NoError(t, f.JS.DeleteConsumer(t.Context(), f.Namespace.Stream(), "grantworker-binding"))
}

func adopt(t *testing.T, f *fleettest.Fleet) {
	pair := binding.Pair{Store: f.Store, JetStream: f.JS, Namespace: f.Namespace, Server: f.Settings["GRANT_NATS_URL"]}
	require.True(t, must(pair.Adopt(t.Context(), &action.Operator{Name: "ada"})).Adopted)
}

func TestAnotherDatabaseNeitherConsumesNorRelays(t *testing.T) {
	t.Parallel()
	production := fleettest.New(t, "")
	declared, _ := operatorsStream(production)
	must(production.JS.CreateStream(t.Context(), declared))
	production.Start().Stop()
	must(production.JS.UpdateStream(t.Context(), declared)) // as a controller would
	publish(production, purchases("o", 10, 1))

	staging := stagingBeside(t, production)
	must(staging.Store.Settle(t.Context(), storetest.Events(`{"type":"purchase","order_id":"s","uid":1,"item_id":1}`)))
	r := staging.Launch()
	refused(t, r, "another database, at "+production.Store.Server())
	require.ErrorContains(t, r.Err, staging.Store.Server())
	require.Equal(t, 10, production.Unacked(client.Live))
	require.Equal(t, []string{"1"}, staging.Rows(outboxCount))
	require.Empty(t, staging.Rows(`select stream from grantworker.binding`))

	production.Start()
	production.AwaitRows(rowCount, "10")
}

func TestOfRivalsAtFirstContactOneWins(t *testing.T) {
	t.Parallel()
	for name, rival := range map[string]func(*testing.T, *fleettest.Fleet) *fleettest.Fleet{
		"two databases": stagingBeside,
		"two namespaces": func(t *testing.T, f *fleettest.Fleet) *fleettest.Fleet {
			return fleettest.On(t, f.Settings["GRANT_DATABASE_URL"], f.Settings["GRANT_NATS_URL"])
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleettest.New(t, "")
			other := rival(t, f)
			winner, loser := f.Launch(), other.Launch()
			select {
			case <-winner.Done:
				winner, loser = loser, winner
			case <-loser.Done:
			case <-time.After(fleettest.Patience):
			}
			refused(t, loser, "has been bound to")
			winner.AwaitReady()
		})
	}
}

func TestMovingToAnotherNATSTakesAnAdoption(t *testing.T) {
	t.Parallel()
	old := fleettest.New(t, "")
	settle(old, "a")
	backup := backUp(t, old)
	left := old.Start()
	moved := fleettest.On(t, old.Settings["GRANT_DATABASE_URL"], servertest.NATS(t))
	moved.Namespace, moved.Settings["GRANT_NAMESPACE"] = old.Namespace, string(old.Namespace)
	refused(t, moved.Launch(), " on "+old.Settings["GRANT_NATS_URL"])

	adopt(t, moved)
	refused(t, left, " on "+moved.Settings["GRANT_NATS_URL"])
	settle(moved, "b")
	// A backup from before the move needs no second one.
	settle(onStreamsOf(t, moved, backup.Settings["GRANT_DATABASE_URL"]), "c")
}

func TestAfterAnUpgradeOnlyTheDatabaseThatKnowsTheAckedEventsIsBound(t *testing.T) {
	t.Parallel()
	production := fleettest.New(t, "")
	settle(production, "a")
	unbind(t, production)
	stale := backUp(t, production)
	r := production.Start()
	publish(production, []event{
		{"purchase", "garbage"}, purchase("unknown", 1, 999), purchase("a1", 77, 1), {"refund", `{"order_id":"a2"}`},
		{"refund", `{"order_id":"early"}`}, {"registration", `{"uid":1}`}, {"like", `{"message_id":1,"author_uid":1,"liker_uid":2}`},
	})
	production.AwaitAcked()
	r.Stop()
	unbind(t, production)
	// With the older messages gone, the sample has every kind.
	stream := must(production.JS.Stream(t.Context(), production.Namespace.Stream()))
	require.NoError(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(19)))
	publish(production, purchases("waiting", 5, 1))

	refused(t, stagingBeside(t, production).Launch(), "knows only 0 of a sample of 9")
	refused(t, stale.Launch(), "knows only 2 of a sample of 9")
	production.Start()
	production.AwaitAcked()
}

func TestAfterAnUpgradeAnEmptiedStreamIsBoundOnlyToTheDatabaseThatTrimmedIt(t *testing.T) {
	t.Parallel()
	production := fleettest.New(t, "")
	r := production.Start(fleettest.Settings{"GRANT_REPLAY_WINDOW": "1s"})
	publish(production, purchases("a", 5, 1))
	stream := must(production.JS.Stream(t.Context(), production.Namespace.Stream()))
	fleettest.Await(t, func(c *assert.CollectT) { require.Zero(c, must(stream.Info(t.Context())).State.Msgs) })
	r.Stop()
	unbind(t, production)
	refused(t, stagingBeside(t, production).Launch(), "no acked event is left")
	production.Start()
}

func TestAStreamThatIsMadeAgainStaysWithItsDatabase(t *testing.T) {
	t.Parallel()
	production := fleettest.New(t, "")
	settle(production, "a")
	require.NoError(t, production.JS.DeleteStream(t.Context(), production.Namespace.Stream()))
	refused(t, stagingBeside(t, production).Launch(), "grantworker adopt")
	settle(production, "b")
}

func TestACopyOfTheDatabaseTakesOverOnlyWhileTheOriginalIsIdle(t *testing.T) {
	t.Parallel()
	original := fleettest.New(t, "")
	restored := backUp(t, original) // from before the binding, and before any event
	settle(original, "a")
	r := original.Start()
	refused(t, restored.Launch(fleettest.Settings{"GRANT_NATS_TIMEOUT": "400ms"}), "another copy of this database")
	r.Stop()

	settle(restored, "b")
	r = restored.Start()
	adopt(t, original)
	refused(t, r, "another database")
	settle(original, "c")
}

func TestAReplicaGoesOnWhenItsDatabaseStartsAgain(t *testing.T) {
	t.Parallel()
	f, postgres := onOwnPostgres(t)
	replicas := []*fleettest.Replica{f.Start(), f.Start()}
	postgres.Stop()
	require.NoError(t, postgres.Start(t.Context()))
	replicas = append(replicas, f.Launch())
	publish(f, purchases("o", 20, 1))
	f.AwaitAcked()
	for _, r := range replicas {
		r.AwaitReady()
		r.Stop()
		require.NoError(t, r.Err)
	}
}

// replaceStream makes the stream again, with an order at sequence 1 that a replica
// which then died has taken.
func replaceStream(t *testing.T, f *fleettest.Fleet, old jetstream.Stream) {
	require.NoError(t, f.JS.DeleteStream(t.Context(), f.Namespace.Stream()))
	stream := must(f.JS.CreateStream(t.Context(), old.CachedInfo().Config))
	publish(f, purchases("new", 1, 1))
	lane := must(stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{
		Durable: client.Live.Consumer(), FilterSubject: f.Namespace.Subject(client.Live, ">"), AckWait: 2 * time.Second,
	}))
	must(lane.Next())
}

func TestAcksForADeletedStreamLoseNothingOfTheNewOne(t *testing.T) {
	t.Parallel()
	const orders = `select business_id from grantworker.receipts order by 1`
	// The replica has a link of its own, on which the test can hold its acks back.
	begin := func(t *testing.T) (*fleettest.Fleet, jetstream.Stream, *tap) {
		t.Parallel()
		f := fleettest.New(t, "")
		declared, _ := operatorsStream(f)
		f.Settings["GRANT_DATABASE_TIMEOUT"], f.Settings["GRANT_NATS_TIMEOUT"] = "1m", "1m"
		return f, must(f.JS.CreateStream(t.Context(), declared)), newTap(t, f, "GRANT_NATS_URL")
	}
	t.Run("a slow batch sends none", func(t *testing.T) {
		f, stream, link := begin(t)
		f.Start()
		heard, commit := overhear(t, f), holdCommits(t, f)
		publish(f, purchases("old", 1, 1))
		f.AwaitRows(blocked, "true")
		f.AwaitRows(`select count(*) > 0 from pg_stat_activity where datname = current_database()
			and wait_event_type = 'Lock' and query_start < now() - interval '300 ms'`, "true")
		held, resume := link.holdFrom("STREAM.INFO")
		<-held
		replaceStream(t, f, stream)
		resume()
		commit()
		f.AwaitRows(orders, "new0", "old0")
		f.AwaitAcked()
		awaitAtLeast(t, &heard.acks, 1)
		require.EqualValues(t, 1, heard.acks.Load())
	})
	for _, then := range []string{"goes on", "stops"} {
		t.Run("one is on its way and the replica "+then, func(t *testing.T) {
			f, stream, link := begin(t)
			r := f.Start()
			held, resume := link.holdFrom("$JS.ACK")
			publish(f, purchases("old", 1, 1))
			<-held
			replaceStream(t, f, stream)
			if resume(); then == "stops" {
				r.Stop()
			}
			f.AwaitRows(orders, "new0", "old0")
		})
	}
}
