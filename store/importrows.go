package store

import (
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// queueImport writes a plan, and what it charges to caps and stock.
func (t *tx) queueImport(plan *grants.ImportPlan, charges *grants.Plan) {
	t.queueImportedReceipts(plan.Receipts)
	spends := slices.Clone(plan.Spends)
	for _, row := range plan.Rows {
		t.changedUsers = append(t.changedUsers, row.UID)
		if row.Spent > 0 {
			spends = append(spends, grants.ImportedSpend{ImportRow: row.ImportRow, Units: row.Spent})
		}
	}
	for _, spend := range plan.Spends {
		t.changedUsers = append(t.changedUsers, spend.UID)
	}
	t.queued.Queue(`
		insert into grantworker.user_backpack (idempotent, uid, item_id, quantity, remaining, revoked_quantity, created_at)
		select unnest($1::text[]), unnest($2::text[]), unnest($3::bigint[]), unnest($4::bigint[]), unnest($5::bigint[]),
			unnest($6::bigint[]), unnest($7::timestamptz[])`,
		column(plan.Rows, grants.ImportedRow.Idempotent),
		column(plan.Rows, func(r grants.ImportedRow) string { return r.UID }),
		column(plan.Rows, func(r grants.ImportedRow) int64 { return r.ItemID }),
		column(plan.Rows, func(r grants.ImportedRow) int64 { return r.Quantity }),
		column(plan.Rows, func(r grants.ImportedRow) int64 { return r.Quantity - r.Spent - r.Revoked }),
		column(plan.Rows, func(r grants.ImportedRow) int64 { return r.Revoked }),
		column(plan.Rows, func(r grants.ImportedRow) time.Time { return r.CreatedAt }))
	if len(plan.Spends) > 0 {
		// If a user has just spent the same units, remaining would go negative
		// and its check fails the transaction.
		t.queued.Queue(`
			update grantworker.user_backpack set remaining = remaining - s.units
			from unnest($1::text[], $2::bigint[]) s (key, units) where idempotent = s.key`,
			column(plan.Spends, grants.ImportedSpend.Idempotent),
			column(plan.Spends, func(s grants.ImportedSpend) int64 { return s.Units }))
	}
	t.queued.Queue(`
		insert into grantworker.spends (idempotent, uid, item_id, quantity, purpose, caller, request_key)
		select unnest($1::text[]), unnest($2::text[]), unnest($3::bigint[]), unnest($4::bigint[]), 'import', '', ''`,
		column(spends, grants.ImportedSpend.Idempotent),
		column(spends, func(s grants.ImportedSpend) string { return s.UID }),
		column(spends, func(s grants.ImportedSpend) int64 { return s.ItemID }),
		column(spends, func(s grants.ImportedSpend) int64 { return s.Units }))
	t.queueImportedChanges(plan)
	t.queueHoldings(charges)
	t.queueStock(charges)
}

func (t *tx) queueImportedReceipts(receipts []grants.ImportedReceipt) {
	fresh := make([]*grants.ImportedReceipt, 0, len(receipts))
	for i := range receipts {
		r := &receipts[i]
		if r.Revision == 0 {
			fresh = append(fresh, r)
			continue
		}
		t.queued.Queue(`
			update grantworker.receipts set uid = $3, given = $4, outcome = $5, reason = null, imported = true, revision = revision + 1
			where source = $1 and business_id = $2`,
			r.Source, r.BusinessID, r.UID, r.Given.String(), string(r.Outcome))
	}
	t.queued.Queue(`
		insert into grantworker.receipts (source, business_id, uid, given, settled_at, catalog_version, outcome, asked, imported)
		select unnest($1::integer[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[]), unnest($5::timestamptz[]), $6, 'granted', '', true`,
		column(fresh, func(r *grants.ImportedReceipt) int32 { return r.Source }),
		column(fresh, func(r *grants.ImportedReceipt) string { return r.BusinessID }),
		column(fresh, func(r *grants.ImportedReceipt) string { return r.UID }),
		column(fresh, func(r *grants.ImportedReceipt) string { return r.Given.String() }),
		column(fresh, func(r *grants.ImportedReceipt) time.Time { return r.SettledAt }),
		t.rules.CatalogVersion)
}
