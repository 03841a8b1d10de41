package decide

import (
	"fmt"
	"slices"

	"github.com/grantworker/grantworker/grants"
)

// take removes as many of the named units as the user has, whichever orders gave them.
// They count as taken back from those orders, so a later refund does not ask for them again.
func (d decider) take(e *grants.Event, v *grants.Verdict) {
	wanted := d.rules.Expand(e.Items)
	has := func(l grants.Line) bool { return len(d.drawOrder(Holding{e.UID, l.ItemID}, 1)) > 0 }
	if !slices.ContainsFunc(wanted, has) {
		park(v, grants.Blocked, fmt.Sprintf("user %s has none of item %d", grants.Quote(e.UID), e.Items[0].ItemID))
		return
	}
	entry := d.receive(e, v, nil)
	entry.CatalogVersion, entry.RefundedAt = d.rules.CatalogVersion, d.facts.Now
	entry.receiptLine(d.facts.Now)
	for _, line := range wanted {
		taken := grants.Line{ItemID: line.ItemID}
		d.drawAcross(entry, Holding{e.UID, line.ItemID}, line.Quantity, func(row *Line, units int64) {
			d.draw(entry, row, units, ForTake)
			d.count(e.UID, row.ItemID, -units, row.CountsAt)
			row.Revoked, taken.Quantity = row.Revoked+units, taken.Quantity+units
		})
		v.Items, v.Spent = append(v.Items, taken), append(v.Spent, line.Quantity-taken.Quantity)
	}
	v.Outcome = grants.Revoked
	entry.stamp(v)
}
