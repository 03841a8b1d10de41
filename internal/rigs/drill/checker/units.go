package checker

import (
	"slices"
	"time"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// rows checks that an order's rows add up, end when they should, and have lost what stands refunded.
func (c *check) rows(o order) {
	standing, _ := workload.Standing(o.claim.Asked, o.want.Refunds)
	for _, row := range o.Rows {
		refunded, end := workload.Total(standing, true).Of(row.ID), o.claim.ValidUntil
		if row.ID == workload.Potion {
			end = row.At.Add(workload.PotionLasts)
		}
		switch {
		case row.UID != o.claim.UID:
			c.Wrong.add("item %d of %s went to user %s, not %s", row.ID, o.key, row.UID, o.claim.UID)
		case min(row.Remaining, row.Expired, row.Drawn, row.Revoked-row.Taken) < 0, row.Quantity != row.Remaining+row.Expired+row.Drawn:
			c.Wrong.add("item %d of %s does not add up: %+v", row.ID, o.key, row)
		case row.ID != workload.Pass && !row.End.Equal(end):
			c.Wrong.add("item %d of %s ends at %s, not %s", row.ID, o.key, row.End, end)
		case row.Ended && row.Remaining > 0, !row.Ended && row.Expired > 0, !end.IsZero() && (!row.At.Before(end) || !row.LastDraw.Before(end)):
			c.Wrong.add("item %d of %s did not last until its end, or lasted beyond it: %+v", row.ID, o.key, row)
		case row.Remaining > 0 && row.Revoked < refunded:
			c.Lost.add("%d of item %d of %s stand refunded, and the user has kept some: %+v", refunded, row.ID, o.key, row)
		// A reversal returns nothing that has ended.
		case row.Revoked-row.Taken > refunded && (!row.Ended || end.IsZero() || len(o.want.Refunds) == 0):
			c.Doubled.add("%d of item %d of %s stand refunded, and more were taken: %+v", refunded, row.ID, o.key, row)
		}
	}
}

// balances accounts for every unit: what has left a user's rows was taken back in
// the name of one of them, or spent by a request and not repaid.
func (c *check) balances() {
	unexplained, gems := map[holding]int{}, map[string]int{}
	for _, t := range c.Traces {
		for _, row := range t.Rows {
			unexplained[holding{row.UID, row.ID}] += row.Drawn - row.Revoked
			if row.ID == workload.Gem {
				gems[row.UID] += row.Remaining
			}
		}
		for _, r := range t.Results {
			for _, item := range r.Repaid {
				unexplained[holding{r.UID, item.ID}] += item.Quantity
			}
		}
	}
	for _, spend := range c.Spends {
		unexplained[holding{spend.UID, spend.ID}] -= spend.Quantity
	}
	for h, n := range unexplained {
		if n != 0 {
			c.Wrong.add("user %s has lost %d more of item %d than spends and refunds took", h.uid, n, h.item)
		}
	}
	for uid, want := range c.script.Gems {
		if gems[uid] != want {
			c.Wrong.add("support has left user %s with %d gems, not %d", uid, gems[uid], want)
		}
	}
}

// passes checks that each unit of a pass has added its time after the one before.
// A drill is much shorter than a day, so the time that has run does not count.
func (c *check) passes() {
	chains := map[string][]Row{}
	for _, t := range c.Traces {
		for _, row := range t.Rows {
			if row.ID == workload.Pass && row.Revoked < row.Quantity {
				chains[row.UID] = append(chains[row.UID], row)
			}
		}
	}
	for uid, rows := range chains {
		slices.SortFunc(rows, func(a, b Row) int { return a.End.Compare(b.End) })
		var due time.Duration
		for _, row := range rows {
			if due += time.Duration(row.Remaining) * workload.PassLasts; (row.End.Sub(row.At) - due).Abs() > 24*time.Hour {
				c.Wrong.add("the pass of user %s has a part that ends after %s, not %s", uid, row.End.Sub(row.At), due)
				break
			}
		}
	}
}
