package catalog

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// A new stock or cap starts from what has been granted. Counting that scans the ledger, which
// may take minutes, so grants go on meanwhile and leave notes of their changes. One
// statement counts the ledger and deletes the notes that its snapshot already
// includes. Later notes are added in rounds, and only the last round holds grants up.

const (
	// fewNotes can be added while grants wait.
	fewNotes = 2000
	// catchUpRounds bounds the chase, should the notes come as fast as they are added.
	catchUpRounds = 20
)

// A recount finds the circulation of an item that a catalog limits further, gives another kind or removes.
type recount struct {
	old *catalog.Item
	// byUser means that the next cap needs each user's share, in each period of per.
	byUser bool
	per    catalog.Per
	// newCap is the cap whose holdings the recount has to write, or 0.
	newCap int64
	// newStock means that the item's stock has no running count yet.
	newStock bool
	newBadge bool
	found    catalog.Circulation
}

// A census is all the recounts that one catalog needs.
type census struct {
	counts []*recount
	// zone is the next catalog's.
	zone string
}

func (r *recount) itemID() int64 { return r.old.ID }

// newCensus returns what has to be counted before next can follow the rules.
func newCensus(rules, next *catalog.Rules) census {
	c := census{zone: next.Zone.String()}
	for _, id := range rules.Uncounted(next.Catalog) {
		r := &recount{old: rules.Item(id)}
		if item := next.Item(id); item != nil {
			if next.CapBasis(item) != rules.CapBasis(r.old) {
				r.newCap, r.per = item.Cap(), item.Per
			}
			r.byUser = r.newCap > 0 || item.LifetimeCap() > 0
			r.newStock = item.Stock != nil && r.old.Stock == nil
			r.newBadge = item.Kind == catalog.Badge && r.old.Kind != catalog.Badge
		}
		c.counts = append(c.counts, r)
	}
	return c
}

// countedSQL leaves out the scan of the ledger that the items do not need.
func countedSQL(items []*catalog.Item) string {
	kinds := pg.Set(pg.Column(items, func(i *catalog.Item) bool { return i.Kind == catalog.Bundle }))
	switch anyBundle, anyOther := kinds[true], kinds[false]; {
	case !anyBundle:
		return ledger.CountedRows
	case !anyOther:
		return ledger.CountedBundles
	}
	return ledger.Counted
}

// The parts of the statement that counts. Grouping by user is the costly part, and
// only caps need it.
const (
	countShares = `
		with counted as (select * from unnest($1::bigint[], $2::boolean[], $3::text[], $4::bigint[]) with ordinality c (item_id, by_user, per, new_cap, n)),
		shares as (
			select item_id, case when by_user then uid end uid, grantworker.period(per, $5, counts_at) "period", sum(units)::bigint held
			from (%s) c join counted using (item_id) where item_id = any ($1) group by 1, 2, 3),
		badges as (
			select item_id, sum(quantity) filter (where purpose in ('use', 'rename', 'import', 'buy'))::bigint spent, bool_or(` + hasEnd + `) ending
			from grantworker.ledger where item_id = any ($6) and cardinality($6::bigint[]) > 0 group by 1)`
	hasEnd = `remaining is not null and ends_at is not null`
	// A user may be over a cap that resets. Over any other, the catalog is refused and these rows are undone.
	keepShares = `,
		included as (delete from grantworker.recount_changes where item_id = any ($1)),
		kept as (
			insert into grantworker.holdings (uid, item_id, period, held, cap)
			select uid, item_id, period, held, greatest(new_cap, held) from shares join counted using (item_id) where new_cap > 0 order by uid)`
	sumShares = `
		select n, total, coalesce(most, 0), coalesce(spent, 0), coalesce(ending, false)
		from (select item_id, sum(held)::bigint total, max(held) filter (where uid is not null) most from shares group by 1) s
		join counted using (item_id) left join badges using (item_id)`
)

// queueCount counts all the items in one statement. With keep it also writes a new cap's holdings.
// Nobody else reads or writes those before the cap is committed, since a period's name has its length and zone.
func (c census) queueCount(t *pg.Tx, keep bool) {
	if len(c.counts) == 0 {
		return
	}
	sql := fmt.Sprintf(countShares, countedSQL(pg.Column(c.counts, func(r *recount) *catalog.Item { return r.old })))
	if keep {
		sql += keepShares
		if slices.ContainsFunc(c.counts, func(r *recount) bool { return r.newCap > 0 }) {
			queueStaleHoldings(t) // An earlier apply may have died before it tidied up.
		}
	}
	badges := slices.DeleteFunc(slices.Clone(c.counts), func(r *recount) bool { return !r.newBadge })
	n, found := 0, catalog.Circulation{Ever: true}
	t.QueueRows(sql+sumShares,
		[]any{
			pg.Column(c.counts, (*recount).itemID),
			pg.Column(c.counts, func(r *recount) bool { return r.byUser }),
			pg.Column(c.counts, func(r *recount) pgtype.Text { return pg.Text(string(r.per)) }),
			pg.Column(c.counts, func(r *recount) int64 { return r.newCap }),
			c.zone, pg.Column(badges, (*recount).itemID),
		},
		[]any{&n, &found.Out, &found.MostHeld, &found.Spent, &found.Ending}, func() error { c.counts[n-1].found = found; return nil })
}

// addNotes adds what was noted since the count or the last call, and returns how many notes that was.
func (c census) addNotes(t *pg.Tx) (notes int64, err error) {
	for _, r := range c.counts {
		var n, held, most, spent int64
		var ending bool
		// Where the cap is not new, the grants have kept its holdings themselves.
		// A note does not say whether its grant ends, but leads to the user's rows.
		t.QueueRows(`
			with changes as (delete from grantworker.recount_changes where item_id = $1 returning *),
			shares as (
				select uid, grantworker.period($4, $5, counts_at) "period", count(*) notes, sum(held) held, sum(spent) spent from changes group by 1, 2),
			totals as (
				select s.*, coalesce((select held from grantworker.holdings where uid = s.uid and item_id = $1 and period = s.period and $2), 0)
					+ case when $3::bigint > 0 then s.held else 0 end total,
					$6 and exists (select from grantworker.ledger where uid = s.uid and item_id = $1 and `+hasEnd+` offset 0) ending
				from shares s offset 0),
			kept as (
				insert into grantworker.holdings (uid, item_id, period, held, cap)
				select uid, $1, period, total, greatest($3, total) from totals where $3 > 0
				on conflict (uid, item_id, period) do update set held = excluded.held, cap = excluded.cap)
			select sum(notes)::bigint, sum(held)::bigint, max(total)::bigint, sum(spent)::bigint, bool_or(ending) from totals having count(*) > 0`,
			[]any{r.old.ID, r.byUser, r.newCap, pg.Text(string(r.per)), c.zone, r.newBadge}, []any{&n, &held, &most, &spent, &ending},
			func() error {
				f := r.found
				r.found = catalog.Circulation{Ever: true, Out: f.Out + held, MostHeld: max(f.MostHeld, most), Spent: f.Spent + spent, Ending: f.Ending || ending}
				notes += n
				return nil
			})
	}
	err = t.Flush()
	return notes, err
}

// catchUp counts while grants go on, until few of their notes are left to add.
func (c census) catchUp(t *pg.Tx) error {
	c.queueCount(t, true)
	for range catchUpRounds {
		if notes, err := c.addNotes(t); err != nil || notes < fewNotes {
			return err
		}
	}
	return nil
}

// circulation completes the recounts with the running counts of stocks.
func (c census) circulation(t *pg.Tx) (map[int64]catalog.Circulation, error) {
	out := map[int64]catalog.Circulation{}
	var id, granted int64
	t.QueueRows(`select id, granted from grantworker.item_config where stock is not null`, nil, []any{&id, &granted},
		func() error { out[id] = catalog.Circulation{Out: granted}; return nil })
	err := t.Flush()
	for _, r := range c.counts {
		out[r.old.ID] = r.found
	}
	return out, err
}

// askForNotes reports whether grants are noting their changes to the counted items, for
// longer than this transaction can last. If not, they will once it has committed.
func (c census) askForNotes(t *pg.Tx) (noting bool, err error) {
	if len(c.counts) == 0 {
		return true, nil
	}
	items := pg.Column(c.counts, (*recount).itemID)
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
