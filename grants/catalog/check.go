package catalog

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants"
)

// Limits on a catalog's text, in characters.
const (
	maxItemName = 200
	maxItemText = 10_000
)

// Mistake is one thing that keeps a catalog from being applied.
type Mistake struct {
	// Path leads to the value, by the names of the file: "items[2].stock".
	Path    string
	Problem string
}

// Mistakes is an error that lists them all.
type Mistakes []Mistake

func (ms Mistakes) Error() string {
	problems := make([]string, len(ms))
	for i, m := range ms {
		problems[i] = m.Problem
	}
	return "the catalog was not applied:\n  " + strings.Join(problems, "\n  ")
}

func (ms *Mistakes) addf(path, format string, args ...any) {
	*ms = append(*ms, Mistake{path, fmt.Sprintf(format, args...)})
}

// Check finds everything that breaks the rules which decisions rely on.
func (c *Catalog) Check() Mistakes {
	k := checker{items: map[int64]*Item{}}
	if len(c.Items) == 0 {
		k.addf("items", "the catalog has no items; list at least one under items")
	}
	for i := range c.Items {
		k.item(fmt.Sprintf("items[%d]", i), &c.Items[i])
	}
	for i := range c.Items {
		k.contents(fmt.Sprintf("items[%d].contains", i), &c.Items[i])
		k.sale(fmt.Sprintf("items[%d]", i), &c.Items[i])
	}
	k.timezone(c.Timezone)
	if r := c.Rewards.Registration; r != nil {
		k.lines("rewards.registration.items", "the registration reward", r.Items, true)
	}
	if r := c.Rewards.Like; r != nil {
		k.lines("rewards.like.items", "the like reward", r.Items, true)
		if r.MoreThan < 0 {
			k.addf("rewards.like.more_than", "more_than is %d; it must be 0 or more", r.MoreThan)
		}
	}
	k.sources(c.Sources)
	k.skus(c.Items)
	k.ignoreFields(c.IgnoreFields)
	if c.RenameCard != 0 {
		if card := k.find("rename_card", "rename_card", c.RenameCard); card != nil && card.Kind != Consumable && card.Kind.known() {
			k.addf("rename_card", "rename_card names item %d, a %s, which cannot be spent; name a consumable", card.ID, card.Kind)
		}
	}
	return k.Mistakes
}

type checker struct {
	Mistakes
	items map[int64]*Item
}

func (k *checker) item(path string, item *Item) {
	switch {
	case item.ID < 1:
		k.addf(path+".id", "the id is %d; it must be 1 or more", item.ID)
	case k.items[item.ID] != nil:
		k.addf(path+".id", "id %d already belongs to %s; give each item its own", item.ID, grants.Quote(k.items[item.ID].Name))
	default:
		k.items[item.ID] = item
	}
	if strings.TrimSpace(item.Name) == "" {
		k.addf(path+".name", "item %d has no name", item.ID)
	}
	k.text(path, "name", item.Name, maxItemName, "")
	k.text(path, "description", item.Description, maxItemText, "\n\t")
	k.text(path, "image", item.Image, maxItemText, "")

	if !item.Kind.known() {
		k.addf(path+".kind", "kind %s is unknown; write consumable, badge, pass or bundle", grants.Quote(string(item.Kind)))
	}
	k.limits(path, item)
	k.ends(path, item)
}

func (k *checker) text(path, field, text string, limit int, allowed string) {
	forbidden := func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune(allowed, r) }
	switch {
	case utf8.RuneCountInString(text) > limit:
		k.addf(path+"."+field, "the %s is longer than %d characters", field, limit)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, forbidden):
		k.addf(path+"."+field, "the %s %s holds a line break, a control character or bytes that are not UTF-8", field, grants.Quote(text))
	}
}

func (k *checker) contents(path string, item *Item) {
	switch {
	case len(item.Contains) == 0 && (item.Kind != Bundle || item.Retired):
		return
	case item.Kind != Bundle && item.Kind.known():
		k.addf(path, "item %d is a %s, and only a bundle has contains", item.ID, item.Kind)
		return
	}
	k.lines(path, fmt.Sprintf("bundle %d", item.ID), item.Contains, true)
	for i, line := range item.Contains {
		if part := k.items[line.ItemID]; part != nil && part.Kind == Bundle {
			k.addf(fmt.Sprintf("%s[%d].item_id", path, i), "bundle %d contains bundle %d, and bundles do not nest; list its items instead", item.ID, part.ID)
		}
	}
}

// lines checks a list of items that are given, or else paid.
func (k *checker) lines(path, owner string, lines []grants.Line, given bool) {
	if len(lines) == 0 || len(lines) > grants.MaxLines {
		k.addf(path, "%s lists %d items; it must list from 1 to %d", owner, len(lines), grants.MaxLines)
		return
	}
	for i, line := range lines {
		at := fmt.Sprintf("%s[%d]", path, i)
		item := k.find(at+".item_id", owner, line.ItemID)
		switch {
		case line.Quantity < 1 || line.Quantity > grants.MaxQuantity:
			k.addf(at+".quantity", "quantity is %d; it must be from 1 to 1,000,000", line.Quantity)
		case item == nil:
		case slices.ContainsFunc(lines[:i], func(earlier grants.Line) bool { return earlier.ItemID == line.ItemID }):
			k.addf(at+".item_id", "%s lists item %d twice; list it once, with a quantity", owner, item.ID)
		case given && item.Cap() > 0 && line.Quantity > item.Cap():
			k.addf(at+".quantity", "%s gives %d of item %d, but a user may have only %d, so it could never be granted",
				owner, line.Quantity, item.ID, item.Cap())
		}
	}
}

func (k *checker) find(path, owner string, id int64) *Item {
	if k.items[id] == nil {
		k.addf(path, "%s names item %d, which is not under items", owner, id)
	}
	return k.items[id]
}

func (k *checker) skus(items []Item) {
	owners := map[string]int64{}
	for i, item := range items {
		for j, sku := range item.SKUs {
			path := fmt.Sprintf("items[%d].skus[%d]", i, j)
			if err := grants.CheckID("the SKU", sku); err != nil {
				k.addf(path, "%v", err)
			} else if owner, taken := owners[sku]; taken {
				k.addf(path, "the SKU %s already belongs to item %d; list each SKU once", grants.Quote(sku), owner)
			} else {
				owners[sku] = item.ID
			}
		}
	}
}

func (k *checker) ignoreFields(names []string) {
	listed := grants.IgnoredFields{}
	for i, name := range names {
		path, known := fmt.Sprintf("ignore_fields[%d]", i), grants.FieldName(name)
		switch err := grants.CheckID("the field's name", name); {
		case err != nil:
			k.addf(path, "%v", err)
		case known != "" && known != "amount" && known != "valid_until":
			k.addf(path, "%s is the field %s, which is always read; list only unknown fields", grants.Quote(name), known)
		case !listed.Add(name):
			k.addf(path, "the field %s is listed twice; case and underscores make no difference", grants.Quote(name))
		}
	}
}

func (k *checker) sources(sources []Source) {
	reserved := []string{
		grants.TypeRegistration, grants.TypeLike, grants.TypePurchase, grants.TypeCampaign, grants.TypeRefund,
		grants.TypeReversal, grants.TypeExchange, grants.TypeAdjustment, grants.UnknownSource,
	}
	names, numbers := map[string]bool{}, map[int32]string{}
	for i, source := range sources {
		path := fmt.Sprintf("sources[%d]", i)
		switch err := grants.CheckName("the source's name", source.Name); {
		case err != nil:
			k.addf(path+".name", "%v", err)
		case slices.Contains(reserved, strings.ToLower(source.Name)):
			k.addf(path+".name", "the name %s is built in; choose another", source.Name)
		case names[source.Name]:
			k.addf(path+".name", "the source %s is declared twice", source.Name)
		}
		owner := "the source " + grants.Quote(source.Name)
		if other, taken := numbers[source.Number]; source.Number < grants.FirstDeclaredSource {
			k.addf(path+".number", "%s has number %d; declared sources start at %d", owner, source.Number, grants.FirstDeclaredSource)
		} else if taken {
			k.addf(path+".number", "number %d already belongs to %s; give each source its own", source.Number, grants.Quote(other))
		}
		names[source.Name], numbers[source.Number] = true, source.Name
		if len(source.AllowedItems) == 0 && !source.Retired {
			k.addf(path+".allowed_items", "%s has no allowed_items, so it could grant nothing", owner)
		}
		for j, id := range source.AllowedItems {
			k.find(fmt.Sprintf("%s.allowed_items[%d]", path, j), owner, id)
		}
	}
}
