package catalog

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Circulation is what has been granted of one item.
type Circulation struct {
	// Ever is whether it was granted at all, even if it was taken back.
	Ever bool
	// Out and MostHeld count quantity less revoked quantity, as stock and caps do.
	Out      int64
	MostHeld int64
	// Spent counts the units that were used, and Ending is whether any grant has an end of its own.
	// Both are read only for an item that is about to become a badge.
	Spent  int64
	Ending bool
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
		case item == nil && old.Retired:
		case item == nil,
			item.Kind != old.Kind && (old.Kind != Badge || item.Kind != Consumable),
			item.Stock != nil && old.Stock == nil,
			item.Cap() > 0 && after.CapBasis(item) != r.CapBasis(&old),
			item.LifetimeCap() > 0 && item.Cap() < old.Cap():
			ids = append(ids, old.ID)
		}
	}
	return ids
}

// Successor returns the catalog to store when next is applied: in the order of
// ids and numbers, and with what has left it kept as retired. The mistakes are
// the changes that earlier grants or the time contradict, and those that would have a bundle always refused.
func (r *Rules) Successor(next Catalog, out map[int64]Circulation, now time.Time) (Catalog, Mistakes) {
	var mistakes Mistakes
	after := NewRules(next)
	next.Items, next.Sources = slices.Clone(next.Items), slices.Clone(next.Sources)
	for _, old := range r.Catalog.Items {
		if item := after.Item(old.ID); item != nil {
			mistakes.checkAgainstGrants(&old, item, out[old.ID])
			mistakes.checkNewEnd(&old, item, now)
		} else if old.Retired || out[old.ID].Ever {
			next.Items = append(next.Items, old.withdrawn())
		}
	}
	for _, bundle := range after.Catalog.Items {
		for _, id := range bundle.required() {
			// A stored catalog may have such a bundle already, and must not block other changes.
			if after.blocksBundle(id, bundle.ID) && !r.blocksBundle(id, bundle.ID) {
				mistakes.addf("items", "the bundle %s requires the retired %s, so all its orders would be refused; %s",
					strings.TrimPrefix(bundle.label(), "item "), after.Item(id).label(), bundleAdvice)
			}
		}
	}
	for _, old := range r.Catalog.Sources {
		source, sameNumber := after.Source(old.Name), slices.IndexFunc(next.Sources, func(s Source) bool { return s.Number == old.Number })
		switch {
		case source != nil && source.Number != old.Number:
			mistakes.addf("sources", "the source %s has number %d, which is part of its idempotency keys, so it cannot become %d",
				old.Name, old.Number, source.Number)
		case source == nil && sameNumber >= 0:
			mistakes.addf("sources", "number %d belongs to the source %s and is never reused; give %s a new number",
				old.Number, old.Name, next.Sources[sameNumber].Name)
		case source == nil:
			next.Sources = append(next.Sources, Source{Name: old.Name, Number: old.Number, Retired: true})
		}
	}
	slices.SortFunc(next.Items, func(a, b Item) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(next.Sources, func(a, b Source) int { return cmp.Compare(a.Number, b.Number) })
	return next, mistakes
}

// withdrawn is what is kept of an item that has left the file. It names no other item, and
// has no period that a later time zone could move.
func (i *Item) withdrawn() Item {
	kept := *i
	kept.Retired, kept.SKUs, kept.Contains, kept.Optional, kept.Price, kept.OnSale = true, nil, nil, nil, nil, Window{}
	if kept.Per != "" {
		kept.MaxPerUser, kept.Per = 0, ""
	}
	return kept
}

func (ms *Mistakes) checkNewEnd(old, item *Item, now time.Time) {
	switch {
	case item.ValidUntil.Equal(old.ValidUntil):
	case old.ended(now):
		ms.addf("items", "%s ended at %s, and what has ended never returns; keep that valid_until, and give its successor a new id",
			item.label(), timeWords(old.ValidUntil))
	case item.ended(now):
		ms.addf("items", "%s cannot have valid_until %s, since that is past and would end all that users hold, for good; check the year, or to end it soon, set a time after %s",
			item.label(), timeWords(item.ValidUntil), timeWords(now.Truncate(time.Second)))
	}
}

func (ms *Mistakes) checkAgainstGrants(old, item *Item, c Circulation) {
	switch name := item.label(); {
	case item.Kind == Bundle && old.Kind != Bundle && c.Ever:
		ms.addf("items", "%s is in backpacks, so it cannot become a bundle; give the bundle a new id", name)
	case item.Kind != old.Kind && c.Ever && (old.Kind == Bundle || old.Kind == Pass || item.Kind == Pass):
		ms.addf("items", "%s has been granted as a %s, so it cannot become a %s; give the %[3]s a new id", name, old.Kind, item.Kind)
	case item.Kind == Badge && c.Ending:
		ms.addf("items", "%s cannot become a badge, since some of it was granted with an end; give the badge a new id", name)
	case item.Kind == Badge && c.MostHeld > 1:
		ms.addf("items", "%s cannot become a badge, since a user has been granted %d of it; give the badge a new id", name, c.MostHeld)
	case item.Kind == Badge && old.Kind != Badge && c.Spent > 0:
		ms.addf("items", "%s cannot become a badge, since users have spent %d of it; give the badge a new id", name, c.Spent)
	case item.LifetimeCap() > 0 && c.MostHeld > item.Cap():
		ms.addf("items", "%s cannot have max_per_user %d, since a user has been granted %d; set at least that", name, item.Cap(), c.MostHeld)
	}
	if item.Stock != nil && c.Out > *item.Stock {
		ms.addf("items", "%s cannot have stock %d, since %d have been granted and stock is the lifetime total; set %[3]d to give no more",
			item.label(), *item.Stock, c.Out)
	}
}
