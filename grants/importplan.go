package grants

import (
	"cmp"
	"slices"
	"time"
)

// ImportFacts are [Facts], and the state of the rows that [Facts.SpentAgain] names.
type ImportFacts struct {
	*Facts
	// SpentBefore is the spending that earlier imports recorded, by key.
	SpentBefore map[string]int64
}

// ImportPlan is what importing some rows would write.
type ImportPlan struct {
	// Receipts are new, or have gained rows if their Revision is not 0.
	Receipts []ImportedReceipt
	Rows     []ImportedRow
	// Spends is new spending of rows that the backpack has already.
	Spends []ImportedSpend
	// Overspent is spending that found nothing left to take.
	Overspent []ImportedSpend
}

// ImportedReceipt is a receipt, with the time of its boundary's first row.
type ImportedReceipt struct {
	Receipt
	SettledAt time.Time
}

// ImportedRow is a new backpack row.
type ImportedRow struct {
	*ImportRow
	// Revoked is what was unspent, if the order's refund was here first.
	Revoked int64
}

// ImportedSpend is a part of what a row says was spent.
type ImportedSpend struct {
	*ImportRow
	Units int64
}

func (r *Receipt) quantityOf(itemID int64) int64 {
	for _, line := range r.Given {
		if line.ItemID == itemID {
			return line.Quantity
		}
	}
	return 0
}

// SpentAgain lists the keys of the rows that the backpack has already, and that
// report spending. It needs the receipts.
func (f *Facts) SpentAgain(rows []ImportRow) (keys []string) {
	for i := range rows {
		if r := f.Receipts[rows[i].Boundary]; r != nil && rows[i].Spent > 0 && r.quantityOf(rows[i].ItemID) > 0 {
			keys = append(keys, rows[i].Idempotent())
		}
	}
	return keys
}

// PlanImport decides arranged rows, leaving caps and stock to [Rules.CheckLimits].
func (r *Rules) PlanImport(rows []ImportRow, facts ImportFacts, problems *Findings) *ImportPlan {
	sources := map[int32]bool{}
	for _, source := range r.sources {
		sources[source.Number] = true
	}
	plan := &ImportPlan{}
	for i := range rows {
		row := &rows[i]
		stored := facts.Receipts[row.Boundary]
		switch item := r.Item(row.ItemID); {
		case !sources[row.Source]:
			problems.Addf(NotInCatalog, row.Number, "the catalog has no source with the number %d, which %s names; declare it", row.Source, Quote(row.Idempotent()))
		case item == nil:
			problems.Addf(NotInCatalog, row.Number, "the catalog has no item %d; add it, with retired: true if it is no longer given", row.ItemID)
		case item.Kind == Bundle:
			problems.Addf(NotInCatalog, row.Number, "item %d is a bundle, which has no row of its own; list its contents instead", row.ItemID)
		case item.Kind == Badge && row.Spent > 0:
			problems.Addf(SpentBadge, row.Number, "item %d is a badge, which cannot be spent; set status to 0, or leave the row out", row.ItemID)
		case stored == nil:
			plan.addRow(row, Receipt{Boundary: row.Boundary})
		default:
			plan.meetReceipt(row, stored, facts, problems)
		}
	}
	return plan
}

func (p *ImportPlan) meetReceipt(row *ImportRow, stored *Receipt, facts ImportFacts, problems *Findings) {
	const wayOut = "; see `grantworker explain`, then correct the row or leave it out"
	switch has := stored.quantityOf(row.ItemID); {
	case !sameUser(row.UID, stored.UID):
		problems.Addf(TwoUsers, row.Number, "%s belongs to user %s, but was settled here for user %s"+wayOut,
			Quote(row.Idempotent()), Quote(row.UID), Quote(stored.UID))
	case stored.Outcome == Refused && stored.Reason != Refunded:
		problems.Addf(SettledAlready, row.Number, "%s was refused here (%s), which is final"+wayOut, Quote(row.Idempotent()), stored.Reason)
	case has == 0:
		p.addRow(row, *stored)
	case has != row.Quantity:
		problems.Addf(SettledAlready, row.Number, "%s has the quantity %d, but was granted here with %d"+wayOut, Quote(row.Idempotent()), row.Quantity, has)
	case row.Spent > 0:
		// The file's total is compared with earlier imports alone, so that it
		// adds to what was spent through the API.
		key := row.Idempotent()
		due := row.Spent - facts.SpentBefore[key]
		taken := min(due, facts.Unspent[key])
		if taken > 0 {
			p.Spends = append(p.Spends, ImportedSpend{row, taken})
		}
		if taken < due {
			p.Overspent = append(p.Overspent, ImportedSpend{row, due - taken})
		}
	}
}

func (p *ImportPlan) addRow(row *ImportRow, r Receipt) {
	if n := len(p.Receipts); n == 0 || p.Receipts[n-1].Boundary != row.Boundary {
		r.UID, r.Outcome, r.Reason, r.Imported, r.Given = row.UID, Granted, "", true, slices.Clone(r.Given)
		p.Receipts = append(p.Receipts, ImportedReceipt{r, row.CreatedAt})
	}
	receipt, added := &p.Receipts[len(p.Receipts)-1], ImportedRow{ImportRow: row}
	receipt.Given = Sum(append(receipt.Given, Line{row.ItemID, row.Quantity}))
	if row.CreatedAt.Before(receipt.SettledAt) {
		receipt.SettledAt = row.CreatedAt
	}
	if receipt.Refunded {
		receipt.Outcome, added.Revoked = Revoked, row.Quantity-row.Spent
	}
	p.Rows = append(p.Rows, added)
}

// Limited returns the rows that count against a cap or a stock, and the holdings
// that they add to.
func (r *Rules) Limited(rows []ImportedRow) (limited []ImportedRow, holdings []Holding) {
	for _, row := range rows {
		item := r.Item(row.ItemID)
		if item.Cap() > 0 {
			holdings = append(holdings, Holding{row.UID, row.ItemID})
		}
		if item.Cap() > 0 || item.Stock != nil {
			limited = append(limited, row)
		}
	}
	return limited, holdings
}

// CheckLimits charges rows to caps and stock, the oldest first, so that the
// latecomers are blamed. Of the plan that it returns, only Held and Taken are set.
func (r *Rules) CheckLimits(rows []ImportedRow, facts *Facts, problems *Findings) *Plan {
	slices.SortFunc(rows, func(a, b ImportedRow) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), a.Number-b.Number) })
	d := decider{NewPlan(0), r, facts}
	for _, row := range rows {
		item, holding, n := r.Item(row.ItemID), Holding{row.UID, row.ItemID}, row.Quantity-row.Revoked
		if n == 0 {
			continue
		}
		d.count(row.UID, row.ItemID, n)
		switch held := facts.Held[holding] + d.plan.Held[holding]; {
		case item.Kind == Badge && held > 1:
			problems.Addf(BadgeTwice, row.Number, "user %s would hold badge %d more than once; leave this row out, or make the item a consumable", Quote(row.UID), item.ID)
		case item.Cap() > 0 && held > item.Cap():
			problems.Addf(OverCap, row.Number, "user %s would have %d of item %d; raise its max_per_user from %d", Quote(row.UID), held, item.ID, item.Cap())
		case item.Stock != nil && d.plan.Taken[item.ID] > facts.Left[item.ID]:
			problems.Addf(OverStock, row.Number, "%d of item %d would be out; raise its stock from %d",
				*item.Stock-facts.Left[item.ID]+d.plan.Taken[item.ID], item.ID, *item.Stock)
		}
	}
	return d.plan
}

// OpenReward is a registration reward with a stock that is not used up.
type OpenReward struct {
	ItemID int64  `json:"item_id"`
	Name   string `json:"name"`
	Stock  int64  `json:"stock"`
	Left   int64  `json:"left"`
}

// OpenRewards lists the first-N rewards that newcomers would still get once the
// plan has taken its stock.
func (r *Rules) OpenRewards(facts *Facts, plan *Plan) (open []OpenReward) {
	for _, line := range r.expand(r.offered(&Event{Type: TypeRegistration})) {
		item := r.Item(line.ItemID)
		if left := facts.Left[item.ID] - plan.Taken[item.ID]; item.Stock != nil && !item.Retired && left >= line.Quantity {
			open = append(open, OpenReward{item.ID, item.Name, *item.Stock, left})
		}
	}
	return open
}
