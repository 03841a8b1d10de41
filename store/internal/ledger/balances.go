package ledger

import (
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// maxClosed is the most ended rows that one read brings of a holding, to be closed.
const maxClosed = 500

// The queries for balances. Each returns the demand's number, the balance, whether the row has
// ended, whether it is busy, and the row.
const (
	demandColumns = `unnest($1::text[], $2::bigint[], $3::timestamptz[], $4::bigint[], $5::bigint[]) with ordinality w (id, item, item_end, total, smallest, n)`
	openRows      = `uid = w.id and past_at is null and item_id = w.item`
	hasEnded      = `(least(ends_at, w.item_end) <= grantworker.now()) is true`

	allOpenRows = `
		select w.n, 0, ` + hasEnded + `, false, ` + LineColumns + `
		from ` + demandColumns + `, lateral (select xmin, ctid, * from grantworker.ledger where ` + openRows + ` offset 0) l`

	// A user may have very many rows, so only a few columns are sorted, and the rest are fetched afterwards.
	lockNextRows = `
		select w.n, least(units, 9223372036854775807)::bigint, ended,
			(ended or units >= w.smallest) and not exists (
				select from grantworker.ledger where ctid = o.address and xmin = whole.xmin for no key update skip locked),
			` + LineColumns + `
		from ` + demandColumns + `, lateral (
			select * from (
				select ctid address, ended, row_number() over soonest place, sum(live) over () units, sum(live) over soonest - live older
				from grantworker.ledger, lateral (select ` + hasEnded + ` ended) e, lateral (select case when ended then 0 else remaining end live) u
				where ` + openRows + `
				window soonest as (order by least(ends_at, w.item_end), settled_at, source, business_id rows unbounded preceding)) open
			where case when ended then place <= $6 else older = 0 or older < w.total and units >= w.smallest end
			order by place limit case when w.total < $7 then $8::bigint end) o,
			lateral (select xmin, ctid, * from grantworker.ledger where ctid = o.address offset 0) whole`
)

// queueBalancesRead brings all the open rows of some holdings. If it is to lock, it adds them up
// and brings the next to be spent, as far as the demand reaches. It waits for no lock, so one
// busy user holds up no other.
func queueBalancesRead(t *pg.Tx, needs decide.Needs, facts *decide.Facts) {
	demands := needs.Demands
	if len(demands) == 0 {
		return
	}
	var (
		n, lines    int
		units       int64
		ended, busy bool
		s           LineScanner
	)
	query, args := allOpenRows, []any{
		pg.Column(demands, func(d decide.Demand) string { return d.UID }),
		pg.Column(demands, func(d decide.Demand) int64 { return d.ItemID }),
		pg.Column(demands, func(d decide.Demand) pgtype.Timestamptz { return pg.Time(t.Rules.ValidUntil(d.ItemID)) }),
		pg.Column(demands, func(d decide.Demand) int64 { return d.Total }),
		pg.Column(demands, func(d decide.Demand) int64 { return d.Least }),
	}
	if needs.Lock {
		query, args = lockNextRows, append(args, maxClosed, int64(decide.All), decide.MaxDraws+maxClosed)
	}
	t.QueueRows(query, args, append([]any{&n, &units, &ended, &busy}, s.Fields()...), func() error {
		demand := demands[n-1]
		balance := facts.Balances[demand.Holding]
		rows, most := &balance.Rows, int64(decide.MaxDraws)
		if ended {
			rows, most = &balance.Ended, maxClosed
		} else if demand.Total == decide.All {
			most = decide.All
		}
		if balance.Units, balance.Busy = units, balance.Busy || busy; int64(len(*rows)) == most {
			return nil
		}
		if lines++; needs.MaxLines > 0 && lines > needs.MaxLines {
			return pg.ErrTooLarge
		}
		row, err := s.Line()
		*rows = append(*rows, facts.Line(row))
		return err
	})
}

// queuePassesRead reads how often each pass has changed. It has to come before the pass's rows.
func queuePassesRead(t *pg.Tx, passes []decide.Holding, facts *decide.Facts) {
	if len(passes) == 0 {
		return
	}
	var n, changes int64
	t.QueueRows(`
		select w.n, p.changes from unnest($1::text[], $2::bigint[]) with ordinality w (uid, item_id, n), lateral (
			select changes from grantworker.passes where uid = w.uid and item_id = w.item_id offset 0) p`,
		holdingColumns(passes), []any{&n, &changes},
		func() error { facts.Passes[passes[n-1]] = changes; return nil })
}

// queuePasses fails the transaction if another has changed one of its passes since the
// read. Two orders would otherwise both begin where the pass ended before.
func queuePasses(t *pg.Tx, plan *decide.Plan, facts *decide.Facts) {
	if len(plan.Passes) == 0 {
		return
	}
	passes := slices.SortedFunc(maps.Keys(plan.Passes), decide.Holding.Compare)
	t.Queue(`
		with changed as (
			insert into grantworker.passes as p (uid, item_id, changes) select unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[])
			on conflict (uid, item_id) do update set changes = excluded.changes where p.changes + 1 = excluded.changes returning 1)
		select grantworker.expect_rows(count(*), cardinality($1)) from changed`,
		append(holdingColumns(passes), pg.Column(passes, func(h decide.Holding) int64 { return facts.Passes[h] + 1 }))...)
}
