package store

import (
	"context"

	"github.com/grantworker/grantworker/grants"
)

// Wear puts on a badge that the user holds, in place of any other.
func (s *Store) Wear(ctx context.Context, uid string, itemID int64) (denial grants.Denial, err error) {
	err = s.transact(ctx, txOptions{access: shared}, func(_ context.Context, t *tx) error {
		if denial = t.rules.MayWear(itemID); denial != "" {
			return t.needCatalog()
		}
		// A revocation changes the holding before it takes the badge off. With
		// the row locked it comes either wholly before this, or wholly after.
		denial = grants.NotHeld
		t.queueRows(`
			insert into grantworker.worn_badges (uid, item_id)
			select uid, item_id from grantworker.holdings where uid = $1 and item_id = $2 and held > 0 for share
			on conflict (uid) do update set item_id = excluded.item_id returning 1`,
			[]any{uid, itemID}, []any{nil}, func() error { denial = ""; return nil })
		t.changedUsers = append(t.changedUsers, uid)
		return nil
	})
	return denial, err
}

// TakeOff leaves the user wearing no badge.
func (s *Store) TakeOff(ctx context.Context, uid string) error {
	return s.transact(ctx, txOptions{access: shared}, func(_ context.Context, t *tx) error {
		t.queued.Queue(`delete from grantworker.worn_badges where uid = $1`, uid)
		t.changedUsers = append(t.changedUsers, uid)
		return nil
	})
}
