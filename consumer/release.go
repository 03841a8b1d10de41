package consumer

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/internal/backoff"
)

// releaseEvery is how late a scheduled event may be while nothing else is due.
const releaseEvery = 200 * time.Millisecond

// release settles parked events as they fall due or the rules change. It works
// one batch at a time, so a million falling due leave room for the live lane.
func (c *Consumer) release(ctx, draining context.Context) error {
	if err := c.awaitStore(ctx); err != nil {
		return err
	}
	// It starts small, in case the last failure was that of reading so many.
	for limit := 1; ctx.Err() == nil; limit = min(2*limit, c.opts.BatchSize) {
		events, verdicts, err := c.store.Release(draining, limit)
		if err != nil {
			return err
		}
		c.health.working(taskRelease)
		c.record(events, verdicts)
		if len(events) == 0 {
			backoff.Sleep(ctx, releaseEvery)
		}
	}
	return nil
}
