package ledger

import (
	"time"

	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// queueRecountNotes notes what a plan does to the items that `catalog apply` is
// counting. Its count runs beside the grants, and adds these notes at its end.
func queueRecountNotes(t *pg.Tx, changes []decide.Change) {
	if len(changes) == 0 {
		return
	}
	t.Queue(`
		insert into grantworker.recount_changes (uid, item_id, held, spent, counts_at)
		select unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[]), unnest($5::timestamptz[])`,
		pg.Column(changes, func(c decide.Change) string { return c.UID }),
		pg.Column(changes, func(c decide.Change) int64 { return c.ItemID }),
		pg.Column(changes, func(c decide.Change) int64 { return c.Held }),
		pg.Column(changes, func(c decide.Change) int64 { return c.Spent }),
		pg.Column(changes, func(c decide.Change) time.Time { return c.CountsAt }))
}
