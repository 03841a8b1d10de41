package store

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
)

// Caps and stock are read without a lock, and changed by the batch's sum. The
// checks within_cap and within_stock fail a transaction that was overtaken.

func holdingColumns(holdings []grants.Holding) []any {
	return []any{
		column(holdings, func(h grants.Holding) string { return h.UID }),
		column(holdings, func(h grants.Holding) int64 { return h.ItemID }),
	}
}

func (t *tx) queueHoldingsRead(holdings []grants.Holding, facts *grants.Facts) {
	if len(holdings) == 0 {
		return
	}
	var n, held int64
	t.queueRows(`
		select w.n, h.held from unnest($1::text[], $2::bigint[]) with ordinality w (uid, item_id, n), lateral (
			select held from grantworker.holdings where uid = w.uid and item_id = w.item_id offset 0) h`,
		holdingColumns(holdings), []any{&n, &held},
		func() error { facts.Held[holdings[n-1]] = held; return nil })
}

func (t *tx) queueHoldings(plan *grants.Plan) {
	if len(plan.Held) == 0 {
		return
	}
	holdings := slices.SortedFunc(maps.Keys(plan.Held), func(a, b grants.Holding) int {
		return cmp.Or(strings.Compare(a.UID, b.UID), cmp.Compare(a.ItemID, b.ItemID))
	})
	t.queued.Queue(`
		insert into grantworker.holdings as h (uid, item_id, held, cap)
		select unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[])
		on conflict (uid, item_id) do update set held = h.held + excluded.held, cap = excluded.cap`,
		append(holdingColumns(holdings),
			column(holdings, func(h grants.Holding) int64 { return plan.Held[h] }),
			column(holdings, func(h grants.Holding) int64 { return t.rules.Item(h.ItemID).Cap() }))...)
	for _, h := range holdings {
		if plan.Held[h] < 0 && t.rules.Item(h.ItemID).Kind == grants.Badge {
			t.queued.Queue(`delete from grantworker.worn_badges where uid = $1 and item_id = $2`, h.UID, h.ItemID)
		}
	}
}

func (t *tx) queueStockRead(items []int64, facts *grants.Facts) {
	if len(items) == 0 {
		return
	}
	var id, left int64
	t.queueRows(`select id, stock - granted from grantworker.item_config where id = any ($1) and stock is not null`,
		[]any{items}, []any{&id, &left},
		func() error { facts.Left[id] = left; return nil })
}

func (t *tx) queueStock(plan *grants.Plan) {
	for _, id := range slices.Sorted(maps.Keys(plan.Taken)) {
		if plan.Taken[id] != 0 {
			t.queued.Queue(`update grantworker.item_config set granted = granted + $2 where id = $1`, id, plan.Taken[id])
		}
	}
}
