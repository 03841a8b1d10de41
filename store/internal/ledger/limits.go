package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Caps and stock are read without a lock, and changed by the batch's sum. The
// checks within_cap and within_stock fail a transaction that was overtaken.

func holdingColumns(holdings []decide.Holding) []any {
	return []any{
		pg.Column(holdings, func(h decide.Holding) string { return h.UID }),
		pg.Column(holdings, func(h decide.Holding) int64 { return h.ItemID }),
	}
}

func shareColumns(shares []decide.Share) []any {
	return append(holdingColumns(pg.Column(shares, func(s decide.Share) decide.Holding { return s.Holding })),
		pg.Column(shares, func(s decide.Share) string { return s.Period }))
}

func queueSharesRead(t *pg.Tx, shares []decide.Share, facts *decide.Facts) {
	if len(shares) == 0 {
		return
	}
	var n, held int64
	t.QueueRows(`
		select w.n, h.held from unnest($1::text[], $2::bigint[], $3::text[]) with ordinality w (uid, item_id, period, n), lateral (
			select held from grantworker.holdings where uid = w.uid and item_id = w.item_id and period = w.period offset 0) h`,
		shareColumns(shares), []any{&n, &held},
		func() error { facts.Held[shares[n-1]] = held; return nil })
}

// queueShares lets a user who is over a lowered cap stay there, but get no more.
func queueShares(t *pg.Tx, plan *decide.Plan) {
	if len(plan.Held) == 0 {
		return
	}
	shares := slices.SortedFunc(maps.Keys(plan.Held), func(a, b decide.Share) int {
		return cmp.Or(a.Compare(b.Holding), strings.Compare(a.Period, b.Period))
	})
	t.Queue(`
		insert into grantworker.holdings as h (uid, item_id, period, held, cap)
		select unnest($1::text[]), unnest($2::bigint[]), unnest($3::text[]), unnest($4::bigint[]), unnest($5::bigint[])
		on conflict (uid, item_id, period) do update set held = h.held + excluded.held, cap = greatest(excluded.cap, h.held)`,
		append(shareColumns(shares),
			pg.Column(shares, func(s decide.Share) int64 { return plan.Held[s] }),
			pg.Column(shares, func(s decide.Share) int64 { return t.Rules.Item(s.ItemID).Cap() }))...)
	for _, s := range shares {
		if plan.Held[s] < 0 && t.Rules.Item(s.ItemID).Kind == catalog.Badge {
			t.Queue(`delete from grantworker.worn_badges where uid = $1 and item_id = $2`, s.UID, s.ItemID)
		}
	}
}

func queueStockRead(t *pg.Tx, items []int64, facts *decide.Facts) {
	if len(items) == 0 {
		return
	}
	var id, left int64
	t.QueueRows(`select id, stock - granted from grantworker.item_config where id = any ($1) and stock is not null`,
		[]any{items}, []any{&id, &left},
		func() error { facts.Left[id] = left; return nil })
}

// StockError is the failure to change one item's stock.
type StockError struct {
	ItemID int64
	cause  error
}

func (e StockError) Error() string { return fmt.Sprintf("the stock of item %d: %v", e.ItemID, e.cause) }
func (e StockError) Unwrap() error { return e.cause }

// QueueStock queues a plan's changes to stock. They come last in a transaction, so
// that the one row which every buyer needs is held only for the commit.
func QueueStock(t *pg.Tx, plan *decide.Plan) {
	for _, id := range slices.Sorted(maps.Keys(plan.Taken)) {
		if plan.Taken[id] != 0 {
			t.QueueExplained(func(err error) error { return StockError{id, err} },
				`update grantworker.item_config set granted = granted + $2 where id = $1`, id, plan.Taken[id])
		}
	}
}

// QueueAllStockRead reads what is left of every item that has a stock.
func QueueAllStockRead(t *pg.Tx, facts *decide.Facts) {
	queueStockRead(t, pg.Column(t.Rules.Catalog.Items, func(i catalog.Item) int64 { return i.ID }), facts)
}

// Counted is a query for all that counts against caps and stock: uid, item_id, units and counts_at.
const Counted = CountedRows + ` union all ` + CountedBundles

// CountedRows is the part of [Counted] for all but bundles.
const CountedRows = `
	select uid, item_id, quantity - coalesce(revoked, 0) units, coalesce(counts_at, received_at, settled_at) counts_at
	from grantworker.ledger where remaining is not null`

// CountedBundles is the rest. A bundle has no row, so its receipt keeps its count.
const CountedBundles = `
	select uid, i.id item_id, split_part(bundle, ':', 2)::bigint units, coalesce(counts_at, received_at, settled_at) counts_at
	from grantworker.ledger, string_to_table(bundles, ',') bundle
	join grantworker.item_config i on i.id = split_part(bundle, ':', 1)::bigint and kind = 'bundle' where bundles is not null`
