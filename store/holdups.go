package store

import (
	"context"

	"github.com/grantworker/grantworker/grants"
)

// Holdup is why an event that arrived has no receipt: it is parked, or a person
// dismissed it.
type Holdup struct {
	Reason    grants.Reason
	Detail    string
	Dismissed bool
}

// Holdups looks up to a few thousand events up, and answers by their index. Failing
// the event itself, a malformed one of its type and boundary counts, except for likes.
func (s *Store) Holdups(ctx context.Context, events []grants.Event) (map[int]Holdup, error) {
	holdups := map[int]Holdup{}
	err := s.pipeline(ctx, txOptions{access: snapshot}, func(_ context.Context, t *tx) error {
		var (
			n int
			h Holdup
		)
		t.queueRows(`
			select w.n, h.* from unnest($1::bytea[], $2::text[], $3::text[], $4::text[]) with ordinality w (digest, type, source, id, n),
			lateral (
				select reason, detail, false from grantworker.parked_events where digest = w.digest
				union all
				select reason, detail, true from grantworker.dismissed_events where digest = w.digest
				union all
				select reason, detail, false from grantworker.parked_events
				where business_id = w.id and source = w.source and type = w.type and reason = 'malformed' and w.type <> 'like'
				limit 1) h`,
			[]any{
				column(events, func(e grants.Event) []byte { return digestOf(&e) }),
				column(events, func(e grants.Event) string { return e.Type }),
				column(events, func(e grants.Event) string { return e.SourceName() }),
				column(events, func(e grants.Event) string { return e.BusinessID() }),
			},
			[]any{&n, &h.Reason, &h.Detail, &h.Dismissed}, func() error { holdups[n-1] = h; return nil })
		return nil
	})
	return holdups, err
}
