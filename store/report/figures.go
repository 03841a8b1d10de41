package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// quarter is the finest span that figures are kept by.
const quarter = 15 * time.Minute

// FiguresQuery asks for the figures of a span of time.
type FiguresQuery struct {
	// Since and Until must lie on a quarter of an hour, and Until is left out. Zero sets no bound.
	Since, Until time.Time
	// Zone is where the days begin. Nil means the catalog's.
	Zone                    *time.Location
	ByDay, BySource, ByItem bool
}

// Figures are the units that were granted, and what became of them.
type Figures struct {
	// Since and Until are the span that was read: from the first flow at the earliest, to now at the latest.
	Since    time.Time    `json:"since"`
	Until    time.Time    `json:"until"`
	Timezone string       `json:"timezone"`
	Rows     []FiguresRow `json:"rows"`
}

// FiguresRow has those of a day, a source and an item that were asked for.
type FiguresRow struct {
	FiguresKey
	Units
}

// FiguresKey says what a row is about. Its source is the one that granted the units.
type FiguresKey struct {
	Day    string `json:"day,omitempty"`
	Source string `json:"source,omitempty"`
	ItemID int64  `json:"item_id,omitzero"`
	Item   string `json:"item,omitempty"`
}

// Units are net of what was put back. Outstanding is what users held at the end of the row's time.
type Units struct {
	Granted     int64 `json:"granted"`
	TakenBack   int64 `json:"taken_back"`
	Spent       int64 `json:"spent"`
	Expired     int64 `json:"expired"`
	Outstanding int64 `json:"outstanding"`
}

// Plus adds up the units of rows that cover the same time.
func (u Units) Plus(v Units) Units {
	return Units{u.Granted + v.Granted, u.TakenBack + v.TakenBack, u.Spent + v.Spent, u.Expired + v.Expired, u.Outstanding + v.Outstanding}
}

// Validate reports why the figures cannot be had.
func (q FiguresQuery) Validate() error {
	for _, t := range []time.Time{q.Since, q.Until} {
		if !t.Truncate(quarter).Equal(t) {
			return store.RequestErrorf("figures are kept by the quarter of an hour, and %s is not on one", t.Format(time.RFC3339Nano))
		}
	}
	if !q.Until.IsZero() && !q.Since.Before(q.Until) {
		return store.RequestError("the span must end after it begins; its end is left out, so one day ends on the next")
	}
	return nil
}

// origin is the units of one item that one source granted.
type origin struct {
	source int32
	itemID int64
}

// ReadFigures adds up the flows of one snapshot, and never reads the ledger. A row whose
// figures are all 0 is left out.
func ReadFigures(ctx context.Context, s *store.Store, q FiguresQuery) (f Figures, err error) {
	if err := q.Validate(); err != nil {
		return f, err
	}
	err = s.DB.RunWithRules(ctx, pg.Options{Access: pg.Snapshot, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		var first time.Time
		t.QueueCustomPlans()
		t.QueueRows(`select date_bin('15 minutes', least(
				(select min(at) from grantworker.flows where span = 'quarter'), (select min(at) from grantworker.flows where span = 'instant'),
				(select min(a) from grantworker.new_flows, unnest(at) a), $1), '2000-01-01Z')`, []any{t.Now}, []any{&first}, nil)
		if err := t.Flush(); err != nil {
			return err
		}
		q.Zone = cmp.Or(q.Zone, t.Rules.Zone)
		edges := q.edges(first, t.Now)
		if midnight := edges[min(1, len(edges)-1)]; len(edges) > 2 && !midnight.Truncate(quarter).Equal(midnight) {
			return store.RequestErrorf("figures are kept by the quarter of an hour, and the days of %s do not begin on one", q.Zone)
		}
		f = Figures{Since: edges[0], Until: edges[len(edges)-1], Timezone: q.Zone.String()}
		flows, err := readFlows(t, edges)
		f.Rows = q.rows(t.Rules, edges, flows)
		return err
	})
	return f, err
}

// edges are the times at which the report's periods begin, and that at which the last ends.
func (q FiguresQuery) edges(first, now time.Time) []time.Time {
	since, until := first, now.Add(time.Microsecond) // What ends just now has ended.
	if q.Since.After(since) {
		since = q.Since
	}
	if !q.Until.IsZero() && q.Until.Before(until) {
		until = q.Until
	}
	if !since.Before(until) {
		return []time.Time{until.In(q.Zone)}
	}
	edges := []time.Time{since.In(q.Zone)}
	for q.ByDay {
		year, month, day := edges[len(edges)-1].Date()
		midnight := catalog.DayStart(time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC), q.Zone)
		if !midnight.Before(until) {
			break
		}
		edges = append(edges, midnight)
	}
	return append(edges, until.In(q.Zone))
}

// readFlows adds up the flows that came before each edge, and since the edge before it.
func readFlows(t *pg.Tx, edges []time.Time) (map[origin]map[int]Units, error) {
	var (
		flows = map[origin]map[int]Units{}
		o     origin
		edge  int
		u     Units
	)
	t.QueueRows(`
		select source, item_id, width_bucket(at, $1::timestamptz[]), sum(granted)::bigint, sum(taken_back)::bigint, sum(spent)::bigint, sum(expired)::bigint
		from (select * from grantworker.flows where span = 'month' and at < date_trunc('month', $2::timestamptz, 'UTC')
			union all select * from grantworker.flows where span = 'quarter' and at >= date_trunc('month', $2::timestamptz, 'UTC') and at < $3
			union all select at, item_id, source, span, granted, taken_back, spent, expired from grantworker.all_flows where span = 'instant' and at < $3) f
		group by 1, 2, 3`,
		[]any{edges, edges[0], edges[len(edges)-1]}, []any{&o.source, &o.itemID, &edge, &u.Granted, &u.TakenBack, &u.Spent, &u.Expired},
		func() error {
			if flows[o] == nil {
				flows[o] = map[int]Units{}
			}
			flows[o][edge] = u
			return nil
		})
	return flows, t.Flush()
}

// rows carries what is outstanding from one period to the next, and adds up what was not asked for apart.
func (q FiguresQuery) rows(rules *catalog.Rules, edges []time.Time, flows map[origin]map[int]Units) []FiguresRow {
	sums := map[FiguresKey]Units{}
	for o, byEdge := range flows {
		var outstanding int64
		for i, edge := range edges {
			u := byEdge[i]
			outstanding += u.Granted - u.TakenBack - u.Spent
			// From its valid_until on, an item has none left, whatever ends its rows had.
			if end := rules.ValidUntil(o.itemID); !end.IsZero() && end.Before(edge) {
				u.Expired = outstanding
			}
			outstanding -= u.Expired
			if u.Outstanding = outstanding; i > 0 && u != (Units{}) {
				key := q.key(rules, edges[i-1], o)
				sums[key] = sums[key].Plus(u)
			}
		}
	}
	keys := slices.SortedFunc(maps.Keys(sums), func(a, b FiguresKey) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Source, b.Source), cmp.Compare(a.ItemID, b.ItemID))
	})
	return pg.Column(keys, func(key FiguresKey) FiguresRow { return FiguresRow{key, sums[key]} })
}

func (q FiguresQuery) key(rules *catalog.Rules, start time.Time, o origin) (key FiguresKey) {
	if q.ByDay {
		key.Day = start.Format(time.DateOnly)
	}
	if q.BySource {
		key.Source = rules.SourceName(o.source)
	}
	if q.ByItem {
		key.ItemID, key.Item = o.itemID, itemName(rules, o.itemID)
	}
	return key
}

func itemName(rules *catalog.Rules, id int64) string {
	if item := rules.Item(id); item != nil {
		return item.Name
	}
	return ""
}

// flowsAudit compares the flows so far, and the expiry that is dated ahead, with the backpack
// rows. Each past flow is kept twice, so both the quarters and the months have to agree.
const flowsAudit = `
	select 'flow_count', format('source %s, item %s: the ledger has %s granted, taken back, spent, expired and still to expire, but the %ss of reports have %s',
		source, item_id, coalesce(l.units, '{0,0,0,0,0}'), kept, coalesce(f.units, '{0,0,0,0,0}'))
	from (
		select source, item_id, kept, units from (
			select source, item_id, array[sum(quantity), coalesce(sum(revoked), 0), sum(quantity::numeric - remaining - coalesce(revoked, 0) - coalesce(expired, 0)),
				coalesce(sum(expired), 0) + coalesce(sum(remaining) filter (where ends_at <= grantworker.now()), 0),
				coalesce(sum(remaining) filter (where ends_at > grantworker.now()), 0)] units
			from grantworker.ledger where remaining is not null group by 1, 2) l, unnest('{quarter, month}'::text[]) kept) l
	full join (
		select source, item_id, kept, array[sum(granted), sum(taken_back), sum(spent),
			coalesce(sum(expired) filter (where at <= grantworker.now()), 0), coalesce(sum(expired) filter (where at > grantworker.now()), 0)] units
		from grantworker.all_flows join unnest('{quarter, month}'::text[]) kept on span in (kept, 'instant') group by 1, 2, 3) f using (source, item_id, kept)
	where coalesce(l.units, '{0,0,0,0,0}') <> coalesce(f.units, '{0,0,0,0,0}')`
