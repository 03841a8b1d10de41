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
	emit    func(rawEvent) error
	events  []grants.Event

	// --uid must not bring an order back without its refunds and reversals, but those need not name
	// their user. So theirs has the orders that are known to be a chosen user's, and ownerless has
	// the events without a user that wait for their order to turn up among those.
	theirs    map[boundary]bool
	ownerless map[boundary][]rawEvent
}

// consider sends those of a message's events that the flags choose, apart from needless copies.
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
		raw := copyOf(typ, e, origin{c.lineage.stream, lanes[lane], meta.Sequence.Stream})
		if origins != nil {
			raw.origin = origins[i]
			if needed, err := c.lineage.replacesLostOriginal(ctx, raw.origin, e); err != nil {
				return err
			} else if !needed {
				report.Copies++
				continue
			}
		}
		if err := c.take(e, raw); err != nil {
			return err
		}
	}
	return nil
}

func (c *choice) mayWant(e *grants.Event) bool {
	return (c.UID == nil || slices.Contains(c.UID, e.UID) || e.Amends() && e.UID == "") &&
		(c.Order == nil || e.Type != grants.TypeLike && slices.Contains(c.Order, e.ID))
}

func copyOf(typ string, e *grants.Event, from origin) rawEvent {
	// A malformed event is known by its bytes, which must be read the same way
	// again, whatever the lines around it would make of them.
	raw := rawEvent{typ: typ, json: e.Payload, origin: from, received: e.ReceivedAt, alone: e.Flaw != ""}
	if !raw.alone && (bytes.IndexByte(raw.json, '\n') >= 0 || len(raw.json) > 16<<10) {
		if raw.alone = e.NeedsPayload(); !raw.alone {
			raw.json = e.AppendJSON(nil)
		}
	}
	return raw
}

// take sends an event, or holds it back until --uid can tell whose it is.
func (c *choice) take(e *grants.Event, raw rawEvent) error {
	if c.UID == nil {
		return c.send(raw)
	}
	order := boundaryOf(e)
	if e.UID == "" && !c.theirs[order] {
		raw.json = bytes.Clone(raw.json)
		c.ownerless[order] = append(c.ownerless[order], raw)
		return nil
	}
	c.theirs[order] = true
	for _, earlier := range c.ownerless[order] {
		if err := c.send(earlier); err != nil {
			return err
		}
	}
	delete(c.ownerless, order)
	return c.send(raw)
}

func (c *choice) send(raw rawEvent) error {
	report := c.job.report.Replay
	if !wire.Replayable(raw.typ, len(raw.json), c.job.conn.MaxPayload()) {
		report.Unsendable++
		return nil
	}
	report.Events++
	return c.emit(raw)
}
