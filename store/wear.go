package store

import (
	"context"

	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Wear puts on a badge that the user holds, in place of any other.
func (s *Store) Wear(ctx context.Context, uid string, itemID int64) (denial decide.Denial, err error) {
	err = s.changeBadge(ctx, uid, func(t *pg.Tx) error {
		erased, err := t.Erased()
		if denial = decide.MayWear(t.Rules.Item(itemID)); erased.Has(uid) {
			denial = decide.UserErased
		}
		if err != nil || denial != "" {
			return err
		}
		// A revocation changes the holding before it takes the badge off. With
		// the row locked it comes either wholly before this, or wholly after.
		denial = decide.NotHeld
		t.QueueRows(`
			insert into grantworker.worn_badges (uid, item_id)
			select uid, item_id from grantworker.holdings where uid = $1 and item_id = $2 and held > 0 for share
			on conflict (uid) do update set item_id = excluded.item_id returning 1`,
			[]any{uid, itemID}, []any{nil}, func() error { denial = ""; return nil })
		return nil
	})
	return denial, err
}

// TakeOff leaves the user wearing no badge.
func (s *Store) TakeOff(ctx context.Context, uid string) error {
	return s.changeBadge(ctx, uid, func(t *pg.Tx) error {
		t.Queue(`delete from grantworker.worn_badges where uid = $1`, uid)
		return nil
	})
}

func (s *Store) changeBadge(ctx context.Context, uid string, queue func(*pg.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, queuePatience)
	defer cancel()
	if s.wearing.Acquire(ctx, 1) != nil {
		return ErrBusy
	}
	defer s.wearing.Release(1)
	return s.DB.RunWithRules(ctx, pg.Options{Access: pg.Shared}, func(t *pg.Tx) error {
		t.ChangedUsers = []string{uid}
		return queue(t)
	})
}
