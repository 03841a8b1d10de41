package catalog

import (
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// checkZone refuses a new time zone that Postgres lacks, since counts and audits name periods in SQL.
func checkZone(t *pg.Tx, next *catalog.Rules) error {
	zone, known := next.Zone.String(), false
	if zone == t.Rules.Zone.String() {
		return nil
	}
	t.QueueRows(`select exists (select from pg_timezone_names where name = $1)`, []any{zone}, []any{&known}, nil)
	if err := t.Flush(); err != nil || known {
		return err
	}
	return catalog.Mistakes{{Path: "timezone", Problem: fmt.Sprintf(
		"Postgres does not know the timezone %s; spell it as its view pg_timezone_names does, or update that server's zone files", zone)}}
}

// A limitChange is a change to a cap that resets, before or afterwards.
type limitChange struct {
	old, next *catalog.Item
	// full users have no room under the next cap. freed ones have, and had none under the old.
	full, freed int64
}

// periodEffects says what changed caps and a changed time zone do to the current periods.
// It scans the ledger, so it comes before grants are held up.
func periodEffects(t *pg.Tx, next *catalog.Rules) (effects []string, err error) {
	var changes []limitChange
	var counted []*catalog.Item
	for i := range t.Rules.Catalog.Items {
		old := &t.Rules.Catalog.Items[i]
		if item := next.Item(old.ID); item != nil && !item.Retired && old.Per+item.Per != "" &&
			(old.Cap() != item.Cap() || t.Rules.CapBasis(old) != next.CapBasis(item)) {
			changes, counted = append(changes, limitChange{old: old, next: item}), append(counted, old)
		}
	}
	if len(changes) == 0 {
		return nil, nil
	}
	var n, full, freed int64
	t.QueueRows(`
		select n, count(*) filter (where is_full), count(*) filter (where was_full and not is_full) from (
			select n,
				old_cap > 0 and sum(case when grantworker.period(old_per, $6, counts_at) = grantworker.period(old_per, $6, $8) then units else 0 end) >= old_cap was_full,
				cap > 0 and sum(case when grantworker.period(per, $7, counts_at) = grantworker.period(per, $7, $8) then units else 0 end) >= cap is_full
			from (`+countedSQL(counted)+`) c
			join unnest($1::bigint[], $2::bigint[], $3::text[], $4::bigint[], $5::text[]) with ordinality i (item_id, old_cap, old_per, cap, per, n) using (item_id)
			where item_id = any ($1) group by n, old_cap, cap, uid) users
		group by n`,
		[]any{
			pg.Column(changes, func(c limitChange) int64 { return c.old.ID }),
			pg.Column(changes, func(c limitChange) int64 { return c.old.Cap() }),
			pg.Column(changes, func(c limitChange) pgtype.Text { return pg.Text(string(c.old.Per)) }),
			pg.Column(changes, func(c limitChange) int64 { return c.next.Cap() }),
			pg.Column(changes, func(c limitChange) pgtype.Text { return pg.Text(string(c.next.Per)) }),
			t.Rules.Zone.String(), next.Zone.String(), t.Now,
		},
		[]any{&n, &full, &freed}, func() error { changes[n-1].full, changes[n-1].freed = full, freed; return nil })
	if err := t.Flush(); err != nil {
		return nil, err
	}
	return pg.Column(changes, func(c limitChange) string { return c.words(t.Rules, next, t.Now) }), nil
}

func (c limitChange) words(before, after *catalog.Rules, now time.Time) string {
	oldEnd, end := before.PeriodEnd(c.old, now), after.PeriodEnd(c.next, now)
	period := fmt.Sprintf("the current %s ends at %s", c.next.Per, end.Format(time.RFC3339))
	switch {
	case c.next.Cap() == 0:
		period = "the limit is lifted"
	case end.IsZero():
		period = "the limit no longer resets"
	case !oldEnd.IsZero() && !oldEnd.Equal(end):
		period += " instead of " + oldEnd.In(after.Zone).Format(time.RFC3339)
	}
	return fmt.Sprintf("item %d %s: %s; users already at the limit: %d; users who get room again: %d",
		c.next.ID, grants.Quote(c.next.Name), period, c.full, c.freed)
}

// queueStaleHoldings deletes the holdings that no cap reads: those of a cap that was lifted, or that
// has another period or time zone now. Past periods stay, since a late order still counts in its own.
func queueStaleHoldings(t *pg.Tx) {
	t.Queue(`
		delete from grantworker.holdings h where not exists (
			select from grantworker.item_config where id = h.item_id and (kind = 'badge' or max_per_user is not null)
				and substr(h.period, length('YYYY-MM-DD ') + 1) = coalesce(per || ' ' || $1, ''))`, t.Rules.Zone.String())
}
