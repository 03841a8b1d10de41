package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/grantworker/grantworker/grants"
)

// Claimants holds, for each boundary, the users whose events for it are parked.
type Claimants map[grants.Boundary]map[string]bool

// Add records a claimant.
func (c Claimants) Add(b grants.Boundary, uid string) {
	if c[b] == nil {
		c[b] = map[string]bool{}
	}
	c[b][uid] = true
}

// sample returns enough of a boundary's claimants to decide a refund for uid:
// that user, if among them, and up to two others. Listing them all would be slow,
// since a reused order number can have any number of claimants and as many refunds.
func (c Claimants) sample(b grants.Boundary, uid string) []string {
	var users []string
	for user := range c[b] {
		if users = append(users, user); len(users) == 2 {
			break
		}
	}
	if c[b][uid] {
		users = append(users, uid)
	}
	slices.Sort(users)
	return users
}

// refund takes back what is unspent of an order. If the order has not come yet,
// the refund writes its receipt, so that the order is refused when it does.
func (d decider) refund(e *grants.Event, v *grants.Verdict, entry *Entry) {
	missingSource := d.missingSource(e, v.Boundary, entry)
	if entry == nil {
		entry = &Entry{Boundary: v.Boundary, ReceivedAt: e.ReceivedAt}
		entry.add(Line{At: d.facts.Now})
	}
	claimants := slices.Concat(d.facts.Claimants.sample(v.Boundary, e.UID), d.plan.claimants.sample(v.Boundary, e.UID))
	if conflict := unclearOwner(e, entry.UID, claimants); conflict != "" {
		park(v, grants.Conflict, conflict)
		return
	}
	entry.UID, entry.RefundedAt = cmp.Or(entry.UID, e.UID), d.facts.Now
	if entry.UID == "" && len(claimants) > 0 {
		entry.UID = claimants[0]
	}
	if v.Outcome, v.UID = grants.Revoked, d.write(entry).UID; missingSource != "" {
		park(v, grants.Conflict, missingSource)
	}
	for _, row := range entry.Rows() {
		v.Items, v.Spent = append(v.Items, grants.Line{ItemID: row.ItemID, Quantity: row.Remaining}), append(v.Spent, row.Spent())
		d.count(entry.UID, row.ItemID, -row.Remaining)
		d.draw(entry, row, row.Remaining, ForRefund)
	}
}

// refuseRefunded decides an order whose refund came first.
func (d decider) refuseRefunded(e *grants.Event, v *grants.Verdict, entry *Entry) {
	entry.UID, entry.Asked, entry.Reason = e.UID, d.asked(e), grants.Refunded
	v.Outcome, v.Reason, v.Items = grants.Refused, grants.Refunded, d.write(entry).Asked.ByItem()
}

// unclearOwner says why it is unclear whose order a refund means. The owner is
// the receipt's user, if there is one.
func unclearOwner(e *grants.Event, owner string, claimants []string) string {
	if owner == "" && len(claimants) > 0 && !slices.Contains(claimants, e.UID) {
		owner = claimants[0]
	}
	if !sameUser(e.UID, owner) {
		return otherUser(e, owner)
	}
	if e.UID != "" {
		return ""
	}
	for _, claimant := range claimants {
		if claimant != owner {
			return fmt.Sprintf("users %s and %s both claim %s %s, and this refund does not say whose it is; add uid",
				grants.Quote(owner), grants.Quote(claimant), e.SourceName(), grants.Quote(e.ID))
		}
	}
	return ""
}
