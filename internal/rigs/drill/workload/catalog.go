package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The items.
const (
	RenameCard = 1
	likeBadge  = 2
	earlyBadge = 3
	Gem        = 10
	lantern    = 11 // has a stock and a cap
	// Ticket has a stock, and is the only limited item whose orders are refunded.
	Ticket = 12
	// RetiredItem is always refused.
	RetiredItem = 13
	// Relic has a stock that never runs out, so its row is written to the end.
	Relic       = 14
	starterPack = 100
	festivalBox = 101
	unknownItem = 999
)

// The sources' numbers.
const (
	registration = 1
	like         = 2
	purchase     = 3
	campaign     = 4
	checkin      = 100
)

// SourceNumbers has each source's number under its name.
var SourceNumbers = map[string]int{"registration": registration, "like": like, "purchase": purchase, "campaign": campaign, "checkin": checkin}

// likeThreshold is the most likes that earn nothing.
const likeThreshold = 10

var (
	bundles = map[int]Items{
		starterPack: {{RenameCard, 2}, {Gem, 500}},
		festivalBox: {{Gem, 5}, {lantern, 1}},
	}
	registrationReward = Items{{RenameCard, 1}, {earlyBadge, 1}}
	likeReward         = Items{{likeBadge, 1}, {Gem, 3}}
)

// Caps has the most that one user may hold of each item that has a limit.
var Caps = map[int]int{likeBadge: 1, earlyBadge: 1, lantern: 2}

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
	return map[int]int{earlyBadge: 1 + events/100, lantern: 1 + events/40, Ticket: 1 + events/100, Relic: 1_000_000_000}
}

// Catalog is the catalog file that the script is written for.
func (s *Script) Catalog() string {
	return fmt.Sprintf(`items:
  - {id: %d, name: Rename card, kind: consumable}
  - {id: %d, name: Crowd favourite, kind: badge}
  - {id: %d, name: Early bird, kind: badge, stock: %d}
  - {id: %d, name: Gem, kind: consumable}
  - {id: %d, name: Lantern, kind: consumable, stock: %d, max_per_user: %d}
  - {id: %d, name: Ticket, kind: consumable, stock: %d}
  - {id: %d, name: Old coin, kind: consumable, retired: true}
  - {id: %d, name: Relic, kind: consumable, stock: %d}
  - {id: %d, name: Starter pack, kind: bundle, contains: %s}
  - {id: %d, name: Festival box, kind: bundle, contains: %s}
rewards:
  registration: {items: %s}
  like: {more_than: %d, items: %s}
sources:
  - {name: checkin, number: %d, allowed_items: [%d]}
rename_card: %[1]d
`, RenameCard, likeBadge, earlyBadge, s.Stocks[earlyBadge], Gem, lantern, s.Stocks[lantern], Caps[lantern],
		Ticket, s.Stocks[Ticket], RetiredItem, Relic, s.Stocks[Relic],
		starterPack, bundles[starterPack].json(), festivalBox, bundles[festivalBox].json(),
		registrationReward.json(), likeThreshold, likeReward.json(), checkin, Gem)
}
