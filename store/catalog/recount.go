package catalog

import (
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// A new stock or cap starts from what is out. Counting that scans the ledger, which
// may take minutes, so grants go on meanwhile and leave notes of their changes. One
// statement counts the ledger and deletes the notes that its snapshot already
// includes. Later notes are added in rounds, and only the last round holds grants up.

const (
	// fewNotes can be added while grants wait.
	fewNotes = 2000
	// catchUpRounds bounds the chase, should the notes come as fast as they are added.
	catchUpRounds = 20
)

// A recount finds the circulation of an item that a catalog limits further or removes.
type recount struct {
	old *catalog.Item
	// cap is the item's next one, or 0.
	cap int64
	// newStock means that the item's stock has no running count yet.
	newStock bool
	found    catalog.Circulation
}

func (r *recount) itemID() int64 { return r.old.ID }

// newCap is the cap whose holdings the recount has to write, or 0.
func (r *recount) newCap() int64 {
	if r.old.Cap() > 0 {
		return 0
	}
	return r.cap
}

// recounts returns what has to be counted before next can follow the rules.
func recounts(rules *catalog.Rules, next catalog.Catalog) (counts []*recount) {
	after, uncounted := catalog.NewRules(next), pg.Set(rules.Uncounted(next))
	for i := range rules.Catalog.Items {
		old := &rules.Catalog.Items[i]
		switch item := after.Item(old.ID); {
		case item == nil && uncounted[old.ID]:
			counts = append(counts, &recount{old: old})
		case uncounted[old.ID], item != nil && item.Cap() > 0 && item.Cap() < old.Cap():
			counts = append(counts, &recount{old: old, cap: item.Cap(), newStock: item.Stock != nil && old.Stock == nil})
		}
	}
	return counts
}

// The parts of the statement that counts. Grouping by user is the costly part, and
// only caps need it.
const (
	countShares = `
		with counted as (select * from unnest($1::bigint[], $2::bigint[], $3::bigint[]) with ordinality c (item_id, cap, new_cap, n)),
		shares as (
			select item_id, case when cap > 0 then uid end uid,
				sum(case when purpose is null then quantity - coalesce(revoked, 0) else 0 end)::bigint held,
				sum(case when purpose in ('use', 'rename', 'import', 'buy') then quantity else 0 end)::bigint spent
			from grantworker.ledger join counted using (item_id) where item_id = any ($1) and quantity <> 0 group by 1, 2)`
	// Shares above the cap are left out, to be reported from the totals.
	keepShares = `,
		included as (delete from grantworker.recount_changes where item_id = any ($1)),
		kept as (
			insert into grantworker.holdings (uid, item_id, held, cap)
			select uid, item_id, held, new_cap from shares join counted using (item_id) where new_cap > 0 and held <= new_cap order by uid)`
	sumShares = `
		select n, sum(held)::bigint, coalesce(max(held) filter (where uid is not null), 0), sum(spent)::bigint
		from shares join counted using (item_id) group by n`
)

// queueCount counts all the items in one scan. With keep it also writes a new cap's
// holdings, which nobody else reads or writes before the cap is committed.
func queueCount(t *pg.Tx, counts []*recount, keep bool) {
	if len(counts) == 0 {
		return
	}
	sql := countShares
	if keep {
		sql += keepShares
		// An apply that lifted an earlier cap may have died before it tidied up.
		newlyCapped := slices.DeleteFunc(slices.Clone(counts), func(r *recount) bool { return r.newCap() == 0 })
		t.Queue(`delete from grantworker.holdings where item_id = any ($1) and cardinality($1::bigint[]) > 0`, pg.Column(newlyCapped, (*recount).itemID))
	}
	n, found := 0, catalog.Circulation{Ever: true}
	t.QueueRows(sql+sumShares,
		[]any{pg.Column(counts, (*recount).itemID), pg.Column(counts, func(r *recount) int64 { return r.cap }), pg.Column(counts, (*recount).newCap)},
		[]any{&n, &found.Out, &found.MostHeld, &found.Spent}, func() error { counts[n-1].found = found; return nil })
	queueBundleSearch(t, counts)
}

// queueBundleSearch finds out which of the counted bundles were ever granted. A
// bundle has no rows, so only the receipts know.
func queueBundleSearch(t *pg.Tx, counts []*recount) {
	bundles := map[int64]*recount{}
	for _, r := range counts {
		if r.old.Kind == catalog.Bundle {
			bundles[r.old.ID] = r
		}
	}
	if len(bundles) == 0 {
		return
	}
	var asked string
	t.QueueRows(`select distinct bundles from grantworker.ledger where bundles is not null`, nil, []any{&asked}, func() error {
		lines, err := grants.ParseLines(asked)
		for _, line := range lines {
			if r := bundles[line.ItemID]; r != nil {
				r.found.Ever = true
			}
		}
		return err
	})
}

// addNotes adds what was noted since the count or the last call, and returns how many notes that was.
func addNotes(t *pg.Tx, counts []*recount) (notes int64, err error) {
	for _, r := range counts {
		var n, held, most, spent int64
		// Where the item has a cap already, the grants have kept its holdings themselves.
		t.QueueRows(`
			with changes as (delete from grantworker.recount_changes where item_id = $1 returning *),
			shares as (select uid, count(*) notes, sum(held) held, sum(spent) spent from changes group by 1),
			totals as (
				select s.*, coalesce((select held from grantworker.holdings where uid = s.uid and item_id = $1 and $2::bigint > 0), 0)
					+ case when $3::bigint > 0 then s.held else 0 end total
				from shares s offset 0),
			kept as (
				insert into grantworker.holdings (uid, item_id, held, cap)
				select uid, $1, total, $3 from totals where $3 > 0 and total <= $3
				on conflict (uid, item_id, period) do update set held = excluded.held)
			select sum(notes)::bigint, sum(held)::bigint, max(total)::bigint, sum(spent)::bigint from totals having count(*) > 0`,
			[]any{r.old.ID, r.cap, r.newCap()}, []any{&n, &held, &most, &spent},
			func() error {
				c := r.found
				r.found = catalog.Circulation{Ever: true, Out: c.Out + held, MostHeld: max(c.MostHeld, most), Spent: c.Spent + spent}
				notes += n
				return nil
			})
	}
	err = t.Flush()
	return notes, err
}

// catchUp counts while grants go on, until few of their notes are left to add.
func catchUp(t *pg.Tx, counts []*recount) error {
	queueCount(t, counts, true)
	for range catchUpRounds {
		if notes, err := addNotes(t, counts); err != nil || notes < fewNotes {
			return err
		}
	}
	return nil
}

// circulation completes the recounts with the running counts of stocks.
func circulation(t *pg.Tx, counts []*recount) (map[int64]catalog.Circulation, error) {
	out := map[int64]catalog.Circulation{}
	var id, granted int64
	t.QueueRows(`select id, granted from grantworker.item_config where stock is not null`, nil, []any{&id, &granted},
		func() error { out[id] = catalog.Circulation{Out: granted}; return nil })
	err := t.Flush()
	for _, r := range counts {
		out[r.old.ID] = r.found
	}
	return out, err
}

// askForNotes reports whether grants are noting their changes to the counted items, for
// longer than this transaction can last. If not, they will once it has committed.
func askForNotes(t *pg.Tx, counts []*recount) (noting bool, err error) {
	if len(counts) == 0 {
		return true, nil
	}
	items := pg.Column(counts, (*recount).itemID)
	t.QueueRows(`select coalesce(recounted @> $1 and recount_until > now() + $2::interval, false) from grantworker.rules`,
		[]any{items, pg.LongTimeout}, []any{&noting}, nil)
	if err = t.Flush(); err == nil && !noting {
		t.QueueExclusive()
		// Another apply's items stay, or the two could undo each other's for ever.
		t.Queue(`
			update grantworker.rules set recount_until = clock_timestamp() + $2::interval,
				recounted = array(select unnest($1::bigint[]) union select unnest(recounted) where recount_until > now())`,
			items, 2*pg.LongTimeout)
	}
	return noting, err
}
