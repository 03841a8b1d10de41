package ledger

import (
	"slices"

	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// fewDismissed is the most ids that are fetched in place of looking for each of a batch's.
const fewDismissed = 100

// readDismissedIDs sends what is queued, and with it finds the business ids under which a person
// has dismissed an event. Those are usually few, so it first fetches all that lie among the batch's.
func readDismissedIDs(t *pg.Tx, needs decide.Needs, facts *decide.Facts) error {
	if !needs.Dismissals || len(needs.Receipts)+len(facts.Unread)+len(needs.Refunds) == 0 {
		return t.Flush()
	}
	var (
		ids   = pg.Column(slices.Concat(needs.Receipts, facts.Unread, needs.Refunds), businessID)
		id    string
		found int
	)
	note := func() error { facts.DismissedIDs[id], found = true, found+1; return nil }
	t.QueueRows(`select business_id from grantworker.dismissed_events where business_id between $1 and $2 order by business_id limit $3`,
		[]any{slices.Min(ids), slices.Max(ids), fewDismissed + 1}, []any{&id}, note)
	if err := t.Flush(); err != nil || found <= fewDismissed {
		return err
	}
	t.QueueRows(`select w.id from unnest($1::text[]) w (id), lateral (select from grantworker.dismissed_events where business_id = w.id limit 1) d`,
		[]any{ids}, []any{&id}, note)
	return t.Flush()
}
