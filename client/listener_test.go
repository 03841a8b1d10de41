package client_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
)

const shopConsumer = "shop_refused_purchase"

func (f *fixture) resultStream() jetstream.Stream {
	return f.stream(jetstream.StreamConfig{Name: "GRANT_RESULTS", Subjects: []string{"grants.results.>"}})
}

// settle publishes one message of results, as the worker writes them.
func (f *fixture) settle(outcome grants.Outcome, source string, ids ...string) {
	var events []grants.Event
	var verdicts []grants.Verdict
	for _, id := range ids {
		events = append(events, grants.Event{Type: source, ID: id})
		verdicts = append(verdicts, grants.Verdict{Outcome: outcome, UID: "7", Boundary: grants.Boundary{Source: 3, BusinessID: id}})
	}
	_, err := f.js.Publish(f.Context(), client.Namespace("").ResultSubject(outcome, source), grants.Results(events, verdicts, time.Now())[0].Body)
	require.NoError(f, err)
}

// calls counts a handler's calls for each business id.
type calls struct {
	mu   sync.Mutex
	byID map[string]int
	then func(ctx context.Context, id string, call int) error
}

func (c *calls) handle(ctx context.Context, r grants.Result) error {
	c.mu.Lock()
	if c.byID == nil {
		c.byID = map[string]int{}
	}
	c.byID[r.BusinessID]++
	n := c.byID[r.BusinessID]
	c.mu.Unlock()
	if c.then == nil {
		return nil
	}
	return c.then(ctx, r.BusinessID, n)
}

func (c *calls) get() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.byID)
}

func (c *calls) await(t *testing.T, id string, n int) {
	t.Helper()
	require.Eventually(t, func() bool { return c.get()[id] >= n }, patience, poll)
}

func shop(t *testing.T, conn *nats.Conn, opts client.ListenerOptions, c *calls) *client.Listener {
	opts.RetryDelay = time.Millisecond
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	l := newClient(t, conn, client.Options{}).NewListener("shop", opts)
	l.On(grants.Refused, "purchase", c.handle)
	return l
}

func run(t *testing.T, l *client.Listener) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(t, l.Run(ctx)) })
	stop = func() { cancel(); wg.Wait() }
	t.Cleanup(stop)
	return stop
}

func (f *fixture) awaitUnacked(n int) {
	f.Helper()
	require.Eventually(f, func() bool {
		c, err := f.js.Consumer(f.Context(), "GRANT_RESULTS", shopConsumer)
		return err == nil && c.CachedInfo().NumPending == 0 && c.CachedInfo().NumAckPending == n
	}, patience, poll)
}

func TestHandlersGetTheirOwnResultsAndResume(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	f.resultStream()
	f.settle(grants.Refused, "purchase", "A", "B")
	f.settle(grants.Refused, "checkin", "C")
	f.settle(grants.Granted, "purchase", "D")
	var refused, anyRefused calls
	stop := run(t, shop(t, f.conn, client.ListenerOptions{}, &refused))
	f.awaitUnacked(0)
	stop()

	f.settle(grants.Refused, "purchase", "E")
	l := shop(t, f.conn, client.ListenerOptions{AckWait: time.Second}, &refused)
	l.On(grants.Refused, client.AnySource, anyRefused.handle)
	run(t, l)
	refused.await(t, "E", 1)
	anyRefused.await(t, "E", 1)
	require.Equal(t, map[string]int{"A": 1, "B": 1, "E": 1}, refused.get())
	require.Equal(t, map[string]int{"A": 1, "B": 1, "C": 1, "E": 1}, anyRefused.get())
}

func TestSinceSkipsOlderResults(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	f.resultStream()
	f.settle(grants.Refused, "purchase", "old")
	var got calls
	run(t, shop(t, f.conn, client.ListenerOptions{Since: time.Now()}, &got))
	f.settle(grants.Refused, "purchase", "new")
	f.awaitUnacked(0)
	require.Equal(t, map[string]int{"new": 1}, got.get())
}

func TestAFailedResultComesAgainWithoutItsNeighbours(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	f.resultStream()
	got := calls{then: func(_ context.Context, id string, call int) error {
		switch {
		case id == "panics" && call < 3:
			panic("out of range")
		case id == "fails" && call < 12:
			return errors.New("the bank is away")
		}
		return nil
	}}
	f.settle(grants.Refused, "purchase", "A", "fails", "panics", "B")
	run(t, shop(t, f.conn, client.ListenerOptions{}, &got))
	f.awaitUnacked(0)
	require.Equal(t, map[string]int{"A": 1, "fails": 12, "panics": 3, "B": 1}, got.get())
}

func TestFailingAndUnreadableMessagesStayAndStopNothing(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	f.resultStream()
	got := calls{then: func(_ context.Context, id string, _ int) error {
		if id != "good" {
			return errors.New("never")
		}
		return nil
	}}
	_, err := f.js.Publish(t.Context(), "grants.results.refused.purchase", []byte("{}"))
	require.NoError(t, err)
	for i := range 1001 { // more than the server lets wait by default
		f.settle(grants.Refused, "purchase", fmt.Sprint(i))
	}
	f.settle(grants.Refused, "purchase", "good")
	l := f.client().NewListener("shop", client.ListenerOptions{RetryDelay: time.Hour, Logger: slog.New(slog.DiscardHandler)})
	l.On(grants.Refused, "purchase", got.handle)
	run(t, l)
	got.await(t, "good", 1)
	f.awaitUnacked(1002)
}

func TestASlowHandlerKeepsItsMessage(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	f.resultStream()
	acks, err := f.conn.SubscribeSync("$JS.ACK.>")
	require.NoError(t, err)
	release := make(chan struct{})
	got := calls{then: func(ctx context.Context, _ string, _ int) error {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return nil
	}}
	f.settle(grants.Refused, "purchase", "A")
	run(t, shop(t, f.conn, client.ListenerOptions{AckWait: 3 * time.Second, Concurrency: 2}, &got))
	for range 5 { // longer than AckWait
		m, err := acks.NextMsg(patience)
		require.NoError(t, err)
		require.Equal(t, "+WPI", string(m.Data))
	}
	close(release)
	f.awaitUnacked(0)
	require.Equal(t, map[string]int{"A": 1}, got.get())
}

func TestStoppingHandsBackWhatIsNotDone(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	f.resultStream()
	f.settle(grants.Refused, "purchase", "A", "B")
	first := calls{then: func(ctx context.Context, _ string, _ int) error { <-ctx.Done(); return nil }}
	stop := run(t, shop(t, f.conn, client.ListenerOptions{AckWait: time.Hour}, &first))
	first.await(t, "A", 1)
	stop()
	require.Equal(t, map[string]int{"A": 1}, first.get())
	var second calls
	run(t, shop(t, f.conn, client.ListenerOptions{}, &second))
	second.await(t, "B", 1)
}

// lines is a log that a test can wait on.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	select {
	case l <- string(p):
	default:
	}
	return len(p), nil
}

func TestListenerOutlivesTheServerItsConsumerAndItsStream(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*fixture){
		"restart": func(f *fixture) {
			f.server.Stop()
			require.NoError(f, f.server.Start(f.Context()))
			require.Eventually(f, func() bool { return f.conn.Flush() == nil }, patience, poll)
		},
		"consumer deleted": func(f *fixture) { require.NoError(f, f.js.DeleteConsumer(f.Context(), "GRANT_RESULTS", shopConsumer)) },
		"stream recreated": func(f *fixture) {
			require.NoError(f, f.js.DeleteStream(f.Context(), "GRANT_RESULTS"))
			f.resultStream()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, log := start(t, ""), make(lines, 1)
			var got calls
			run(t, shop(t, f.connect(), client.ListenerOptions{AckWait: 2 * time.Second, Logger: slog.New(slog.NewTextHandler(log, nil))}, &got))
			require.Contains(t, <-log, "stream not found")
			f.resultStream()
			f.settle(grants.Refused, "purchase", "before")
			f.awaitUnacked(0)
			fault(f)
			f.settle(grants.Refused, "purchase", "after")
			got.await(t, "after", 1)
		})
	}
}

func TestAPullThatIsNeverAnsweredIsRepeated(t *testing.T) {
	t.Parallel()
	// The mapping sends pulls to a subscriber that stays silent.
	f := start(t, "")
	f.resultStream()
	const pull = "$JS.API.CONSUMER.MSG.NEXT.GRANT_RESULTS." + shopConsumer
	account := f.server.Server().GlobalAccount()
	require.NoError(t, account.AddMapping(pull, "nowhere"))
	swallowed, err := f.conn.SubscribeSync("nowhere")
	require.NoError(t, err)
	f.settle(grants.Refused, "purchase", "A")
	var got calls
	run(t, shop(t, f.conn, client.ListenerOptions{}, &got))
	_, err = swallowed.NextMsg(patience)
	require.NoError(t, err)
	require.True(t, account.RemoveMapping(pull))
	got.await(t, "A", 1)
}

func TestListenerRefusesAConsumerThatCouldLoseResults(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	stream := f.resultStream()
	const subject = "grants.results.refused.purchase"
	for want, config := range map[string]jetstream.ConsumerConfig{
		"after 5 deliveries":         {FilterSubject: subject, MaxDeliver: 5},
		"does not wait for each ack": {FilterSubject: subject, AckPolicy: jetstream.AckAllPolicy},
		"does not filter":            {},
	} {
		config.Durable, config.MemoryStorage = shopConsumer, true
		_, err := stream.CreateConsumer(t.Context(), config)
		require.NoError(t, err)
		require.ErrorContains(t, shop(t, f.conn, client.ListenerOptions{}, &calls{}).Run(t.Context()), want)
		require.NoError(t, stream.DeleteConsumer(t.Context(), shopConsumer))
	}
}

func TestListenerNamesEachPermissionItLacks(t *testing.T) {
	t.Parallel()
	allowed := `"none"`
	for _, next := range []string{"$JS.API.CONSUMER.INFO.GRANT_RESULTS", "$JS.API.CONSUMER.CREATE.GRANT_RESULTS", "$JS.API.CONSUMER.MSG.NEXT.GRANT_RESULTS", "$JS.ACK", ""} {
		f, conn := startRestricted(t, allowed, `"_INBOX.>"`)
		f.resultStream()
		f.settle(grants.Refused, "purchase", "A")
		l := shop(t, conn, client.ListenerOptions{}, &calls{})
		if next == "" {
			run(t, l)
			f.awaitUnacked(0)
			return
		}
		require.ErrorContains(t, l.Run(t.Context()), "may not publish to "+next)
		allowed += `, "` + next + `.>"`
	}
}

func TestListenerMistakes(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	var got calls
	require.ErrorContains(t, f.client().NewListener("shop", client.ListenerOptions{}).Run(t.Context()), "no handlers")
	l := f.client().NewListener("my shop", client.ListenerOptions{})
	l.On(grants.Duplicate, "purchase", got.handle)
	l.On(grants.Revoked, "refund_reversal", got.handle)
	l.On(grants.Granted, "purchase", nil)
	l.On(grants.Granted, "purchase", got.handle)
	l.On(grants.PartlyRevoked, "purchase", got.handle)
	l.On(grants.Reinstated, "campaign", got.handle)
	l.On(grants.Revoked, grants.TypeExchange, got.handle)
	err := l.Run(t.Context())
	require.Len(t, strings.Split(err.Error(), "\n"), 5, "the last three are no mistakes")
	for _, want := range []string{"listener name", `"duplicate" has no results`, "source of its order", "is nil", "two handlers"} {
		require.ErrorContains(t, err, want)
	}
	f.conn.Close()
	require.ErrorIs(t, shop(t, f.conn, client.ListenerOptions{}, &got).Run(t.Context()), nats.ErrConnectionClosed)
}
