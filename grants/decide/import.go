package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/importing"
)

// ImportNeeds lists what importing arranged rows depends on.
func ImportNeeds(rules *catalog.Rules, facts *Facts, rows []importing.Row) Needs {
	w := wants{decider: decider{NewPlan(0), rules, facts}}
	for i := range rows {
		w.Entries = append(w.Entries, rows[i].Boundary)
		w.limits(rows[i].UID, rows[i].ItemID, rows[i].CreatedAt)
	}
	return w.done()
}

// Import adds arranged rows to the plan, and tells the report what it added and
// what is wrong. It returns the new rows that count against a cap or a stock. Those
// are left to [Plan.CountImported], since that has to see a whole file at once.
func (p *Plan) Import(rules *catalog.Rules, facts *Facts, rows []importing.Row, report *importing.Report) (limited []importing.Row) {
	d := decider{p, rules, facts}
	for same := range importing.Chunks(rows, 1) {
		// The earliest row comes first, which gives a new receipt its time.
		slices.SortStableFunc(same, func(a, b importing.Row) int { return a.CreatedAt.Compare(b.CreatedAt) })
		for i := range same {
			if row := &same[i]; d.importable(row, &report.Problems) {
				if out := d.importRow(row, report); out > 0 && (rules.Limited(row.ItemID) || slices.Contains(facts.Recounted, row.ItemID)) {
					limited = append(limited, *row)
					limited[len(limited)-1].Quantity = out
				}
			}
		}
	}
	return limited
}

const explainAndCorrect = "; see `grantworker explain`, then correct the row or leave it out"

func (d decider) importable(row *importing.Row, problems *importing.Findings) bool {
	switch item, entry := d.rules.Item(row.ItemID), d.facts.Entries[row.Boundary]; {
	case !d.rules.HasSource(row.Source), row.Source == grants.SourceExchange, row.Source == grants.SourceAdjustment:
		problems.Addf(importing.NotInCatalog, row.Number, "the catalog has no source with the number %d, which %s names; declare it", row.Source, row.Quoted())
	case item == nil:
		problems.Addf(importing.NotInCatalog, row.Number, "the catalog has no item %d; add it, with retired: true if it is no longer given", row.ItemID)
	case item.Kind == catalog.Bundle:
		problems.Addf(importing.NotInCatalog, row.Number, "item %d is a bundle, which has no row of its own; list its contents instead", row.ItemID)
	case item.Kind == catalog.Pass:
		problems.Addf(importing.NotInCatalog, row.Number, "item %d is a pass, and a row does not say how much of it is left; "+
			"leave the row out, and send the time that is left as a campaign", row.ItemID)
	case item.Kind == catalog.Badge && row.Spent > 0:
		problems.Addf(importing.SpentBadge, row.Number, "item %d is a badge, which cannot be spent; set status to 0, or leave the row out", row.ItemID)
	case d.facts.Erased.User(row.UID) != row.UID:
		problems.Addf(importing.SettledAlready, row.Number, "user %s was erased while this ran; run it again", grants.Quote(row.UID))
	case entry == nil && d.facts.Erased.ContestedIn(d.rules.SourceName(row.Source), row.BusinessID):
		problems.Addf(importing.TwoUsers, row.Number, "%s belongs to user %s, but was settled here for a user who was erased"+explainAndCorrect,
			row.Quoted(), grants.Quote(row.UID))
	case entry != nil && !sameUser(row.UID, entry.UID):
		problems.Addf(importing.TwoUsers, row.Number, "%s belongs to user %s, but was settled here for user %s"+explainAndCorrect,
			row.Quoted(), grants.Quote(row.UID), grants.Quote(entry.UID))
	case entry != nil && entry.Reason != "" && entry.Reason != grants.Refunded:
		problems.Addf(importing.SettledAlready, row.Number, "%s was refused here (%s), which is final"+explainAndCorrect, row.Quoted(), entry.Reason)
	default:
		return true
	}
	return false
}

// importRow returns how many units the row newly puts out, which for a refunded
// order is only those that were spent.
func (d decider) importRow(row *importing.Row, report *importing.Report) (out int64) {
	entry := d.entry(row.Boundary)
	if entry == nil {
		entry = &Entry{Boundary: row.Boundary, Imported: true, CatalogVersion: d.rules.CatalogVersion}
		report.NewReceipts++
	}
	if stored := entry.row(row.ItemID); stored != nil {
		d.importAgain(row, entry, stored, report)
		return 0
	}
	// An order that a worker settled keeps what it asked for, so that a reused id is still noticed.
	entry.Imported, entry.UID, entry.Reason = entry.Imported || entry.AwaitsOrder(), row.UID, ""
	isNew := entry.LineCount == 0
	added := d.give(d.write(entry), grants.Line{ItemID: row.ItemID, Quantity: row.Quantity}, row.CreatedAt, row.CreatedAt, time.Time{})
	if campaign, isCampaign := entry.campaign(); isNew && isCampaign && d.rules.ClosedCampaigns[campaign] {
		d.amend(entry, Amendment{Act: Revocation})
	}
	if report.NewRows++; row.Spent > 0 {
		d.draw(entry, added, row.Spent, ForImport)
	}
	if entry.Refunded() {
		if added.Refunded, added.Revoked = added.Quantity, added.Remaining; added.Revoked > 0 {
			d.draw(entry, added, added.Remaining, ForRefund)
			report.Revoked++
		}
	}
	return added.Quantity - added.Revoked
}

// importAgain takes what the file says was spent since the last import. The file's
// total is compared with earlier imports alone, so it adds to what the API spent.
func (d decider) importAgain(row *importing.Row, entry *Entry, stored *Line, report *importing.Report) {
	if stored.Quantity != row.Quantity {
		report.Problems.Addf(importing.SettledAlready, row.Number, "%s has the quantity %d, but was granted here with %d"+explainAndCorrect,
			row.Quoted(), row.Quantity, stored.Quantity)
		return
	}
	due := row.Spent
	for _, l := range entry.Lines {
		if l.Purpose == ForImport && l.ItemID == row.ItemID {
			due -= l.Quantity
		}
	}
	if due > stored.Remaining {
		report.Warnings.Addf(importing.Overspent, row.Number,
			"%d of %s were spent in the old system and also spent or revoked here; nothing is left to take", due-stored.Remaining, row.Quoted())
	}
	if units := min(due, stored.Remaining); units > 0 {
		d.draw(d.write(entry), stored, units, ForImport)
		report.SpentRows++
	}
}

// CountImported charges rows to caps and stock, the oldest first, so that the
// latecomers are the ones blamed.
func (p *Plan) CountImported(rules *catalog.Rules, facts *Facts, rows []importing.Row, problems *importing.Findings) {
	slices.SortFunc(rows, func(a, b importing.Row) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), a.Number-b.Number) })
	d := decider{p, rules, facts}
	for _, row := range rows {
		item, user := rules.Item(row.ItemID), row.UID
		reason := d.exceeded(user, item, row.Quantity, row.CreatedAt)
		switch d.count(user, item.ID, row.Quantity, row.CreatedAt); {
		case reason == grants.SoldOut:
			problems.Addf(importing.OverStock, row.Number, "%d of item %d would be out; raise its stock from %d", *item.Stock-d.left(item.ID), item.ID, *item.Stock)
		case reason != "" && item.Kind == catalog.Badge:
			problems.Addf(importing.BadgeTwice, row.Number, "user %s would hold badge %d more than once; leave this row out, or make the item a consumable", grants.Quote(user), item.ID)
		case reason != "":
			problems.Addf(importing.OverCap, row.Number, "user %s would have %d of item %d; raise its max_per_user from %d", grants.Quote(user), d.held(user, item, row.CreatedAt), item.ID, item.Cap())
		}
	}
}

// OpenRewards lists the first-N rewards that newcomers would still get once the
// plan has taken its stock. The facts must have every item's stock.
func (p *Plan) OpenRewards(rules *catalog.Rules, facts *Facts) (open []importing.OpenReward) {
	for _, line := range rules.Expand(rules.Offered(&grants.Event{Type: grants.TypeRegistration})) {
		item := rules.Item(line.ItemID)
		if left := (decider{p, rules, facts}).left(item.ID); item.Stock != nil && !item.Retired && left >= line.Quantity {
			open = append(open, importing.OpenReward{ItemID: item.ID, Name: item.Name, Stock: *item.Stock, Left: left})
		}
	}
	return open
}
