package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// label names the item to a person.
func (i *Item) label() string { return fmt.Sprintf("item %d %s", i.ID, grants.Quote(i.Name)) }

// Changes says how next differs from the rules' catalog, a line for each
// difference. With none, the two mean the same.
func (r *Rules) Changes(next Catalog) []string {
	var changes changeList
	after := NewRules(next)
	for _, item := range next.Items {
		old := r.Item(item.ID)
		if old == nil {
			changes.addf("add %s: %s", item.label(), item.summary())
			continue
		}
		name := item.label()
		changes.retire(name, old.Retired, item.Retired)
		changes.field(name, "name", strconv.Quote(old.Name), strconv.Quote(item.Name))
		changes.field(name, "kind", string(old.Kind), string(item.Kind))
		changes.field(name, "description", strconv.Quote(old.Description), strconv.Quote(item.Description))
		changes.field(name, "image", strconv.Quote(old.Image), strconv.Quote(item.Image))
		before := old.terms()
		for i, term := range item.terms() {
			// An item that leaves the file loses its offer, which needs no mention.
			if !term.offer || old.Retired || !item.Retired {
				changes.field(name, term.name, before[i].words, term.words)
			}
		}
	}
	for _, old := range r.Catalog.Items {
		if after.Item(old.ID) == nil {
			changes.addf("remove %s, which was never granted", old.label())
		}
	}
	changes.field("rewards", "registration", r.Catalog.Rewards.Registration.words(false), next.Rewards.Registration.words(false))
	changes.field("rewards", "like", r.Catalog.Rewards.Like.words(true), next.Rewards.Like.words(true))
	for _, source := range next.Sources {
		name, old := "source "+source.Name, r.Source(source.Name)
		if old == nil {
			changes.addf("add %s: number %d, allowed_items %s", name, source.Number, idWords(source.AllowedItems))
			continue
		}
		changes.retire(name, old.Retired, source.Retired)
		if !source.Retired {
			changes.field(name, "allowed_items", idWords(old.AllowedItems), idWords(source.AllowedItems))
		}
	}
	changes.field("limits", "timezone", r.Zone.String(), after.Zone.String())
	changes.field("rename_card", "item", numberOrNone(r.Catalog.RenameCard), numberOrNone(next.RenameCard))
	changes.field("events", "ignore_fields", quotedSet(r.Catalog.IgnoreFields), quotedSet(next.IgnoreFields))
	return changes
}

type changeList []string

func (c *changeList) addf(format string, args ...any) { *c = append(*c, fmt.Sprintf(format, args...)) }

func (c *changeList) field(owner, field, before, after string) {
	if before != after {
		c.addf("change %s: %s from %s to %s", owner, field, before, after)
	}
}

func (c *changeList) retire(name string, before, after bool) {
	switch {
	case after && !before:
		c.addf("retire %s", name)
	case before && !after:
		c.addf("bring back %s", name)
	}
}

// A term is one of an item's optional keys, in words that differ whenever its meaning does.
type term struct {
	name, words string
	// offer is whether the term is about selling the item, and so goes when it leaves the file.
	offer bool
}

func (i *Item) terms() []term {
	return []term{
		{"skus", quotedSet(i.SKUs), false},
		{"stock", i.stockWords(), false},
		{"max_per_user", i.capWords(), false},
		{"lasts", i.Lasts.words(), false},
		{"valid_until", timeWords(i.ValidUntil), false},
		{"contents", grants.Sum(i.Contains).Words(), true},
		{"optional items", idWords(i.Optional), true},
		{"price", grants.Sum(i.Price).Words(), true},
		{"start of sale", timeWords(i.OnSale.From), true},
		{"end of sale", timeWords(i.OnSale.Until), true},
	}
}

func (i *Item) summary() string {
	parts, unset := []string{string(i.Kind)}, new(Item).terms()
	for n, term := range i.terms() {
		if term != unset[n] {
			parts = append(parts, strings.Replace(term.name, "contents", "contains", 1)+" "+term.words)
		}
	}
	if i.Retired {
		parts = append(parts, "retired")
	}
	return strings.Join(parts, ", ")
}

func (i *Item) stockWords() string {
	if i.Stock == nil {
		return "unlimited"
	}
	return strconv.FormatInt(*i.Stock, 10)
}

func (r *Reward) words(threshold bool) string {
	switch {
	case r == nil:
		return "none"
	case threshold:
		return fmt.Sprintf("%s at more than %d likes", grants.Lines(r.Items).Words(), r.MoreThan)
	}
	return grants.Lines(r.Items).Words()
}

func (i *Item) capWords() string {
	if i.Per == "" {
		return numberOrNone(i.MaxPerUser)
	}
	return fmt.Sprintf("%d per %s", i.MaxPerUser, i.Per)
}

// words spells the unit out, so that someone who meant a month by 1m sees "1 minute".
func (s Seconds) words() string {
	count, unit := s.inUnits()
	switch count {
	case 0:
		return "for ever"
	case 1:
		return "1 " + unit
	}
	return fmt.Sprintf("%d %ss", count, unit)
}

// timeWords is in UTC, so that an instant is the same however the file writes it.
func timeWords(at time.Time) string {
	if at.IsZero() {
		return "none"
	}
	return at.UTC().Format(time.RFC3339Nano)
}

func idWords(ids []int64) string {
	return strings.ReplaceAll(fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(ids)))), " ", ", ")
}

func quotedSet(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	quoted := slices.Sorted(slices.Values(names))
	for i, name := range quoted {
		quoted[i] = strconv.Quote(name)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func numberOrNone(n int64) string {
	if n == 0 {
		return "none"
	}
	return strconv.FormatInt(n, 10)
}
