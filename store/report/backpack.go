package report

import (
	"context"
	"math"
	"time"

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

	// nextEnd is when the first of its units end, or zero.
	nextEnd time.Time
}

// Balance is what remains of one item, over all of a user's rows.
type Balance struct {
	ItemID    int64        `json:"item_id"`
	Name      string       `json:"name"`
	Kind      catalog.Kind `json:"kind"`
	Remaining int64        `json:"remaining"`
	Retired   bool         `json:"retired,omitzero"`
	// ValidUntil is when a pass ends.
	ValidUntil time.Time `json:"valid_until,omitzero"`
	// Expiring are those of a consumable's units that will end, the soonest first.
	Expiring []Expiring `json:"expiring,omitempty"`
}

// Expiring is how many units end at one time.
type Expiring struct {
	Quantity   int64     `json:"quantity"`
	ValidUntil time.Time `json:"valid_until"`
}

// maxExpiring bounds that list, since each grant may have an end of its own.
const maxExpiring = 1000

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
	var (
		item  Balance
		units Expiring
	)
	t.QueueRows(`
		select b.item_id, coalesce(i.name, ''), coalesce(i.kind, ''), coalesce(i.retired, false), b.remaining, least(ends_at, valid_until)
		from (select item_id, ends_at, least(sum(remaining), 9223372036854775807)::bigint remaining from grantworker.ledger
			where uid = $1 and past_at is null and (ends_at <= grantworker.now()) is not true group by 1, 2) b
		left join lateral (select * from grantworker.item_config where id = b.item_id offset 0) i on true
		where (valid_until <= grantworker.now()) is not true order by 1, 6`,
		[]any{uid}, []any{&item.ItemID, &item.Name, &item.Kind, &item.Retired, &units.Quantity, pg.OrZero(&units.ValidUntil)},
		func() error {
			if n := len(b.Items); n == 0 || b.Items[n-1].ItemID != item.ItemID {
				b.Items = append(b.Items, item)
			}
			end := units.ValidUntil.UTC()
			if b.Items[len(b.Items)-1].add(units.Quantity, end); b.nextEnd.IsZero() || !end.IsZero() && end.Before(b.nextEnd) {
				b.nextEnd = end
			}
			return nil
		})
}

// add takes units in the order of their ends. The end is zero for those that have none.
func (b *Balance) add(units int64, end time.Time) {
	units = min(units, math.MaxInt64-b.Remaining)
	b.Remaining += units
	switch n := len(b.Expiring); {
	case end.IsZero():
	case b.Kind == catalog.Pass:
		b.ValidUntil = end
	case n > 0 && b.Expiring[n-1].ValidUntil.Equal(end):
		b.Expiring[n-1].Quantity += units
	case n < maxExpiring:
		b.Expiring = append(b.Expiring, Expiring{units, end})
	}
}
