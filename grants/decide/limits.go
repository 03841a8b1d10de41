package decide

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// Share is what counts against one user's cap of one item, in one period.
type Share struct {
	Holding
	// Period is empty for a cap that holds for ever. See [catalog.Rules.Period].
	Period string
}

// Change is what a plan does to an item that `catalog apply` is counting.
type Change struct {
	Holding
	CountsAt    time.Time
	Held, Spent int64
}

// A refusal names the item and the limit that keep units from being given.
type refusal struct {
	reason        grants.Reason
	itemID, units int64
	// given is what the claim gets of an optional entry before the units that are left out.
	given  int64
	detail string
}

// refusalOrder is the order in which limits are named, where several apply.
var refusalOrder = []grants.Reason{grants.Retired, grants.Expired, grants.LimitReached, grants.SoldOut}

func (d decider) share(uid string, item *catalog.Item, at time.Time) Share {
	return Share{Holding{uid, item.ID}, d.rules.Period(item, at)}
}

// held is what counts against a user's cap so far.
func (d decider) held(uid string, item *catalog.Item, at time.Time) int64 {
	share := d.share(uid, item, at)
	return d.facts.Held[share] + d.plan.Held[share]
}

// left is what remains of an item's stock so far.
func (d decider) left(itemID int64) int64 { return d.facts.Left[itemID] - d.plan.Taken[itemID] }

// exceeded names the cap or else the stock that keeps the user from getting more units.
func (d decider) exceeded(uid string, item *catalog.Item, units int64, at time.Time) grants.Reason {
	switch {
	case item.Cap() > 0 && d.held(uid, item, at)+units > item.Cap():
		return grants.LimitReached
	case item.Stock != nil && units > d.left(item.ID):
		return grants.SoldOut
	}
	return ""
}

// denied names what keeps a claim from units of an item, if anything does.
func (d decider) denied(c *claim, item *catalog.Item, units int64) grants.Reason {
	switch {
	case item.Retired:
		return grants.Retired
	case item.Kind == catalog.Consumable && d.passed(earlier(item.ValidUntil, c.validUntil)):
		return grants.Expired
	case item.Kind == catalog.Pass && units > d.passRoom(c.uid, item):
		return grants.LimitReached
	}
	return d.exceeded(c.uid, item, units, c.countsAt)
}

// fit finds what a claim may be given: all of its required items or nothing, and
// of each optional entry as many as there is room for. It changes no count.
func (d decider) fit(c *claim) {
	if grants.IsPseudonym(c.uid) {
		c.refusal = erasedRefusal
		return
	}
	required, optional := d.rules.Parts(c.named)
	var worst refusal
	for _, lines := range [...]grants.Lines{c.named, required} {
		for _, line := range lines {
			reason := d.denied(c, d.rules.Item(line.ItemID), line.Quantity)
			if reason != "" && (worst.reason == "" || slices.Index(refusalOrder, reason) < slices.Index(refusalOrder, worst.reason)) {
				worst = refusal{reason: reason, itemID: line.ItemID, units: line.Quantity}
			}
		}
	}
	if worst.reason != "" {
		c.refusal = d.explain(c, worst)
		return
	}
	c.given = required
	for _, part := range optional {
		item, has := d.rules.Item(part.ItemID), c.given.Of(part.ItemID)
		denied := func(copies int) grants.Reason { return d.denied(c, item, has+int64(copies)*part.Quantity) }
		copies := int64(sort.Search(int(part.Copies), func(n int) bool { return denied(n+1) != "" }))
		if copies > 0 {
			c.given = grants.Sum(append(slices.Clip(c.given), grants.Line{ItemID: item.ID, Quantity: copies * part.Quantity}))
		}
		if copies < part.Copies {
			out := refusal{reason: denied(int(copies) + 1), itemID: item.ID, units: (part.Copies - copies) * part.Quantity, given: c.given.Of(item.ID)}
			c.leftOut = append(c.leftOut, d.explain(c, out))
		}
	}
	if len(c.given) == 0 && len(c.leftOut) > 0 {
		c.refusal = c.leftOut[0]
	}
}

// explain gives a refusal its sentence.
func (d decider) explain(c *claim, r refusal) refusal {
	switch item := d.rules.Item(r.itemID); {
	case r.reason == grants.Retired:
		r.detail = item.Name + " is retired"
	case r.reason == grants.Expired:
		r.detail = item.Name + " ended at " + timeWords(earlier(item.ValidUntil, c.validUntil))
	case r.reason == grants.SoldOut:
		r.detail = fmt.Sprintf("%s is limited to %d in all, of which %d remain", item.Name, *item.Stock, d.left(item.ID)-r.given)
	case d.exceeded(c.uid, item, r.given+r.units, c.countsAt) != grants.LimitReached:
		r.detail = tooLongWords(item)
	default:
		r.detail = d.capWords(c.uid, item, r, c.countsAt)
	}
	return r
}

func (d decider) capWords(uid string, item *catalog.Item, r refusal, at time.Time) string {
	held, how := d.held(uid, item, at)+r.given, "ever"
	if item.Per != "" {
		how = "each " + string(item.Per)
	}
	words := fmt.Sprintf("%s is limited to %d for each user, %s, and this user has had %d", item.Name, item.Cap(), how, held)
	if item.Per != "" {
		words += fmt.Sprintf(" in the %s that ends at %s", item.Per, d.rules.PeriodEnd(item, at).Format(time.RFC3339))
	}
	if held < item.Cap() {
		words += fmt.Sprintf(", so there is no room for %d more", r.units)
	}
	return words
}

// charge counts what a claim is given, and its bundles.
func (d decider) charge(c *claim) {
	for _, line := range c.given {
		d.count(c.uid, line.ItemID, line.Quantity, c.countsAt)
	}
	for _, line := range c.named {
		if len(c.given) > 0 && d.rules.IsBundle(line.ItemID) {
			d.count(c.uid, line.ItemID, line.Quantity, c.countsAt)
		}
	}
}

// count charges units to the item's stock and the user's cap, if it has them.
// Units that are taken back are negative.
func (d decider) count(uid string, itemID, units int64, at time.Time) {
	item := d.rules.Item(itemID)
	if item == nil || units == 0 {
		return
	}
	if item.Cap() > 0 {
		d.plan.Held[d.share(uid, item, at)] += units
	}
	if item.Stock != nil {
		d.plan.Taken[itemID] += units
	}
	d.note(Change{Holding: Holding{uid, itemID}, CountsAt: at, Held: units})
}

func (d decider) note(change Change) {
	if slices.Contains(d.facts.Recounted, change.ItemID) {
		d.plan.Changes = append(d.plan.Changes, change)
	}
}
