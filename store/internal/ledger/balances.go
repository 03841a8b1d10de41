package ledger

import (
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// queueBalancesRead adds up users' open rows, and locks the oldest ones as far as
// the demand reaches. It waits for no lock, so one busy user holds up no other.
func queueBalancesRead(t *pg.Tx, demands []decide.Demand, facts *decide.Facts) {
	if len(demands) == 0 {
		return
	}
	var (
		n     int
		units int64
		busy  bool
		row   = decide.Line{Stored: true}
	)
	t.QueueRows(`
		select w.n, least(units, 9223372036854775807)::bigint,
			units >= w.smallest and not exists (
				select from grantworker.ledger where ctid = o.ctid and remaining = o.remaining for no key update skip locked),
			source, business_id, line, remaining
		from unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[]) with ordinality w (uid, item_id, total, smallest, n), lateral (
			select ctid, source, business_id, line, remaining,
				sum(remaining) over (oldest rows between unbounded preceding and unbounded following) units,
				sum(remaining) over (oldest rows unbounded preceding) - remaining older
			from grantworker.ledger where uid = w.uid and is_open and item_id = w.item_id
			window oldest as (order by settled_at, source, business_id) offset 0) o
		where older = 0 or older < w.total and units >= w.smallest`,
		[]any{
			pg.Column(demands, func(d decide.Demand) string { return d.UID }),
			pg.Column(demands, func(d decide.Demand) int64 { return d.ItemID }),
			pg.Column(demands, func(d decide.Demand) int64 { return d.Total }),
			pg.Column(demands, func(d decide.Demand) int64 { return d.Least }),
		},
		[]any{&n, &units, &busy, &row.Source, &row.BusinessID, &row.Number, &row.Remaining},
		func() error {
			holding := demands[n-1].Holding
			balance := facts.Balances[holding]
			if balance == nil {
				balance = &decide.Balance{Units: units}
				facts.Balances[holding] = balance
			}
			row.ItemID = holding.ItemID
			balance.Rows, balance.Busy = append(balance.Rows, new(row)), balance.Busy || busy
			return nil
		})
}
