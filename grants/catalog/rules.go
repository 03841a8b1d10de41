package catalog

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// Rules are all that decisions depend on besides past events: the catalog, and
// what operators have paused or closed. They do not change once in use.
type Rules struct {
	// Version rises with every change to any part of the rules.
	Version        int64
	CatalogVersion int32
	Catalog        Catalog

	PausedSources   map[int32]bool
	PausedItems     map[int64]bool
	ClosedCampaigns map[string]bool
	// AnyDismissed is whether a person has dismissed an event that has a business id.
	AnyDismissed bool
	// UpgradedAt is when the ledger took over from the first release, if that had settled anything.
	UpgradedAt time.Time

	// Zone is the catalog's time zone.
	Zone *time.Location
	// AnyLimit is whether an item has a cap or a stock or is a pass, and AnyPeriod whether a cap resets.
	AnyLimit, AnyPeriod bool
	// Ignored indexes the catalog's IgnoreFields.
	Ignored grants.IgnoredFields

	items   map[int64]*Item
	skus    map[string]int64
	sources map[string]*Source
	names   map[int32]string
}

// NewRules indexes a catalog, with nothing paused or closed.
func NewRules(catalog Catalog) *Rules {
	r := &Rules{
		Catalog:         catalog,
		PausedSources:   map[int32]bool{},
		PausedItems:     map[int64]bool{},
		ClosedCampaigns: map[string]bool{},
		Ignored:         grants.IgnoredFields{},
		skus:            map[string]int64{},
		items:           map[int64]*Item{},
		sources:         map[string]*Source{},
		names:           map[int32]string{},
	}
	r.Zone, _ = time.LoadLocation(catalog.Timezone) // [Catalog.Check] reports an unknown one.
	r.Zone = cmp.Or(r.Zone, time.UTC)
	for i := range catalog.Items {
		item := &catalog.Items[i]
		r.items[item.ID] = item
		r.AnyLimit, r.AnyPeriod = r.AnyLimit || r.Limited(item.ID) || item.Kind == Pass, r.AnyPeriod || item.Per != ""
		for _, sku := range item.SKUs {
			r.skus[sku] = item.ID
		}
	}
	for _, name := range catalog.IgnoreFields {
		r.Ignored.Add(name)
	}
	for _, source := range append(BuiltInSources(), catalog.Sources...) {
		r.sources[source.Name], r.names[source.Number] = &source, source.Name
	}
	return r
}

// Item returns the catalog's item with that id, or nil.
func (r *Rules) Item(id int64) *Item { return r.items[id] }

// IsBundle reports whether the catalog has the item as a bundle.
func (r *Rules) IsBundle(id int64) bool { return r.kind(id) == Bundle }

// IsPass reports whether the catalog has the item as a pass.
func (r *Rules) IsPass(id int64) bool { return r.kind(id) == Pass }

// IsConsumable reports whether the catalog has the item as a consumable.
func (r *Rules) IsConsumable(id int64) bool { return r.kind(id) == Consumable }

func (r *Rules) kind(id int64) Kind {
	if item := r.items[id]; item != nil {
		return item.Kind
	}
	return ""
}

// ValidUntil is when all of an item ends, or zero.
func (r *Rules) ValidUntil(id int64) time.Time {
	if item := r.items[id]; item != nil {
		return item.ValidUntil
	}
	return time.Time{}
}

// Limited reports whether an item has a cap or a stock.
func (r *Rules) Limited(id int64) bool {
	item := r.items[id]
	return item != nil && item.limited()
}

// Source returns the built-in or declared source of that name, or nil.
func (r *Rules) Source(name string) *Source { return r.sources[name] }

// SourceName names a source's number, or spells it if the catalog lacks it.
func (r *Rules) SourceName(number int32) string {
	if name, known := r.names[number]; known {
		return name
	}
	return strconv.Itoa(int(number))
}

// HasSource reports whether a built-in or declared source has the number.
func (r *Rules) HasSource(number int32) bool { return r.names[number] != "" }

// Boundary derives what the event settles or refunds. It is zero if the source
// is unknown, or the event too malformed to say.
func (r *Rules) Boundary(e *grants.Event) grants.Boundary {
	source, id := r.sources[e.SourceName()], e.BusinessID()
	if source == nil || id == "" {
		return grants.Boundary{}
	}
	return grants.Boundary{Source: source.Number, BusinessID: id}
}

// Reward returns what a registration or a like earns, and nil for other types.
func (r *Rules) Reward(typ string) *Reward {
	switch typ {
	case grants.TypeRegistration:
		return r.Catalog.Rewards.Registration
	case grants.TypeLike:
		return r.Catalog.Rewards.Like
	}
	return nil
}

// Offered returns the lines that an event names, with their SKUs resolved, or would earn.
func (r *Rules) Offered(e *grants.Event) []grants.Line {
	if reward := r.Reward(e.Type); reward != nil {
		return reward.Items
	}
	return r.Resolve(e.Items)
}

// Resolve gives each line that has only a SKU the id of that SKU's item, or leaves
// it 0 if there is none. It never changes lines, but may share memory with it.
func (r *Rules) Resolve(lines grants.Lines) grants.Lines {
	if !lines.AnySKU() {
		return lines
	}
	resolved := slices.Clone(lines)
	for i, line := range resolved {
		if line.ItemID == 0 {
			resolved[i].ItemID = r.skus[line.SKU]
		}
	}
	return resolved
}

// Expand replaces the bundles among resolved lines with their contents.
func (r *Rules) Expand(lines []grants.Line) grants.Lines {
	required, optional := r.Parts(lines)
	if len(optional) == 0 {
		return required
	}
	all := slices.Clone(required)
	for _, part := range optional {
		all = append(all, grants.Line{ItemID: part.ItemID, Quantity: part.Quantity * part.Copies})
	}
	return grants.Sum(all)
}

// OptionalPart is an optional entry of so many copies of a bundle.
type OptionalPart struct {
	grants.Line
	Copies int64
}

// Parts is [Rules.Expand] with the optional entries kept apart.
func (r *Rules) Parts(lines []grants.Line) (required grants.Lines, optional []OptionalPart) {
	var flat []grants.Line // stays nil until a bundle is met, to spare most events a copy
	for i, line := range lines {
		item := r.items[line.ItemID]
		if item == nil || item.Kind != Bundle {
			if flat != nil {
				flat = append(flat, line)
			}
			continue
		}
		if flat == nil {
			flat = append(make([]grants.Line, 0, len(lines)+len(item.Contains)), lines[:i]...)
		}
		for _, part := range item.Contains {
			if slices.Contains(item.Optional, part.ItemID) {
				optional = append(optional, OptionalPart{part, line.Quantity})
			} else {
				flat = append(flat, grants.Line{ItemID: part.ItemID, Quantity: part.Quantity * line.Quantity})
			}
		}
	}
	if flat == nil {
		return grants.Lines(lines).ByItem(), nil
	}
	return grants.Lines(flat).ByItem(), optional
}
