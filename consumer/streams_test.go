package consumer_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/consumer"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

func operatorsStream(f *fleettest.Fleet) (jetstream.StreamConfig, jetstream.ConsumerConfig) {
	ns := f.Namespace
	return jetstream.StreamConfig{Name: ns.Stream(), Subjects: []string{ns.Subject(client.Live, ">"), ns.Subject(client.Bulk, ">")}},
		jetstream.ConsumerConfig{Durable: client.Live.Consumer(), FilterSubject: ns.Subject(client.Live, ">")}
}

func TestSettingsThatCanLoseEventsAreRefused(t *testing.T) {
	t.Parallel()
	type (
		stream = jetstream.StreamConfig
		lane   = jetstream.ConsumerConfig
	)
	f := fleettest.New(t, "")
	for rule, spoil := range map[string]func(*stream, *lane){
		"storage must be file":      func(s *stream, _ *lane) { s.Storage = jetstream.MemoryStorage },
		"max_age must be unlimited": func(s *stream, _ *lane) { s.MaxAge = time.Hour },
		"discard must be new":       func(s *stream, _ *lane) { s.MaxMsgs = 1000 },
		"max_msgs_per_subject":      func(s *stream, _ *lane) { s.MaxMsgsPerSubject, s.Discard = 1000, jetstream.DiscardNew },
		"must not be interest":      func(s *stream, _ *lane) { s.Retention = jetstream.InterestPolicy },
		"allow_rollup_hdrs":         func(s *stream, _ *lane) { s.AllowRollup = true },
		"max_bytes of a pull":       func(_ *stream, c *lane) { c.MaxRequestMaxBytes = 64 << 10 },
		"ack_policy":                func(_ *stream, c *lane) { c.AckPolicy = jetstream.AckAllPolicy },
		"max_deliver":               func(_ *stream, c *lane) { c.MaxDeliver = 5 },
		"deliver_policy":            func(_ *stream, c *lane) { c.DeliverPolicy = jetstream.DeliverNewPolicy },
		"backoff":                   func(_ *stream, c *lane) { c.BackOff = []time.Duration{time.Second} },
		"headers_only":              func(_ *stream, c *lane) { c.HeadersOnly = true },
		"filter_subject":            func(_ *stream, c *lane) { c.FilterSubject = f.Namespace.Subject(client.Live, "*") },
	} {
		s, c := operatorsStream(f)
		spoil(&s, &c)
		must(must(f.JS.CreateStream(t.Context(), s)).CreateConsumer(t.Context(), c))
		r := f.Launch()
		require.ErrorIs(t, exits(t, r), consumer.ErrUnsafe, rule)
		require.ErrorContains(t, r.Err, rule)
		require.NoError(t, f.JS.DeleteStream(t.Context(), s.Name))
	}
}

func TestAnOperatorsStreamIsUsedAsItIsAndNeverTrimmed(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	s, c := operatorsStream(f)
	c.AckWait, c.MaxAckPending, c.MaxRequestBatch, c.MaxRequestExpires = time.Minute, 7, 5, 100*time.Millisecond
	stream := must(f.JS.CreateStream(t.Context(), s))
	lane := must(stream.CreateConsumer(t.Context(), c))
	streamBefore, laneBefore := stream.CachedInfo().Config, lane.CachedInfo().Config
	f.Start(fleettest.Settings{"GRANT_REPLAY_WINDOW": "1s"})
	publish(f, purchases("o", 29, 1))
	f.Publish(client.Live, "checkin.purchase", purchase("smuggled", 1, 1).body)
	f.AwaitAcked()
	require.Equal(t, []string{"malformed 1"}, f.Rows(parkedCounts))

	// Housekeeping forgets old runs too, which shows when a round has passed.
	for range 4 {
		exec(t, f, `insert into grantworker.run_outcomes values ('2001-01-01', 1, 'old', 'granted', '', '{}')`)
		f.AwaitRows(`select count(*) from grantworker.run_outcomes`, "0")
	}
	require.Equal(t, streamBefore, must(stream.Info(t.Context())).Config)
	require.Equal(t, laneBefore, must(lane.Info(t.Context())).Config)
	require.EqualValues(t, 30, stream.CachedInfo().State.Msgs)
}

func TestOnlyWhatIsAckedAndOldIsTrimmed(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	// The ceiling keeps the bulk message, which is the oldest, unacked.
	settings := fleettest.Settings{"GRANT_BULK_RATE": "1"}
	young := f.Start(settings)
	f.Publish(client.Bulk, "purchase", packed(purchases("bulk", 1000, 1), 1000)[0].body)
	publish(f, purchases("live", 20, 1))
	f.AwaitRows(rowCount, "20")
	young.Stop()
	stream := must(f.JS.Stream(t.Context(), f.Namespace.Stream()))
	require.EqualValues(t, 21, stream.CachedInfo().State.Msgs)

	f.Start(settings, fleettest.Settings{"GRANT_REPLAY_WINDOW": "1s"})
	fleettest.Await(t, func(c *assert.CollectT) { require.EqualValues(c, 1, must(stream.Info(t.Context())).State.Msgs) })
	require.EqualValues(t, 1, stream.CachedInfo().State.FirstSeq)
	require.Equal(t, []string{"21"}, f.Rows(`select up_to from grantworker.stream_trims where lane = 'live'`))
}

func TestCreatedStreamsRefuseWhenFull(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	f.Start(fleettest.Settings{"GRANT_STREAM_MAX_BYTES": "1MiB"}).Stop()
	subject, large := f.Namespace.Subject(client.Live, "purchase"), make([]byte, 600<<10)
	must(f.JS.Publish(t.Context(), subject, large))
	_, err := f.JS.Publish(t.Context(), subject, large)
	require.ErrorContains(t, err, "maximum bytes exceeded")
}

func TestDeletedConsumersAndStreamsAreMadeAgain(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	startThree(f)
	publish(f, purchases("a", 20, 1))
	f.AwaitAcked()

	require.NoError(t, f.JS.DeleteConsumer(t.Context(), f.Namespace.Stream(), client.Live.Consumer()))
	publish(f, purchases("b", 20, 1))
	f.AwaitAcked()
	require.Equal(t, []string{"40"}, f.Rows(rowCount))

	// The new stream's sequences start again at 1.
	f.AwaitRows(`select count(*) from grantworker.outbox`, "0")
	require.NoError(t, f.JS.DeleteStream(t.Context(), f.Namespace.Stream()))
	require.NoError(t, f.JS.DeleteStream(t.Context(), f.Namespace.ResultStream()))
	f.AwaitAcked()
	publish(f, purchases("c", 20, 1))
	f.AwaitRows(rowCount, "60")
	require.Len(t, results(t, f), 20)
}
