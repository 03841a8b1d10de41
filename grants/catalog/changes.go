package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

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
		changes.field(name, "skus", quotedSet(old.SKUs), quotedSet(item.SKUs))
		changes.field(name, "stock", old.stockWords(), item.stockWords())
		changes.field(name, "max_per_user", numberOrNone(old.MaxPerUser), numberOrNone(item.MaxPerUser))
		if old.Retired || !item.Retired {
			changes.field(name, "contents", grants.Sum(old.Contains).Words(), grants.Sum(item.Contains).Words())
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
			changes.addf("add %s: number %d, allowed_items %s", name, source.Number, source.allowedWords())
			continue
		}
		changes.retire(name, old.Retired, source.Retired)
		if !source.Retired {
			changes.field(name, "allowed_items", old.allowedWords(), source.allowedWords())
		}
	}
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

func (i *Item) summary() string {
	parts := []string{string(i.Kind)}
	if len(i.SKUs) > 0 {
		parts = append(parts, "skus "+quotedSet(i.SKUs))
	}
	if i.Stock != nil {
		parts = append(parts, "stock "+i.stockWords())
	}
	if i.MaxPerUser > 0 {
		parts = append(parts, "max_per_user "+numberOrNone(i.MaxPerUser))
	}
	if len(i.Contains) > 0 {
		parts = append(parts, "contains "+grants.Sum(i.Contains).Words())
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

func (s *Source) allowedWords() string {
	return strings.ReplaceAll(fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(s.AllowedItems)))), " ", ", ")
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
