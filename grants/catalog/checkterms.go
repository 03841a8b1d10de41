package catalog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// timezone admits only what means the same to Go and to Postgres, on any machine.
func (k *checker) timezone(name string) {
	// Postgres reads some names without an area, such as CET, as fixed offsets.
	_, err := time.LoadLocation(name)
	area, _, hasArea := strings.Cut(name, "/")
	switch {
	case name == "" || name == "UTC":
	case name == "Local" || name == "localtime":
		k.addf("timezone", "timezone %s depends on the machine; name the zone, as Asia/Shanghai or UTC", name)
	case err != nil || !hasArea || area == "right" || area == "posix":
		k.addf("timezone", "timezone %s is no place in the tz database; write UTC, or an area and a city, as Asia/Shanghai or America/New_York", grants.Quote(name))
	}
}

func (k *checker) limits(path string, item *Item) {
	if item.Stock != nil && *item.Stock < 0 {
		k.addf(path+".stock", "stock is %d; it must be 0 or more, or left out for no limit", *item.Stock)
	}
	switch at := path + ".max_per_user"; {
	case item.MaxPerUser == 0:
	case item.Kind == Badge:
		k.addf(at, "badge %d cannot have max_per_user, since a badge is always held once; leave it out", item.ID)
	case item.MaxPerUser < 0:
		k.addf(at, "max_per_user is %d; it must be 1 or more, or left out for no limit", item.MaxPerUser)
	}
	switch at := path + ".per"; {
	case item.Per == "":
	case !slices.Contains([]Per{Day, Week, Month}, item.Per):
		k.addf(at, "per %s is unknown; write day, week or month, or leave it out for a limit that never resets", grants.Quote(string(item.Per)))
	case item.Kind == Badge:
		k.addf(at, "badge %d cannot have per, since a badge is always held once; leave it out", item.ID)
	case item.MaxPerUser == 0:
		k.addf(path+".max_per_user", "item %d has per but no max_per_user; add how many a user may get each %s, or remove per", item.ID, item.Per)
	}
}

func (k *checker) ends(path string, item *Item) {
	const badgeOrBundle = "%s %d cannot have %s, since a badge never ends and a bundle's items end by themselves; put it on a consumable"
	switch at := path + ".lasts"; {
	case item.Lasts == 0 && item.Kind == Pass:
		k.addf(at, "pass %d has no lasts; say how much time each unit adds, as lasts: 30d", item.ID)
	case item.Lasts == 0:
	case item.Kind == Badge || item.Kind == Bundle:
		k.addf(at, badgeOrBundle+" or a pass", item.Kind, item.ID, "lasts")
	case item.Lasts < 0 || item.Lasts > maxLasts:
		k.addf(at, "lasts is %s; it must be from 1s to %s, which is 100 years (what never ends is a badge, or a consumable without lasts)", item.Lasts, maxLasts)
	}
	switch at := path + ".valid_until"; {
	case item.ValidUntil.IsZero():
	case item.Kind == Pass:
		k.addf(at, "pass %d cannot have valid_until, since each user's pass has its own end; to stop giving it, set retired: true", item.ID)
	case item.Kind == Badge || item.Kind == Bundle:
		k.addf(at, badgeOrBundle+", or limit buying with on_sale", item.Kind, item.ID, "valid_until")
	}
}

func (k *checker) sale(path string, item *Item) {
	switch from, until := item.OnSale.From, item.OnSale.Until; {
	case from.IsZero() && until.IsZero():
	case len(item.Price) == 0:
		k.addf(path+".price", "item %d has on_sale but no price; on_sale only limits buying for a price, so add one or remove it", item.ID)
	case !until.IsZero() && !from.Before(until):
		k.addf(path+".on_sale", "item %d is on sale from %s until %s, which is never; until must be later than from", item.ID, timeWords(from), timeWords(until))
	}
	if len(item.Price) == 0 {
		return
	}
	path += ".price"
	k.lines(path, fmt.Sprintf("the price of item %d", item.ID), item.Price, false)
	paysForItself := true
	for i, line := range item.Price {
		switch at, paid := fmt.Sprintf("%s[%d].item_id", path, i), k.items[line.ItemID]; {
		case line.ItemID == item.ID:
			k.addf(at, "the price of item %d names the item itself; name the consumable that pays for it", item.ID)
		case paid != nil && paid.Kind != Consumable && paid.Kind.known():
			k.addf(at, "the price of item %d names item %d, a %s, which cannot be spent; name a consumable", item.ID, paid.ID, paid.Kind)
		}
		paysForItself = paysForItself && line.Quantity > 0 && grants.Lines(item.Contains).Of(line.ItemID) >= line.Quantity
	}
	// With a limit, this is a way to hand out a gift, such as a daily chest.
	if paysForItself && !k.limited(item) {
		k.addf(path, "bundle %d contains its whole price, so a user could buy it without end; raise the price, or give the bundle max_per_user or stock", item.ID)
	}
}

// limited reports whether a bundle, or an item that it requires, has a cap or a stock.
func (k *checker) limited(item *Item) bool {
	return item.limited() || slices.ContainsFunc(item.required(), func(id int64) bool { return k.items[id] != nil && k.items[id].limited() })
}
