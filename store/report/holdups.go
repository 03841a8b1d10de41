package report

import (
	"context"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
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
func Holdups(ctx context.Context, s *store.Store, events []grants.Event) (map[int]Holdup, error) {
	holdups := map[int]Holdup{}
	err := s.DB.Read(ctx, func(t *pg.Tx) error {
		var (
			n int
			h Holdup
		)
		t.QueueRows(`
			select w.n, h.* from unnest($1::bytea[], $2::bytea[], $3::text[], $4::text[], $5::text[]) with ordinality w (digest, bytes, type, source, id, n),
			lateral (
				select reason, detail, false from grantworker.parked_events where digest in (w.digest, w.bytes)
				union all
				select reason, detail, true from grantworker.dismissed_events where digest in (w.digest, w.bytes)
				union all
				select reason, detail, false from (
					select type, reason, detail from grantworker.parked_events where business_id = w.id and source = w.source offset 0) p
				where type = w.type and reason = 'malformed' and w.type <> 'like'
				limit 1) h`,
			[]any{
				pg.Column(events, func(e grants.Event) []byte { return new(e.Digest())[:] }),
				pg.Column(events, func(e grants.Event) []byte { return new(e.PayloadDigest())[:] }),
				pg.Column(events, func(e grants.Event) string { return e.Type }),
				pg.Column(events, func(e grants.Event) string { return e.SourceName() }),
				pg.Column(events, func(e grants.Event) string { return e.BusinessID() }),
			},
			[]any{&n, &h.Reason, &h.Detail, &h.Dismissed}, func() error { holdups[n-1] = h; return nil })
		return nil
	})
	return holdups, err
}
