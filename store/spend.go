package store

import (
	"context"
	"fmt"

	"github.com/grantworker/grantworker/grants"
)

// Spend takes a positive quantity of an item from the user's oldest grants
// first, or takes nothing.
func (s *Store) Spend(ctx context.Context, r Request, itemID, quantity int64) (Answer, error) {
	return s.once(ctx, r, fmt.Sprintf("use %d %d", itemID, quantity), func(ctx context.Context, t *tx) (Answer, error) {
		if denial := t.rules.MaySpend(itemID); denial != "" {
			return Answer{Denial: denial, ItemID: itemID}, nil
		}
		return t.draw(ctx, r, "use", grants.Line{ItemID: itemID, Quantity: quantity}, grants.NotEnough)
	})
}

// Rename spends one rename card and gives the user the name, or does neither.
func (s *Store) Rename(ctx context.Context, r Request, name grants.UserName) (Answer, error) {
	return s.once(ctx, r, "rename "+name.Name, func(ctx context.Context, t *tx) (Answer, error) {
		card := t.rules.Catalog.RenameCard
		if card == 0 {
			return Answer{Denial: grants.RenamesOff}, nil
		}
		var owner, spelling string
		t.queueRows(`select uid, name from grantworker.users where name_key = $1`,
			[]any{name.Key}, []any{&owner, &spelling}, func() error { return nil })
		switch err := t.flush(ctx); {
		case err != nil:
			return Answer{}, err
		case owner != "" && owner != r.UID:
			return Answer{Denial: grants.NameTaken, ItemID: card}, nil
		case spelling == name.Name:
			return Answer{Denial: grants.SameName, ItemID: card}, nil
		}
		a, err := t.draw(ctx, r, "rename", grants.Line{ItemID: card, Quantity: 1}, grants.NoRenameCard)
		if err == nil && a.Denial == "" {
			// If someone takes the name first, its unique index undoes the spend too.
			t.queued.Queue(`insert into grantworker.users (uid, name, name_key) values ($1, $2, $3)
				on conflict (uid) do update set name = excluded.name, name_key = excluded.name_key`, r.UID, name.Name, name.Key)
		}
		return a, err
	})
}

// draw picks the rows that a spend takes from, and queues its writes. They lock
// the rows in the order that refunds do, and fail if a refund got there first.
func (t *tx) draw(ctx context.Context, r Request, purpose string, want grants.Line, short grants.Denial) (Answer, error) {
	var (
		a     = Answer{ItemID: want.ItemID}
		key   string
		take  int64
		keys  []string
		takes []int64
	)
	t.queueRows(`
		with unspent as not materialized (
			select idempotent, remaining, created_at from grantworker.user_backpack where uid = $1 and item_id = $2 and remaining > 0)
		select idempotent, least(remaining, $3::bigint - before)::bigint, (select sum(remaining)::bigint from unspent) from (
			select idempotent, remaining, sum(remaining) over (order by created_at, idempotent rows unbounded preceding) - remaining before
			from (select * from unspent order by created_at, idempotent limit $3::bigint) oldest) b
		where before < $3::bigint order by before`,
		[]any{r.UID, want.ItemID, want.Quantity}, []any{&key, &take, &a.Remaining},
		func() error { keys, takes = append(keys, key), append(takes, take); return nil })
	if err := t.flush(ctx); err != nil {
		return a, err
	}
	if a.Remaining < want.Quantity {
		a.Denial = short
		return a, nil
	}
	a.Remaining -= want.Quantity
	t.queued.Queue(`select count(*) from (
		select from grantworker.user_backpack where idempotent = any ($1) order by idempotent for no key update) locked`, keys)
	// The check within_quantity is what keeps remaining from going below zero.
	t.queued.Queue(`
		update grantworker.user_backpack b set remaining = remaining - d.take
		from unnest($1::text[], $2::bigint[]) d (key, take) where b.idempotent = any ($1) and b.idempotent = d.key`, keys, takes)
	t.queued.Queue(`
		insert into grantworker.spends (idempotent, quantity, spent_at, uid, item_id, purpose, caller, request_key)
		select unnest($1::text[]), unnest($2::bigint[]), statement_timestamp(), $3, $4, $5, $6, $7`,
		keys, takes, r.UID, want.ItemID, purpose, r.Caller, r.Key)
	t.queueChanges(itemChange{uid: r.UID, item: want.ItemID, spent: want.Quantity})
	return a, nil
}
