package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Refusals selects the orders that one version of the catalog refused: for a reason, an item or both.
type Refusals struct {
	CatalogVersion int32
	Reason         grants.Reason
	// ItemID matches an order that failed on the item or named it. Where a receipt is too old to
	// say what it failed on, a bundle that contained the item matches too.
	ItemID int64
}

// Validate refuses what could match nothing, or would match more than anyone meant.
func (r Refusals) Validate() error {
	reasons := []grants.Reason{grants.SoldOut, grants.LimitReached, grants.Retired, grants.Expired}
	switch {
	case r.CatalogVersion < 1:
		return store.RequestError("name the version of the catalog that refused the orders")
	case r.ItemID < 0, r.Reason == "" && r.ItemID == 0:
		return store.RequestError("name the reason or the item for which the orders were refused")
	case r.Reason != "" && !slices.Contains(reasons, r.Reason):
		return store.RequestErrorf("%s is not a reason for which a catalog refuses; those are %s", grants.Quote(string(r.Reason)), strings.Join(words(reasons), ", "))
	}
	return nil
}

// Refused scans the ledger for the orders that are still refused, and returns the earliest first.
// Rewards are left out, since their receipts name no items.
func Refused(ctx context.Context, s *store.Store, r Refusals) (orders []grants.Boundary, err error) {
	var known bool
	err = s.DB.Run(ctx, pg.Options{Access: pg.Snapshot, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		var b grants.Boundary
		t.QueueRows(`select exists (select from grantworker.catalogs where version = $1)`, []any{r.CatalogVersion}, []any{&known}, nil)
		t.QueueRows(`
			select source, business_id from grantworker.ledger
			where line = 0 and purpose is null and asked <> '' and catalog_version = $1 and reason is not null and $2 in (reason, '')
				and ($3::bigint in (item_id, 0) or exists (
					select from string_to_table(asked, ',') pair, cast(split_part(pair, ':', 1) as bigint) named
					where named = $3 or item_id = 0 and named = any (array(
						select jsonb_path_query(document, '$.items[*] ? (@.contains[*].item_id == $id).id', jsonb_build_object('id', $3))::bigint
						from grantworker.catalogs where version = $1))))
			order by coalesce(received_at, settled_at), business_id, source`,
			[]any{r.CatalogVersion, string(r.Reason), r.ItemID}, []any{&b.Source, &b.BusinessID},
			func() error { orders = append(orders, b); return nil })
		return nil
	})
	if err == nil && !known {
		err = store.NotFoundError(fmt.Sprintf("the catalog has no version %d", r.CatalogVersion))
	}
	return orders, err
}
