package ledger

import (
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// queueBalancesRead adds up users' open rows, and locks the oldest ones as far as
// the demand reaches. It waits for no lock, so one busy user holds up no other.
func queueBalancesRead(t *pg.Tx, needs decide.Needs, facts *decide.Facts) {
	demands := needs.Demands
	if len(demands) == 0 {
		return
	}
	var (
		n, lines int
		units    int64
		busy     bool
		row      = decide.Line{Stored: true}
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
			from grantworker.ledger where uid = w.uid and past_at is null and item_id = w.item_id
			window oldest as (order by settled_at, source, business_id) order by settled_at, source, business_id limit $5) o
		where older = 0 or older < w.total and units >= w.smallest`,
		[]any{
			pg.Column(demands, func(d decide.Demand) string { return d.UID }),
			pg.Column(demands, func(d decide.Demand) int64 { return d.ItemID }),
			pg.Column(demands, func(d decide.Demand) int64 { return d.Total }),
			pg.Column(demands, func(d decide.Demand) int64 { return d.Least }),
			decide.MaxDraws,
		},
		[]any{&n, &units, &busy, &row.Source, &row.BusinessID, &row.Number, &row.Remaining},
		func() error {
			if lines++; needs.MaxLines > 0 && lines > needs.MaxLines {
				return pg.ErrTooLarge
			}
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
