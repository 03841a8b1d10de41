package store

import (
	"context"
	"time"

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
		if s.isCrowded() && len(b.Events) >= largeBatch && b.Busy == nil && len(b.Requests) == 0 {
			return s.settleAlone(ctx, b)
		}
		if done, err = s.settle(ctx, b); pg.Classify(err) != pg.Raced || b.Alone {
			return done, err
		}
	}
	if len(b.Requests) > 0 {
		return done, err
	}
	s.crowdedUntil.Store(new(time.Now().Add(min(crowdedFor*time.Since(began), longestCrowded))))
	return s.settleAlone(ctx, b)
}

func (s *Store) isCrowded() bool {
	until := s.crowdedUntil.Load()
	return until != nil && time.Now().Before(*until)
}

// settleAlone waits for its turn here, where that uses up none of the transaction's
// time, and where no request has to queue behind it.
func (s *Store) settleAlone(ctx context.Context, b Batch) (Settled, error) {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return Settled{}, err
	}
	defer s.turn.Release(1)
	b.Alone = true
	return s.settle(ctx, b)
}
