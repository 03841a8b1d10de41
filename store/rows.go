package store

import (
	"maps"
	"slices"

	"github.com/grantworker/grantworker/grants"
)

type newRow struct {
	receipt *grants.Receipt
	*grants.Line
}

// rowsByItem keeps each item's rows together, as their keys are in the index.
func rowsByItem(receipts []*grants.Receipt) []newRow {
	groups := map[int64][]newRow{}
	for _, r := range receipts {
		for i, line := range r.Given {
			groups[line.ItemID] = append(groups[line.ItemID], newRow{r, &r.Given[i]})
		}
	}
	return slices.Concat(slices.Collect(maps.Values(groups))...)
}

// queueBackpack inserts the rows of new receipts, and takes back what refunds
// revoke. If a user spent any of that meanwhile, remaining would go negative
// and its check fails the transaction.
func (t *tx) queueBackpack(fresh []*grants.Receipt, plan *grants.Plan) {
	if rows := rowsByItem(fresh); len(rows) > 0 {
		t.queued.Queue(`
			insert into grantworker.user_backpack (idempotent, uid, item_id, quantity, remaining)
			select key, uid, item, quantity, quantity
			from (select unnest($1::text[]) key, unnest($2::text[]) uid, unnest($3::bigint[]) item, unnest($4::bigint[]) quantity) r`,
			column(rows, func(r newRow) string { return r.receipt.Key(r.ItemID) }),
			column(rows, func(r newRow) string { return r.receipt.UID }),
			column(rows, func(r newRow) int64 { return r.ItemID }),
			column(rows, func(r newRow) int64 { return r.Quantity }))
	}
	if len(plan.Revoked) == 0 {
		return
	}
	// The subquery locks the rows in the order given. One that a spend changed
	// while this waited for it is missed, and the batch is decided again.
	keys := slices.Sorted(maps.Keys(plan.Revoked))
	t.queued.Queue(`
		with revoked as (
			update grantworker.user_backpack b set remaining = remaining - r.units, revoked_quantity = revoked_quantity + r.units
			from unnest($1::text[], $2::bigint[]) r (key, units),
				lateral (select ctid from grantworker.user_backpack where idempotent = r.key for no key update) locked
			where b.ctid = locked.ctid returning 1)
		select grantworker.expect_rows(count(*), cardinality($1)) from revoked`,
		keys, column(keys, func(key string) int64 { return plan.Revoked[key] }))
}

// queueNames sets each registration's name if it is free and the user has none.
func (t *tx) queueNames(plan *grants.Plan) {
	if len(plan.Names) == 0 {
		return
	}
	t.queued.Queue(`
		insert into grantworker.users (uid, name, name_key)
		select uid, name, key from unnest($1::text[], $2::text[], $3::text[]) with ordinality u (uid, name, key, n)
		order by key collate "C", n on conflict do nothing`,
		column(plan.Names, func(n grants.UserName) string { return n.UID }),
		column(plan.Names, func(n grants.UserName) string { return n.Name }),
		column(plan.Names, func(n grants.UserName) string { return n.Key }))
	for _, name := range plan.Names {
		t.changedUsers = append(t.changedUsers, name.UID) // even if the reward was refused
	}
}
