package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants"
)

// LedgerPlace orders a user's grants and spends, many of which can share a time.
type LedgerPlace struct {
	At time.Time
	// SpendID is 0 for a grant.
	SpendID int64
	// Key is that of the backpack row that was granted or drawn on.
	Key string
}

// LedgerEntry is a backpack row, or what one spend drew from one.
type LedgerEntry struct {
	LedgerPlace
	ItemID, Quantity int64
	// Remaining and Revoked go with a grant, and Purpose with a spend.
	Remaining, Revoked int64
	Purpose            string
}

// Ledger returns up to limit of a user's entries, newest first, that are older
// than the place. The zero place is the start. The rules name their items and sources.
func (s *Store) Ledger(ctx context.Context, uid string, before LedgerPlace, limit int) (entries []LedgerEntry, rules *grants.Rules, err error) {
	at := pgtype.Timestamptz{Time: before.At, Valid: true}
	if before == (LedgerPlace{}) {
		at.InfinityModifier = pgtype.Infinity
	}
	err = s.pipeline(ctx, txOptions{access: snapshot}, func(ctx context.Context, t *tx) error {
		// Expecting an average user's few rows, the planner would read them all and sort.
		t.queued.Queue(`set local enable_sort = off`)
		var e LedgerEntry
		t.queueRows(`
			(select created_at, 0::bigint, idempotent, item_id, quantity, remaining, revoked_quantity, ''
				from grantworker.user_backpack
				where uid = $1 and created_at <= $2 and (created_at, 0, idempotent) < ($2, $3::bigint, $4)
				order by created_at desc, idempotent desc limit $5)
			union all
			(select spent_at, id, idempotent, item_id, quantity, 0, 0, purpose
				from grantworker.spends
				where uid = $1 and spent_at <= $2 and (spent_at, id) < ($2, $3)
				order by spent_at desc, id desc limit $5)
			order by 1 desc, 2 desc, 3 desc limit $5`,
			[]any{uid, at, before.SpendID, before.Key, limit},
			[]any{&e.At, &e.SpendID, &e.Key, &e.ItemID, &e.Quantity, &e.Remaining, &e.Revoked, &e.Purpose},
			func() error { entries = append(entries, e); return nil })
		err := t.flush(ctx)
		rules = t.rules
		return err
	})
	return entries, rules, err
}
