package consumer

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/store"
)

const (
	// relayRest lets the results of many small batches share one transaction.
	relayRest = 20 * time.Millisecond
	// relayPoll finds what a dead replica or a command left in the outbox.
	relayPoll = 500 * time.Millisecond
)

// relay publishes the outbox to the results stream.
func (c *Consumer) relay(ctx, draining context.Context) error {
	if _, err := c.declareResults(ctx); err != nil {
		return err
	}
	if err := c.awaitStore(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil {
		more, err := c.store.Relay(draining, c.publishResults)
		if err != nil {
			return err
		}
		c.health.working(taskRelay)
		if !more && backoff.Sleep(ctx, relayRest) {
			select {
			case <-c.store.OutboxReady():
			case <-time.After(relayPoll):
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// publishResults returns nil only once the stream has confirmed every message.
func (c *Consumer) publishResults(ctx context.Context, messages []store.OutboxMessage) error {
	failed := func(err error) error { return natsError{fmt.Errorf("publish results: %w", err)} }
	if !c.conn.IsConnected() {
		return failed(c.notConnected())
	}
	futures := make([]jetstream.PubAckFuture, len(messages))
	for i, m := range messages {
		var err error
		futures[i], err = c.js.PublishAsync(c.opts.Namespace.ResultSubject(m.Outcome, m.Source), m.Body, jetstream.WithMsgID(m.ID))
		if err != nil {
			return failed(err)
		}
	}
	for i, future := range futures {
		select {
		case <-future.Ok():
			c.metrics.relayed.Add(float64(messages[i].Count))
		case err := <-future.Err():
			return failed(err)
		case <-ctx.Done():
			return failed(ctx.Err())
		}
	}
	return nil
}
