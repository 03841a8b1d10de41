package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// maxUnits is the most of one item that an order may give, which is the largest
// quantity of the largest bundle. It keeps balances within 64 bits.
const maxUnits = grants.MaxQuantity * grants.MaxQuantity

// event applies the rules in their order: malformed, existing receipt,
// ambiguous, scheduled, paused, unknown or retired item, cap, stock.
func (d decider) event(e *grants.Event, v *grants.Verdict, failure string) {
	source, entry := d.rules.Source(e.SourceName()), d.entry(v.Boundary)
	ambiguity := e.Ambiguity(d.rules.Ignored)
	switch match := entry.Match(d.rules, e); {
	case len(d.facts.Dismissed) > 0 && d.dismissed(e):
		v.Outcome = grants.Duplicate
	case e.Flaw != "" && (source != nil || e.FlawedForAnyType || e.Type == grants.TypeRefund):
		park(v, grants.Malformed, e.Flaw)
	case source == nil:
		park(v, grants.UnknownType, undeclared(e))
	case match == Recorded:
		d.repeat(e, v, entry)
	case e.StandIn() != nil && !d.predates(e, entry, match):
		park(v, grants.Malformed, e.StandIn().Error())
	case match == OtherUser:
		park(v, grants.Conflict, otherUser(e, entry.UID))
	case match == OtherItems:
		d.otherItems(e, v, entry)
	case failure != "":
		park(v, grants.Failed, failure)
	case e.Type == grants.TypeRefund && ambiguity != "":
		park(v, grants.Ambiguous, ambiguity)
	case e.Type == grants.TypeRefund:
		d.refund(e, v, entry)
	case entry != nil:
		d.refuseRefunded(e, v, entry)
	case source.Retired:
		park(v, grants.UnknownType, undeclared(e))
	case e.Type == grants.TypeCampaign && d.rules.ClosedCampaigns[e.Campaign]:
		d.settle(e, v, nil, grants.Cancelled)
	case ambiguity != "":
		park(v, grants.Ambiguous, ambiguity)
	case e.DeliverAt.After(d.facts.Now):
		park(v, grants.Scheduled, "the event is to be delivered at "+e.DeliverAt.UTC().Format(time.RFC3339))
	case d.rules.PausedSources[source.Number]:
		park(v, grants.Paused, fmt.Sprintf("the source %s is paused", source.Name))
	case e.NamesItems():
		d.order(e, v, source)
	case d.rules.Reward(e.Type) == nil:
		park(v, grants.UnknownType, fmt.Sprintf("the catalog has no reward for a %s; add rewards.%[1]s", e.Type))
	case e.Type == grants.TypeLike:
		d.like(e, v)
	default:
		d.register(e, v)
	}
}

func (d decider) dismissed(e *grants.Event) bool {
	return (d.facts.DismissedIDs[e.BusinessID()] || e.FormerlyMalformed()) && (d.facts.Dismissed[e.Digest()] || d.facts.Dismissed[e.PayloadDigest()])
}

// repeat decides an event that the receipt records. A parked refund that lacks its
// source wrote that receipt itself, and still waits for a person.
func (d decider) repeat(e *grants.Event, v *grants.Verdict, entry *Entry) {
	if v.Outcome = grants.Duplicate; e.WasParked {
		if detail := d.missingSource(e, v.Boundary, entry); detail != "" {
			park(v, grants.Conflict, detail)
		}
	}
}

// predates reports whether an event with a stand-in id refunds a settled order, or
// repeats a like that was counted.
func (d decider) predates(e *grants.Event, entry *Entry, match Match) bool {
	if e.Type == grants.TypeLike {
		m := d.facts.Messages[e.ID]
		return m.AuthorUID == e.UID && e.LikeCount <= m.LikeCount && (e.LikerUID == "" || d.facts.Liked[Like{e.ID, e.LikerUID}])
	}
	return e.Type == grants.TypeRefund && match == Unsettled && (entry != nil || e.ByOperator)
}

// otherItems parks an event that asks for something else than its receipt. An unknown
// SKU may yet turn out to be the same item, so that is no conflict.
func (d decider) otherItems(e *grants.Event, v *grants.Verdict, entry *Entry) {
	if asked := entry.Resolve(d.rules, e.Items); !parkIfUnknownSKU(v, asked) {
		park(v, grants.Conflict, fmt.Sprintf("%s %s was settled as %s, but this event asks for %s",
			e.SourceName(), grants.Quote(entry.BusinessID), entry.Asked.Words(), grants.Sum(asked).Words()))
	}
}

func parkIfUnknownSKU(v *grants.Verdict, resolved grants.Lines) bool {
	at := slices.IndexFunc(resolved, func(l grants.Line) bool { return l.ItemID == 0 })
	if at >= 0 {
		park(v, grants.UnknownItem, fmt.Sprintf("no item of the catalog has %s among its skus", grants.Quote(resolved[at].SKU)))
	}
	return at >= 0
}

// asked is what an event's receipt keeps of its lines.
func (d decider) asked(e *grants.Event) grants.Lines { return grants.Sum(d.rules.Resolve(e.Items)) }

func park(v *grants.Verdict, reason grants.Reason, detail string) {
	v.Outcome, v.Reason, v.Detail = grants.Parked, reason, detail
}

func undeclared(e *grants.Event) string {
	return fmt.Sprintf("the catalog declares no source named %s", grants.Quote(e.SourceName()))
}

func otherUser(e *grants.Event, owner string) string {
	return fmt.Sprintf("%s %s belongs to user %s, but this event names user %s",
		e.SourceName(), grants.Quote(e.BusinessID()), grants.Quote(owner), grants.Quote(e.UID))
}

// order decides an event that names its items: all of them or none.
func (d decider) order(e *grants.Event, v *grants.Verdict, source *catalog.Source) {
	named := d.rules.Resolve(e.Items)
	given := d.rules.Expand(named)
	if d.parkIfPaused(v, named, given) || parkIfUnknownSKU(v, named) {
		return
	}
	for _, line := range named {
		switch {
		case d.rules.Item(line.ItemID) == nil:
			park(v, grants.UnknownItem, fmt.Sprintf("the catalog has no item %d", line.ItemID))
			return
		case source.Number >= grants.FirstDeclaredSource && !slices.Contains(source.AllowedItems, line.ItemID):
			park(v, grants.UnknownItem, fmt.Sprintf("item %d is not among the allowed_items of %s", line.ItemID, source.Name))
			return
		}
	}
	if at := slices.IndexFunc(given, func(l grants.Line) bool { return l.Quantity > maxUnits }); at >= 0 {
		park(v, grants.Malformed, fmt.Sprintf("the order adds up to more than 1,000,000,000,000 of item %d; send it as several orders", given[at].ItemID))
		return
	}
	refusal := d.reserve(e.UID, named, given)
	if refusal != "" {
		given = nil
	}
	d.settle(e, v, given, refusal)
}

// reward gives a registration's or a like's items one by one, each if it can
// be, unless a pause parks the event.
func (d decider) reward(e *grants.Event, v *grants.Verdict) {
	items := d.rules.Offered(e)
	if len(d.rules.PausedItems) > 0 && d.parkIfPaused(v, items, d.rules.Expand(items)) {
		return
	}
	var given []grants.Line
	var refusal grants.Reason
	for i := range items {
		parts := d.rules.Expand(items[i : i+1])
		if reason := d.reserve(e.UID, items[i:i+1], parts); reason != "" {
			refusal = cmp.Or(refusal, reason)
		} else {
			given = append(given, parts...)
		}
	}
	d.settle(e, v, grants.Sum(given), cmp.Or(refusal, grants.Retired))
}

func (d decider) register(e *grants.Event, v *grants.Verdict) {
	if d.reward(e, v); v.Outcome == grants.Parked || e.Name == "" {
		return
	}
	if name, err := NewUserName(e.UID, e.Name); err == nil {
		d.plan.Wishes = append(d.plan.Wishes, name)
	}
}

func (d decider) parkIfPaused(v *grants.Verdict, named, given []grants.Line) bool {
	for _, lines := range [...][]grants.Line{named, given} {
		for _, line := range lines {
			if d.rules.PausedItems[line.ItemID] {
				park(v, grants.Paused, fmt.Sprintf("item %d is paused", line.ItemID))
				return true
			}
		}
	}
	return false
}

// reserve charges the given lines to caps and stock, or says why they cannot be
// given. The named lines are the same before their bundles were expanded.
func (d decider) reserve(uid string, named, given []grants.Line) grants.Reason {
	retired := func(line grants.Line) bool { return d.rules.Item(line.ItemID).Retired }
	if slices.ContainsFunc(named, retired) || slices.ContainsFunc(given, retired) {
		return grants.Retired
	}
	if reason := d.exceeded(uid, given...); reason != "" {
		return reason
	}
	for _, line := range given {
		d.count(uid, line.ItemID, line.Quantity)
	}
	return ""
}

// settle writes the boundary's entry: granted if anything is given, and
// otherwise refused for the reason.
func (d decider) settle(e *grants.Event, v *grants.Verdict, given grants.Lines, reason grants.Reason) {
	entry := d.write(&Entry{Boundary: v.Boundary, UID: e.UID, Asked: d.asked(e), ReceivedAt: e.ReceivedAt})
	for _, line := range given {
		give(entry, line, d.facts.Now)
	}
	if v.Outcome, v.Items = grants.Granted, given; len(given) == 0 {
		entry.Reason = reason
		entry.add(Line{At: d.facts.Now})
		v.Outcome, v.Reason, v.Items = grants.Refused, reason, entry.Asked.ByItem()
	}
}
