package consumer_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/redistest"
	"github.com/grantworker/grantworker/store/lock"
)

// replies counts what the replicas tell JetStream about their deliveries.
type replies struct{ acks, handedBack, inProgress atomic.Int64 }

func overhear(t *testing.T, f *fleettest.Fleet) *replies {
	r := new(replies)
	must(f.Conn.Subscribe("$JS.ACK.>", func(msg *nats.Msg) {
		map[string]*atomic.Int64{"": &r.acks, "-NAK": &r.handedBack, "+WPI": &r.inProgress}[string(msg.Data)].Add(1)
	}))
	require.NoError(t, f.Conn.Flush())
	return r
}

func awaitAtLeast(t *testing.T, counter *atomic.Int64, n int64) {
	t.Helper()
	fleettest.Await(t, func(t *assert.CollectT) { require.GreaterOrEqual(t, counter.Load(), n) })
}

// holdCommits makes settling transactions wait, until the function is called.
func holdCommits(t *testing.T, f *fleettest.Fleet) (release func()) {
	gate := must(f.DB.Begin(t.Context()))
	t.Cleanup(func() { _ = gate.Rollback(context.Background()) })
	must(gate.Exec(t.Context(), `lock grantworker.ledger in share mode`))
	return func() { require.NoError(t, gate.Commit(t.Context())) }
}

const blocked = `select count(*) > 0 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`

func TestACommitThatKeepsFailingIsNeverAckedParkedOrGivenUp(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	exec(t, f, `create function fail() returns trigger language plpgsql as $$ begin raise 'disk on fire'; end $$;
		create constraint trigger fail after insert on grantworker.ledger initially deferred for each row execute function fail()`)
	heard := overhear(t, f)
	r := f.Start(fleettest.Settings{"GRANT_RETRY_BACKOFF": "10ms"})
	publish(f, purchases("o", 1, 11))
	awaitAtLeast(t, &heard.handedBack, 6)

	require.Zero(t, heard.acks.Load())
	require.Empty(t, f.Rows(parkedCounts))
	require.Empty(t, results(t, f), "a result before its commit")
	require.Equal(t, []string{"0"}, f.Rows(`select granted from grantworker.item_config where id = 11`))
	status, body := r.Get("/readyz")
	require.Equal(t, 503, status)
	require.Contains(t, body, "disk on fire")

	exec(t, f, `drop trigger fail on grantworker.ledger`)
	f.AwaitAcked()
	require.Equal(t, []string{"1"}, f.Rows(rowCount))
	r.AwaitReady()
}

func TestASlowBatchIsKeptInProgressAndPrefetchIsBounded(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	heard, release := overhear(t, f), holdCommits(t, f)
	f.Start(smallBatches, fleettest.Settings{"GRANT_ACK_WAIT": "1s", "GRANT_DATABASE_TIMEOUT": "2m"})
	publish(f, purchases("o", 1000, 1))
	awaitAtLeast(t, &heard.inProgress, 200)

	require.Zero(t, heard.acks.Load())
	lane := must(f.JS.Consumer(t.Context(), f.Namespace.Stream(), client.Live.Consumer()))
	require.LessOrEqual(t, lane.CachedInfo().NumAckPending, (2+2)*40, "two batches in flight, and two waiting")
	release()
	f.AwaitAcked()
}

func TestStoppingCommitsWhatIsInFlightAndHandsBackTheRest(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	// Nothing comes again by timing out, so whatever was not handed back would be missing.
	f.Settings["GRANT_ACK_WAIT"], f.Settings["GRANT_DATABASE_TIMEOUT"] = "1h", "2m"
	backlog(f, purchases("o", 1000, 1))
	heard, release := overhear(t, f), holdCommits(t, f)
	r := f.Start(smallBatches)
	f.AwaitRows(blocked, "true")
	go r.Stop()
	fleettest.Await(t, func(t *assert.CollectT) {
		status, _ := r.Get("/healthz")
		require.Zero(t, status)
	})
	release()
	<-r.Done

	require.NoError(t, r.Err)
	committed := f.Rows(rowCount)[0]
	require.NotContains(t, []string{"0", "1000"}, committed)
	fleettest.Await(t, func(t *assert.CollectT) { require.Equal(t, committed, fmt.Sprint(heard.acks.Load())) })
	require.Equal(t, []string{"0"}, f.Rows(`select count(*) from grantworker.outbox`))
	f.Start()
	f.AwaitRows(rowCount, "1000")
}

func TestABusyKeyWaitsUnackedWhileItsNeighboursGoOn(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	r := f.Start(fleettest.Settings{"GRANT_REDIS_TIMEOUT": "1m"})
	other := lock.NewRedis(redistest.Shared(t), lock.RedisOptions{
		Namespace: "grantworker." + string(f.Namespace), Lease: fleettest.Patience, Timeout: fleettest.Patience,
	})
	must(lock.Do(t.Context(), other, []string{"3_o7"}, lock.NoWait, func(context.Context) (bool, error) {
		// More keys than one Redis script can take.
		publish(f, packed(purchases("o", 5000, 1), 1000))
		f.AwaitRows(rowCount, "4999")
		fleettest.Await(t, func(t *assert.CollectT) { require.Equal(t, 1, f.Unacked(client.Live)) })
		_, metrics := r.Get("/metrics")
		require.NotContains(t, metrics, `grantworker_lock_contention_total{lane="live"} 0`)
		return true, nil
	}))
	f.AwaitAcked()
	require.Equal(t, []string{"5000"}, f.Rows(rowCount))
}

// With five slots, a single bad, scheduled or unknown event that kept its slot would show.
func TestAFloodOfBadEventsDoesNotStallAGoodOne(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	f.Start(fleettest.Settings{"GRANT_MAX_ACK_PENDING": "5", "GRANT_DATABASE_TIMEOUT": "1m"})
	bad := make([]event, 100_000)
	for i := range bad {
		bad[i] = event{"purchase", fmt.Sprint("garbage ", i)}
	}
	publish(f, packed(bad, 1000))
	publish(f, purchases("unknown", 10, 999))
	for i := range 10 {
		f.Publish(client.Live, "purchase", fmt.Sprintf(`{"order_id":%d,"uid":1,"item_id":1,"deliver_at":"2999-01-01T00:00:00Z"}`, i))
	}
	publish(f, purchases("good", 1, 1))
	f.AwaitAcked()
	require.Equal(t, []string{"1"}, f.Rows(rowCount))
	require.Equal(t, []string{"malformed 100000", "scheduled 10", "unknown_item 10"}, f.Rows(parkedCounts))
}

func TestAFullSizeMessageOfGarbageIsParkedOnce(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	f.Start()
	size := int(f.Conn.MaxPayload())
	f.Publish(client.Live, "purchase", strings.Repeat("x\n", size/2), `{"a":`+strings.Repeat("[", size-5), strings.Repeat("\x00", size))
	f.AwaitAcked()
	require.Equal(t, []string{"3 true true"}, f.Rows(`
		select concat_ws(' ', count(*), (min(length(payload)) >= 1048575)::text, (max(length(detail)) < 200)::text) from grantworker.parked_events`))
	require.Len(t, results(t, f), 3)
}

func TestAMessageTooHeavyForOneTransactionIsSettledInSlices(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	exec(t, f, `create function too_slow() returns trigger language plpgsql as $$ begin
			if (select count(*) from added) > 200 then raise query_canceled; end if;
			return null;
		end $$;
		create trigger too_slow after insert on grantworker.ledger referencing new table as added execute function too_slow()`)
	f.Start(fleettest.Settings{"GRANT_RETRY_BACKOFF": "10ms"})
	publish(f, packed(purchases("o", 1000, 1), 1000))
	f.AwaitAcked()
	require.Equal(t, []string{"1000"}, f.Rows(rowCount))
}
