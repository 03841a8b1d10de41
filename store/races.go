package store

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/grantworker/grantworker/store/internal/pg"
)

const (
	// largeBatch is the number of events from which a batch is likely to meet another's rows.
	largeBatch = 64
	// Once a batch has lost all its races, large ones run alone for crowdedFor times as long as
	// those tries took, up to longestCrowded. Finding out whether that is still needed then costs a tenth.
	crowdedFor     = 10
	longestCrowded = 30 * time.Second
)

// outlastRaces decides a batch again while it loses races, and at last alone, where there
// is nobody to lose to. Requests never run alone, since that would hold up the lanes.
func (s *Store) outlastRaces(ctx context.Context, b Batch) (done Settled, err error) {
	began := time.Now()
	for range 1 + s.retries {
		if b.isLarge() && s.crowd.awaitTurnIfCrowded(ctx) {
			return s.settleInTurn(ctx, b)
		}
		if done, err = s.settle(ctx, b); pg.Classify(err) != pg.Raced || b.Alone {
			return done, err
		}
	}
	if len(b.Requests) > 0 {
		return done, err
	}
	if until := time.Now().Add(min(crowdedFor*time.Since(began), longestCrowded)); !s.crowd.lastsUntil(until) {
		s.crowd.until.Store(&until)
	}
	if err := s.crowd.turn.Acquire(ctx, 1); err != nil {
		return done, err
	}
	return s.settleInTurn(ctx, b)
}

// isLarge is false for a batch that only reads, or that a caller of the API waits for.
func (b *Batch) isLarge() bool {
	return len(b.Events) >= largeBatch && b.Busy == nil && !b.fresh && len(b.Requests) == 0
}

// settleInTurn runs a batch alone, and gives up the turn. After a failure the others stop taking turns, since
// they would each wait out the same outage, or make the whole fleet wait for the same lock.
func (s *Store) settleInTurn(ctx context.Context, b Batch) (done Settled, err error) {
	defer s.crowd.turn.Release(1)
	b.Alone = true
	if done, err = s.settle(ctx, b); err != nil {
		s.crowd.until.Store(nil)
	}
	return done, err
}

// crowd remembers that batches keep losing races.
type crowd struct {
	until atomic.Pointer[time.Time]
	// turn lets one batch at a time ask Postgres to run alone. The others wait here, which
	// uses up none of their transaction's time, and makes no request queue behind them.
	turn *semaphore.Weighted
}

func (c *crowd) lastsUntil(t time.Time) bool {
	until := c.until.Load()
	return until != nil && t.Before(*until)
}

// awaitTurnIfCrowded reports whether the caller now has the turn.
func (c *crowd) awaitTurnIfCrowded(ctx context.Context) bool {
	if !c.lastsUntil(time.Now()) || c.turn.Acquire(ctx, 1) != nil {
		return false
	}
	if c.until.Load() == nil {
		c.turn.Release(1)
		return false
	}
	return true
}
