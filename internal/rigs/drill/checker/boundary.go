package checker

import (
	"slices"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

func (c *check) boundary(key workload.Key, want *workload.Boundary) {
	t := c.Traces[key]
	if t == nil {
		t = new(Trace)
	}
	if len(t.Receipts) == 0 {
		if !want.Unconfirmed || len(t.Rows) > 0 {
			c.Lost.add("%s has no receipt", key)
		}
		if len(t.Results) > 0 {
			c.ResultsUntrue.add("%s is told to be %s, but has no receipt", key, t.Results[0].Outcome)
		}
		return
	}
	given := t.given()
	if len(t.Receipts) > 1 || len(given) < len(t.Rows) {
		c.Doubled.add("%s has %d receipts, and %d rows for %d items", key, len(t.Receipts), len(t.Rows), len(given))
		return
	}
	r := t.Receipts[0]
	winner := slices.IndexFunc(want.Claims, func(claim workload.Claim) bool { return claim.UID == r.UID && claim.Asked.String() == r.Asked })
	var claim workload.Claim
	switch {
	case len(want.Claims) == 0 && r.Outcome == "revoked" && len(t.Rows) == 0:
		claim.UID = r.UID
	case winner >= 0:
		claim = want.Claims[winner]
		for i, loser := range want.Claims {
			if i != winner {
				c.mustPark[loser.Line] = "conflict"
			}
		}
	case len(want.Claims) > 0 && len(want.Refunds) > 0 && r.Asked == "":
		c.Lost.add("%s has its refund, but not its order", key)
		return
	default:
		c.Wrong.add("%s is %s for user %s and the items %q, which no event asked for", key, r.Outcome, r.UID, r.Asked)
		return
	}
	if r.SettledAt.Before(want.NotBefore.Add(-earliness)) {
		c.Wrong.add("%s was delivered %s early", key, want.NotBefore.Sub(r.SettledAt))
	}
	if o := (order{key, want, claim, t}); c.outcome(o) {
		c.rows(o)
		c.steps(o)
	}
}

// order is a boundary with one receipt, and the claim that won it.
type order struct {
	key   workload.Key
	want  *workload.Boundary
	claim workload.Claim
	*Trace
}

// outcome checks that the claim got all that it could and no more, and that its refunds stand as they should.
func (c *check) outcome(o order) (right bool) {
	r, given, due := o.Receipts[0], o.given(), c.due(o)
	refunded, whole := workload.Standing(o.claim.Asked, o.want.Refunds)
	outcome := "granted"
	if whole || o.want.Takes {
		outcome = "revoked"
	} else if len(refunded) > 0 {
		outcome = "partly_revoked"
	}
	switch {
	case r.Outcome == "refused" && len(given) == 0:
		if len(c.causes(o, r.Reason)) > 0 || r.Reason == "refunded" && whole {
			return true
		}
		c.Lost.add("%s was refused as %s without cause", o.key, r.Reason)
	case r.Outcome != outcome && len(o.want.Refunds) > 0:
		c.Lost.add("%s is %s after the refunds %+v", o.key, r.Outcome, o.want.Refunds)
	case r.Outcome != outcome, len(c.causes(o, "retired")) > 0:
		c.Wrong.add("%s is %s, with the items %q", o.key, r.Outcome, given)
	case units(given) < units(due):
		c.Lost.add("%s gave %q, not %q", o.key, given, due)
	case units(given) > units(due):
		c.Doubled.add("%s gave %q, not %q", o.key, given, due)
	case !slices.Equal(given, due):
		c.Wrong.add("%s gave %q, not %q", o.key, given, due)
	default:
		return true
	}
	return false
}

// due is what an order has to give. A reward's items and optional ones may be missing, if there was no room for them.
func (c *check) due(o order) workload.Items {
	due, given := workload.Total(o.claim.Asked, true), o.given()
	switch {
	case o.want.Takes:
		return nil
	case o.want.Reward != nil:
		return slices.DeleteFunc(slices.Clone(o.want.Reward), func(item workload.Item) bool {
			return !slices.Contains(given, item) && c.noRoom(o.claim, item)
		})
	}
	return due.Less(slices.DeleteFunc(o.claim.Asked.Optional().Less(given), func(item workload.Item) bool {
		return !c.noRoom(o.claim, workload.Item{ID: item.ID, Quantity: 1})
	}))
}

// causes are the bundles and required items for which an order could have been refused with that reason.
func (c *check) causes(o order, reason string) workload.Items {
	asked := o.claim.Asked
	return slices.DeleteFunc(slices.Concat(asked, workload.Total(asked, true).Less(asked.Optional())), func(item workload.Item) bool {
		return !c.bars(reason, o.claim, item, o.Receipts[0].SettledAt)
	})
}

func units(items workload.Items) (n int) {
	for _, item := range items {
		n += item.Quantity
	}
	return n
}
