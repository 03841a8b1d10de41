package grants

import (
	"cmp"
	"fmt"
	"slices"
)

// Claims holds the users whose events for a boundary are parked.
type Claims map[Boundary]map[string]bool

// Add records a claim.
func (c Claims) Add(b Boundary, uid string) {
	if c[b] == nil {
		c[b] = map[string]bool{}
	}
	c[b][uid] = true
}

// telling returns enough of a boundary's claimants to decide a refund for uid:
// that user, if among them, and up to two others. A reused order number can have
// any number of claimants, and as many refunds.
func (c Claims) telling(b Boundary, uid string) []string {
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

// refund takes back what is unspent of an order. If the order has not come
// yet, the refund writes its receipt, so that the order is refused when it does.
func (d decider) refund(e *Event, v *Verdict, stored *Receipt) {
	r := Receipt{Boundary: v.Boundary, Outcome: Revoked, ReceivedAt: e.ReceivedAt}
	if stored != nil {
		r = *stored
	}
	claims := slices.Concat(d.facts.Claims.telling(v.Boundary, e.UID), d.plan.claims.telling(v.Boundary, e.UID))
	if conflict := contested(e, r.UID, claims); conflict != "" {
		v.park(Conflict, conflict)
		return
	}
	r.UID, r.Refunded = cmp.Or(r.UID, e.UID), true
	if r.UID == "" && len(claims) > 0 {
		r.UID = claims[0]
	}
	if r.Outcome == Granted {
		r.Outcome = Revoked
	}
	d.plan.put(r)

	v.Outcome, v.UID = Revoked, r.UID
	for _, line := range r.Given {
		key := r.Key(line.ItemID)
		unspent := d.facts.Unspent[key]
		if r.Revision == 0 {
			unspent = line.Quantity // granted in this same plan
		}
		v.Items = append(v.Items, Line{line.ItemID, unspent})
		v.Spent = append(v.Spent, line.Quantity-unspent)
		if unspent > 0 {
			d.plan.Revoked[key] = unspent
			d.count(r.UID, line.ItemID, -unspent)
		}
	}
}

// contested says why it is unclear whose order a refund means. The owner is
// the receipt's user, if there is one; claims are the users of parked events.
func contested(e *Event, owner string, claims []string) string {
	if owner == "" && len(claims) > 0 && !slices.Contains(claims, e.UID) {
		owner = claims[0]
	}
	if !sameUser(e.UID, owner) {
		return otherUser(e, owner)
	}
	if e.UID != "" {
		return ""
	}
	for _, claimant := range claims {
		if claimant != owner {
			return fmt.Sprintf("users %s and %s both claim %s %s, and this refund does not say whose it is; add uid",
				Quote(owner), Quote(claimant), e.SourceName(), Quote(e.ID))
		}
	}
	return ""
}
