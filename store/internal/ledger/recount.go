package ledger

import (
	"slices"

	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// queueRecountNotes notes what new lines do to the items that `catalog apply` is
// counting. Its count runs beside the grants, and adds these notes at its end.
func queueRecountNotes(t *pg.Tx, lines []newLine) {
	if len(t.Recounted) == 0 {
		return
	}
	type note struct {
		uid               string
		item, held, spent int64
	}
	var notes []note
	for _, l := range lines {
		switch {
		case l.IsRow():
			notes = append(notes, note{l.uid, l.ItemID, l.Quantity, 0})
			for _, asked := range l.receipt.Asked { // A bundle has no row to show that it was granted.
				notes = append(notes, note{l.uid, asked.ItemID, 0, 0})
			}
		case l.Purpose == decide.ForRefund:
			notes = append(notes, note{l.uid, l.ItemID, -l.Quantity, 0})
		case l.Quantity > 0:
			notes = append(notes, note{l.uid, l.ItemID, 0, l.Quantity})
		}
	}
	notes = slices.DeleteFunc(notes, func(n note) bool { return !slices.Contains(t.Recounted, n.item) })
	t.Queue(`
		insert into grantworker.recount_changes (uid, item_id, held, spent)
		select unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[])`,
		pg.Column(notes, func(n note) string { return n.uid }),
		pg.Column(notes, func(n note) int64 { return n.item }),
		pg.Column(notes, func(n note) int64 { return n.held }),
		pg.Column(notes, func(n note) int64 { return n.spent }))
}
