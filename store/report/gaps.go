package report

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Span is a run of a stream's sequence numbers, both ends included.
type Span struct{ First, Last uint64 }

// ExplainedGaps returns, in the order of their beginnings, the spans of a stream
// that were trimmed or that an operator has accepted as gone.
func ExplainedGaps(ctx context.Context, s *store.Store, streamCreated time.Time) (spans []Span, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		var span Span
		t.QueueRows(`
			select 1::bigint, up_to from grantworker.stream_trims where stream_created = $1
			union all
			select first_sequence, last_sequence from grantworker.accepted_gaps where stream_created = $1
			order by 1`,
			[]any{streamCreated}, []any{&span.First, &span.Last}, func() error { spans = append(spans, span); return nil })
		return nil
	})
	return spans, err
}
