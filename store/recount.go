package store

import (
	"context"
	"strconv"

	"github.com/grantworker/grantworker/grants"
)

// A new stock or cap starts from what is out, and counting that may take minutes.
// So grants go on meanwhile, and note their changes (see recountchanges.go). One
// statement counts the backpack and deletes the notes that its snapshot already
// reflects. Later notes are added in rounds, and only the last holds grants up.

const (
	// fewChanges can be added while grants wait.
	fewChanges = 2000
	// catchUpRounds bounds the chase, should the notes come as fast as they are added.
	catchUpRounds = 20
)

// A recount finds the circulation of an item that a catalog limits further or removes.
type recount struct {
	old *grants.Item
	// cap is the item's next one, or 0.
	cap int64
	// newStock means that the item's stock has no running count yet.
	newStock bool
	found    grants.Circulation
}

// newCap is the cap whose holdings the recount has to write, or 0.
func (r *recount) newCap() int64 {
	if r.old.Cap() > 0 {
		return 0
	}
	return r.cap
}

// recounts returns what has to be counted before next can follow the rules, and
// the items of which it only matters whether they have any row.
func recounts(rules *grants.Rules, next grants.Catalog) (counts []*recount, probes []int64) {
	after, uncounted := grants.NewRules(next), map[int64]bool{}
	addAll(uncounted, rules.Uncounted(next))
	for i := range rules.Catalog.Items {
		old := &rules.Catalog.Items[i]
		switch item := after.Item(old.ID); {
		case uncounted[old.ID] && old.Kind == grants.Bundle:
			counts = append(counts, &recount{old: old})
		case uncounted[old.ID] && (item == nil || item.Kind == grants.Bundle):
			probes = append(probes, old.ID)
		case uncounted[old.ID], item != nil && item.Cap() > 0 && item.Cap() < old.Cap():
			counts = append(counts, &recount{old: old, cap: item.Cap(), newStock: item.Stock != nil && old.Stock == nil})
		}
	}
	return counts, probes
}

// An item's keys all start with "<item id>_", so its rows are one range of the
// primary key. Grouping by user is the costly part, and only caps need it.
const (
	countShares = `
		with shares as (
			select case when $3::bigint > 0 then uid end uid, sum(quantity - revoked_quantity)::bigint held,
				sum(quantity - revoked_quantity - remaining)::bigint spent
			from grantworker.user_backpack where idempotent > $2 || '_' and idempotent < $2 || chr(ascii('_') + 1) and item_id = $1 group by 1)`
	// A bundle has no rows, so only the receipts know of it.
	countBundle = `
		with shares as (
			select null::text uid, 0::bigint held, $3::bigint spent from grantworker.receipts
			where given <> '' and strpos(',' || asked, ',' || $2 || ':') > 0 and $1::bigint > 0 limit 1)`
	// Shares above the cap are left out, to be reported from the totals.
	keepShares = `,
		reflected as (delete from grantworker.recount_changes where item_id = $1),
		kept as (
			insert into grantworker.holdings (uid, item_id, held, cap)
			select uid, $1, held, $4 from shares where $4::bigint > 0 and held <= $4 order by uid)`
	sumShares = `
		select count(*) > 0, coalesce(sum(held), 0)::bigint, coalesce(max(held) filter (where uid is not null), 0),
			coalesce(sum(spent), 0)::bigint from shares`
)

// queueCount counts from the start. With keep it also writes a new cap's holdings,
// which nobody else reads or writes before the cap is committed.
func (t *tx) queueCount(r *recount, keep bool) {
	sql, args := countShares, []any{r.old.ID, strconv.FormatInt(r.old.ID, 10), r.cap}
	if r.old.Kind == grants.Bundle {
		sql = countBundle
	}
	if keep {
		sql, args = sql+keepShares, append(args, r.newCap())
	}
	if keep && r.newCap() > 0 { // an apply that lifted an earlier cap may have died before it tidied up
		t.queued.Queue(`delete from grantworker.holdings where item_id = $1`, r.old.ID)
	}
	t.queueRows(sql+sumShares, args, []any{&r.found.Ever, &r.found.Out, &r.found.MostHeld, &r.found.Spent}, func() error { return nil })
}

// addChanges adds what was noted since the last count or call, and returns how many notes that was.
func (t *tx) addChanges(ctx context.Context, counts []*recount) (notes int64, err error) {
	for _, r := range counts {
		var n, held, most, spent int64
		// Where the item has a cap already, the grants have kept its holdings themselves.
		t.queueRows(`
			with changes as (delete from grantworker.recount_changes where item_id = $1 returning *),
			shares as (select uid, count(*) notes, sum(held) held, sum(spent) spent from changes group by 1),
			totals as (
				select s.*, coalesce((select held from grantworker.holdings where uid = s.uid and item_id = $1 and $2::bigint > 0), 0)
					+ case when $3::bigint > 0 then s.held else 0 end total
				from shares s offset 0),
			kept as (
				insert into grantworker.holdings (uid, item_id, held, cap)
				select uid, $1, total, $3 from totals where $3 > 0 and total <= $3
				on conflict (uid, item_id) do update set held = excluded.held)
			select sum(notes)::bigint, sum(held)::bigint, max(total)::bigint, sum(spent)::bigint from totals having count(*) > 0`,
			[]any{r.old.ID, r.cap, r.newCap()}, []any{&n, &held, &most, &spent},
			func() error {
				c := r.found
				r.found = grants.Circulation{Ever: true, Out: c.Out + held, MostHeld: max(c.MostHeld, most), Spent: c.Spent + spent}
				notes += n
				return nil
			})
	}
	err = t.send(ctx)
	return notes, err
}

// catchUp counts while grants go on, until few of their changes are left to add.
func (t *tx) catchUp(ctx context.Context, counts []*recount) error {
	for _, r := range counts {
		t.queueCount(r, true)
	}
	for range catchUpRounds {
		if notes, err := t.addChanges(ctx, counts); err != nil || notes < fewChanges {
			return err
		}
	}
	return nil
}

// circulation completes the recounts with the running counts of stocks, and with
// one look at the backpack for each of probes.
func (t *tx) circulation(ctx context.Context, counts []*recount, probes []int64) (map[int64]grants.Circulation, error) {
	out := map[int64]grants.Circulation{}
	var id, granted int64
	t.queueRows(`select id, granted from grantworker.item_config where stock is not null`, nil, []any{&id, &granted},
		func() error { out[id] = grants.Circulation{Out: granted}; return nil })
	t.queueRows(`
		select id from unnest($1::bigint[]) id
		where id = (select item_id from grantworker.user_backpack where idempotent > id || '_' order by idempotent limit 1)`,
		[]any{probes}, []any{&id}, func() error { out[id] = grants.Circulation{Ever: true}; return nil })
	err := t.send(ctx)
	for _, r := range counts {
		out[r.old.ID] = r.found
	}
	return out, err
}
