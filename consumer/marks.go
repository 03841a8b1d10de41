package consumer

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/wire"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

// checkTime is how long one round may look for missing events, so that a long
// search saves its progress and leaves time for trimming.
const checkTime = time.Second

// advanceMark moves a lane's mark towards its acks, and returns the sequence up to
// which the lane's events are both acked and in the database.
//
// While the database runs without a break, an ack shows that it holds the event.
// After a break, the messages between the mark and what had been handed out are
// looked up. After a failover those are the last second's, and all are found. After
// a restore the mark is as old as the backup, and it stops at the first lost event
// until a replay brings that back, however many new events are settled meanwhile.
func (c *Consumer) advanceMark(ctx context.Context, stream jetstream.Stream, lane client.Lane) (safeTo uint64, behind bool, err error) {
	before, acked, err := c.readMark(ctx, stream, lane)
	if err != nil {
		return 0, false, err
	}
	mark := before
	for start, missing := time.Now(), false; mark.HeldTo < mark.DoubtedTo && !missing && time.Since(start) < checkTime; {
		from := mark.HeldTo
		if mark.HeldTo, missing, err = c.lookForMissing(ctx, stream, mark, acked); err != nil {
			return 0, false, err
		}
		if mark.Behind = mark.Behind || missing; mark.HeldTo == from {
			break
		}
	}
	if mark.HeldTo >= mark.DoubtedTo {
		mark.HeldTo, mark.Behind = max(mark.HeldTo, acked), false
	}
	if mark.Interrupted || mark != before {
		if saved, err := admin.SaveMark(ctx, c.store, mark); !saved || err != nil {
			return 0, mark.Behind, err
		}
	}
	if mark.Behind && !before.Behind {
		c.opts.Logger.Error("the database lacks events that were acked, as after a restore; nothing is trimmed until `publisher replay` has brought them back",
			"lane", lane, "after_sequence", mark.HeldTo)
	}
	return min(mark.HeldTo, acked), mark.Behind, nil
}

// readMark returns the lane's mark, and how far the lane has acked. After a break
// in the database, the mark doubts all that has been handed out.
func (c *Consumer) readMark(ctx context.Context, stream jetstream.Stream, lane client.Lane) (mark admin.Mark, acked uint64, err error) {
	if mark, err = admin.ReadMark(ctx, c.store, stream.CachedInfo().Created, string(lane)); err != nil {
		return mark, 0, err
	}
	consumer, err := stream.Consumer(ctx, lane.Consumer())
	if err != nil {
		return mark, 0, err
	}
	if mark.Interrupted {
		mark.DoubtedTo = max(mark.DoubtedTo, consumer.CachedInfo().Delivered.Stream)
	}
	return mark, ackedTo(consumer.CachedInfo()), nil
}

// startMark saves the mark before a lane's first pull, so that what the lane settles
// from then on need not be looked up. If it fails, that is only more to look up.
func (c *Consumer) startMark(ctx context.Context, lane client.Lane) {
	stream, err := c.lookUp(ctx, c.js.Stream, c.opts.Namespace.Stream())
	if err != nil {
		return
	}
	if mark, _, err := c.readMark(ctx, stream, lane); err == nil && mark.Interrupted {
		_, _ = admin.SaveMark(ctx, c.store, mark)
	}
}

// lookForMissing looks up the next few messages that the mark doubts, and returns how
// far the database holds them. An event is missing if it is neither parked nor a duplicate.
func (c *Consumer) lookForMissing(ctx context.Context, stream jetstream.Stream, mark admin.Mark, acked uint64) (heldTo uint64, missing bool, err error) {
	lane, heldTo, end := client.Lane(mark.Lane), mark.HeldTo, mark.DoubtedTo
	var (
		events    []grants.Event
		sequences []uint64
	)
	ns, readTo := c.opts.Namespace, heldTo
	for start, bytes := time.Now(), 0; readTo < end && len(events) < grants.MaxMessageEvents && bytes < 1<<20 && time.Since(start) < checkTime/10; {
		msg, err := wire.FirstFrom(ctx, stream, ns.Subject(lane, "*"), readTo+1)
		if err != nil {
			return heldTo, false, err
		}
		if msg == nil || msg.Sequence > end {
			readTo = end
			break
		}
		if msg.Sequence > acked {
			break
		}
		for _, e := range wire.AppendEvents(nil, ns.TypeOf(msg.Subject), msg.Data, msg.Header, msg.Time) {
			// Waiting for an event that no replay can bring would never end.
			if e.Traceable() && wire.Replayable(ns.TypeOf(msg.Subject), len(e.Payload), c.conn.MaxPayload()) {
				events, sequences = append(events, e), append(sequences, msg.Sequence)
			}
		}
		readTo, bytes = msg.Sequence, bytes+len(msg.Data)
	}
	// Parked events are read first, so that one that is released in between is not missed.
	parked, err := report.Holdups(ctx, c.store, events)
	if err != nil {
		return heldTo, false, err
	}
	verdicts, err := c.store.NewPreview(len(events)).Decide(ctx, events)
	if err != nil {
		return heldTo, false, err
	}
	for i := range verdicts {
		if _, held := parked[i]; !held && verdicts[i].Outcome != grants.Duplicate {
			return sequences[i] - 1, true, nil
		}
	}
	return readTo, false, nil
}

// ackedTo is the sequence up to which a consumer has had an ack for all its messages.
func ackedTo(info *jetstream.ConsumerInfo) uint64 {
	if info.NumAckPending == 0 {
		return info.Delivered.Stream // The floor does not pass messages on other subjects.
	}
	return info.AckFloor.Stream
}
