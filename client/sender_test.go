package client_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/client"
)

func appendOrder(line []byte, n int) []byte {
	return fmt.Appendf(line, `{"order_id":"%d","uid":1,"item_id":1}`, n)
}

func TestSenderPacksInterleavedTypesAndKeepsRefundsBehind(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	stream := f.stream(jetstream.StreamConfig{})
	s := f.client().NewSender(client.Bulk, client.SenderOptions{Run: "run-1", Header: nats.Header{"Extra": {"x"}}})
	random := rand.New(rand.NewPCG(3, 4))
	var line []byte
	// Each order has a purchase, and then perhaps refunds and a reversal of each.
	bought, refunded := 0, 0
	for range 12_000 {
		typ := "refund"
		switch choice := random.IntN(8); {
		case bought == 0 || choice == 0:
			bought++
			typ, line = "purchase", appendOrder(line[:0], bought)
		case choice < 3 || refunded == 0:
			refunded++
			line = fmt.Appendf(line[:0], `{"order_id":"%d","refund_id":%d}`, bought, refunded)
		default:
			typ, line = "refund_reversal", fmt.Appendf(line[:0], `{"order_id":"%d","refund_id":%d}`, bought, refunded)
		}
		require.NoError(t, s.Send(t.Context(), typ, line))
	}
	require.NoError(t, s.Flush(t.Context()))
	require.EqualValues(t, 12_000, s.Confirmed())

	events, orders, refunds := f.events(stream), map[string]bool{}, map[string]bool{}
	require.Len(t, events, 12_000)
	for _, e := range events {
		require.Equal(t, e.Amends(), orders[e.ID], "%s of order %s", e.Type, e.ID)
		require.Equal(t, e.Type == "refund_reversal", refunds[e.RefundID], "%s %s", e.Type, e.RefundID)
		orders[e.ID], refunds[e.RefundID] = true, e.Amends()
	}
	messages := f.messages(stream)
	require.LessOrEqual(t, len(messages), 30)
	for _, m := range messages {
		require.Equal(t, "run-1", m.Header.Get(client.RunHeader))
		require.Equal(t, "x", m.Header.Get("Extra"))
	}
}

func TestSenderKeepsBytesAsTheyAre(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	stream := f.stream(jetstream.StreamConfig{})
	s := f.client().NewSender(client.Live, client.SenderOptions{})
	require.NoError(t, s.Send(t.Context(), "like", []byte("first")))
	require.NoError(t, s.Send(t.Context(), "like", []byte("{\n}")))
	require.NoError(t, s.SendMessage(t.Context(), "like", []byte("a\r\n\xff\n"), 2))
	require.NoError(t, s.Flush(t.Context()))
	var got []string
	for _, m := range f.messages(stream) {
		got = append(got, string(m.Data))
	}
	require.Equal(t, []string{"first", "{\n}", "a\r\n\xff\n"}, got)
	require.EqualValues(t, 4, s.Confirmed())

	require.ErrorIs(t, s.Send(t.Context(), "a.b", []byte("{}")), client.ErrInvalid)
	require.ErrorIs(t, s.Flush(t.Context()), client.ErrInvalid)
	require.ErrorContains(t, f.client().NewSender(client.Live, client.SenderOptions{Run: "a\r\nb"}).Flush(t.Context()), "run")
}

func TestSenderNoticesARefusalAmongConfirmations(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	f.stream(jetstream.StreamConfig{MaxMsgSize: 1000})
	s := f.client().NewSender(client.Live, client.SenderOptions{})
	for _, size := range []int{10, 2000, 10} {
		_ = s.SendMessage(t.Context(), "like", make([]byte, size), 1)
	}
	require.ErrorIs(t, s.Flush(t.Context()), client.ErrTooLarge)
	require.EqualValues(t, 1, s.Confirmed())
}

func TestBulkWorkLeavesRoomForLiveEvents(t *testing.T) {
	t.Parallel()
	const limit = 4 << 20
	f := start(t, "")
	stream, c := f.stream(jetstream.StreamConfig{MaxBytes: limit}), f.client()
	senders := make([]*client.Sender, 3)
	errs := make([]error, len(senders))
	var g errgroup.Group
	for i := range senders {
		senders[i] = c.NewSender(client.Bulk, client.SenderOptions{})
		g.Go(func() error {
			for n := 0; errs[i] == nil; n++ {
				errs[i] = senders[i].Send(t.Context(), "purchase", appendOrder(nil, n))
			}
			return nil
		})
	}
	require.NoError(t, g.Wait())
	var confirmed int64
	for i, s := range senders {
		require.ErrorIs(t, errs[i], client.ErrBulkLimit)
		confirmed += s.Confirmed()
	}
	require.Len(t, f.events(stream), int(confirmed))
	require.InDelta(t, 0.8, float64(stream.CachedInfo().State.Bytes)/limit, 0.04)
	require.NoError(t, c.Publish(t.Context(), orders(1000)...))
}

func TestSenderLosesAndDoublesNothingInARestart(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	stream := f.stream(jetstream.StreamConfig{})
	s := f.client().NewSender(client.Bulk, client.SenderOptions{})
	var restart errgroup.Group
	for n := range 600 {
		if n == 100 {
			restart.Go(func() error { f.server.Stop(); return f.server.Start(t.Context()) })
		}
		require.NoError(t, s.SendMessage(t.Context(), "purchase", appendOrder(nil, n), 1))
	}
	require.NoError(t, s.Flush(t.Context()))
	require.NoError(t, restart.Wait())
	require.Eventually(t, func() bool { return f.conn.Flush() == nil }, patience, poll)
	events, distinct := f.events(stream), map[string]bool{}
	for _, e := range events {
		distinct[e.ID] = true
	}
	require.Len(t, events, 600)
	require.Len(t, distinct, 600)
}

func BenchmarkSender(b *testing.B) {
	f := start(b, "")
	f.stream(jetstream.StreamConfig{})
	s, line := f.client().NewSender(client.Bulk, client.SenderOptions{}), appendOrder(nil, 1_000_000)
	for b.Loop() {
		_ = s.Send(b.Context(), "purchase", line) // Flush returns any error
	}
	require.NoError(b, s.Flush(b.Context()))
}
