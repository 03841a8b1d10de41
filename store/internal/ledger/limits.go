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

func queueHoldingsRead(t *pg.Tx, holdings []decide.Holding, facts *decide.Facts) {
	if len(holdings) == 0 {
		return
	}
	var n, held int64
	t.QueueRows(`
		select w.n, h.held from unnest($1::text[], $2::bigint[]) with ordinality w (uid, item_id, n), lateral (
			select held from grantworker.holdings where uid = w.uid and item_id = w.item_id offset 0) h`,
		holdingColumns(holdings), []any{&n, &held},
		func() error { facts.Held[holdings[n-1]] = held; return nil })
}

func queueHoldings(t *pg.Tx, plan *decide.Plan) {
	if len(plan.Held) == 0 {
		return
	}
	holdings := slices.SortedFunc(maps.Keys(plan.Held), func(a, b decide.Holding) int {
		return cmp.Or(strings.Compare(a.UID, b.UID), cmp.Compare(a.ItemID, b.ItemID))
	})
	t.Queue(`
		insert into grantworker.holdings as h (uid, item_id, held, cap)
		select unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[])
		on conflict (uid, item_id) do update set held = h.held + excluded.held, cap = excluded.cap`,
		append(holdingColumns(holdings),
			pg.Column(holdings, func(h decide.Holding) int64 { return plan.Held[h] }),
			pg.Column(holdings, func(h decide.Holding) int64 { return t.Rules.Item(h.ItemID).Cap() }))...)
	for _, h := range holdings {
		if plan.Held[h] < 0 && t.Rules.Item(h.ItemID).Kind == catalog.Badge {
			t.Queue(`delete from grantworker.worn_badges where uid = $1 and item_id = $2`, h.UID, h.ItemID)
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
