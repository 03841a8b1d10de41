package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The items.
const (
	RenameCard = 1
	likeBadge  = 2
	earlyBadge = 3
	Gem        = 10
	lantern    = 11 // has a stock and a cap
	// Ticket has a stock, and is the only item that runs out and whose orders are refunded.
	Ticket = 12
	// RetiredItem is always refused.
	RetiredItem = 13
	// Relic has a stock that never runs out, so its row is written to the end.
	Relic = 14
	// Potion ends PotionLasts after it is granted.
	Potion = 15
	// Pass adds PassLasts, which is far longer than any drill.
	Pass = 16
	// cloak has a stock, and can only be bought.
	cloak       = 17
	starterPack = 100
	festivalBox = 101
	// giftBox has a lantern that is optional.
	giftBox = 102
	// DailyPack has a cap that holds for one day.
	DailyPack   = 103
	welcomePack = 104 // has a stock and a cap
	unknownItem = 999
)

// How long the items that end last.
const (
	PotionLasts = 2 * time.Second
	PassLasts   = 30 * 24 * time.Hour
)

// The sources' numbers.
const (
	registration = 1
	like         = 2
	purchase     = 3
	campaign     = 4
	exchange     = 5
	adjustment   = 6
	checkin      = 100
)

// SourceNumbers has each source's number under its name.
var SourceNumbers = map[string]int{
	"registration": registration, "like": like, "purchase": purchase, "campaign": campaign,
	"exchange": exchange, "adjustment": adjustment, "checkin": checkin,
}

// likeThreshold is the most likes that earn nothing.
const likeThreshold = 10

var (
	bundles = map[int]Items{
		starterPack: {{RenameCard, 2}, {Gem, 500}},
		festivalBox: {{Gem, 5}, {lantern, 1}},
		giftBox:     {{Gem, 7}, {lantern, 1}},
		DailyPack:   {{Gem, 80}},
		welcomePack: {{RenameCard, 1}, {Potion, 3}},
	}
	// prices are in gems.
	prices             = map[int]int{Relic: 9, Pass: 20, cloak: 7, welcomePack: 15}
	registrationReward = Items{{RenameCard, 1}, {earlyBadge, 1}}
	likeReward         = Items{{likeBadge, 1}, {Gem, 3}}
)

// Caps has the most that one user may hold of each item that has a limit.
var Caps = map[int]int{likeBadge: 1, earlyBadge: 1, lantern: 2, DailyPack: 2, welcomePack: 1}

// Item is a quantity of one item.
type Item struct {
	ID       int `json:"item_id"`
	Quantity int `json:"quantity"`
}

// Items name each item once, in the order of their ids.
type Items []Item

// Total adds up lines, with each bundle replaced by its contents if unpack is set.
func Total(lines []Item, unpack bool) Items {
	quantities := map[int]int{}
	for _, line := range lines {
		parts := bundles[line.ID]
		if !unpack || parts == nil {
			parts = Items{{line.ID, 1}}
		}
		for _, part := range parts {
			quantities[part.ID] += part.Quantity * line.Quantity
		}
	}
	var total Items
	for _, id := range slices.Sorted(maps.Keys(quantities)) {
		total = append(total, Item{id, quantities[id]})
	}
	return total
}

// Of is the quantity of an item.
func (items Items) Of(id int) int {
	if at := slices.IndexFunc(items, func(item Item) bool { return item.ID == id }); at >= 0 {
		return items[at].Quantity
	}
	return 0
}

// Less leaves out what the others have, and the items of which nothing is then left.
func (items Items) Less(others Items) (rest Items) {
	for _, item := range items {
		if item.Quantity -= others.Of(item.ID); item.Quantity > 0 {
			rest = append(rest, item)
		}
	}
	return rest
}

// Optional is what may be left out of an order.
func (items Items) Optional() Items { return Items{{lantern, items.Of(giftBox)}} }

// String is the form in which a receipt lists them.
func (items Items) String() string { return items.join("%d:%d") }

// json is also YAML.
func (items Items) json() string { return "[" + items.join(`{"item_id": %d, "quantity": %d}`) + "]" }

func (items Items) join(format string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = fmt.Sprintf(format, item.ID, item.Quantity)
	}
	return strings.Join(parts, ",")
}

// stocks are sized to run out partway through, so that faults strike before,
// during and after.
func stocks(events int) map[int]int {
	return map[int]int{
		earlyBadge: 1 + events/100, lantern: 1 + events/40, Ticket: 1 + events/100, Relic: 1_000_000_000,
		cloak: 1 + events/500, welcomePack: 1 + events/200,
	}
}

// Catalog is the catalog file that the script is written for.
func (s *Script) Catalog() string {
	var items strings.Builder
	for _, item := range []struct {
		id   int
		keys string
	}{
		{RenameCard, "name: Rename card, kind: consumable"},
		{likeBadge, "name: Crowd favourite, kind: badge"},
		{earlyBadge, "name: Early bird, kind: badge"},
		{Gem, "name: Gem, kind: consumable"},
		{lantern, "name: Lantern, kind: consumable"},
		{Ticket, "name: Ticket, kind: consumable"},
		{RetiredItem, "name: Old coin, kind: consumable, retired: true"},
		{Relic, "name: Relic, kind: consumable"},
		{Potion, fmt.Sprintf("name: Potion, kind: consumable, lasts: %.0fs", PotionLasts.Seconds())},
		{Pass, fmt.Sprintf("name: VIP, kind: pass, lasts: %.0fh", PassLasts.Hours())},
		{cloak, "name: Cloak, kind: consumable"},
		{starterPack, "name: Starter pack, kind: bundle"},
		{festivalBox, "name: Festival box, kind: bundle"},
		{giftBox, "name: Gift box, kind: bundle"},
		{DailyPack, "name: Daily pack, kind: bundle, per: day"},
		{welcomePack, "name: Welcome pack, kind: bundle"},
	} {
		if stock := s.Stocks[item.id]; stock > 0 {
			item.keys += fmt.Sprintf(", stock: %d", stock)
		}
		if most := Caps[item.id]; most > 0 && !strings.Contains(item.keys, "badge") {
			item.keys += fmt.Sprintf(", max_per_user: %d", most)
		}
		if price := prices[item.id]; price > 0 {
			item.keys += ", price: " + Items{{Gem, price}}.json()
		}
		if contents := bundles[item.id].json(); item.id == giftBox {
			item.keys += ", contains: " + strings.Replace(contents, "}]", ", optional: true}]", 1)
		} else if bundles[item.id] != nil {
			item.keys += ", contains: " + contents
		}
		fmt.Fprintf(&items, "  - {id: %d, %s}\n", item.id, item.keys)
	}
	return fmt.Sprintf(`timezone: America/New_York
items:
%srewards:
  registration: {items: %s}
  like: {more_than: %d, items: %s}
sources:
  - {name: checkin, number: %d, allowed_items: [%d]}
rename_card: %d
`, &items, registrationReward.json(), likeThreshold, likeReward.json(), checkin, Gem, RenameCard)
}
