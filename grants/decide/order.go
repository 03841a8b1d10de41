package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// maxUnits is the most of one item that an order may give, which is the largest
// quantity of the largest bundle. It keeps balances within 64 bits.
const maxUnits = grants.MaxQuantity * grants.MaxQuantity

// A claim is what an order, a reward or a buy would give a user.
type claim struct {
	uid string
	// named are the lines with their SKUs resolved, and their bundles not yet expanded.
	named grants.Lines
	// countsAt is the time that chooses the period of a limit.
	countsAt time.Time
	// validUntil is the end that the event gives its consumables, if any.
	validUntil time.Time

	// [decider.fit] fills in either what is given and left out, or the refusal.
	given   grants.Lines
	leftOut []refusal
	refusal refusal
}

// claimOf returns the claim of an event to some lines.
func (d decider) claimOf(e *grants.Event, named grants.Lines) claim {
	return claim{uid: e.UID, named: named.ByItem(), countsAt: d.countsAt(e), validUntil: e.End(d.rules.Ignored)}
}

// countsAt does not depend on when the event is settled, unless it has no time of its own.
func (d decider) countsAt(e *grants.Event) time.Time {
	return cmp.Or(e.DeliverAt, e.ReceivedAt, d.facts.Now)
}

// order decides an event that names its items. The entry is nil, unless a refund
// and its reversal came first.
func (d decider) order(e *grants.Event, v *grants.Verdict, entry *Entry, source *catalog.Source) {
	c := d.claimOf(e, d.rules.Resolve(e.Items))
	if d.parkIfHeldUp(v, &c, e.DeliverAt, source) {
		return
	}
	if d.fit(&c); c.refusal.reason != "" && e.ByOperator {
		park(v, grants.Blocked, c.refusal.detail) // A refusal would use the operator's id up.
		return
	}
	d.charge(&c)
	d.settle(d.receive(e, v, entry), v, &c)
}

// parkIfHeldUp parks a claim that cannot be decided yet.
func (d decider) parkIfHeldUp(v *grants.Verdict, c *claim, deliverAt time.Time, source *catalog.Source) bool {
	if deliverAt.After(d.facts.Now) {
		park(v, grants.Scheduled, "the event is to be delivered at "+timeWords(deliverAt))
		v.DueAt = deliverAt
		return true
	}
	if d.parkIfSourcePaused(v, source) || d.parkIfPaused(v, c.named) || parkIfUnknownSKU(v, c.named) {
		return true
	}
	for _, line := range c.named {
		switch {
		case d.rules.Item(line.ItemID) == nil:
			park(v, grants.UnknownItem, fmt.Sprintf("the catalog has no item %d", line.ItemID))
			return true
		case source.Number >= grants.FirstDeclaredSource && !slices.Contains(source.AllowedItems, line.ItemID):
			park(v, grants.UnknownItem, fmt.Sprintf("item %d is not among the allowed_items of %s", line.ItemID, source.Name))
			return true
		}
	}
	for _, line := range d.rules.Expand(c.named) {
		if line.Quantity > maxUnits {
			park(v, grants.Malformed, fmt.Sprintf("the order adds up to more than 1,000,000,000,000 of item %d; send it as several orders", line.ItemID))
			return true
		}
	}
	return false
}

func (d decider) parkIfSourcePaused(v *grants.Verdict, source *catalog.Source) bool {
	paused := d.rules.PausedSources[source.Number]
	if paused {
		park(v, grants.Paused, fmt.Sprintf("the source %s is paused", source.Name))
	}
	return paused
}

func (d decider) parkIfPaused(v *grants.Verdict, named grants.Lines) bool {
	id := d.pausedItem(named)
	if id != 0 {
		park(v, grants.Paused, fmt.Sprintf("item %d is paused", id))
	}
	return id != 0
}

// pausedItem returns a paused item among the lines and their contents, or 0.
func (d decider) pausedItem(named grants.Lines) int64 {
	if len(d.rules.PausedItems) == 0 {
		return 0
	}
	for _, line := range slices.Concat(named, d.rules.Expand(named)) {
		if d.rules.PausedItems[line.ItemID] {
			return line.ItemID
		}
	}
	return 0
}

// reward gives a registration's or a like's items one by one, each if it can
// be, unless a pause parks the event.
func (d decider) reward(e *grants.Event, v *grants.Verdict) {
	items, all := d.rules.Offered(e), d.claimOf(e, nil)
	if d.parkIfPaused(v, items) {
		return
	}
	for i := range items {
		c := d.claimOf(e, items[i:i+1])
		if d.fit(&c); c.refusal.reason == "" {
			d.charge(&c)
			all.named, all.given, all.leftOut = append(all.named, c.named...), append(all.given, c.given...), append(all.leftOut, c.leftOut...)
		}
		all.refusal = cmp.Or(all.refusal, c.refusal)
	}
	all.named, all.given = grants.Sum(all.named), grants.Sum(all.given)
	d.settle(d.receive(e, v, nil), v, &all)
}

func (d decider) register(e *grants.Event, v *grants.Verdict) {
	if d.reward(e, v); v.Outcome == grants.Parked || e.Name == "" {
		return
	}
	if name, err := NewUserName(e.UID, e.Name); err == nil {
		d.plan.WantedNames = append(d.plan.WantedNames, name)
	}
}

// receive writes an event to its entry, which is nil unless a refund came first.
func (d decider) receive(e *grants.Event, v *grants.Verdict, entry *Entry) *Entry {
	if entry == nil {
		entry = &Entry{Boundary: v.Boundary, ReceivedAt: e.ReceivedAt}
	}
	entry.UID, entry.Asked = e.UID, grants.Sum(d.rules.Resolve(e.Items))
	entry.CountsAt, entry.ValidUntil = d.countsAt(e), e.End(d.rules.Ignored)
	return d.write(entry)
}

// settle writes what became of a claim that has been charged: granted if anything
// is given, and otherwise refused.
func (d decider) settle(entry *Entry, v *grants.Verdict, c *claim) {
	entry.CatalogVersion = d.rules.CatalogVersion
	defer entry.stamp(v)
	if len(c.given) == 0 {
		entry.Reason, entry.Detail = cmp.Or(c.refusal.reason, grants.Retired), c.refusal.detail
		entry.receiptLine(d.facts.Now).ItemID = c.refusal.itemID
		v.Outcome, v.Reason, v.Detail, v.ItemID, v.Items = grants.Refused, entry.Reason, entry.Detail, c.refusal.itemID, entry.Asked.ByItem()
		return
	}
	if entry.LineCount > 0 {
		entry.Lines[0].ItemID = 0
	}
	var sentences []string
	for _, r := range c.leftOut {
		v.LeftOut, sentences = append(v.LeftOut, grants.LeftOut{ItemID: r.itemID, Quantity: r.units, Reason: r.reason}), append(sentences, r.detail)
	}
	entry.Reason, entry.Detail = "", strings.Join(sentences, "; ")
	v.Outcome, v.Detail, v.Items = grants.Granted, entry.Detail, c.given
	for _, line := range c.named {
		if d.rules.IsBundle(line.ItemID) {
			entry.Bundles = append(entry.Bundles, line)
		}
	}
	for _, line := range c.given {
		d.give(entry, line, d.facts.Now, c.countsAt, c.validUntil)
	}
}

func timeWords(t time.Time) string { return t.UTC().Format(time.RFC3339) }
