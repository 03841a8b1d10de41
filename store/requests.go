package store

import (
	"cmp"
	"context"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
)

// Answer settles a spend or a rename, once for its key. Requests that arrive
// together share a transaction.
func (s *Store) Answer(ctx context.Context, r decide.Request) (decide.Answer, error) {
	a, err := s.requests.do(ctx, r)
	return a, cmp.Or(err, a.Err)
}

func (s *Store) answerRequests(ctx context.Context, requests []decide.Request) ([]decide.Answer, error) {
	done, err := s.SettleBatch(ctx, Batch{Requests: requests})
	return done.Answers, err
}

func (s *Store) settleFresh(ctx context.Context, events []grants.Event) ([]grants.Verdict, error) {
	done, err := s.SettleBatch(ctx, Batch{Events: events, fresh: true})
	return done.Verdicts, err
}

// SettleOne settles an event outside the lanes, waiting for its key if it is busy. It counts as
// received now, by the database's clock. Events that arrive together share a transaction.
func (s *Store) SettleOne(ctx context.Context, e grants.Event) (grants.Verdict, error) {
	return s.events.do(ctx, e)
}
