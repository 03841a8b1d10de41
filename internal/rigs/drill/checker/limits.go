package checker

import (
	"time"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// share is what one cap applies to. Only a daily cap has a day.
type share struct {
	holding
	day string
}

func shareOf(claim workload.Claim, item int) share {
	if item != workload.DailyPack {
		claim.Day = ""
	}
	return share{holding{claim.UID, item}, claim.Day}
}

func (c *check) limits() {
	count := func(claim workload.Claim, item, units int) {
		if c.out[item] += units; workload.Caps[item] > 0 {
			c.held[shareOf(claim, item)] += units
		}
	}
	for key, t := range c.Traces {
		for _, row := range t.Rows {
			count(workload.Claim{UID: row.UID}, row.ID, row.Quantity-row.Revoked)
			if row.ID == workload.Ticket {
				c.returned += row.Revoked
			}
		}
		// What was asked for and has no row is a bundle. Those with limits are never refunded or contested.
		if b := c.script.Boundaries[key]; b != nil && len(b.Claims) == 1 && len(t.Rows) > 0 {
			for _, bundle := range b.Claims[0].Asked.Less(t.given()) {
				count(b.Claims[0], bundle.ID, bundle.Quantity)
			}
		}
	}
	for item, stock := range c.script.Stocks {
		if c.out[item] > stock {
			c.Oversold.add("%d of item %d are out, of a stock of %d", c.out[item], item, stock)
		}
	}
	for s, held := range c.held {
		if held > workload.Caps[s.item] {
			c.Oversold.add("%d count against the cap of %d for %+v", held, workload.Caps[s.item], s)
		}
	}
}

// bars reports whether the reason could have kept the item from a claim at a time. What
// is out of a limited item only grows, so a refusal must still hold at the end;
// but tickets come back, so for them it is enough that the stock was ever gone.
func (c *check) bars(reason string, claim workload.Claim, item workload.Item, at time.Time) bool {
	switch reason {
	case "retired":
		return item.ID == workload.RetiredItem
	case "expired":
		return !claim.ValidUntil.IsZero() && !at.Before(claim.ValidUntil)
	case "limit_reached":
		return workload.Caps[item.ID] > 0 && c.held[shareOf(claim, item.ID)]+item.Quantity > workload.Caps[item.ID]
	case "sold_out":
		out := c.out[item.ID]
		if item.ID == workload.Ticket {
			out += c.returned
		}
		return c.script.Stocks[item.ID] > 0 && out+item.Quantity > c.script.Stocks[item.ID]
	}
	return false
}

// noRoom reports whether a cap or a stock could have kept the item from a claim.
func (c *check) noRoom(claim workload.Claim, item workload.Item) bool {
	return c.bars("limit_reached", claim, item, time.Time{}) || c.bars("sold_out", claim, item, time.Time{})
}
