package publisher

import (
	"bytes"
	"context"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/wire"
)

// choice picks the events that a replay sends again.
type choice struct {
	*replayCommand
	job     *job
	lineage *lineage
	emit    func(item) error
	events  []grants.Event

	// Refunds and reversals need not name their user, and --uid must not bring an order
	// back without them. These are the chosen users' orders, and such events of others.
	theirs    map[boundary]bool
	unclaimed map[boundary][]item
}

func (c *choice) consider(ctx context.Context, msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
	typ, report := c.job.config.Namespace.TypeOf(msg.Subject()), c.job.report.Replay
	lanes := client.Lanes()
	lane := slices.IndexFunc(lanes, func(l client.Lane) bool { return msg.Subject() == c.job.config.Namespace.Subject(l, typ) })
	if lane < 0 || c.Type != nil && !slices.Contains(c.Type, typ) {
		return nil
	}
	report.Messages++
	c.events = wire.AppendEvents(c.events[:0], typ, msg.Data(), msg.Headers(), meta.Timestamp)
	origins := parseOrigins(msg.Headers().Get(originHeader), len(c.events))
	for i := range c.events {
		e := &c.events[i]
		if !c.mayWant(e) {
			continue
		}
		it := copyOf(typ, e, origin{c.lineage.stream, lanes[lane], meta.Sequence.Stream})
		if origins != nil {
			it.origin = origins[i]
			if needed, err := c.lineage.standsIn(ctx, it.origin, e); err != nil {
				return err
			} else if !needed {
				report.Copies++
				continue
			}
		}
		if err := c.take(e, it); err != nil {
			return err
		}
	}
	return nil
}

func (c *choice) mayWant(e *grants.Event) bool {
	return (c.UID == nil || slices.Contains(c.UID, e.UID) || e.Amends() && e.UID == "") &&
		(c.Order == nil || e.Type != grants.TypeLike && slices.Contains(c.Order, e.ID))
}

func copyOf(typ string, e *grants.Event, from origin) item {
	// A malformed event is known by its bytes, which must be read the same way
	// again, whatever the lines around it would make of them.
	it := item{typ: typ, json: e.Payload, origin: from, received: e.ReceivedAt, alone: e.Flaw != ""}
	if !it.alone && (bytes.IndexByte(it.json, '\n') >= 0 || len(it.json) > 16<<10) {
		if it.alone = e.NeedsPayload(); !it.alone {
			it.json = e.AppendJSON(nil)
		}
	}
	return it
}

func (c *choice) take(e *grants.Event, it item) error {
	if c.UID == nil {
		return c.send(it)
	}
	order := boundaryOf(e)
	if e.UID == "" && !c.theirs[order] {
		it.json = bytes.Clone(it.json)
		c.unclaimed[order] = append(c.unclaimed[order], it)
		return nil
	}
	c.theirs[order] = true
	for _, earlier := range c.unclaimed[order] {
		if err := c.send(earlier); err != nil {
			return err
		}
	}
	delete(c.unclaimed, order)
	return c.send(it)
}

func (c *choice) send(it item) error {
	report := c.job.report.Replay
	if !wire.Replayable(it.typ, len(it.json), c.job.conn.MaxPayload()) {
		report.Unsendable++
		return nil
	}
	report.Events++
	return c.emit(it)
}
