package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/store/admin"
)

// runMemory is how long a publisher may take to ask for its run's tally.
const runMemory = 7 * 24 * time.Hour

// keepHouse removes what is no longer needed. Every replica does, since doing it
// twice is harmless, and a round that fails only leaves more for the next.
func (c *Consumer) keepHouse(ctx context.Context) {
	every := min(c.opts.ReplayWindow, 5*time.Minute)
	for rounds := backoff.New(every, every); rounds.Wait(ctx); {
		if len(c.Problems()) > 0 {
			continue
		}
		if err := errors.Join(c.trim(ctx), admin.ForgetRuns(ctx, c.store, runMemory)); err != nil && ctx.Err() == nil {
			c.opts.Logger.Warn("housekeeping failed; it will be tried again", "error", err)
		}
	}
}

// trim removes each lane's events that are both acked and older than the replay window.
func (c *Consumer) trim(ctx context.Context) error {
	ns := c.opts.Namespace
	stream, err := c.js.Stream(ctx, ns.Stream())
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	if info.Config.Metadata[ownedKey] == "" {
		return nil
	}
	old, err := lastBefore(ctx, stream, info.TimeStamp.Add(-c.opts.ReplayWindow))
	if err != nil {
		return fmt.Errorf("find the start of the replay window: %w", err)
	}
	for _, lane := range client.Lanes() {
		consumer, err := stream.Consumer(ctx, lane.Consumer())
		if err != nil {
			return err
		}
		upTo := min(old, consumer.CachedInfo().AckFloor.Stream)
		if upTo == 0 || upTo < info.State.FirstSeq {
			continue
		}
		// Recorded first, so that an audit never takes the gap for a loss.
		if err := admin.RecordTrim(ctx, c.store, info.Created, string(lane), upTo); err != nil {
			return err
		}
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(ns.Subject(lane, "*")), jetstream.WithPurgeSequence(upTo+1)); err != nil {
			return fmt.Errorf("trim the %s lane: %w", lane, err)
		}
	}
	return nil
}

// lastBefore bisects the stream for a sequence up to which every message is older
// than cutoff. It is below the first sequence if none is.
func lastBefore(ctx context.Context, stream jetstream.Stream, cutoff time.Time) (uint64, error) {
	state := stream.CachedInfo().State
	if state.Msgs == 0 || !state.FirstTime.Before(cutoff) {
		return 0, nil
	}
	old, young := state.FirstSeq, state.LastSeq+1
	for young-old > 1 {
		middle := old + (young-old)/2
		next, err := stream.GetMsg(ctx, middle, jetstream.WithGetMsgSubject(">")) // the first at or after middle
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound):
			young = middle
		case err != nil:
			return 0, err
		case next.Time.Before(cutoff):
			old = middle
		default:
			young = middle
		}
	}
	return old, nil
}
