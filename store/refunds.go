package store

import (
	"slices"

	"github.com/grantworker/grantworker/grants"
)

// queueRefundsRead reads what is unspent of refunded orders, and who else claims them.
func (t *tx) queueRefundsRead(orders []grants.Boundary, facts *grants.Facts) {
	if len(orders) == 0 {
		return
	}
	var (
		key, uid  string
		remaining int64
		n         int
	)
	t.queueRows(`
		select p.* from unnest($1::integer[], $2::text[]) b (source, id),
			lateral (select given from grantworker.receipts where source = b.source and business_id = b.id offset 0) r,
			unnest(string_to_array(r.given, ',')) line,
			lateral (select idempotent, remaining from grantworker.user_backpack
				where idempotent = split_part(line, ':', 1) || '_' || b.source || '_' || b.id offset 0) p`,
		boundaryColumns(orders), []any{&key, &remaining},
		func() error { facts.Unspent[key] = remaining; return nil })
	t.queueRows(`
		select b.n, p.uid from unnest($1::text[], $2::text[]) with ordinality b (source, id, n), lateral (
			select uid from grantworker.parked_events
			where business_id = b.id and source = b.source and type <> 'refund' and reason <> 'malformed' and uid is not null
			offset 0) p`,
		t.namedBoundaryColumns(orders), []any{&n, &uid},
		func() error { facts.Claims.Add(orders[n-1], uid); return nil })
}

// namedBoundaryColumns is for parked events, which know their source by name.
func (t *tx) namedBoundaryColumns(boundaries []grants.Boundary) []any {
	return []any{
		column(boundaries, func(b grants.Boundary) string { return t.rules.SourceName(b.Source) }),
		column(boundaries, func(b grants.Boundary) string { return b.BusinessID }),
	}
}

// queueWakeRefunded makes the scheduled or paused events of refunded orders due,
// so that they are refused now rather than at their time.
func (t *tx) queueWakeRefunded(plan *grants.Plan) {
	var orders []grants.Boundary
	for _, r := range plan.Receipts {
		if r.Refunded {
			orders = append(orders, r.Boundary)
		}
	}
	if len(orders) == 0 {
		return
	}
	slices.SortFunc(orders, grants.Boundary.Compare)
	t.queued.Queue(`
		update grantworker.parked_events set due_at = now() where id = any (array(
			select p.id from unnest($1::text[], $2::text[]) b (source, id), lateral (
				select id from grantworker.parked_events
				where business_id = b.id and source = b.source and reason not in ('malformed', 'conflict')
				for update skip locked) p))`,
		t.namedBoundaryColumns(orders)...)
}
