package report

import (
	"context"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Backpack is what a user has now.
type Backpack struct {
	UID  string `json:"uid"`
	Name string `json:"name,omitempty"`
	// Badge is the item that the user wears, or 0.
	Badge int64 `json:"badge,omitzero"`
	// Items are those of which any remain, in the order of their ids.
	Items []Balance `json:"items"`
}

// Balance is what remains of one item, over all of a user's rows.
type Balance struct {
	ItemID    int64        `json:"item_id"`
	Name      string       `json:"name"`
	Kind      catalog.Kind `json:"kind"`
	Remaining int64        `json:"remaining"`
	Retired   bool         `json:"retired,omitzero"`
}

// ReadBackpack reads a user's backpack from Postgres, never from the cache. That of
// an unknown user is empty.
func ReadBackpack(ctx context.Context, s *store.Store, uid string) (b Backpack, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		queueBackpackRead(t, uid, &b)
		return nil
	})
	return b, err
}

func queueBackpackRead(t *pg.Tx, uid string, b *Backpack) {
	*b = Backpack{UID: uid, Items: []Balance{}}
	t.QueueRows(`
		select coalesce((select name from grantworker.users where uid = $1), ''),
			coalesce((select item_id from grantworker.worn_badges where uid = $1), 0)`,
		[]any{uid}, []any{&b.Name, &b.Badge}, nil)
	var item Balance
	t.QueueRows(`
		select b.item_id, coalesce(i.name, ''), coalesce(i.kind, ''), b.remaining, coalesce(i.retired, false)
		from (select item_id, least(sum(remaining), 9223372036854775807)::bigint remaining from grantworker.ledger
			where uid = $1 and past_at is null and (ends_at <= grantworker.now()) is not true group by 1) b
		left join lateral (select * from grantworker.item_config where id = b.item_id offset 0) i on true
		where (valid_until <= grantworker.now()) is not true order by 1`,
		[]any{uid}, []any{&item.ItemID, &item.Name, &item.Kind, &item.Remaining, &item.Retired},
		func() error { b.Items = append(b.Items, item); return nil })
}
