package ledger

import (
	"context"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Target is an event's boundary, and its user if it names one.
type Target struct {
	grants.Boundary
	UID string
}

// FindLocked returns the targets whose receipt another transaction has locked, or whose user's
// open rows, caps or passes. It waits for no row. Other things can block an event too.
func FindLocked(ctx context.Context, db *pg.DB, targets []Target) (locked map[Target]bool, err error) {
	// A row that nobody has ever locked has no xmax, and is passed over without being locked here.
	anyLocked := func(table, where string) string {
		return `exists (select from (select ctid, xmax from grantworker.` + table + ` where ` + where + ` offset 0) r where xmax <> 0
			and not exists (select from grantworker.` + table + ` where ctid = r.ctid for no key update skip locked))`
	}
	const receipt = `business_id = c.id and source = c.entry_source order by business_id, source, line limit 1`
	var n int
	locked = map[Target]bool{}
	return locked, db.Run(ctx, pg.Options{Access: pg.Unlocked, LockTimeout: db.Timeout / 120}, func(t *pg.Tx) error {
		t.QueueRows(`
			with targets as (
				select n, id, entry_source, coalesce((select nullif(uid, '') from grantworker.ledger where `+receipt+`), named) owner
				from unnest($1::text[], $2::integer[], $3::text[]) with ordinality c (id, entry_source, named, n))
			select n from targets c where `+anyLocked("ledger", receipt)+` or owner in (
				select owner from (select distinct owner from targets offset 0) owners where `+anyLocked("ledger", `uid = owner and past_at is null`)+`
					or `+anyLocked("holdings", `uid = owner`)+` or `+anyLocked("passes", `uid = owner`)+`)`,
			[]any{
				pg.Column(targets, func(c Target) string { return c.BusinessID }),
				pg.Column(targets, func(c Target) int32 { return c.Source }),
				pg.Column(targets, func(c Target) string { return c.UID }),
			}, []any{&n}, func() error { locked[targets[n-1]] = true; return nil })
		return nil
	})
}
