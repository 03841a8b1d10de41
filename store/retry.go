package store

import (
	"context"
	"slices"

	"github.com/grantworker/grantworker/grants"
)

// chunkEvents is how many events an operator's transaction takes, so that live
// events never wait long behind one.
const chunkEvents = 500

// RetryParked decides the selected events again, under today's rules. Those
// whose cause is still there stay parked, and are tallied as such. After an
// error the tally says what was done before it.
func (s *Store) RetryParked(ctx context.Context, filter ParkedFilter, by Operator) (grants.Tally, error) {
	if err := by.check(); err != nil {
		return nil, err
	}
	return s.releaseSelected(ctx, filter, func(t *tx, chunk []ParkedEvent) {
		t.queueActions(by, column(chunk, func(p ParkedEvent) Action { return p.action("retry", "retried") })...)
	})
}

// releaseSelected calls also, unless it is nil, in each chunk's transaction.
func (s *Store) releaseSelected(ctx context.Context, filter ParkedFilter, also func(*tx, []ParkedEvent)) (tally grants.Tally, err error) {
	err = s.eachParkedChunk(ctx, filter, func(chunk []ParkedEvent) error {
		events, verdicts, err := s.release(ctx, func(t *tx, b *batch) {
			t.queuePick(b, `where id = any ($1)`, parkedIDs(chunk))
			if also != nil {
				also(t, chunk)
			}
		})
		if err != nil {
			return err
		}
		for i, v := range verdicts {
			if v.Outcome == grants.Waiting {
				v.Outcome = grants.Parked
			}
			tally.Add(&events[i], &v)
		}
		return nil
	})
	return tally, err
}

// eachParkedChunk goes once through the events that are parked when it starts,
// in chunks that fit one release. It does nothing if one of filter.IDs is missing.
func (s *Store) eachParkedChunk(ctx context.Context, filter ParkedFilter, fn func([]ParkedEvent) error) error {
	if err := s.checkParked(ctx, filter.IDs); err != nil {
		return err
	}
	counts, err := s.CountParked(ctx, filter)
	if err != nil || len(counts) == 0 {
		return err
	}
	filter.Through = slices.Max(column(counts, func(c ParkedSummary) int64 { return c.LastID }))
	for after := int64(0); ; {
		page, err := s.ListParked(ctx, filter, after, chunkEvents)
		if err != nil || len(page.Events) == 0 {
			return err
		}
		n := 0
		for size := 0; n < len(page.Events) && size < releaseBytes; n++ {
			size += page.Events[n].size
		}
		if err := fn(page.Events[:n]); err != nil {
			return err
		}
		after = page.Events[n-1].ID
	}
}

func (s *Store) checkParked(ctx context.Context, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	return s.pipeline(ctx, txOptions{access: snapshot}, func(_ context.Context, t *tx) error {
		var id int64
		t.queueRows(`select w from unnest($1::bigint[]) w where not exists (select from grantworker.parked_events where id = w) limit 1`,
			[]any{ids}, []any{&id}, func() error { return notParked(id) })
		return nil
	})
}

func parkedIDs(events []ParkedEvent) []int64 {
	return column(events, func(p ParkedEvent) int64 { return p.ID })
}
