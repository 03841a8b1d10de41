package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants"
)

// Receipts returns the receipts that exist for up to a few thousand boundaries.
func (s *Store) Receipts(ctx context.Context, boundaries []grants.Boundary) (map[grants.Boundary]*grants.Receipt, error) {
	facts := grants.NewFacts()
	err := s.pipeline(ctx, txOptions{access: snapshot}, func(_ context.Context, t *tx) error {
		t.queueReceiptsRead(boundaries, facts)
		return nil
	})
	return facts.Receipts, err
}

func (t *tx) queueReceiptsRead(boundaries []grants.Boundary, facts *grants.Facts) {
	bySource := map[int32][]grants.Boundary{}
	for _, b := range boundaries {
		if bySource[b.Source] == nil {
			bySource[b.Source] = make([]grants.Boundary, 0, len(boundaries))
		}
		bySource[b.Source] = append(bySource[b.Source], b)
	}
	for _, same := range bySource {
		t.queueSourceReceiptsRead(same, facts)
	}
}

// queueSourceReceiptsRead takes boundaries of one source.
func (t *tx) queueSourceReceiptsRead(boundaries []grants.Boundary, facts *grants.Facts) {
	var (
		n                      int
		r                      grants.Receipt
		outcome, reason, given string
	)
	// Ids that rise with time, as most order ids do, lie past the last one and need no probe.
	t.queueRows(`
		select b.n, r.* from (select unnest($2::text[]) id, generate_series(1, cardinality($2)) n offset 0) b, lateral (
			select uid, asked, outcome, coalesce(reason, ''), given, refunded_at is not null, imported, revision
			from grantworker.receipts where source = $1 and business_id = b.id offset 0) r
		where b.id collate "C" <= (select max(business_id) from grantworker.receipts where source = $1)`,
		[]any{boundaries[0].Source, column(boundaries, func(b grants.Boundary) string { return b.BusinessID })},
		[]any{&n, &r.UID, &r.Asked, &outcome, &reason, &given, &r.Refunded, &r.Imported, &r.Revision},
		func() (err error) {
			receipt := r
			receipt.Boundary, receipt.Outcome, receipt.Reason = boundaries[n-1], grants.Outcome(outcome), grants.Reason(reason)
			receipt.Given, err = grants.ParseLines(given)
			facts.Receipts[receipt.Boundary] = &receipt
			return err
		})
}

// sortReceipts returns the plan's new and changed receipts, each in lock order.
func sortReceipts(plan *grants.Plan) (fresh, changed []*grants.Receipt) {
	fresh = make([]*grants.Receipt, 0, len(plan.Receipts))
	for _, r := range plan.SortedReceipts() {
		if r.Revision == 0 {
			fresh = append(fresh, r)
		} else {
			changed = append(changed, r)
		}
	}
	return fresh, changed
}

func sameReceipt(a, b *grants.Receipt) bool {
	return b != nil && a.UID == b.UID && a.Asked == b.Asked && a.Outcome == b.Outcome && a.Reason == b.Reason &&
		a.Refunded == b.Refunded && a.Revision == b.Revision && slices.Equal(a.Given, b.Given)
}

// unnest pads a shorter array with nulls, so the columns that most batches have
// nothing to say in are sent empty.
const insertReceipts = `
	insert into grantworker.receipts
		(source, business_id, uid, asked, given, outcome, reason, refunded_at, received_at, catalog_version)
	select source, id, uid, asked, coalesce(given, asked), coalesce(outcome, 'granted'), nullif(reason, ''),
		case when refunded then now() end, received, $10
	from (select unnest($1::integer[]) source, unnest($2::text[]) id, unnest($3::text[]) uid, unnest($4::text[]) asked,
		unnest($5::text[]) given, unnest($6::text[]) outcome, unnest($7::text[]) reason, unnest($8::boolean[]) refunded,
		unnest($9::timestamptz[]) received) r`

func (t *tx) receiptColumns(receipts []*grants.Receipt) []any {
	var unusual []*grants.Receipt
	if slices.ContainsFunc(receipts, func(r *grants.Receipt) bool { return !r.AsAsked() }) {
		unusual = receipts
	}
	return []any{
		column(receipts, func(r *grants.Receipt) int32 { return r.Source }),
		column(receipts, func(r *grants.Receipt) string { return r.BusinessID }),
		column(receipts, func(r *grants.Receipt) string { return r.UID }),
		column(receipts, func(r *grants.Receipt) string { return r.Asked }),
		column(unusual, func(r *grants.Receipt) string { return r.Given.String() }),
		column(unusual, func(r *grants.Receipt) string { return string(r.Outcome) }),
		column(unusual, func(r *grants.Receipt) string { return string(r.Reason) }),
		column(unusual, func(r *grants.Receipt) bool { return r.Refunded }),
		column(receipts, func(r *grants.Receipt) pgtype.Timestamptz { return nullTime(r.ReceivedAt) }),
		t.rules.CatalogVersion,
	}
}

// queueReceipts inserts new receipts. If one exists by now, the transaction
// fails; that is cheaper than claiming as long as it is rare.
func (t *tx) queueReceipts(receipts []*grants.Receipt) {
	if len(receipts) > 0 {
		t.queued.Queue(insertReceipts, t.receiptColumns(receipts)...)
	}
}

// claimReceipts inserts new receipts, and returns the boundaries for which
// another transaction was first.
func (t *tx) claimReceipts(ctx context.Context, receipts []*grants.Receipt) (map[grants.Boundary]bool, error) {
	if len(receipts) == 0 {
		return nil, nil
	}
	lost := map[grants.Boundary]bool{}
	var b grants.Boundary
	t.queueRows(`with won as (`+insertReceipts+` on conflict do nothing returning source, business_id)
		select * from (select unnest($1), unnest($2) except select * from won) lost
		where (select count(*) from won) < cardinality($1)`,
		t.receiptColumns(receipts), []any{&b.Source, &b.BusinessID},
		func() error { lost[b] = true; return nil })
	return lost, t.flush(ctx)
}

// queueReceiptChanges records refunds, and the orders that came after theirs.
func (t *tx) queueReceiptChanges(receipts []*grants.Receipt) {
	if len(receipts) == 0 {
		return
	}
	// The subquery finds and locks the rows one by one, in the order given. A row
	// that changed meanwhile has another revision, and drops out.
	t.queued.Queue(`
		with changed as (
			update grantworker.receipts r
			set uid = c.uid, asked = c.asked, outcome = c.outcome, reason = nullif(c.reason, ''),
				refunded_at = coalesce(refunded_at, now()), revision = r.revision + 1
			from unnest($1::integer[], $2::text[], $3::integer[], $4::text[], $5::text[], $6::text[], $7::text[])
					c (source, id, revision, uid, asked, outcome, reason),
				lateral (select ctid from grantworker.receipts
					where source = c.source and business_id = c.id and revision = c.revision for no key update) locked
			where r.ctid = locked.ctid returning 1)
		select grantworker.expect_rows(count(*), cardinality($1)) from changed`,
		column(receipts, func(r *grants.Receipt) int32 { return r.Source }),
		column(receipts, func(r *grants.Receipt) string { return r.BusinessID }),
		column(receipts, func(r *grants.Receipt) int32 { return int32(r.Revision) }),
		column(receipts, func(r *grants.Receipt) string { return r.UID }),
		column(receipts, func(r *grants.Receipt) string { return r.Asked }),
		column(receipts, func(r *grants.Receipt) string { return string(r.Outcome) }),
		column(receipts, func(r *grants.Receipt) string { return string(r.Reason) }))
}
