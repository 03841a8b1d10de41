package catalog

import (
	"cmp"
	"slices"
)

// Circulation is what has been granted of one item.
type Circulation struct {
	// Ever is whether it was granted at all, even if it was taken back.
	Ever bool
	// Out and MostHeld count quantity less revoked quantity, as stock and caps do.
	Out      int64
	MostHeld int64
	Spent    int64
}

// Uncounted lists the items whose [Circulation] has to be counted from the
// backpack before next can follow these rules. For the others, the running
// counts of stock and caps are enough.
func (r *Rules) Uncounted(next Catalog) []int64 {
	var ids []int64
	after := NewRules(next)
	for _, old := range r.Catalog.Items {
		item := after.Item(old.ID)
		switch {
		case item == nil && old.Retired, item != nil && old.Kind == Bundle:
		case item == nil,
			item.Kind != old.Kind && item.Kind != Consumable,
			item.Stock != nil && old.Stock == nil,
			item.Cap() > 0 && old.Cap() == 0:
			ids = append(ids, old.ID)
		}
	}
	return ids
}

// Successor returns the catalog to store when next is applied: in the order of
// ids and numbers, and with what has left it kept as retired. The mistakes are
// the changes that earlier grants contradict.
func (r *Rules) Successor(next Catalog, out map[int64]Circulation) (Catalog, Mistakes) {
	var mistakes Mistakes
	after := NewRules(next)
	next.Items, next.Sources = slices.Clone(next.Items), slices.Clone(next.Sources)
	for _, old := range r.Catalog.Items {
		if item := after.Item(old.ID); item != nil {
			mistakes.contradict(&old, item, out[old.ID])
		} else if old.Retired || out[old.ID].Ever {
			old.Retired, old.Contains, old.Optional, old.SKUs, old.Price, old.OnSale = true, nil, nil, nil, nil, Window{}
			next.Items = append(next.Items, old)
		}
	}
	for _, old := range r.Catalog.Sources {
		source, heir := after.Source(old.Name), slices.IndexFunc(next.Sources, func(s Source) bool { return s.Number == old.Number })
		switch {
		case source != nil && source.Number != old.Number:
			mistakes.addf("sources", "the source %s has number %d, which is part of its idempotency keys, so it cannot become %d",
				old.Name, old.Number, source.Number)
		case source == nil && heir >= 0:
			mistakes.addf("sources", "number %d belongs to the source %s and is never reused; give %s a new number",
				old.Number, old.Name, next.Sources[heir].Name)
		case source == nil:
			next.Sources = append(next.Sources, Source{Name: old.Name, Number: old.Number, Retired: true})
		}
	}
	slices.SortFunc(next.Items, func(a, b Item) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(next.Sources, func(a, b Source) int { return cmp.Compare(a.Number, b.Number) })
	return next, mistakes
}

func (ms *Mistakes) contradict(old, item *Item, c Circulation) {
	switch name := item.label(); {
	case item.Kind == Bundle && old.Kind != Bundle && c.Ever:
		ms.addf("items", "%s is in backpacks, so it cannot become a bundle; give the bundle a new id", name)
	case item.Kind == Badge && c.MostHeld > 1:
		ms.addf("items", "%s cannot become a badge, since a user has been granted %d of it; give the badge a new id", name, c.MostHeld)
	case item.Kind == Badge && old.Kind != Badge && c.Spent > 0:
		ms.addf("items", "%s cannot become a badge, since users have spent %d of it; give the badge a new id", name, c.Spent)
	case item.Cap() > 0 && c.MostHeld > item.Cap():
		ms.addf("items", "%s cannot have max_per_user %d, since a user has been granted %d; set at least that", name, item.Cap(), c.MostHeld)
	}
	if item.Stock != nil && c.Out > *item.Stock {
		ms.addf("items", "%s cannot have stock %d, since %d have been granted and stock is the lifetime total; set %[3]d to give no more",
			item.label(), *item.Stock, c.Out)
	}
}
