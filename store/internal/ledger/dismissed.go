package ledger

import (
	"slices"

	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// queueDismissedIDsRead finds the business ids under which a person has dismissed an
// event. Ids outside the range of those need no probe.
func queueDismissedIDsRead(t *pg.Tx, needs decide.Needs, facts *decide.Facts) {
	if !needs.Dismissals {
		return
	}
	var id string
	const dismissed = `select business_id from grantworker.dismissed_events where business_id is not null order by business_id`
	t.QueueRows(`
		select w.id from (select unnest($1::text[]) collate "C" id offset 0) w,
			lateral (select from grantworker.dismissed_events where business_id = w.id limit 1) d
		where w.id between (`+dismissed+` limit 1) and (`+dismissed+` desc limit 1)`,
		[]any{pg.Column(slices.Concat(needs.Receipts, needs.Refunds), businessID)}, []any{&id},
		func() error { facts.DismissedIDs[id] = true; return nil })
}
