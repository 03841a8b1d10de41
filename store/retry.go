package store

import (
	"context"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Settle decides the events and commits the outcome, in order, returning a
// verdict for each. An event whose key is busy gets [grants.Waiting], and must
// be offered again. Every other event may be acked.
//
// After an error nothing may be acked, though some events may have been
// committed. Settling an event again is always safe.
func (s *Store) Settle(ctx context.Context, events []grants.Event) ([]grants.Verdict, error) {
	done, err := s.SettleBatch(ctx, Batch{Batch: decide.Batch{Events: events}})
	return done.Verdicts, err
}

// FindDuplicates finds the events that are duplicates, with one read and no lock,
// and leaves the rest [grants.Waiting]. It saves work when most are.
func (s *Store) FindDuplicates(ctx context.Context, events []grants.Event) ([]grants.Verdict, error) {
	done, err := s.SettleBatch(ctx, Batch{Batch: decide.Batch{Events: events, Busy: slices.Repeat([]bool{true}, len(events))}})
	return done.Verdicts, err
}

// SettleBatch is [Store.Settle] for any kind of batch.
//
// A batch that loses a race is decided again, and at last alone, where there is nobody
// to lose to. Requests never run alone, since that would hold up the lanes. They are
// split instead, as is any batch whose data Postgres rejects.
func (s *Store) SettleBatch(ctx context.Context, b Batch) (Settled, error) {
	done, err := s.settle(ctx, b)
	for try := 0; pg.Raced(err) && try < s.retries; try++ {
		done, err = s.settle(ctx, b)
	}
	if alone := b; pg.Raced(err) && len(b.Requests) == 0 {
		alone.Alone = true
		done, err = s.settle(ctx, alone)
	}
	if pg.Rejection(err) == "" && (!pg.Raced(err) || len(b.Requests) == 0) || b.Before != nil || b.rejection != "" {
		return done, err
	}
	if done.Released != nil {
		b.due, b.ParkedIDs = 0, pg.Column(done.Released, func(r Released) int64 { return r.ID })
	}
	return s.isolate(ctx, b, err)
}

// isolate halves a batch that failed until it has the culprit alone. A request then
// gets the error, and an event is parked.
func (s *Store) isolate(ctx context.Context, b Batch, cause error) (Settled, error) {
	switch size := len(b.Events) + len(b.Requests) + len(b.ParkedIDs); {
	case size == 0:
		return Settled{}, cause
	case size == 1 && len(b.Requests) == 1:
		return Settled{Answers: []decide.Answer{{Err: cause}}}, nil
	case size == 1:
		b.rejection = pg.Rejection(cause)
		return s.SettleBatch(ctx, b)
	}
	first, second := b, b
	first.Events, second.Events = halves(b.Events)
	first.Busy, second.Busy = halves(b.Busy)
	first.Requests, second.Requests = halves(b.Requests)
	first.ParkedIDs, second.ParkedIDs = halves(b.ParkedIDs)
	one, err := s.SettleBatch(ctx, first)
	if err != nil {
		return Settled{}, err
	}
	other, err := s.SettleBatch(ctx, second)
	return Settled{
		Events: slices.Concat(one.Events, other.Events), Verdicts: slices.Concat(one.Verdicts, other.Verdicts),
		Released: slices.Concat(one.Released, other.Released), Answers: slices.Concat(one.Answers, other.Answers),
	}, err
}

func halves[T any](all []T) (first, second []T) { return all[:len(all)/2], all[len(all)/2:] }
