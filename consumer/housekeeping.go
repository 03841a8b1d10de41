package consumer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/store/admin"
)

const (
	// runMemory is how long a publisher may take to ask for its run's tally.
	runMemory = 7 * 24 * time.Hour
	// houseRest is short, since a busy stream can fill within seconds.
	houseRest = 500 * time.Millisecond
	// ageRest is the longest time between two searches for what is old.
	ageRest = 5 * time.Minute
	// mergeRest is the time between two merges of the figures for reports.
	mergeRest = 10 * time.Second
)

// keepHouse removes what is no longer needed. Every replica does, since doing it
// twice is harmless, and a round that fails only leaves more for the next.
func (c *Consumer) keepHouse(ctx context.Context) {
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() { c.repeat(ctx, c.opts.ResultsMaxAge, c.trimResults) })
	others.Go(func() { c.repeat(ctx, mergeRest, c.mergeFlows) })
	c.repeat(ctx, c.opts.ReplayWindow, func(ctx context.Context, byAge bool) (bool, error) {
		more, err := c.trimEvents(ctx, byAge)
		if byAge {
			err = errors.Join(err, admin.ForgetRuns(ctx, c.store, runMemory))
		}
		return more, err
	})
}

func (c *Consumer) mergeFlows(ctx context.Context, due bool) (more bool, err error) {
	if due {
		err = admin.MergeFlows(ctx, c.store)
	}
	return false, err
}

// repeat runs rounds until ctx ends, without a rest while they report more to do.
// Now and then it asks one to look for what is older than maxAge as well.
func (c *Consumer) repeat(ctx context.Context, maxAge time.Duration, round func(ctx context.Context, byAge bool) (more bool, err error)) {
	var warned time.Time
	aged, rests := time.Now(), backoff.New(houseRest, houseRest)
	for more := false; more || rests.Wait(ctx); {
		if more = false; len(c.Problems()) > 0 {
			continue
		}
		byAge := time.Since(aged) >= min(maxAge, ageRest)
		if byAge {
			aged = time.Now()
		}
		var err error
		if more, err = round(ctx, byAge); err != nil && ctx.Err() == nil {
			c.metrics.failures.WithLabelValues(string(taskHousekeeping)).Inc()
			if time.Since(warned) > reminder {
				warned = time.Now()
				c.opts.Logger.Warn("housekeeping failed; it will be tried again", "error", err)
			}
		}
		more = more && err == nil
	}
}
