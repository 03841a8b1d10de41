package decide

import (
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// addLimits asks for the counts behind an item's cap and stock. The item may be nil.
func (n *Needs) addLimits(uid string, item *catalog.Item) {
	if item != nil && item.Cap() > 0 {
		n.Holdings = append(n.Holdings, Holding{uid, item.ID})
	}
	if item != nil && item.Stock != nil && !slices.Contains(n.Stock, item.ID) {
		n.Stock = append(n.Stock, item.ID)
	}
}

// held is what counts against a user's cap so far.
func (d decider) held(uid string, itemID int64) int64 {
	return d.facts.Held[Holding{uid, itemID}] + d.plan.Held[Holding{uid, itemID}]
}

// left is what remains of an item's stock so far.
func (d decider) left(itemID int64) int64 { return d.facts.Left[itemID] - d.plan.Taken[itemID] }

// exceeded names the limit that keeps the user from getting the lines, if any
// does. A cap comes before a stock.
func (d decider) exceeded(uid string, lines ...grants.Line) (reason grants.Reason) {
	for _, line := range lines {
		item := d.rules.Item(line.ItemID)
		if item.Cap() > 0 && d.held(uid, item.ID)+line.Quantity > item.Cap() {
			return grants.LimitReached
		}
		if item.Stock != nil && line.Quantity > d.left(item.ID) {
			reason = grants.SoldOut
		}
	}
	return reason
}

// count charges units to the item's stock and the user's cap, if it has them.
// Units that are taken back are negative.
func (d decider) count(uid string, itemID, units int64) {
	item := d.rules.Item(itemID)
	if item == nil || units == 0 {
		return
	}
	if item.Cap() > 0 {
		d.plan.Held[Holding{uid, itemID}] += units
	}
	if item.Stock != nil {
		d.plan.Taken[itemID] += units
	}
}
