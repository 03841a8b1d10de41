package consumer

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
)

// heldEvent is an event whose key was busy.
type heldEvent struct {
	event grants.Event
	owner *message
}

// batch is one trip to the store. A lane reuses its batches, for their buffers.
type batch struct {
	// What goes in.
	retried  []heldEvent
	messages []*message
	// expectDuplicates means that duplicates are expected to be common.
	expectDuplicates bool

	events []grants.Event
	owners []*message

	// What comes out.
	busy       []heldEvent
	duplicates int
	err        error
}

// settle decodes the batch, has the store commit it, and only then acks it.
func (l *lane) settle(ctx context.Context, b *batch) error {
	began := time.Now()
	b.decode(l.opts.Namespace)
	ctx, endSpan := l.trace(ctx, b)
	verdicts, err := l.decide(ctx, b)
	endSpan(err)
	if err != nil {
		return err
	}
	l.record(b.events, verdicts)
	if err := l.beforeAck(ctx, b, began); err != nil {
		return err
	}
	l.ack(b, verdicts)
	return nil
}

func (b *batch) decode(ns client.Namespace) {
	for _, held := range b.retried {
		b.events, b.owners = append(b.events, held.event), append(b.owners, held.owner)
	}
	for _, m := range b.messages {
		for b.events = m.appendEvents(b.events, ns); len(b.owners) < len(b.events); {
			b.owners = append(b.owners, m)
		}
	}
}

// decide spares a replay its locks: a read finds the duplicates, and only the
// rest is settled.
func (l *lane) decide(ctx context.Context, b *batch) ([]grants.Verdict, error) {
	if !b.expectDuplicates {
		return l.store.Settle(ctx, b.events)
	}
	verdicts, err := l.store.FindDuplicates(ctx, b.events)
	var rest []grants.Event
	for i := range verdicts {
		if verdicts[i].Outcome == grants.Waiting {
			rest = append(rest, b.events[i])
		}
	}
	if err != nil || len(rest) == 0 {
		return verdicts, err
	}
	settled, err := l.store.Settle(ctx, rest)
	for i := 0; err == nil && i < len(verdicts); i++ {
		if verdicts[i].Outcome == grants.Waiting {
			verdicts[i], settled = settled[0], settled[1:]
		}
	}
	return verdicts, err
}

// Settle settles one event outside the lanes, waiting for its key if it is busy.
func (c *Consumer) Settle(ctx context.Context, e grants.Event) (grants.Verdict, error) {
	v, err := c.store.SettleOne(ctx, e)
	if err == nil {
		c.record([]grants.Event{e}, []grants.Verdict{v})
	}
	return v, err
}

// ack acks each message whose last event has now been committed.
func (l *lane) ack(b *batch, verdicts []grants.Verdict) {
	now := time.Now()
	for i, m := range b.owners {
		switch verdicts[i].Outcome {
		case grants.Waiting:
			b.busy = append(b.busy, heldEvent{b.events[i], m})
			continue
		case grants.Duplicate:
			b.duplicates++
		default:
		}
		if m.unsettled.Add(-1) == 0 {
			l.reply(m, nil)
			l.latency.Observe(now.Sub(m.storedAt).Seconds())
		}
	}
	l.batchSize.Observe(float64(len(b.events)))
	l.contended.Add(float64(len(b.busy)))
}

// reply may be lost. The message then comes again, as duplicates if it was settled.
func (l *lane) reply(m *message, body []byte) { _ = l.conn.Publish(m.Reply, body) }

// reset empties the batch without keeping any payload alive.
func (b *batch) reset() {
	*b = batch{
		retried: emptied(b.retried), messages: emptied(b.messages),
		events: emptied(b.events), owners: emptied(b.owners), busy: emptied(b.busy),
	}
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// settleAll settles events that no batch carries, and waits for the keys that are busy.
func (c *Consumer) settleAll(ctx context.Context, events []grants.Event) error {
	for delays := store.BusyDelays(); ; {
		verdicts, err := c.store.Settle(ctx, events)
		if err != nil {
			return err
		}
		c.record(events, verdicts)
		var busy []grants.Event
		for i := range verdicts {
			if verdicts[i].Outcome == grants.Waiting {
				busy = append(busy, events[i])
			}
		}
		if events = busy; len(busy) == 0 {
			return nil
		}
		if !delays.Wait(ctx) {
			return ctx.Err()
		}
	}
}
