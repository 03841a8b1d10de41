package operate_test

import (
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

func TestALongHistoryIsCutToItsEnd(t *testing.T) {
	t.Parallel()
	s, _ := storetest.Open(t, "")
	storetest.Settle(t, s, storetest.Many(1000, `{"type":"purchase","order_id":"old%d","uid":1,"item_id":10}`)...)
	storetest.Settle(t, s, storetest.Many(5, `{"type":"purchase","order_id":"new%d","uid":1,"item_id":10}`)...)

	e, err := operate.Explain(t.Context(), s, operate.Question{UID: "1", Limit: 5})
	require.NoError(t, err)
	require.Len(t, e.Entries, 5)
	for _, entry := range e.Entries {
		require.Contains(t, entry.BusinessID, "new")
	}
	require.Equal(t, "1,000 older backpack rows", e.Omitted)
	require.EqualValues(t, 1005, e.Backpack.Items[0].Remaining)
}

func TestStatusFindsTheOldestUnackedMessageOfEachLane(t *testing.T) {
	t.Parallel()
	f, ctx := fleettest.New(t, ""), t.Context()
	stream, err := f.JS.CreateStream(ctx, jetstream.StreamConfig{Name: f.Namespace.Stream(), Subjects: []string{f.Namespace.Subject("*", "*")}})
	require.NoError(t, err)
	live, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: client.Live.Consumer(), FilterSubject: f.Namespace.Subject(client.Live, "*")})
	require.NoError(t, err)
	for _, lane := range []client.Lane{client.Live, client.Bulk, client.Live, client.Live} {
		f.Publish(lane, grants.TypePurchase, "{}")
	}
	first, err := live.Next()
	require.NoError(t, err)
	require.NoError(t, first.DoubleAck(ctx))
	_, err = live.Next()
	require.NoError(t, err)
	// The server counts a consumer's pending messages a moment after it has stored them.
	require.Eventually(t, func() bool {
		info, err := live.Info(ctx)
		return err == nil && info.NumPending == 1
	}, fleettest.Patience, 5*time.Millisecond)

	status, err := operate.ReadStream(ctx, f.JS, f.Namespace)
	require.NoError(t, err)
	second, err := stream.GetMsg(ctx, 2)
	require.NoError(t, err)
	third, err := stream.GetMsg(ctx, 3)
	require.NoError(t, err)
	require.EqualExportedValues(t, []operate.LaneStatus{
		{Lane: client.Live, Lag: 2, InFlight: 1},
		{Lane: client.Bulk, Lag: 1, NoConsumer: true},
	}, status.Lanes)
	require.Equal(t, []time.Time{third.Time, second.Time}, []time.Time{status.Lanes[0].Oldest, status.Lanes[1].Oldest})
}

func BenchmarkExplain(b *testing.B) {
	s, _ := storetest.Open(b, "")
	events := slices.Concat(
		storetest.Many(100_000, `{"type":"purchase","order_id":"big%d","uid":"big","item_id":10}`),
		storetest.Many(100_000, `{"type":"purchase","order_id":%d,"uid":%[1]d,"item_id":10}`))
	for batch := range slices.Chunk(events, 2000) {
		storetest.Settle(b, s, batch...)
	}
	for name, q := range map[string]operate.Question{
		"order": {Source: grants.TypePurchase, ID: "7"}, "user": {UID: "7"}, "user with 100,000 rows": {UID: "big"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				e, err := operate.Explain(b.Context(), s, q)
				require.NoError(b, err)
				require.True(b, e.Known)
			}
		})
	}
}
