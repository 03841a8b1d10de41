package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// refund takes back what a refund or a revocation adds to what stands refunded. If the order
// has not come yet, a whole refund writes its receipt, so that the order is refused when it does.
func (d decider) refund(e *grants.Event, v *grants.Verdict, entry *Entry, match Match) {
	missingSource := d.missingSource(e, v.Boundary, entry)
	if entry == nil {
		entry = &Entry{Boundary: v.Boundary, ReceivedAt: e.ReceivedAt, CatalogVersion: d.rules.CatalogVersion}
	}
	claimants := slices.Concat(d.facts.Claimants.sample(v.Boundary, e.UID), d.plan.claimants.sample(v.Boundary, e.UID))
	if conflict := unclearOwner(e, entry.UID, claimants); conflict != "" {
		park(v, grants.Conflict, conflict)
		return
	}
	if len(e.Items) > 0 && entry.AwaitsOrder() {
		parkEarly(v, missingSource, "the refund names items, so it waits for "+subject(e))
		return
	}
	a := Amendment{Act: UpstreamRefund, RefundID: e.RefundID, Items: entry.part(d.rules, e.Items)}
	if e.ByOperator {
		a.Act = Revocation
	}
	if d.parkIfUnfit(e, v, entry, a.Items, match) {
		return
	}
	if entry.UID = cmp.Or(entry.UID, e.UID); entry.UID == "" && len(claimants) > 0 {
		entry.UID = claimants[0]
	}
	before, earlierLines := entry.Refunds(), len(entry.Lines)
	v.Items, v.Spent = d.takeBack(entry, entry.standing(d.rules, before), d.amend(entry, a))
	if e.ByOperator {
		v.FromOthers = sumOf(entry.Lines[earlierLines:], func(l *Line) bool { return l.Purpose == ForRefund && l.From != entry.Boundary })
	}
	if v.Outcome = grants.Revoked; entry.Partly {
		v.Outcome = grants.PartlyRevoked
	}
	if entry.Source == grants.SourceExchange {
		v.Repaid = d.repay(entry)
	}
	if entry.stamp(v); missingSource != "" {
		park(v, grants.Conflict, missingSource)
	} else if !e.ByOperator && slices.ContainsFunc(before, func(r *Refund) bool { return r.Act == UnnamedRefund && r.Stands() }) {
		// Before refunds had ids, this one was a duplicate, and its replay must be no news.
		*v = grants.Verdict{Outcome: grants.Duplicate, Boundary: v.Boundary, UID: v.UID}
	}
}

// parkEarly parks what has come before the event that it amends.
func parkEarly(v *grants.Verdict, missingSource, waitsFor string) {
	if park(v, grants.Early, waitsFor); missingSource != "" {
		park(v, grants.Conflict, missingSource)
	}
}

// parkIfUnfit parks a refund that does not fit its order, or the earlier refunds.
func (d decider) parkIfUnfit(e *grants.Event, v *grants.Verdict, entry *Entry, part grants.Lines, match Match) bool {
	ordered := entry.Ordered(d.rules)
	lacking := slices.DeleteFunc(slices.Clone(part), func(l grants.Line) bool { return ordered.Index(l) >= 0 })
	switch {
	case parkIfUnknownSKU(v, lacking):
	case len(lacking) > 0:
		park(v, grants.Conflict, fmt.Sprintf("the refund names %s, but %s was for %s", lacking.Words(), subject(e), ordered.Words()))
	case part != nil && e.RefundID == "":
		park(v, grants.Malformed, fmt.Sprintf("refund_id is missing; a refund needs one unless it covers all of %s, which was for %s", subject(e), ordered.Words()))
	case match == OtherItems:
		park(v, grants.Conflict, fmt.Sprintf("refund %s of %s covered %s, but this event covers %s",
			grants.Quote(e.RefundID), subject(e), PartWords(entry.Refunds().Find(e.RefundID).Items), PartWords(part)))
	case match == Overruled:
		wayOut := "give it a refund_id if it is new, or else discard it"
		if entry.Refunds().unnamed() != nil {
			wayOut = "discard it, and if it is new use `grantworker revoke`" // An id would not tell it from a refund that kept none.
		}
		park(v, grants.Conflict, fmt.Sprintf("an operator reinstated %s after its refund, and this refund may be a copy of that one; %s", subject(e), wayOut))
	case len(entry.Refunds()) >= maxRefunds && !e.ByOperator:
		park(v, grants.Conflict, fmt.Sprintf("%s has had %d refunds, which is the most for one order; use `grantworker take` or `revoke`", subject(e), maxRefunds))
	default:
		return false
	}
	return true
}

func subject(e *grants.Event) string { return e.SourceName() + " " + grants.Quote(e.BusinessID()) }

// PartWords describes what a refund covers.
func PartWords(part grants.Lines) string {
	if part == nil {
		return "the whole order"
	}
	return part.Words()
}

// takeBack raises an order's rows to a standing. It returns what it got of each, and what it
// did not. It asks only for what the standing adds, since an earlier shortfall is no debt.
func (d decider) takeBack(entry *Entry, before, s standing) (taken grants.Lines, short []int64) {
	complete := true
	for _, row := range entry.Rows() {
		due := d.refundedUnits(entry, s, row) - row.Refunded
		if due <= 0 {
			continue
		}
		d.touch(row).Refunded += due
		d.closeIfEnded(entry, row)
		own := min(due, row.Remaining)
		if removed := d.revoke(entry, row, row, own); row.Lasts > 0 && removed < time.Duration(due)*row.Lasts {
			complete = false
		}
		missing := min(due-own, row.Shortfall())
		if missing > 0 && entry.reachesBalance() {
			d.drawAcross(entry, row.holding(), missing, func(other *Line, units int64) {
				d.revoke(entry, row, other, units)
				missing -= units
			})
		}
		taken, short = append(taken, grants.Line{ItemID: row.ItemID, Quantity: due - missing}), append(short, missing)
		complete = complete && missing == 0
	}
	// A bundle is free to be had again only if all of it came back.
	for i, bundle := range entry.Bundles {
		if ordered := entry.orderedLine(d.rules, bundle.ItemID); complete {
			d.countBundle(entry, i, -min(bundle.Quantity, s.of(ordered)-before.of(ordered)))
		}
	}
	return taken, short
}

// countBundle changes how many of an order's bundles count against their limits.
func (d decider) countBundle(entry *Entry, i int, change int64) {
	if bundle := &entry.Bundles[i]; d.rules.IsBundle(bundle.ItemID) {
		bundle.Quantity += change
		d.count(entry.UID, bundle.ItemID, change, entry.CountsAt)
	}
}

// reachesBalance is false for a gift, since a player does not pay for our mistake.
func (e *Entry) reachesBalance() bool { return e.Source != grants.SourceCampaign }

// revoke takes units from a row in the name of an order's own row, or with negative units
// puts them back. It returns the time that this took off a pass.
func (d decider) revoke(entry *Entry, own, from *Line, units int64) time.Duration {
	if units == 0 {
		return 0
	}
	d.touch(own).Revoked += units
	d.count(own.UID, own.ItemID, -units, own.CountsAt)
	return d.draw(entry, from, units, ForRefund).PassTime
}
