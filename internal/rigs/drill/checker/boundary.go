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
	switch {
	case len(want.Claims) == 0:
		if r.Outcome != "revoked" || len(t.Rows) > 0 {
			c.Wrong.add("%s had only a refund, but is %s with the items %q", key, r.Outcome, given)
		}
	case winner >= 0:
		for i, claim := range want.Claims {
			if i != winner {
				c.mustPark[claim.Line] = "conflict"
			}
		}
		c.outcome(key, want, want.Claims[winner], r, given)
	case want.Refunded && r.Asked == "":
		c.Lost.add("%s has its refund, but not its order", key)
	default:
		c.Wrong.add("%s was settled for user %s and the items %q, which no event asked for", key, r.UID, r.Asked)
	}
	c.rows(key, want, t)
	c.results(key, t, given)
}

// outcome checks that the claim got all that it could, and no more.
func (c *check) outcome(key workload.Key, want *workload.Boundary, claim workload.Claim, r Receipt, given workload.Items) {
	due := workload.Total(claim.Asked, true)
	if want.Reward != nil {
		due = slices.DeleteFunc(slices.Clone(want.Reward), func(item workload.Item) bool {
			return !slices.Contains(given, item) && (c.bars("limit_reached", r.UID, item) || c.bars("sold_out", r.UID, item))
		})
	}
	barred := func(reason string) bool {
		return slices.ContainsFunc(due, func(item workload.Item) bool { return c.bars(reason, r.UID, item) })
	}
	switch {
	case r.Outcome == "refused" && len(given) == 0:
		if !barred(r.Reason) && (r.Reason != "refunded" || !want.Refunded) {
			c.Lost.add("%s was refused as %s without cause", key, r.Reason)
		}
	case r.Outcome != "granted" && r.Outcome != "revoked", r.Outcome == "revoked" != r.Refunded, barred("retired"):
		c.Wrong.add("%s is %s, with the items %q", key, r.Outcome, given)
	case units(given) < units(due):
		c.Lost.add("%s gave %q, not %q", key, given, due)
	case units(given) > units(due):
		c.Doubled.add("%s gave %q, not %q", key, given, due)
	case !slices.Equal(given, due):
		c.Wrong.add("%s gave %q, not %q", key, given, due)
	}
}

func units(items workload.Items) (n int) {
	for _, item := range items {
		n += item.Quantity
	}
	return n
}

// bars reports whether the reason could have kept the item from the user. What
// is out of a limited item only grows, so a refusal must still hold at the end;
// but tickets come back, so for them it is enough that the stock was ever gone.
func (c *check) bars(reason, uid string, item workload.Item) bool {
	switch reason {
	case "retired":
		return item.ID == workload.RetiredItem
	case "limit_reached":
		return workload.Caps[item.ID] > 0 && c.held[holding{uid, item.ID}]+item.Quantity > workload.Caps[item.ID]
	case "sold_out":
		out := c.out[item.ID]
		if item.ID == workload.Ticket {
			out += c.returned
		}
		return c.script.Stocks[item.ID] > 0 && out+item.Quantity > c.script.Stocks[item.ID]
	}
	return false
}

func (c *check) rows(key workload.Key, want *workload.Boundary, t *Trace) {
	r := t.Receipts[0]
	if want.Refunded && !r.Refunded {
		c.Lost.add("the refund of %s was not recorded", key)
	} else if r.Refunded && !want.Refunded {
		c.Wrong.add("%s is refunded, though no refund was sent", key)
	}
	if r.SettledAt.Before(want.NotBefore.Add(-earliness)) {
		c.Wrong.add("%s was delivered %s early", key, want.NotBefore.Sub(r.SettledAt))
	}
	for _, row := range t.Rows {
		switch {
		case row.UID != r.UID:
			c.Wrong.add("item %d of %s went to user %s, not %s", row.ID, key, row.UID, r.UID)
		case row.Remaining < 0, r.Refunded && row.Remaining > 0, !r.Refunded && row.Revoked != 0,
			row.Quantity != row.Remaining+row.Revoked+row.Spent:
			c.Wrong.add("item %d of %s, which is %s, does not add up: %+v", row.ID, key, r.Outcome, row)
		}
	}
}

// results checks that exactly the boundary's outcomes were announced.
func (c *check) results(key workload.Key, t *Trace, given workload.Items) {
	r := t.Receipts[0]
	truth := map[string]Result{}
	if len(given) > 0 {
		truth["granted"] = Result{Items: given.String()}
	}
	if r.Outcome == "refused" {
		truth["refused"] = Result{Reason: r.Reason, Items: r.Asked}
	}
	if r.Refunded {
		var back workload.Items
		for _, row := range t.Rows {
			back = append(back, workload.Item{ID: row.ID, Quantity: row.Revoked})
		}
		truth["revoked"] = Result{Items: workload.Total(back, false).String()}
	}
	told := map[string]bool{}
	for _, got := range t.Results {
		want, happened := truth[got.Outcome]
		// A refund that comes before its order may not know the user.
		sameUser := got.UID == r.UID || got.UID == "" && got.Outcome == "revoked"
		switch {
		case !happened || !sameUser || got.Reason != want.Reason || got.Items != want.Items:
			c.ResultsUntrue.add("%s is told as %+v, but is %s with the items %q", key, got, r.Outcome, given)
		case told[got.Outcome]:
			c.ResultsUntrue.add("%s is told to have been %s at two times, of which only one was committed: %+v", key, got.Outcome, t.Results)
		}
		told[got.Outcome] = true
	}
	for outcome := range truth {
		if !told[outcome] {
			c.ResultsMissing.add("%s has no result %s", key, outcome)
		}
	}
}
