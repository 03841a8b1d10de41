package decide

import (
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// parkIfNoRoom parks a reversal whose units a pause or a limit no longer allows.
func (d decider) parkIfNoRoom(v *grants.Verdict, entry *Entry, after standing) bool {
	var (
		coming grants.Lines
		first  refusal
	)
	for _, row := range entry.Rows() {
		refunded := d.refundedUnits(entry, after, row)
		if own, others := d.excess(entry, row, refunded); own+others > 0 {
			coming = append(coming, grants.Line{ItemID: row.ItemID, Quantity: own + others})
			if first.reason == "" {
				first = d.refuseReturn(entry, row, refunded, own+others)
			}
		}
	}
	if len(coming) > 0 {
		paused := slices.DeleteFunc(slices.Clone(entry.Bundles), func(l grants.Line) bool { return !d.rules.PausedItems[l.ItemID] })
		if d.parkIfSourcePaused(v, d.rules.Source(d.rules.SourceName(entry.Source))) || d.parkIfPaused(v, append(paused, coming...)) {
			return true
		}
	}
	for _, bundle := range entry.Bundles {
		if units := d.bundlesComing(entry, bundle, after); units > 0 && first.reason == "" {
			first = d.refuseMore(entry.UID, d.rules.Item(bundle.ItemID), entry.CountsAt, units, units)
		}
	}
	if first.reason != "" {
		park(v, grants.Blocked, first.detail)
	}
	return first.reason != ""
}

// refuseReturn names the limit that has no room for the units which a row's refunds would give back, if one has none.
func (d decider) refuseReturn(entry *Entry, row *Line, refunded, units int64) refusal {
	item := d.rules.Item(row.ItemID)
	switch {
	case item == nil:
		return refusal{}
	case row.Lasts > 0 && entry.timeToRestore(row, units) > d.passTimeLeft(row.holding()):
		return refusal{reason: grants.LimitReached, detail: tooLongWords(item)}
	}
	r := d.refuseMore(row.UID, item, row.CountsAt, units, units)
	if r.reason == "" || row.Lasts > 0 {
		return r
	}
	// Units that cover another order's shortfall are taken back again at once, and need no room.
	// Only putting them back shows how many those are, so that is tried on copies.
	trial := decider{NewPlan(0), d.rules, &Facts{Now: d.facts.Now, Entries: map[grants.Boundary]*Entry{}}}
	d.copyWithLenders(trial.facts.Entries, entry, item.ID)
	copied := trial.entry(entry.Boundary)
	trial.putBackRow(copied, copied.row(item.ID), refunded)
	return d.refuseMore(row.UID, item, row.CountsAt, trial.plan.Held[d.share(row.UID, item, row.CountsAt)], trial.plan.Taken[item.ID])
}

// refuseMore names the cap that has no room for so many more held units, or else the stock that has too few to be taken.
func (d decider) refuseMore(uid string, item *catalog.Item, at time.Time, held, taken int64) refusal {
	c := &claim{uid: uid, countsAt: at}
	switch {
	case held > 0 && d.exceeded(uid, item, held, at) == grants.LimitReached:
		return d.explain(c, refusal{reason: grants.LimitReached, itemID: item.ID, units: held})
	case taken > 0 && item.Stock != nil && taken > d.left(item.ID):
		return d.explain(c, refusal{reason: grants.SoldOut, itemID: item.ID, units: taken})
	}
	return refusal{}
}

// copyWithLenders copies an entry, and those that its refunds' units of an item can go back to. The entry may be nil.
func (d decider) copyWithLenders(copies map[grants.Boundary]*Entry, entry *Entry, itemID int64) {
	if entry == nil || copies[entry.Boundary] != nil {
		return
	}
	copied := new(*entry)
	copies[entry.Boundary], copied.Lines = copied, make([]*Line, len(entry.Lines))
	for i, l := range entry.Lines {
		copied.Lines[i] = new(*l)
	}
	for _, draw := range entry.netDraws(itemID, ForRefund) {
		d.copyWithLenders(copies, d.entry(draw.From), itemID)
	}
}
