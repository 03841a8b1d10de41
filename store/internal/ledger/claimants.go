package ledger

import (
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// namedColumns is for parked events, which know their source by name.
func namedColumns(t *pg.Tx, boundaries []grants.Boundary) []any {
	return []any{
		pg.Column(boundaries, func(b grants.Boundary) string { return t.Rules.SourceName(b.Source) }),
		pg.Column(boundaries, businessID),
	}
}

// queueClaimantsRead reads whose events for refunded orders are parked.
func queueClaimantsRead(t *pg.Tx, orders []grants.Boundary, facts *decide.Facts) {
	if len(orders) == 0 {
		return
	}
	var (
		n   int
		uid zeronull.Text
	)
	t.QueueRows(`
		select b.n, case when type not in ('refund', 'refund_reversal') and reason <> 'malformed' then uid end
		from unnest($1::text[], $2::text[]) with ordinality b (source, id, n), lateral (
			select uid, type, reason from grantworker.parked_events where business_id = b.id and source = b.source offset 0) p`,
		namedColumns(t, orders), []any{&n, &uid}, func() error {
			if facts.AnyParked = true; uid != "" {
				facts.Claimants.Add(orders[n-1], string(uid))
			}
			return nil
		})
}

// queueWakeRefunded makes the scheduled or paused events of refunded orders due,
// so that they are refused now rather than at their time. A granted order seldom has
// any, so those are passed over unless the batch has met a parked event.
func queueWakeRefunded(t *pg.Tx, entries []*decide.Entry, anyParked bool) {
	var orders []grants.Boundary
	for _, e := range entries {
		if e.Refunded() && (anyParked || e.Reason != "" || e.AwaitsOrder()) {
			orders = append(orders, e.Boundary)
		}
	}
	if len(orders) == 0 {
		return
	}
	// A plain condition on the reason would let the planner scan that column's index.
	t.Queue(`
		update grantworker.parked_events set due_at = grantworker.now() where id = any (array(
			select p.id from unnest($1::text[], $2::text[]) b (source, id), lateral (
				select id from grantworker.parked_events
				where business_id = b.id and source = b.source and array_position('{malformed,conflict,blocked}', reason) is null
				for update skip locked) p))`,
		namedColumns(t, orders)...)
}

// queueWakeWaiting makes due the refunds and reversals that may have waited for these entries.
// One that is being parked meanwhile is missed, and goes on at its next try.
func queueWakeWaiting(t *pg.Tx, entries []*decide.Entry) {
	if t.AnyWaiting && len(entries) > 0 {
		t.Queue(`
			update grantworker.parked_events set due_at = grantworker.now() where id = any (array(
				select p.id from unnest($1::text[]) b (id), lateral (
					select id from grantworker.parked_events
					where business_id = b.id and array_position('{waiting}', reason) is not null for update skip locked) p))`,
			pg.Column(entries, func(e *decide.Entry) string { return e.BusinessID }))
	}
}
