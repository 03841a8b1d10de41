// Package catalog says what can be granted: the items, rewards and sources, what
// makes a catalog sound, and which changes to it earlier grants allow.
package catalog

import (
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// Catalog says which items exist, what registrations and likes earn, and which
// further sources there are. It is stored as JSON, by these field names.
type Catalog struct {
	Items   []Item   `json:"items"`
	Rewards Rewards  `json:"rewards"`
	Sources []Source `json:"sources,omitempty"`
	// RenameCard is the item that a change of name spends, or 0 for none.
	RenameCard int64 `json:"rename_card,omitzero"`
	// Timezone is where days, weeks and months begin. Empty means UTC.
	Timezone string `json:"timezone,omitempty"`
	// IgnoreFields are the unknown fields of events that only seem to change a grant.
	IgnoreFields []string `json:"ignore_fields,omitempty"`
}

// Kind is what sort of thing an item is.
type Kind string

// The kinds of item.
const (
	Consumable Kind = "consumable"
	// Badge is held once and cannot be spent.
	Badge Kind = "badge"
	// Pass is time: each unit makes the user's pass last longer. It cannot be spent.
	Pass Kind = "pass"
	// Bundle stands for its contents, and has no row of its own.
	Bundle Kind = "bundle"
)

func (k Kind) known() bool { return k == Consumable || k == Badge || k == Pass || k == Bundle }

// Item is one entry of the catalog.
type Item struct {
	ID          int64  `json:"id"`
	Name        string `json:"name"`
	Kind        Kind   `json:"kind"`
	Description string `json:"description,omitempty"`
	Image       string `json:"image,omitempty"`
	// SKUs are upstreams' own names for the item. Each belongs to one item at a time.
	SKUs []string `json:"skus,omitempty"`
	// Stock is the lifetime total. Nil means unlimited; 0 means none to give.
	Stock *int64 `json:"stock,omitzero"`
	// MaxPerUser is 0 for no cap.
	MaxPerUser int64         `json:"max_per_user,omitzero"`
	Contains   []grants.Line `json:"contains,omitempty"`
	// Optional lists those of a bundle's contents that are left out if they cannot be given.
	Optional []int64 `json:"optional,omitempty"`
	// Per goes with MaxPerUser.
	Per Per `json:"per,omitempty"`
	// Lasts is how long each grant of a consumable lasts, or each unit of a pass. 0 means for ever.
	Lasts Seconds `json:"lasts,omitzero"`
	// ValidUntil, if set, ends all of a consumable.
	ValidUntil time.Time `json:"valid_until,omitzero"`
	// Price is what one costs in consumables, while it is OnSale. Without one it cannot be bought.
	Price  []grants.Line `json:"price,omitempty"`
	OnSale Window        `json:"on_sale,omitzero"`
	// Retired items stay in backpacks, and are no longer granted.
	Retired bool `json:"retired,omitzero"`
}

// Cap is the most that one user may be granted, or 0 for no limit.
func (i *Item) Cap() int64 {
	if i.Kind == Badge {
		return 1
	}
	return i.MaxPerUser
}

// LifetimeCap is [Item.Cap], or 0 if that resets.
func (i *Item) LifetimeCap() int64 {
	if i.Per != "" {
		return 0
	}
	return i.Cap()
}

func (i *Item) ended(now time.Time) bool { return !i.ValidUntil.IsZero() && !i.ValidUntil.After(now) }

func (i *Item) limited() bool { return i.Cap() > 0 || i.Stock != nil }

// required lists the contents without which a bundle is refused.
func (i *Item) required() (ids []int64) {
	for _, line := range i.Contains {
		if !slices.Contains(i.Optional, line.ItemID) {
			ids = append(ids, line.ItemID)
		}
	}
	return ids
}

// PriceOf is what so many cost. The item may be nil.
func (i *Item) PriceOf(quantity int64) (price grants.Lines) {
	if i != nil {
		for _, line := range grants.Sum(i.Price) {
			price = append(price, grants.Line{ItemID: line.ItemID, Quantity: line.Quantity * quantity})
		}
	}
	return price
}

// Rewards are what events earn that name no items themselves. Events whose
// reward is nil are parked until the catalog has one.
type Rewards struct {
	Registration *Reward `json:"registration,omitzero"`
	Like         *Reward `json:"like,omitzero"`
}

// Reward lists items that are given one by one, each if it can be.
type Reward struct {
	// MoreThan is the number of likes that a message has to exceed.
	MoreThan int64         `json:"more_than,omitzero"`
	Items    []grants.Line `json:"items"`
}

// Source is a kind of event that leads to grants.
type Source struct {
	Name   string `json:"name"`
	Number int32  `json:"number"`
	// AllowedItems are all that a declared source may grant.
	AllowedItems []int64 `json:"allowed_items,omitempty"`
	// Retired marks a source that left the catalog file. Its name and number
	// stay taken, its receipts still count, and its new events are parked.
	Retired bool `json:"retired,omitzero"`
}

// BuiltInSources lists the sources that need no declaring.
func BuiltInSources() []Source {
	return []Source{
		{Name: grants.TypeRegistration, Number: grants.SourceRegistration},
		{Name: grants.TypeLike, Number: grants.SourceLike},
		{Name: grants.TypePurchase, Number: grants.SourcePurchase},
		{Name: grants.TypeCampaign, Number: grants.SourceCampaign},
		{Name: grants.TypeExchange, Number: grants.SourceExchange},
		{Name: grants.TypeAdjustment, Number: grants.SourceAdjustment},
	}
}
