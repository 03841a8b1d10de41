package store

import (
	"context"

	"github.com/grantworker/grantworker/grants"
)

// Standing is where a boundary or an event stands, as of one moment. Any part may be nil.
type Standing struct {
	Receipt *ReceiptRecord
	// Revoked is what was taken back of each of the receipt's items.
	Revoked map[int64]int64
	Message *grants.Message
	Holdup  *Holdup
}

const holdupsWhere = `
	select reason, detail, dismissed from (
		select digest, type, source, business_id, reason, detail, false dismissed, id from grantworker.parked_events
		union all
		select digest, type, source, business_id, reason, detail, true, parked_id from grantworker.dismissed_events) h
	where `

// BoundaryStanding looks up one id of a source, which need not be declared.
// The holdup is that of the boundary's oldest parked event.
func (s *Store) BoundaryStanding(ctx context.Context, source, id string) (Standing, error) {
	return s.standing(ctx, source, id, `business_id = $1 and source = $2 order by dismissed, type = 'refund', id limit 1`, id, source)
}

// EventStanding looks up an event's boundary, and the holdup of that very event.
func (s *Store) EventStanding(ctx context.Context, e *grants.Event) (Standing, error) {
	return s.standing(ctx, e.SourceName(), e.BusinessID(), `digest = $1 order by dismissed limit 1`, digestOf(e))
}

func (s *Store) standing(ctx context.Context, source, id, holdup string, args ...any) (st Standing, err error) {
	err = s.transact(ctx, txOptions{access: snapshot}, func(ctx context.Context, t *tx) error {
		st = Standing{Revoked: map[int64]int64{}}
		h := historian{tx: t, History: new(History)}
		var found Holdup
		t.queueRows(holdupsWhere+holdup, args, []any{&found.Reason, &found.Detail, &found.Dismissed},
			func() error { st.Holdup = &found; return nil })
		if err := h.readBoundary(ctx, source, id); err != nil {
			return err
		}
		if st.Message = h.Message; len(h.Receipts) == 0 {
			return nil
		}
		st.Receipt = &h.Receipts[0]
		t.queueStandbyWait()
		// Whoever settled it may not have reached the cache yet, and a caller who
		// hears of a grant must find it in the backpack.
		t.changedUsers = append(t.changedUsers, st.Receipt.UID)
		if st.Receipt.Outcome == grants.Revoked {
			var item, revoked int64
			t.queueRows(`select item_id, revoked_quantity from grantworker.user_backpack where idempotent = any ($1)`,
				[]any{h.missingKeys()}, []any{&item, &revoked}, func() error { st.Revoked[item] = revoked; return nil })
		}
		return nil
	})
	return st, err
}
