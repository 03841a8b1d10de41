package decide

import (
	"fmt"
	"slices"

	"github.com/grantworker/grantworker/grants"
)

// event applies the rules in their order: malformed, existing receipt, erased, ambiguous,
// scheduled, paused, unknown item, and then what refuses an order.
func (d decider) event(e *grants.Event, v *grants.Verdict, failure string) {
	source, entry := d.rules.Source(e.SourceName()), d.entry(v.Boundary)
	ambiguity := e.Ambiguity(d.rules.Ignored)
	switch match := entry.Match(d.rules, e); {
	case len(d.facts.Dismissed) > 0 && d.dismissed(e), d.stillBlocked(e):
		v.Outcome = grants.Duplicate
	case e.Flaw != "" && (source != nil || e.FlawedForAnyType || e.Amends()):
		park(v, grants.Malformed, e.Flaw)
	case source == nil:
		park(v, grants.UnknownType, undeclared(e))
	case match == Recorded:
		d.repeat(e, v, entry)
	case e.StandIn() != nil && match != Unnamed && !d.predates(e, entry):
		park(v, grants.Malformed, e.StandIn().Error())
	case match == OtherUser:
		park(v, grants.Conflict, otherUser(e, entry.UID))
	case match == OtherItems && !e.Amends():
		d.otherItems(e, v, entry)
	case failure != "":
		park(v, grants.Failed, failure)
	case match == Unnamed:
		v.Outcome = grants.Duplicate
		d.amend(entry, Amendment{Act: Adoption, RefundID: e.RefundID})
	case grants.IsPseudonym(e.UID) && !e.Amends():
		d.refuseErased(e, v, entry)
	case e.Type == grants.TypeCampaign && d.rules.ClosedCampaigns[e.Campaign]:
		d.settle(d.receive(e, v, entry), v, &claim{refusal: refusal{reason: grants.Cancelled}})
	case source.Retired && !e.Amends() && !entry.Refunded():
		park(v, grants.UnknownType, undeclared(e))
	case ambiguity != "":
		park(v, grants.Ambiguous, ambiguity)
	case e.Type == grants.TypeRefund:
		d.refund(e, v, entry, match)
	case e.Type == grants.TypeReversal:
		d.reverse(e, v, entry)
	case entry.Refunded():
		d.settle(d.receive(e, v, entry), v, &claim{refusal: refusal{reason: grants.Refunded}})
	case e.Takes:
		d.take(e, v)
	case e.NamesItems():
		d.order(e, v, entry, source)
	case d.parkIfSourcePaused(v, source):
	case d.rules.Reward(e.Type) == nil:
		park(v, grants.UnknownType, fmt.Sprintf("the catalog has no reward for a %s; add rewards.%[1]s", e.Type))
	case e.Type == grants.TypeLike:
		d.like(e, v)
	default:
		d.register(e, v)
	}
}

func (d decider) dismissed(e *grants.Event) bool {
	return (d.facts.DismissedIDs[e.BusinessID()] || e.FormerlyMalformed() || e.Original != nil) && (d.facts.Dismissed[e.Digest()] || d.facts.Dismissed[e.PayloadDigest()])
}

// stillBlocked reports whether the event is a copy of a reversal that waits for a person.
// A replay must not settle that, even if there is room by now.
func (d decider) stillBlocked(e *grants.Event) bool {
	return e.Type == grants.TypeReversal && !e.WasParked && (d.facts.Dismissed[e.Digest()] || d.plan.parked[e.Digest()] == grants.Blocked)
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
func (d decider) predates(e *grants.Event, entry *Entry) bool {
	if e.Type == grants.TypeLike {
		m := d.facts.Messages[e.ID]
		return m.AuthorUID == e.UID && e.LikeCount <= m.LikeCount && (e.LikerUID == "" || d.facts.Liked[Like{e.ID, e.LikerUID}])
	}
	return e.Amends() && e.Validate() == nil && (entry != nil && sameUser(e.UID, entry.UID) || e.ByOperator)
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
