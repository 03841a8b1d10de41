package decide

import (
	"fmt"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// A buy writes two entries under one business id. The request's has the answer and the price,
// as a spend's would. The exchange's has what was bought, as an order's would.

// Buy asks for an item at the catalog's price.
type Buy struct {
	ItemID, Quantity int64
	// Price, unless it is nil, is what the caller expects one to cost.
	Price grants.Lines
}

// Bought is what a buy gave and took.
type Bought struct {
	BusinessID  string
	Items, Paid grants.Lines
	// LeftOut says why optional entries of a bundle are not among the items.
	LeftOut string
}

func (b *Buy) claim(uid string, now time.Time) claim {
	return claim{uid: uid, named: grants.Lines{{ItemID: b.ItemID, Quantity: b.Quantity}}, countsAt: now}
}

func exchangeOf(request grants.Boundary) grants.Boundary {
	return grants.Boundary{Source: grants.SourceExchange, BusinessID: request.BusinessID}
}

func requestOf(exchange grants.Boundary) grants.Boundary {
	return grants.Boundary{Source: grants.SourceRequest, BusinessID: exchange.BusinessID}
}

// buy takes the price and gives the item, or does neither.
func (d decider) buy(r *Request, entry *Entry) Answer {
	c := r.Buy.claim(r.UID, d.facts.Now)
	if a := d.unavailable(r.Buy, &c); a.Denial != "" || a.Waiting {
		return a
	}
	price := d.rules.Item(r.Buy.ItemID).PriceOf(r.Buy.Quantity)
	for _, line := range price {
		if a := d.unaffordable(r.UID, line, NotEnough); a.Denial != "" || a.Waiting {
			return a
		}
	}
	for _, line := range price {
		d.pay(entry, line, ForBuy)
	}
	sale := Sale{Event: grants.Event{Type: grants.TypeExchange, ID: entry.BusinessID, UID: r.UID, Items: c.named}}
	sale.Verdict.Boundary = exchangeOf(entry.Boundary)
	d.charge(&c)
	d.settle(d.receive(&sale.Event, &sale.Verdict, nil), &sale.Verdict, &c)
	d.plan.Sales = append(d.plan.Sales, sale)
	return Answer{ItemID: price[0].ItemID}
}

// Sale is a buy as the results tell of it.
type Sale struct {
	Event   grants.Event
	Verdict grants.Verdict
}

// unavailable denies a buy for any reason other than the user's balance, and otherwise fits its claim.
func (d decider) unavailable(b *Buy, c *claim) Answer {
	item := d.rules.Item(b.ItemID)
	deny := func(denial Denial, format string, args ...any) Answer {
		return Answer{Denial: denial, ItemID: b.ItemID, Detail: fmt.Sprintf(format, args...)}
	}
	switch {
	case item == nil:
		return Answer{Denial: NoSuchItem, ItemID: b.ItemID}
	case len(item.Price) == 0:
		return deny(NotForSale, "%s has no price", item.Name)
	case item.OnSale.From.After(d.facts.Now):
		return deny(NotForSale, "%s is on sale from %s", item.Name, timeWords(item.OnSale.From))
	case d.passed(item.OnSale.Until):
		return deny(NotForSale, "%s was on sale until %s", item.Name, timeWords(item.OnSale.Until))
	case d.rules.PausedSources[grants.SourceExchange] || d.pausedItem(c.named) != 0:
		return deny(Paused, "sales of %s are paused", item.Name)
	case b.Price != nil && !slices.Equal(grants.Sum(b.Price), item.PriceOf(1)):
		return deny(PriceChanged, "%s costs %s", item.Name, item.PriceOf(1).Words())
	case slices.ContainsFunc(d.rules.Expand(c.named), func(l grants.Line) bool {
		balance := d.facts.Balances[Holding{c.uid, l.ItemID}]
		return balance != nil && balance.Busy && d.rules.IsPass(l.ItemID)
	}):
		return Answer{Waiting: true}
	}
	d.fit(c)
	denials := map[grants.Reason]Denial{grants.Retired: NotForSale, grants.Expired: NotForSale, grants.LimitReached: LimitReached, grants.SoldOut: SoldOut}
	return Answer{Denial: denials[c.refusal.reason], ItemID: c.refusal.itemID, Detail: c.refusal.detail}
}

// bought describes a buy from its entries, so that a repeat gets the same answer.
func (d decider) bought(request *Entry) *Bought {
	b := &Bought{BusinessID: request.BusinessID, Paid: request.Paid()}
	if exchange := d.entry(exchangeOf(request.Boundary)); exchange != nil {
		b.LeftOut = exchange.Detail
		for _, row := range exchange.Rows() {
			b.Items = append(b.Items, grants.Line{ItemID: row.ItemID, Quantity: row.Quantity})
		}
	}
	return b
}

// Paid is the price that a buy took. The entry is the whole one of its request.
func (e *Entry) Paid() grants.Lines {
	return sumOf(e.Lines, func(l *Line) bool { return l.Purpose == ForBuy })
}

// repay returns the price of the whole units that a revocation got back, to the rows that paid it.
// Its result is what the user gains by that.
func (d decider) repay(exchange *Entry) (repaid grants.Lines) {
	request := d.entry(requestOf(exchange.Boundary))
	if request == nil || exchange.AwaitsOrder() {
		return nil
	}
	bought := exchange.Asked[0].Quantity
	back := bought
	for _, row := range exchange.Rows() {
		units := row.Quantity - row.Shortfall()
		if row.Lasts > 0 {
			units = 0
			for _, draw := range exchange.netDraws(row.ItemID, ForRefund) {
				units += int64(draw.PassTime / row.Lasts)
			}
		}
		// Counting what is missing allows for the bundles that an optional entry was left out of.
		each := max(d.contents(exchange, exchange.Asked[0].ItemID).Of(row.ItemID), 1)
		back = min(back, bought-(row.Quantity-units+each-1)/each)
	}
	for _, price := range request.Paid() {
		due, gained := price.Quantity/bought*back, grants.Line{ItemID: price.ItemID}
		for _, draw := range slices.Backward(request.netDraws(price.ItemID, ForBuy)) {
			if row := d.entry(draw.From).row(price.ItemID); row != nil && due > 0 {
				units := min(due, draw.Quantity)
				d.draw(exchange, row, -units, ForBuy)
				gained.Quantity += d.cover(exchange, row, units)
				due -= units
			}
		}
		repaid = append(repaid, gained)
	}
	return repaid
}
