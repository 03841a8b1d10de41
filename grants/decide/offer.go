package decide

import (
	"slices"
	"sort"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// Offer says what a user may still buy of an item that has a price.
type Offer struct {
	Item *catalog.Item
	// Denial and Detail are what buying one would get, apart from [NotEnough].
	Denial Denial
	Detail string
	// Available is the most that limits let the user buy now, and at most [grants.MaxQuantity].
	Available int64
	// ResetsAt is the next time at which a limit on the item, or on what it requires, resets.
	ResetsAt time.Time
}

// OfferNeeds lists what a user's offers depend on. The facts must have their time.
func OfferNeeds(rules *catalog.Rules, facts *Facts, uid string) Needs {
	w := wants{decider: decider{NewPlan(0), rules, facts}}
	for i := range rules.Catalog.Items {
		if item := &rules.Catalog.Items[i]; len(item.Price) > 0 {
			w.claim(uid, grants.Lines{{ItemID: item.ID, Quantity: 1}}, facts.Now)
		}
	}
	return w.done()
}

// Offers decides, for each item that has a price and is not retired, as a buy would.
func Offers(rules *catalog.Rules, facts *Facts, uid string) (offers []Offer) {
	d := decider{NewPlan(0), rules, facts}
	for i := range rules.Catalog.Items {
		item := &rules.Catalog.Items[i]
		if len(item.Price) == 0 || item.Retired {
			continue
		}
		try := func(quantity int) Answer {
			b := &Buy{ItemID: item.ID, Quantity: int64(quantity)}
			return d.unavailable(b, new(b.claim(uid, facts.Now)))
		}
		one := try(1)
		offer := Offer{Item: item, Denial: one.Denial, Detail: one.Detail}
		offer.Available = int64(sort.Search(grants.MaxQuantity, func(n int) bool { return try(n+1).Denial != "" }))
		named := grants.Lines{{ItemID: item.ID, Quantity: 1}}
		required, _ := rules.Parts(named)
		for _, line := range slices.Concat(named, required) {
			offer.ResetsAt = earlier(offer.ResetsAt, rules.PeriodEnd(rules.Item(line.ItemID), facts.Now))
		}
		// What the user has to wait for is the limit that denies them.
		if limiting := rules.Item(one.ItemID); one.Denial == LimitReached {
			offer.ResetsAt = rules.PeriodEnd(limiting, facts.Now)
		}
		offers = append(offers, offer)
	}
	return offers
}
