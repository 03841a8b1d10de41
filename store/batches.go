package store

import (
	"context"
	"slices"

	"github.com/grantworker/grantworker/grants"
)

// Settle decides the events and commits the outcome, in order, returning a
// verdict for each. An event whose key is busy gets [grants.Waiting], and must
// be offered again. Every other event may be acked.
//
// After an error nothing may be acked, though some events may have been
// committed. Settling an event again is always safe.
func (s *Store) Settle(ctx context.Context, events []grants.Event) ([]grants.Verdict, error) {
	done, err := s.SettleBatch(ctx, Batch{Events: events})
	return done.Verdicts, err
}

// FindDuplicates finds the events that are duplicates, with one read and no lock,
// and leaves the rest [grants.Waiting]. It saves work when most are.
func (s *Store) FindDuplicates(ctx context.Context, events []grants.Event) ([]grants.Verdict, error) {
	done, err := s.SettleBatch(ctx, Batch{Events: events, Busy: slices.Repeat([]bool{true}, len(events))})
	return done.Verdicts, err
}

// SettleBatch is [Store.Settle] for any kind of batch. Unless the batch has a Before,
// it may take several transactions: as many as its size and its culprits call for.
func (s *Store) SettleBatch(ctx context.Context, b Batch) (Settled, error) {
	if b.Before != nil {
		return s.outlastRaces(ctx, b)
	}
	var failed error
	if b.picksParked() {
		// Which events there are is known only once a transaction has picked them.
		done, err := s.outlastRaces(ctx, b)
		if err == nil || len(done.Released) == 0 {
			return done, err
		}
		b.Events, b.released, b.due, failed = done.Events, done.Released, 0, err
	}
	return newSplitter(s, b).run(ctx, failed)
}
