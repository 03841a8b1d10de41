package store

import (
	"context"
	"fmt"
	"time"
)

// Span is a run of a stream's sequence numbers, both ends included.
type Span struct{ First, Last uint64 }

// ExplainedGaps returns, in the order of their beginnings, the spans of a stream
// that were trimmed or that an operator has accepted as gone.
func (s *Store) ExplainedGaps(ctx context.Context, streamCreated time.Time) (spans []Span, err error) {
	err = s.pipeline(ctx, txOptions{access: snapshot}, func(_ context.Context, t *tx) error {
		var span Span
		t.queueRows(`
			select 1::bigint, up_to from grantworker.stream_trims where stream_created = $1
			union all
			select first_sequence, last_sequence from grantworker.accepted_gaps where stream_created = $1
			order by 1`,
			[]any{streamCreated}, []any{&span.First, &span.Last}, func() error { spans = append(spans, span); return nil })
		return nil
	})
	return spans, err
}

// AcceptGaps records that an operator has answered for spans that are gone from a stream.
func (s *Store) AcceptGaps(ctx context.Context, streamCreated time.Time, spans []Span, by Operator) error {
	if err := by.check(); err != nil {
		return err
	}
	return s.transact(ctx, txOptions{unruled, longTimeout}, func(_ context.Context, t *tx) error {
		t.queued.Queue(`insert into grantworker.accepted_gaps select $1, unnest($2::bigint[]), unnest($3::bigint[]) on conflict do nothing`,
			streamCreated, column(spans, func(s Span) uint64 { return s.First }), column(spans, func(s Span) uint64 { return s.Last }))
		t.queueActions(by, Action{Verb: "accept", Summary: fmt.Sprintf("accepted the stream's gaps, %d in all", len(spans))})
		return nil
	})
}
