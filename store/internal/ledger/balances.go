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

	// Every row has a unit, so the sort has to keep no more rows than there are units wanted. A user
	// may have very many rows, so only a few columns are sorted, and the rest are fetched afterwards.
	// Postgres adds up integers much faster than bigints, and counting a huge row short only brings a further one.
	nextAddresses = `
		select address, false ended from (
			select address, sum(has) over (order by ends, settled_at, source, business_id rows unbounded preceding) - has older from (
				select ctid address, least(remaining, 2147483647)::integer has, least(ends_at, w.item_end) ends, settled_at, source, business_id
				from grantworker.ledger where ` + openRows + ` and not ` + hasEnded + `
				order by ends, settled_at, source, business_id limit most_rows) soonest) summed
		where older < w.total`
	wholeRow = `lateral (select xmin, ctid, * from grantworker.ledger where ctid = o.address offset 0) whole`

	nextRows = `
		select w.n, 0, ended, false, ` + LineColumns + `
		from ` + demandColumns + `, lateral (select w.total most_rows) m, lateral (` + nextAddresses + `) o, ` + wholeRow

	lockNextRows = `
		select w.n, least(units, 9223372036854775807)::bigint, ended,
			(ended or units >= w.smallest) and not exists (
				select from grantworker.ledger where ctid = o.address and xmin = whole.xmin for no key update skip locked),
			` + LineColumns + `
		from ` + demandColumns + `, lateral (
			select coalesce(sum(remaining) filter (where not ` + hasEnded + `), 0) units, bool_or(` + hasEnded + `) any_ended
			from grantworker.ledger where ` + openRows + `) balance,
			lateral (select case when units < w.smallest then 1 when w.total < $7 then least(w.total, $8) end most_rows) m,
			lateral ((select ctid address, true ended from grantworker.ledger where any_ended and ` + openRows + ` and ` + hasEnded + ` limit $6)
				union all ` + nextAddresses + `) o, ` + wholeRow
)

// queueBalancesRead brings the next rows to be spent of some holdings, as far as each demand reaches.
// If it is to lock them, it also adds up the balance. It waits for no lock, so one busy user holds up no other.
func queueBalancesRead(t *pg.Tx, needs decide.Needs, facts *decide.Facts) {
	if needs.Lock {
		queueOpenRowsRead(t, needs, facts, lockNextRows, maxClosed, int64(decide.All), decide.MaxDraws)
		return
	}
	passes, others := needs, needs
	passes.Demands = slices.DeleteFunc(slices.Clone(needs.Demands), func(d decide.Demand) bool { return d.Total != decide.All })
	others.Demands = slices.DeleteFunc(slices.Clone(needs.Demands), func(d decide.Demand) bool { return d.Total == decide.All })
	queueOpenRowsRead(t, passes, facts, allOpenRows)
	queueOpenRowsRead(t, others, facts, nextRows)
}

func queueOpenRowsRead(t *pg.Tx, needs decide.Needs, facts *decide.Facts, query string, more ...any) {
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
	args := append([]any{
		pg.Column(demands, func(d decide.Demand) string { return d.UID }),
		pg.Column(demands, func(d decide.Demand) int64 { return d.ItemID }),
		pg.Column(demands, func(d decide.Demand) pgtype.Timestamptz { return pg.Time(t.Rules.ValidUntil(d.ItemID)) }),
		pg.Column(demands, func(d decide.Demand) int64 { return d.Total }),
		pg.Column(demands, func(d decide.Demand) int64 { return d.Least }),
	}, more...)
	t.QueueRows(query, args, append([]any{&n, &units, &ended, &busy}, s.Fields()...), func() error {
		balance := facts.Balances[demands[n-1].Holding]
		balance.Units, balance.Busy = units, balance.Busy || busy
		rows := &balance.Rows
		if ended {
			if rows = &balance.Ended; len(*rows) == maxClosed {
				return nil
			}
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
