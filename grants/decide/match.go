package decide

import (
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// Match is how an event stands to the receipt of its boundary.
type Match int

// The matches.
const (
	// Unsettled means that the receipt neither records nor contradicts the event.
	Unsettled Match = iota
	// Recorded means that this very event is settled.
	Recorded
	// Unnamed means that the event is a refund that was settled before refunds had ids.
	Unnamed
	OtherUser
	OtherItems
	// Overruled means that the event was published after an operator had undone a refund
	// that has no id to tell them apart by. It may be a copy of that, or a new refund.
	Overruled
)

// Match compares an event with the receipt. The entry may be nil, and must be whole
// for a refund or a reversal.
func (e *Entry) Match(rules *catalog.Rules, event *grants.Event) Match {
	switch {
	case e == nil:
		return Unsettled
	case !sameUser(event.UID, e.UID):
		return OtherUser
	case event.Amends():
		return e.matchAmendment(rules, event)
	case e.AwaitsOrder():
		return Unsettled
	case e.Source == grants.SourceAdjustment && event.Takes != e.Refunded():
		return OtherItems
	case e.Imported, slices.Equal(rules.Resolve(e.Asked).ByItem(), e.Resolve(rules, event.Items).ByItem()):
		return Recorded
	}
	return OtherItems
}

func (e *Entry) matchAmendment(rules *catalog.Rules, event *grants.Event) Match {
	refunds, reverses := e.Refunds(), event.Type == grants.TypeReversal
	recordedIf := func(recorded bool) Match {
		if recorded {
			return Recorded
		}
		return Unsettled
	}
	r, items := refunds.Find(event.RefundID), event.Items
	former := e.formerDuplicate(rules, event)
	if reached := refunds.reachedBy(event.RefundID); former || reached != nil && reached.Act == UnnamedRefund && event.FormerlyWhole() {
		items = nil
	}
	switch {
	case event.ByOperator && reverses:
		return recordedIf(e.RefundedAt.IsZero() && e.Reason == "")
	case event.ByOperator:
		return recordedIf(slices.ContainsFunc(refunds, func(r *Refund) bool { return r.Act == Revocation && r.Stands() }))
	case reverses:
		return recordedIf(r != nil && r.Reversed)
	case len(items) > 0 && e.AwaitsOrder():
		return Unsettled
	case r == nil && refunds.unnamed() != nil && e.part(rules, items) == nil:
		if refunds.unnamed().reinstatedBefore(event) {
			return Overruled
		}
		return Unnamed
	case former:
		return Recorded
	case r == nil:
		return Unsettled
	case !slices.Equal(e.part(rules, r.Items), e.part(rules, items)):
		return OtherItems
	case event.RefundID == "" && r.reinstatedBefore(event):
		return Overruled
	}
	return Recorded
}

// reinstatedBefore reports whether an operator had undone the refund when an event was first published.
func (r *Refund) reinstatedBefore(event *grants.Event) bool {
	return !r.ReinstatedAt.IsZero() && (event.ReceivedAt.IsZero() || event.ReceivedAt.After(r.ReinstatedAt))
}

// formerDuplicate reports whether a refund is from before the upgrade, and its order was
// refunded or revoked by then. The first release kept no record of it, and a replay must add none.
func (e *Entry) formerDuplicate(rules *catalog.Rules, event *grants.Event) bool {
	early := func(at time.Time) bool { return !at.IsZero() && at.Before(rules.UpgradedAt) }
	return early(event.ReceivedAt) && (len(event.Items) == 0 || event.FormerlyWhole()) &&
		slices.ContainsFunc(e.Lines, func(l *Line) bool { return l.Amendment != nil && early(l.At) })
}

// Resolve gives the lines of an event about this order their items. A SKU that the
// order named means what it meant then, and any other means what it means today.
func (e *Entry) Resolve(rules *catalog.Rules, lines grants.Lines) grants.Lines {
	if !lines.AnySKU() {
		return lines
	}
	resolved := slices.Clone(lines)
	for i, line := range resolved {
		if at := slices.IndexFunc(e.Asked, func(l grants.Line) bool { return l.SKU == line.SKU }); at >= 0 && line.ItemID == 0 {
			resolved[i].ItemID = e.Asked[at].ItemID
		}
	}
	return rules.Resolve(resolved)
}

// sameUser allows for a refund, or a refund's receipt, that names nobody.
func sameUser(a, b string) bool { return a == b || a == "" || b == "" }
