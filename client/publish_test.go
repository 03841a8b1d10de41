package client_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
)

func TestEveryTypeArrivesAsItWasMeant(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	stream := f.stream(jetstream.StreamConfig{Name: "staging_GRANTS", Subjects: []string{"staging.grants.live.*"}})
	c := newClient(t, f.conn, client.Options{Namespace: "staging"})
	at := time.Date(2027, 2, 6, 0, 0, 0, 0, time.FixedZone("", 8*3600))
	one, oneLine := []client.Item{{ID: 10}}, []grants.Line{{ItemID: 10, Quantity: 1}}
	for _, event := range []client.Event{
		&client.Purchase{OrderID: `A"1`, UID: "玩家", Items: []client.Item{{ID: 1}, {ID: 2, Quantity: 5, SKU: "unused"}, {SKU: "gems"}}},
		client.Registration{UID: "7", Name: "a\nda"},
		client.Registration{UID: "8", Name: "\xff"},
		client.Like{MessageID: "m", AuthorUID: "7", LikerUID: "8"},
		client.LikeCount{MessageID: "m", AuthorUID: "7"},
		client.Refund{OrderID: "A1"},
		client.Refund{OrderID: "d1", UID: "7", Source: "checkin"},
		client.Refund{OrderID: "A2", RefundID: "R1", Items: []client.Item{{SKU: "gems"}, {ID: 1, Quantity: 2}}},
		client.Reversal{OrderID: "A2", RefundID: "R1"},
		client.Purchase{OrderID: "A3", UID: "7", Items: []client.Item{{ID: 1}}, ValidUntil: time.Unix(2e9, 0)},
		client.Campaign{Name: "new-year", UID: "7", Items: one, DeliverAt: at},
		client.SourceEvent{Source: "checkin", ID: "d1", UID: "7", Items: one},
	} {
		require.NoError(t, c.Publish(t.Context(), event))
	}
	partial := grants.Decode("refund", []byte(`{"order_id":"A2","refund_id":"R1","items":[{"sku":"gems"},{"item_id":1,"quantity":2}]}`))
	partial.Payload = nil
	require.Equal(t, []grants.Event{
		{Type: "purchase", ID: `A"1`, UID: "玩家", Items: []grants.Line{{ItemID: 1, Quantity: 1}, {ItemID: 2, Quantity: 5}, {SKU: "gems", Quantity: 1}}},
		{Type: "registration", UID: "7", Name: "a\nda"},
		{Type: "registration", UID: "8"},
		{Type: "like", ID: "m", UID: "7", LikerUID: "8"},
		{Type: "like", ID: "m", UID: "7"},
		{Type: "refund", ID: "A1"},
		{Type: "refund", ID: "d1", UID: "7", Source: "checkin"},
		partial,
		{Type: "refund_reversal", ID: "A2", RefundID: "R1"},
		{Type: "purchase", ID: "A3", UID: "7", Items: []grants.Line{{ItemID: 1, Quantity: 1}}, ValidUntil: time.Unix(2e9, 0).UTC()},
		{Type: "campaign", Campaign: "new-year", UID: "7", Items: oneLine, DeliverAt: at.UTC()},
		{Type: "checkin", ID: "d1", UID: "7", Items: oneLine},
	}, f.events(stream))
}

func TestOneInvalidEventWithholdsItsBatch(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	stream, c := f.stream(jetstream.StreamConfig{}), f.client()
	for want, event := range map[string]client.Event{
		`uid is "null"`:          client.Registration{UID: "null"},
		"order_id is missing":    client.Purchase{UID: "1", Items: []client.Item{{ID: 1}}},
		"item_id is missing":     client.Purchase{OrderID: "A", UID: "1"},
		"quantity is -1":         client.Purchase{OrderID: "A", UID: "1", Items: []client.Item{{ID: 1, Quantity: -1}}},
		"is not UTF-8":           client.Registration{UID: "\xff"},
		"liker_uid is missing":   client.Like{MessageID: "m", AuthorUID: "1"},
		`valid_until is outside`: client.Purchase{OrderID: "A", UID: "1", Items: []client.Item{{ID: 1}}, ValidUntil: time.Unix(0, 0)},
		`refund_id is "null"`:    client.Reversal{OrderID: "A", RefundID: "null"},
		`"refund" is built in`:   client.SourceEvent{Source: "refund", ID: "A", UID: "1"},
		`source "a.>" must be`:   client.SourceEvent{Source: "a.>"},
		"it is nil":              nil,
	} {
		err := c.Publish(t.Context(), order(1), event)
		require.ErrorIs(t, err, client.ErrInvalid)
		require.ErrorContains(t, err, "at index 1")
		require.ErrorContains(t, err, want)
	}
	require.Empty(t, f.messages(stream))
}

func TestWrongOptions(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	for want, opts := range map[string]client.Options{"namespace": {Namespace: "a.b"}, "no lane": {Lane: "fast"}, "timeout": {Timeout: -1}} {
		_, err := client.New(f.conn, opts)
		require.ErrorContains(t, err, want)
	}
}

func TestBatchesArePackedWithinLimits(t *testing.T) {
	t.Parallel()
	for config, messages := range map[string]int{"": 3, "max_payload: 65536": 5} {
		f := start(t, config)
		stream := f.stream(jetstream.StreamConfig{})
		require.NoError(t, newClient(t, f.conn, client.Options{Lane: client.Bulk}).Publish(t.Context(), orders(2500)...))
		require.Len(t, f.events(stream), 2500)
		require.Len(t, f.messages(stream), messages)
		require.Equal(t, "grants.bulk.purchase", f.messages(stream)[0].Subject)
	}
}

func TestBatchesKeepTheOrderOfEachBoundary(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	stream, random := f.stream(jetstream.StreamConfig{}), rand.New(rand.NewPCG(1, 2))
	var events []client.Event
	want, got := map[string][]string{}, map[string][]string{}
	for i := range 3000 {
		p := order(random.IntN(1000))
		p.UID = fmt.Sprint(i)
		want[p.OrderID] = append(want[p.OrderID], p.UID)
		events = append(events, []client.Event{p, client.Refund{OrderID: p.OrderID, UID: p.UID}}[random.IntN(2)])
	}
	require.NoError(t, f.client().Publish(t.Context(), events...))
	for _, e := range f.events(stream) {
		got[e.ID] = append(got[e.ID], e.UID)
	}
	require.Equal(t, want, got)
	require.Less(t, len(f.messages(stream)), 300)
}

func TestTheStreamSwallowsNoDeliberateRepeat(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	stream, c := f.stream(jetstream.StreamConfig{}), f.client()
	require.NoError(t, c.Publish(t.Context(), order(1)))
	require.NoError(t, c.Publish(t.Context(), order(1)))
	require.Len(t, f.events(stream), 2)
}

func TestRetriesKeepTheirMessageID(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	answers := []string{`{"error":{"code":503,"err_code":10008,"description":"temporarily unavailable"}}`, "", `{"stream":"GRANTS","seq":1}`}
	ids := make(chan string, 10)
	_, err := f.conn.Subscribe("grants.live.*", func(m *nats.Msg) {
		ids <- m.Header.Get(jetstream.MsgIDHeader)
		if answer := answers[min(len(ids), len(answers))-1]; answer != "" {
			_ = m.Respond([]byte(answer))
		}
	})
	require.NoError(t, err)
	require.NoError(t, f.client().Publish(t.Context(), order(1)))
	require.Len(t, ids, 3)
	first := <-ids
	require.NotEmpty(t, first)
	require.Equal(t, []string{first, first}, []string{<-ids, <-ids})
}

func TestFailuresAreNamed(t *testing.T) {
	t.Parallel()
	long := client.Registration{UID: "1", Name: strings.Repeat("a", 5000)}
	for name, tc := range map[string]struct {
		server string
		stream *jetstream.StreamConfig
		want   error
		words  string
	}{
		"no stream":    {"", nil, client.ErrNoStream, "start a worker first"},
		"full":         {"", &jetstream.StreamConfig{MaxBytes: 4096}, client.ErrStreamFull, "GRANTS takes no more"},
		"max_payload":  {"max_payload: 4096", &jetstream.StreamConfig{}, client.ErrTooLarge, "4096 bytes"},
		"max_msg_size": {"", &jetstream.StreamConfig{MaxMsgSize: 4096}, client.ErrTooLarge, "max_msg_size"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, tc.server)
			if tc.stream != nil {
				f.stream(*tc.stream)
			}
			err := f.client().Publish(t.Context(), long)
			require.ErrorIs(t, err, tc.want)
			require.ErrorContains(t, err, tc.words)
		})
	}
}

func TestALivePublisherNeedsOnlyItsSubjectAndInbox(t *testing.T) {
	t.Parallel()
	f, conn := startRestricted(t, `"grants.*.purchase"`, `"_INBOX.>"`)
	stream, c := f.stream(jetstream.StreamConfig{}), newClient(t, conn, client.Options{})
	for range 2 {
		err := c.Publish(t.Context(), client.Registration{UID: "1"})
		require.ErrorIs(t, err, client.ErrPermission)
		require.ErrorContains(t, err, "may not publish to grants.live.registration")
		require.NoError(t, c.Publish(t.Context(), order(1)))
	}
	err := newClient(t, conn, client.Options{Lane: client.Bulk}).Publish(t.Context(), order(1))
	require.ErrorContains(t, err, "may not publish to $JS.API.STREAM.INFO.GRANTS")
	require.Len(t, f.events(stream), 2)
}

func TestAPublisherWithoutAnInboxIsTold(t *testing.T) {
	t.Parallel()
	f, conn := startRestricted(t, `"grants.>"`, `"other"`)
	f.stream(jetstream.StreamConfig{})
	require.ErrorContains(t, newClient(t, conn, client.Options{}).Publish(t.Context(), order(1)), "may not subscribe to _INBOX.>")
}

func TestAnOutageIsNeverSuccess(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	stream, c := f.stream(jetstream.StreamConfig{}), f.client()
	f.server.Stop()
	require.ErrorIs(t, newClient(t, f.conn, client.Options{Timeout: 50 * time.Millisecond}).Publish(t.Context(), order(0)), client.ErrUnconfirmed)

	errs := make(chan error)
	for range 10 {
		go func() {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			errs <- c.Publish(ctx, order(0))
		}()
	}
	for range 10 {
		require.ErrorIs(t, <-errs, context.DeadlineExceeded)
	}

	go func() { errs <- c.Publish(t.Context(), order(1)) }()
	require.NoError(t, f.server.Start(t.Context()))
	require.NoError(t, <-errs)
	events := f.events(stream)
	require.Contains(t, events, grants.Event{Type: "purchase", ID: "A1", UID: "20001", Items: []grants.Line{{ItemID: 1, Quantity: 1}}})
}

func publishConcurrently(ctx context.Context, c *client.Client, n, goroutines int) (confirmed int64, err error) {
	var g errgroup.Group
	var next, done atomic.Int64
	for range goroutines {
		g.Go(func() error {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				if err := c.Publish(ctx, order(i)); err != nil {
					return err
				}
				done.Add(1)
			}
			return nil
		})
	}
	err = g.Wait()
	return done.Load(), err
}

func TestConcurrentPublishesShareMessagesAndTheirFate(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	stream := f.stream(jetstream.StreamConfig{MaxMsgs: 100})
	confirmed, err := publishConcurrently(t.Context(), f.client(), 1_000_000, 50)
	require.ErrorIs(t, err, client.ErrStreamFull)
	distinct := map[string]bool{}
	events := f.events(stream)
	for _, e := range events {
		distinct[e.ID] = true
	}
	require.Len(t, events, int(confirmed))
	require.Len(t, distinct, int(confirmed))
	require.Greater(t, confirmed, int64(100))
}

func TestSharingNeverMakesAnEventTooLarge(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	stream := f.stream(jetstream.StreamConfig{MaxMsgSize: 200})
	_, err := publishConcurrently(t.Context(), f.client(), 300, 50)
	require.NoError(t, err)
	require.Len(t, f.events(stream), 300)
}

func TestEachTraceReachesItsOwnMessage(t *testing.T) {
	otel.SetTextMapPropagator(propagation.TraceContext{})
	defer otel.SetTextMapPropagator(propagation.NewCompositeTextMapPropagator())
	const parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
	f := start(t, "")
	stream := f.stream(jetstream.StreamConfig{})
	ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": parent})
	_, err := publishConcurrently(ctx, f.client(), 100, 20)
	require.NoError(t, err)
	messages := f.messages(stream)
	require.Len(t, messages, 100)
	for _, m := range messages {
		require.Equal(t, []string{parent}, m.Header["traceparent"])
	}
}

func BenchmarkPublish(b *testing.B) {
	for _, goroutines := range []int{1, 8, 64} {
		b.Run(fmt.Sprint(goroutines, " goroutines"), func(b *testing.B) {
			f := start(b, "")
			f.stream(jetstream.StreamConfig{})
			b.ResetTimer()
			_, err := publishConcurrently(b.Context(), f.client(), b.N, goroutines)
			require.NoError(b, err)
		})
	}
}
