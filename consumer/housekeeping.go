package consumer

import (
	"context"
	"errors"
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
)

// keepHouse removes what is no longer needed. Every replica does, since doing it
// twice is harmless, and a round that fails only leaves more for the next.
func (c *Consumer) keepHouse(ctx context.Context) {
	results := make(chan struct{})
	go func() {
		defer close(results)
		c.repeat(ctx, c.opts.ResultsMaxAge, c.trimResults)
	}()
	c.repeat(ctx, c.opts.ReplayWindow, func(ctx context.Context, byAge bool) (bool, error) {
		more, err := c.trimEvents(ctx, byAge)
		if byAge {
			err = errors.Join(err, admin.ForgetRuns(ctx, c.store, runMemory))
		}
		return more, err
	})
	<-results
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
		if more, err = round(ctx, byAge); err != nil && ctx.Err() == nil && time.Since(warned) > reminder {
			warned = time.Now()
			c.opts.Logger.Warn("housekeeping failed; it will be tried again", "error", err)
		}
		more = more && err == nil
	}
}
