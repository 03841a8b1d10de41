package consumer_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers"
)

var smallStream = fleettest.Settings{"GRANT_STREAM_MAX_BYTES": "1MiB", "GRANT_RESULTS_MAX_BYTES": "64MiB"}

// bulky returns orders of about 10 kB, so that a hundred fill a small stream.
func bulky(prefix string, n int) []event {
	events := purchases(prefix, n, 1)
	for i := range events {
		events[i].body = `{"note":"` + strings.Repeat("x", 10_000) + `",` + events[i].body[1:]
	}
	return events
}

func stateOf(t *testing.T, f *fleettest.Fleet, name string) jetstream.StreamState {
	return must(f.JS.Stream(t.Context(), name)).CachedInfo().State
}

func awaitMetric(t *testing.T, r *fleettest.Replica, pattern string) {
	t.Helper()
	fleettest.Await(t, func(t *assert.CollectT) {
		_, body := r.Get("/metrics")
		require.Regexp(t, "(?m)^grantworker_"+pattern+"$", body)
	})
}

// awaitRounds returns once the replica's housekeeping has begun and ended a round
// for a stream, which it shows by asking for the stream's state.
func awaitRounds(t *testing.T, f *fleettest.Fleet, stream string) {
	sub := must(f.Conn.SubscribeSync("$JS.API.STREAM.INFO." + stream))
	defer func() { require.NoError(t, sub.Unsubscribe()) }()
	for range 4 {
		must(sub.NextMsg(fleettest.Patience))
	}
}

func TestSettledEventsMakeRoomAndUnsettledOnesStay(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	// The ceiling keeps the bulk message, which is the oldest, unacked.
	r := f.Start(smallStream, fleettest.Settings{"GRANT_BULK_RATE": "1"})
	awaitMetric(t, r, "replay_short_seconds 0")
	f.Publish(client.Bulk, "purchase", packed(purchases("bulk", 1000, 1), 1000)[0].body)
	for round := range 10 {
		publish(f, bulky(fmt.Sprint(round, "-"), 25))
		fleettest.Await(t, func(c *assert.CollectT) { require.Less(c, stateOf(t, f, f.Namespace.Stream()).Bytes, uint64(740_000)) })
	}
	f.AwaitRows(rowCount, "250")
	state := stateOf(t, f, f.Namespace.Stream())
	require.EqualValues(t, 1, state.FirstSeq)
	require.Greater(t, state.Bytes, uint64(600_000), "no more is trimmed than need be")
	awaitMetric(t, r, `replay_short_seconds 604\d\d\d`)
}

func TestWhatAReplayHasYetToReadIsNotTrimmed(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	f.Start(smallStream)
	stream := must(f.JS.Stream(t.Context(), f.Namespace.Stream()))
	must(stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "hold", Metadata: map[string]string{"grantworker.hold_from": "5"}}))
	publish(f, bulky("o", 95))
	f.AwaitAcked()
	fleettest.Await(t, func(c *assert.CollectT) {
		require.GreaterOrEqual(c, stateOf(t, f, f.Namespace.Stream()).FirstSeq, uint64(5))
	})
	awaitRounds(t, f, f.Namespace.Stream())
	require.EqualValues(t, 5, stateOf(t, f, f.Namespace.Stream()).FirstSeq)
	require.NoError(t, stream.DeleteConsumer(t.Context(), "hold"))
	fleettest.Await(t, func(c *assert.CollectT) { require.Greater(c, stateOf(t, f, f.Namespace.Stream()).FirstSeq, uint64(20)) })
}

const liveMark = `select held_to from grantworker.lane_marks where lane = 'live'`

func TestARestoreSuspendsTrimmingUntilEveryLostEventIsBack(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	r := f.Start(smallStream)
	publish(f, bulky("kept", 30))
	f.AwaitRows(liveMark, "30")
	exec(t, f, `create table marks as table grantworker.lane_marks`)
	lost := purchases("lost", 2, 1)
	publish(f, lost)
	f.AwaitAcked()
	// The replica runs on, and settles new events before it next looks.
	exec(t, f, `delete from grantworker.ledger where business_id like 'lost%';
		truncate grantworker.lane_marks; insert into grantworker.lane_marks table marks`)
	publish(f, bulky("new", 60))
	f.AwaitAcked()
	awaitMetric(t, r, "database_behind 1")

	r.Stop()
	r = f.Start(smallStream, fleettest.Settings{"GRANT_REPLAY_WINDOW": "1s"})
	replay := func(e event) {
		fleettest.Await(t, func(c *assert.CollectT) {
			answer, err := f.Conn.Request(f.Namespace.Subject("replay", e.typ), []byte(e.body), fleettest.Patience)
			require.NoError(c, err)
			require.Equal(c, "settled", string(answer.Data))
		})
	}
	replay(lost[0])
	f.AwaitRows(liveMark, "31")
	awaitRounds(t, f, f.Namespace.Stream())
	awaitMetric(t, r, "database_behind 1")
	require.EqualValues(t, 92, stateOf(t, f, f.Namespace.Stream()).Msgs)

	replay(lost[1])
	awaitMetric(t, r, "database_behind 0")
	fleettest.Await(t, func(c *assert.CollectT) { require.Zero(c, stateOf(t, f, f.Namespace.Stream()).Msgs) })
}

func TestABreakThatLosesNothingIsNoRestore(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	exec(t, f, `alter table grantworker.ledger add check (business_id <> 'rejected')`)
	r := f.Start()
	publish(f, []event{
		purchase("rejected", 1, 1), purchase("A", 1, 1), purchase("A", 1, 1), purchase("A", 2, 1), purchase("unknown", 1, 999), purchase("B", 1, 1),
		{"refund", `{"order_id":"B"}`}, {"refund", `{"order_id":"early"}`}, purchase("early", 1, 1), {"refund", `{"order_id":"never"}`},
		{"purchase", "not json"}, {"nonsense", "{}"}, {"registration", `{"uid":1}`},
		{"like", `{"message_id":1,"author_uid":1,"liker_uid":2}`}, {"like", `{"message_id":2,"author_uid":1,"like_count":500}`},
		{"purchase", `{"order_id":"later","uid":1,"item_id":1,"deliver_at":"2099-01-01T00:00:00Z"}`},
	})
	f.AwaitRows(liveMark, "16")
	// A failover to a standby whose mark is from before all of them.
	exec(t, f, `update grantworker.lane_marks set held_to = 0, incarnation = 'the old primary'`)
	f.AwaitRows(liveMark, "16")

	require.NoError(t, f.JS.DeleteConsumer(t.Context(), f.Namespace.Stream(), client.Live.Consumer()))
	publish(f, purchases("after", 1, 1))
	f.AwaitRows(liveMark, "17")
	require.NotContains(t, r.Log(), "the database lacks")
}

func TestResultsMakeRoomOnceTheirListenersHaveReadThem(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, saleOf(1))
	f.Start(fleettest.Settings{"GRANT_RESULTS_MAX_BYTES": "1MiB", "GRANT_RESULTS_MAX_AGE": "1s"})
	stream := must(f.JS.Stream(t.Context(), f.Namespace.ResultStream()))
	require.EqualValues(t, 1<<20, stream.CachedInfo().Config.MaxBytes)
	listener := must(stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "payments", FilterSubject: f.Namespace.ResultSubject("refused", "*")}))

	// Nobody listens to these, so they pass an unread refusal.
	publish(f, purchases("first", 2, 5))
	publish(f, packed(purchases("granted", 8000, 1), 500))
	f.AwaitAcked()
	f.AwaitRows(`select count(*) from grantworker.outbox`, "0")

	publish(f, packed(purchases("refused", 8000, 5), 500))
	f.AwaitAcked()
	awaitRounds(t, f, f.Namespace.ResultStream())
	require.NotEqual(t, []string{"0"}, f.Rows(`select count(*) from grantworker.outbox`))
	for heard := 0; heard < 8001; {
		msg := must(listener.Next(jetstream.FetchMaxWait(20 * time.Second)))
		heard += strings.Count(string(msg.Data()), `"business_id"`)
		require.NoError(t, msg.Ack())
	}
	fleettest.Await(t, func(c *assert.CollectT) { require.Zero(c, stateOf(t, f, f.Namespace.ResultStream()).Msgs) })
}

func TestResultsGetThroughALinkTooSlowForOneMessageInTime(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	u := must(url.Parse(f.Settings["GRANT_NATS_URL"]))
	slow := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "nats", must(servers.FreeAddr()), u.Host)
	must(slow.Toxics.AddToxicJson(strings.NewReader(`{"type":"bandwidth","stream":"upstream","attributes":{"rate":100}}`))) // kB/s
	require.NoError(t, slow.Start())
	t.Cleanup(slow.Stop)
	r := f.Start(fleettest.Settings{"GRANT_NATS_URL": "nats://" + slow.Listen, "GRANT_NATS_TIMEOUT": "2s"})

	f.Publish(client.Bulk, "purchase", packed(purchases(strings.Repeat("long", 25), 1000, 1), 1000)[0].body)
	f.AwaitRows(rowCount, "1000")
	publish(f, purchases("live", 1, 1))
	f.AwaitAcked()
	require.Len(t, results(t, f), 1001)
	_, metrics := r.Get("/metrics")
	require.NotContains(t, metrics, `grantworker_failures_total{task="live"}`)
}

// BenchmarkTrimming reports how fast a worker clears settled messages of one event each.
func BenchmarkTrimming(b *testing.B) {
	f := fleettest.New(b, "")
	f.Start()
	var bodies []string
	for _, e := range purchases("o", b.N, 1) {
		bodies = append(bodies, e.body)
	}
	f.Publish(client.Live, "purchase", bodies...)
	f.AwaitRows(liveMark, fmt.Sprint(b.N))
	stream := must(f.JS.Stream(b.Context(), f.Namespace.Stream()))
	config := stream.CachedInfo().Config
	config.MaxMsgs = int64(b.N)
	must(f.JS.UpdateStream(b.Context(), config))
	left := func() float64 { return float64(must(stream.Info(b.Context())).State.Msgs) }
	var first float64
	fleettest.Await(b, func(t *assert.CollectT) { first = left(); require.Less(t, first, float64(b.N)) })
	start := time.Now()
	fleettest.Await(b, func(t *assert.CollectT) { require.LessOrEqual(t, left(), 0.7*float64(b.N)) })
	b.ReportMetric((first-left())/time.Since(start).Seconds(), "trimmed/s")
}
