package grants

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// decider looks at the facts through the plan so far.
type decider struct {
	plan  *Plan
	rules *Rules
	facts *Facts
}

func (d decider) receipt(b Boundary) *Receipt {
	if r := d.plan.Receipts[b]; r != nil {
		return r
	}
	return d.facts.Receipts[b]
}

func (v *Verdict) park(reason Reason, detail string) {
	v.Outcome, v.Reason, v.Detail = Parked, reason, detail
}

// decide applies the rules in their order: malformed, existing receipt,
// scheduled, paused, unknown or retired item, cap, stock.
func (d decider) decide(e *Event, v *Verdict) {
	source := d.rules.Source(e.SourceName())
	receipt := d.receipt(v.Boundary)
	switch {
	case len(d.facts.Dismissed) > 0 && d.facts.Dismissed[e.Digest()]:
		v.Outcome = Duplicate
	case e.Flaw != "" && (source != nil || e.hopeless || e.Type == TypeRefund):
		v.park(Malformed, e.Flaw)
	case source == nil:
		v.park(UnknownType, undeclared(e))
	case repeats(e, receipt):
		v.Outcome = Duplicate
	case e.Type == TypeRefund:
		d.refund(e, v, receipt)
	case receipt != nil:
		d.meetReceipt(e, v, *receipt)
	case source.Retired:
		v.park(UnknownType, undeclared(e))
	case e.Type == TypeCampaign && d.rules.ClosedCampaigns[e.Campaign]:
		d.settle(e, v, nil, Cancelled)
	case e.DeliverAt.After(d.facts.Now):
		v.park(Scheduled, "the event is to be delivered at "+e.DeliverAt.UTC().Format(time.RFC3339))
	case d.rules.PausedSources[source.Number]:
		v.park(Paused, fmt.Sprintf("the source %s is paused", source.Name))
	case e.namesItems():
		d.order(e, v, source)
	case d.rules.reward(e.Type) == nil:
		v.park(UnknownType, fmt.Sprintf("the catalog has no reward for a %s; add rewards.%[1]s", e.Type))
	case e.Type == TypeLike:
		d.like(e, v)
	default:
		d.register(e, v)
	}
}

func undeclared(e *Event) string {
	return fmt.Sprintf("the catalog declares no source named %s", Quote(e.SourceName()))
}

// repeats reports whether the receipt already records this very event.
func repeats(e *Event, r *Receipt) bool {
	switch {
	case r == nil:
		return false
	case e.Type == TypeRefund:
		return r.Refunded && sameUser(e.UID, r.UID)
	}
	return !r.AwaitsOrder() && r.Matches(e)
}

// sameUser allows for a refund, or a refund's receipt, that names nobody.
func sameUser(a, b string) bool { return a == b || a == "" || b == "" }

// meetReceipt decides an event whose boundary something else has settled.
func (d decider) meetReceipt(e *Event, v *Verdict, r Receipt) {
	asked := Sum(e.Items)
	switch {
	case r.AwaitsOrder() && sameUser(e.UID, r.UID):
		r.UID, r.Asked, r.Outcome, r.Reason = e.UID, asked.String(), Refused, Refunded
		d.plan.put(r)
		v.Outcome, v.Reason, v.Items = Refused, Refunded, asked
	case r.UID != e.UID:
		v.park(Conflict, otherUser(e, r.UID))
	default:
		before, _ := ParseLines(r.Asked) // only for the wording
		v.park(Conflict, fmt.Sprintf("%s %s was settled as %s, but this event asks for %s",
			e.SourceName(), Quote(r.BusinessID), before.Words(), asked.Words()))
	}
}

func otherUser(e *Event, owner string) string {
	return fmt.Sprintf("%s %s belongs to user %s, but this event names user %s",
		e.SourceName(), Quote(e.BusinessID()), Quote(owner), Quote(e.UID))
}

// order decides an event that names its items: all of them or none.
func (d decider) order(e *Event, v *Verdict, source *Source) {
	given := d.rules.expand(e.Items)
	if d.parkIfPaused(v, e.Items, given) {
		return
	}
	for _, line := range e.Items {
		switch {
		case d.rules.Item(line.ItemID) == nil:
			v.park(UnknownItem, fmt.Sprintf("the catalog has no item %d", line.ItemID))
			return
		case source.Number >= FirstDeclaredSource && !slices.Contains(source.AllowedItems, line.ItemID):
			v.park(UnknownItem, fmt.Sprintf("item %d is not among the allowed_items of %s", line.ItemID, source.Name))
			return
		}
	}
	if reason := d.take(e.UID, e.Items, given); reason != "" {
		d.settle(e, v, nil, reason)
		return
	}
	d.settle(e, v, given, "")
}

// reward gives a registration's or a like's items one by one, each if it can
// be, unless a pause parks the event.
func (d decider) reward(e *Event, v *Verdict) {
	items := d.rules.offered(e)
	if len(d.rules.PausedItems) > 0 && d.parkIfPaused(v, items, d.rules.expand(items)) {
		return
	}
	var given []Line
	var refusal Reason
	for i := range items {
		parts := d.rules.expand(items[i : i+1])
		if reason := d.take(e.UID, items[i:i+1], parts); reason != "" {
			refusal = cmp.Or(refusal, reason)
		} else {
			given = append(given, parts...)
		}
	}
	d.settle(e, v, Sum(given), cmp.Or(refusal, Retired))
}

func (d decider) register(e *Event, v *Verdict) {
	if d.reward(e, v); v.Outcome == Parked || e.Name == "" {
		return
	}
	if name, err := NewUserName(e.UID, e.Name); err == nil {
		d.plan.Names = append(d.plan.Names, name)
	}
}

func (d decider) parkIfPaused(v *Verdict, named, given []Line) bool {
	for _, lines := range [...][]Line{named, given} {
		for _, line := range lines {
			if d.rules.PausedItems[line.ItemID] {
				v.park(Paused, fmt.Sprintf("item %d is paused", line.ItemID))
				return true
			}
		}
	}
	return false
}

// take claims caps and stock for the given lines, or says why it cannot.
func (d decider) take(uid string, named, given []Line) Reason {
	for _, lines := range [...][]Line{named, given} {
		for _, line := range lines {
			if d.rules.Item(line.ItemID).Retired {
				return Retired
			}
		}
	}
	var reason Reason
	for _, line := range given {
		item, holding := d.rules.Item(line.ItemID), Holding{uid, line.ItemID}
		if item.Cap() > 0 && d.facts.Held[holding]+d.plan.Held[holding]+line.Quantity > item.Cap() {
			return LimitReached
		}
		if item.Stock != nil && d.plan.Taken[item.ID]+line.Quantity > d.facts.Left[item.ID] {
			reason = SoldOut
		}
	}
	if reason == "" {
		for _, line := range given {
			d.count(uid, line.ItemID, line.Quantity)
		}
	}
	return reason
}

// count charges a quantity to the item's stock and the user's cap, if it has them.
func (d decider) count(uid string, itemID, quantity int64) {
	item := d.rules.Item(itemID)
	if item == nil {
		return
	}
	if item.Cap() > 0 {
		d.plan.Held[Holding{uid, itemID}] += quantity
	}
	if item.Stock != nil {
		d.plan.Taken[itemID] += quantity
	}
}

// settle writes the boundary's receipt: granted if anything is given, and
// otherwise refused for the reason.
func (d decider) settle(e *Event, v *Verdict, given Lines, reason Reason) {
	asked := Sum(e.Items)
	if len(given) > 0 {
		v.Outcome, v.Items = Granted, given
	} else {
		v.Outcome, v.Reason, v.Items = Refused, reason, asked
	}
	d.plan.put(Receipt{
		Boundary: v.Boundary, UID: e.UID, Asked: asked.String(),
		Outcome: v.Outcome, Reason: v.Reason, Given: given, ReceivedAt: e.ReceivedAt,
	})
}
