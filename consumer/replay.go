package consumer

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/wire"
)

// serveReplays settles the messages that a replay hands over when the stream has no
// room for copies, and answers each after its commit. The replay sends a message again
// until it has that answer, so one that is dropped here is not lost.
func (c *Consumer) serveReplays(ctx, draining context.Context) {
	// A replica that has never been ready may be on the wrong database.
	for len(c.Problems()) > 0 {
		if !backoff.Sleep(ctx, houseRest/10) {
			return
		}
	}
	requests := make(chan *nats.Msg, 16)
	sub, err := c.conn.ChanQueueSubscribe(c.opts.Namespace.ReplaySubject("*"), "grantworker", requests)
	if err != nil {
		return // The connection is closed.
	}
	defer func() { _ = sub.Unsubscribe() }()
	for {
		select {
		case <-ctx.Done():
			return
		case msg := <-requests:
			answer := wire.Settled
			if err := c.settleReplayed(draining, msg); err != nil {
				answer = err.Error()
			}
			_ = msg.Respond([]byte(answer))
		}
	}
}

func (c *Consumer) settleReplayed(ctx context.Context, msg *nats.Msg) error {
	for _, err := range c.Problems() {
		return err
	}
	m := message{Msg: msg, storedAt: time.Now()}
	events := m.appendEvents(nil, c.opts.Namespace)
	if c.opts.BulkRate > 0 {
		if err := c.admitBulk(ctx, len(events)); err != nil {
			return err
		}
	}
	return c.settleAll(ctx, events)
}
