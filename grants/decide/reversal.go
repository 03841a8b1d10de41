package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// reverse undoes one refund or, for an operator, all of them. An order that was refused
// for its refund is then decided again, and for an operator any refused order is.
func (d decider) reverse(e *grants.Event, v *grants.Verdict, entry *Entry) {
	// A refund that lacks its source has a receipt here. Undoing that would lose the reversal once the refund is corrected.
	missingSource := d.missingSource(e, v.Boundary, entry)
	if entry == nil || missingSource != "" || !e.ByOperator && entry.Refunds().reachedBy(e.RefundID) == nil {
		parkEarly(v, missingSource, "the reversal waits for its refund of "+subject(e))
		return
	}
	a, after := Amendment{Act: Reinstatement, RefundID: e.RefundID}, standing{}
	if !e.ByOperator {
		refunds := entry.Refunds()
		undone := refunds.reachedBy(e.RefundID)
		a.Act, after = Reversal, entry.standing(d.rules, slices.DeleteFunc(slices.Clone(refunds), func(r *Refund) bool { return r == undone }))
	}
	switch campaign, isCampaign := entry.campaign(); {
	case entry.Source == grants.SourceExchange, entry.Source == grants.SourceAdjustment:
		park(v, grants.Blocked, fmt.Sprintf("what was done to %s is final; use `grantworker give`", subject(e)))
	case e.KeepsRefunds && !entry.RefundedAt.IsZero():
		park(v, grants.Refunded, "a refund or a revocation of "+subject(e)+" stands")
	case isCampaign && d.rules.ClosedCampaigns[campaign]:
		park(v, grants.Blocked, fmt.Sprintf("the campaign %s is revoked; use `grantworker give`, or a new campaign", campaign))
	case entry.Reason == grants.Refunded && !after.whole, entry.Reason != "" && e.ByOperator:
		d.decideAgain(e, v, entry, a)
	case !d.parkIfNoRoom(v, entry, after):
		v.Outcome, v.Items = grants.Reinstated, d.putBack(entry, d.amend(entry, a))
		entry.stamp(v)
	}
}

func (e *Entry) campaign() (name string, isCampaign bool) {
	name, _, _ = strings.Cut(e.BusinessID, ":")
	return name, e.Source == grants.SourceCampaign
}

// claim is that of a refused order. It still counts in the period in which it was made.
func (e *Entry) claim(rules *catalog.Rules) claim {
	return claim{uid: e.UID, named: e.Ordered(rules), countsAt: e.CountsAt, validUntil: e.ValidUntil}
}

// decideAgain decides a refused order under today's rules.
func (d decider) decideAgain(e *grants.Event, v *grants.Verdict, entry *Entry, a Amendment) {
	c := entry.claim(d.rules)
	if len(c.named) == 0 {
		park(v, grants.Blocked, subject(e)+" names no items; use `grantworker give`")
		return
	}
	switch source := d.rules.Source(e.SourceName()); {
	case grants.IsPseudonym(c.uid):
	case source.Retired:
		park(v, grants.UnknownType, undeclared(e))
		return
	case d.parkIfHeldUp(v, &c, entry.CountsAt, source):
		return
	}
	// A person can make room under a limit, so that is no reason to refuse the order for good.
	if d.fit(&c); c.refusal.reason == grants.LimitReached || c.refusal.reason == grants.SoldOut || c.refusal.reason != "" && e.ByOperator {
		park(v, grants.Blocked, c.refusal.detail)
		return
	}
	s := d.amend(entry, a)
	entry.Asked = grants.Sum(d.rules.Resolve(entry.Asked))
	d.charge(&c)
	d.settle(entry, v, &c)
	if taken, _ := d.takeBack(entry, standing{}, s); len(taken) > 0 {
		v.Items = v.Items.Less(taken)
	}
}

// bundlesComing is how many more of a bundle count against its limits under a standing.
func (d decider) bundlesComing(entry *Entry, bundle grants.Line, s standing) int64 {
	if !d.rules.IsBundle(bundle.ItemID) {
		return 0
	}
	ordered := entry.orderedLine(d.rules, bundle.ItemID)
	return max(ordered.Quantity-s.of(ordered)-bundle.Quantity, 0)
}

// putBack lowers an order's rows to a standing, and returns the units that the user has again.
func (d decider) putBack(entry *Entry, s standing) (returned grants.Lines) {
	for _, row := range entry.Rows() {
		if refunded := d.refundedUnits(entry, s, row); refunded < row.Refunded {
			returned = append(returned, grants.Line{ItemID: row.ItemID, Quantity: d.putBackRow(entry, row, refunded)})
		}
	}
	for i, bundle := range entry.Bundles {
		d.countBundle(entry, i, d.bundlesComing(entry, bundle, s))
	}
	return returned
}

func (d decider) putBackRow(entry *Entry, row *Line, refunded int64) (gained int64) {
	d.touch(row).Refunded = refunded
	own, _ := d.excess(entry, row, refunded)
	d.revoke(entry, row, row, -own)
	return own + d.returnOthers(entry, row, refunded)
}

// excess is what refunds have taken beyond so many refunded units: from the order's own row,
// and from others. Own units are the last to go back, and ended ones never do.
func (d decider) excess(entry *Entry, row *Line, refunded int64) (own, others int64) {
	var ownTaken, othersTaken int64
	for _, draw := range entry.netDraws(row.ItemID, ForRefund) {
		if draw.From == entry.Boundary {
			ownTaken += draw.Quantity
		} else {
			othersTaken += draw.Quantity
		}
	}
	if row.Lasts > 0 || !d.ended(row) {
		own = max(ownTaken-refunded, 0)
	}
	return own, min(othersTaken, max(row.Revoked-own+row.Expired-refunded, 0))
}

// netDraws adds up an entry's draws on each row of an item, and leaves out those that
// were all put back. The row that was first drawn on comes first.
func (e *Entry) netDraws(itemID int64, purpose Purpose) (draws []Line) {
	places := map[grants.Boundary]int{}
	for _, l := range e.Lines {
		if l.ItemID != itemID || l.Purpose != purpose {
			continue
		}
		if _, seen := places[l.From]; !seen {
			places[l.From], draws = len(draws), append(draws, Line{From: l.From})
		}
		sum := &draws[places[l.From]]
		sum.Quantity, sum.PassTime = sum.Quantity+l.Quantity, sum.PassTime+l.PassTime
	}
	return slices.DeleteFunc(draws, func(l Line) bool { return l.Quantity <= 0 })
}

// returnOthers puts back the other rows' units that an order no longer needs to cover so
// many refunded units. It returns how many of them the user gains.
func (d decider) returnOthers(entry *Entry, row *Line, refunded int64) (gained int64) {
	_, due := d.excess(entry, row, refunded)
	for _, draw := range slices.Backward(entry.netDraws(row.ItemID, ForRefund)) {
		if other := d.entry(draw.From).row(row.ItemID); other != nil && other != row && due > 0 {
			units := min(due, draw.Quantity)
			d.revoke(entry, row, other, -units)
			gained += d.cover(entry, other, units)
			due -= units
		}
	}
	return gained
}

// cover has the units that an entry has put back in a row make good what stands refunded of the row's
// own order. Or else refunding two orders and reversing one would leave units that nothing paid for.
// It returns how many the user gains, in this row or in those that the units are passed on to.
func (d decider) cover(returning *Entry, row *Line, units int64) (gained int64) {
	// Writing the receipt also fails a refund of this order that has not seen the units.
	if entry := d.write(d.entry(row.Boundary)); row.Refunded > 0 {
		due, refunded := row.Shortfall(), row.Refunded
		if entry.Source == grants.SourceExchange {
			// No price went back for a buy's shortfall, so those units are still paid for.
			due, refunded = 0, refunded-due
		}
		for _, draw := range entry.netDraws(row.ItemID, ForRefund) {
			if draw.From != entry.Boundary {
				due += draw.Quantity
			}
		}
		due = min(due, row.Remaining)
		d.revoke(entry, row, row, due)
		units, gained = units-due, d.returnOthers(entry, row, refunded)
	}
	if !d.ended(row) {
		return gained + units
	}
	if row.Remaining > 0 {
		// The rest end now, not at the row's end, so that a past day's figures stay as they were.
		d.draw(returning, row, row.Remaining, ForExpiry)
	}
	return gained
}
