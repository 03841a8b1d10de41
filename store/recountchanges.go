package store

import (
	"slices"

	"github.com/grantworker/grantworker/grants"
)

// itemChange is what a transaction does to one user's share of an item.
type itemChange struct {
	uid               string
	item, held, spent int64
}

// queueChanges notes those of the changes that a [recount] is waiting to hear of.
// Every write to the backpack has to come through here.
func (t *tx) queueChanges(changes ...itemChange) {
	changes = slices.DeleteFunc(changes, func(c itemChange) bool { return !slices.Contains(t.recounted, c.item) })
	if len(changes) == 0 {
		return
	}
	t.queued.Queue(`
		insert into grantworker.recount_changes (uid, item_id, held, spent)
		select unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[])`,
		column(changes, func(c itemChange) string { return c.uid }),
		column(changes, func(c itemChange) int64 { return c.item }),
		column(changes, func(c itemChange) int64 { return c.held }),
		column(changes, func(c itemChange) int64 { return c.spent }))
}

func (t *tx) queueSettledChanges(plan *grants.Plan) {
	if len(t.recounted) == 0 {
		return
	}
	var changes []itemChange
	for _, r := range plan.Receipts {
		for _, line := range r.Given {
			held := -plan.Revoked[r.Key(line.ItemID)]
			if r.Revision == 0 {
				held += line.Quantity
			}
			changes = append(changes, itemChange{r.UID, line.ItemID, held, 0})
		}
		asked, _ := grants.ParseLines(r.Asked) // the plan wrote them
		for _, line := range asked {
			if item := t.rules.Item(line.ItemID); len(r.Given) > 0 && item != nil && item.Kind == grants.Bundle {
				changes = append(changes, itemChange{uid: r.UID, item: item.ID})
			}
		}
	}
	t.queueChanges(changes...)
}

func (t *tx) queueImportedChanges(plan *grants.ImportPlan) {
	if len(t.recounted) == 0 {
		return
	}
	t.queueChanges(slices.Concat(
		column(plan.Rows, func(r grants.ImportedRow) itemChange {
			return itemChange{r.UID, r.ItemID, r.Quantity - r.Revoked, r.Spent}
		}),
		column(plan.Spends, func(s grants.ImportedSpend) itemChange { return itemChange{s.UID, s.ItemID, 0, s.Units} }))...)
}
