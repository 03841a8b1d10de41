package report

import (
	"context"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// MarkedOrders finds the orders that stand granted under an id that begins with a backtick or an
// apostrophe, and have no twin without it. It returns each id under the boundary of that twin.
func MarkedOrders(ctx context.Context, s *store.Store) (map[grants.Boundary]string, error) {
	marked := map[grants.Boundary]string{}
	err := s.DB.Read(ctx, func(t *pg.Tx) error {
		var b grants.Boundary
		t.QueueRows(`
			select source, business_id from unnest('{39, 96}'::integer[]) mark, lateral (
				select * from grantworker.ledger where business_id >= chr(mark) and business_id < chr(mark + 1) offset 0) l
			where line = 0 and (source = $1 or source >= $2) and reason is null and (refunded_at is null or partly)
				and not exists (select from grantworker.ledger where (business_id, source) = (substr(l.business_id, 2), l.source) offset 0)`,
			[]any{grants.SourcePurchase, grants.FirstDeclaredSource}, []any{&b.Source, &b.BusinessID}, func() error {
				marked[grants.Boundary{Source: b.Source, BusinessID: b.BusinessID[1:]}] = b.BusinessID
				return nil
			})
		return nil
	})
	return marked, err
}
