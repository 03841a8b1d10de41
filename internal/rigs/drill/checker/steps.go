package checker

import (
	"cmp"
	"slices"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// step is something that is settled once: an order, one of its refunds, or the reversal of one.
type step struct{ act, refundID string }

var ordering = step{act: "order"}

// steps checks that each step has exactly one result, with an id of its own. It then goes
// through them by their revisions, and checks that each tells what was due at that point.
func (c *check) steps(o order) {
	untold := map[step]bool{ordering: len(o.want.Claims) > 0}
	for _, r := range o.want.Refunds {
		untold[step{"refund", r.ID}], untold[step{"reversal", r.ID}] = true, r.Reversed
	}
	slices.SortStableFunc(o.Results, func(a, b Result) int { return cmp.Compare(a.Revision, b.Revision) })
	steps, revision := make([]step, len(o.Results)), 0
	for i, r := range o.Results {
		switch revokes := r.Outcome == "revoked" || r.Outcome == "partly_revoked"; {
		case revokes && !o.want.Takes:
			steps[i] = step{"refund", r.RefundID}
		case r.Outcome != "reinstated" && untold[ordering]:
			steps[i] = ordering
		default:
			steps[i] = step{"reversal", r.RefundID}
		}
		sameID := slices.ContainsFunc(o.Results[:i], func(earlier Result) bool { return earlier.ID == r.ID })
		if !untold[steps[i]] || sameID || r.Revision <= revision || r.Revision > o.Receipts[0].Revision {
			c.ResultsUntrue.add("%s has a result that no commit of its own is behind, among %+v", o.key, o.Results)
			return
		}
		untold[steps[i]], revision = false, r.Revision
	}
	for s, missing := range untold {
		if missing {
			c.ResultsMissing.add("%s has no result for its %s %s", o.key, s.act, s.refundID)
			return
		}
	}
	h := history{order: o, check: c}
	for i, r := range o.Results {
		// What comes before the order may not know the user.
		if sameUser := r.UID == o.claim.UID || r.UID == "" && !h.ordered; !sameUser || !h.follows(steps[i], r) {
			c.ResultsUntrue.add("%s gave %q and has the refunds %+v, which does not fit revision %d of %+v", o.key, o.given(), o.want.Refunds, r.Revision, o.Results)
			return
		}
	}
}

// history is where an order stands after some of its steps.
type history struct {
	order
	check            *check
	ordered, granted bool
	// standing are the refunds that have been settled, and not yet reversed.
	standing []workload.Refund
}

// refunded returns the units that stand refunded, and whether those are all.
func (h *history) refunded() (workload.Items, bool) {
	lines, whole := workload.Standing(h.claim.Asked, h.standing)
	return workload.Total(lines, true), whole
}

// follows takes a step, and reports whether it was possible and the result is true of it.
func (h *history) follows(s step, r Result) bool {
	before, wasWhole := h.refunded()
	named := func(refund workload.Refund) bool { return refund.ID == s.refundID }
	switch s.act {
	case "refund":
		refund := workload.Refund{ID: s.refundID, Items: h.want.Refunds[slices.IndexFunc(h.want.Refunds, named)].Items}
		h.standing = append(h.standing, refund)
		after, whole := h.refunded()
		return (h.ordered || refund.Items == nil) && whole == (r.Outcome == "revoked") && h.takes(r, after.Less(before))
	case "reversal":
		stood := slices.ContainsFunc(h.standing, named)
		h.standing = slices.DeleteFunc(h.standing, named)
		after, whole := h.refunded()
		if h.ordered && !h.granted && !whole {
			return stood && h.grants(r, after)
		}
		return stood && r.Outcome == "reinstated" && h.returns(r, before.Less(after))
	}
	h.ordered = true
	switch {
	case h.want.Takes:
		return r.Outcome == "revoked" && slices.Equal(r.items(), h.claim.Asked)
	case !wasWhole && len(h.Rows) > 0:
		return h.grants(r, nil)
	}
	cause := wasWhole && r.Reason == "refunded" ||
		!wasWhole && r.Reason == h.Receipts[0].Reason && h.check.causes(h.order, r.Reason).Of(r.ItemID) > 0
	return r.Outcome == "refused" && cause && slices.Equal(r.items(), h.claim.Asked)
}

func (h *history) grants(r Result, refunded workload.Items) bool {
	h.granted = true
	given := h.given()
	return r.Outcome == "granted" && r.Reason == "" && slices.Equal(r.items(), given.Less(refunded)) &&
		slices.Equal(r.LeftOut, workload.Total(h.claim.Asked, true).Less(given))
}

// takes reports whether a refund asked for exactly the units, and got them all unless the user spends.
func (h *history) takes(r Result, units workload.Items) bool {
	if !h.granted {
		return len(r.items()) == 0
	}
	var price workload.Items
	if h.key.Source == workload.SourceNumbers["exchange"] {
		price = workload.Items{workload.Price(h.claim.Asked[0])}
	}
	short := slices.ContainsFunc(r.Items, func(item ResultItem) bool { return item.Spent != 0 })
	return slices.Equal(r.items(), units) && slices.Equal(r.Repaid, price) && (!short || h.check.spenders[h.claim.UID])
}

// returns reports whether a reversal gave back those of the units that had not ended.
// A user who spends may get fewer, since the refund may have got fewer.
func (h *history) returns(r Result, units workload.Items) bool {
	if !h.granted {
		return len(r.items()) == 0
	}
	if h.check.spenders[h.claim.UID] {
		return len(r.items().Less(units)) == 0
	}
	for _, row := range h.Rows {
		if row.ID == workload.Potion && !r.SettledAt.Before(row.End) {
			units = units.Less(workload.Items{row.Item})
		}
	}
	return slices.Equal(r.items(), units)
}
