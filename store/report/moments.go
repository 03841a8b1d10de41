package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// momentsQuery takes the conditions on lines and on events, a comparison and a direction.
//
// Each part belongs to the moment with its time, kind, boundary and step. A step keeps apart
// the amendments of one batch. A buy's price goes with what was bought. Units that ended have
// their place by the row that held them, so it is the same before and after a write closes that row.
const momentsQuery = `
	with lines as materialized (
		select settled_at, source, business_id, line, item_id, quantity, remaining, ends_at, purpose, reason, asked, imported, drawn_source, drawn_id,
			(source, business_id) = (@source, @id) or (drawn_source, drawn_id) = (@source, @id) own
		from grantworker.ledger where %[1]s),
	parts (at, kind, source, business_id, step, number, item_id, units, own, asked) as (
		select settled_at, kind, case kind when 'bought' then 5 else source end, business_id,
			case when kind = 'amended' then (select max(line) from grantworker.ledger a
				where (a.business_id, a.source) = (l.business_id, l.source) and a.line <= l.line and act is not null) end,
			line::bigint, item_id, case when purpose is null then quantity else -quantity end, own, asked
		from lines l, lateral (select case
			when purpose is null then case source when 5 then 'bought' else 'granted' end
			when purpose = 'rename' then 'renamed'
			when purpose = 'take' then 'taken'
			when purpose = 'buy' and source = 7 then 'bought'
			when purpose in ('use', 'import') then 'spent'
			else 'amended' end kind) k
		where purpose is distinct from 'expiry' and (quantity <> 0 or purpose = 'refund' or source <= 2 and reason is null and not imported)
		union all
		-- A receipt forgets its refusal once the order is granted after all, but stays a line by itself.
		select settled_at, 'turned down', source, business_id, null, case reason when 'refunded' then 1::bigint << 31 else -1 end, item_id, 0, own, asked
		from lines l where line = 0 and (reason is not null or quantity = 0 and purpose is null and source not in (1, 2, 6) and not imported
			and not exists (select from grantworker.ledger a
				where (a.business_id, a.source) = (l.business_id, l.source) and a.settled_at = l.settled_at and act is not null offset 0))
		union all
		select settled_at, 'ended', drawn_source, drawn_id, null, 1::bigint << 32, item_id, -quantity, (drawn_source, drawn_id) = (@source, @id), null
		from lines where purpose = 'expiry'
		union all
		select greatest(settled_at, ended_at), 'ended', source, business_id, null, 1::bigint << 32, item_id, -remaining, own, null
		from lines, ` + rowEnd + ` ended_at where remaining > 0 and ended_at <= @now),
	moments (at, source, business_id, number, kind, items, units, own) as (
		select at, source, business_id, min(number), kind, array_agg(item_id), array_agg(units), array_agg(own is true)
		from parts p group by at, business_id, source, kind, step
		having (@id = '' or bool_or(own)) and (@item::bigint = 0 or bool_or(item_id = @item or ',' || asked like '%%,' || @item::text || ':%%')
			-- A refund that found nothing to take is still about its order's items.
			or kind = 'amended' and bool_and(units = 0) and exists (
				select from grantworker.ledger where (business_id, source) = (p.business_id, p.source) and item_id = @item offset 0))
		union all
		select parked_at, 0, '', id, 'parked', null, null, null from grantworker.parked_events
		where %[2]s and (@item = 0 or id = any (@naming))
		union all
		select dismissed_at, 0, '', coalesce(parked_id, 0), 'dismissed', null, null, null from grantworker.dismissed_events
		where %[2]s and (@item = 0 or parked_id = any (@naming))
		union all
		select acted_at, -1, '', id, 'acted', null, null, null from grantworker.actions a
		where %[2]s and @item = 0
			and not exists (select from grantworker.ledger where business_id = a.business_id and settled_at = a.acted_at offset 0))
	select * from moments
	where (cardinality(@kinds::text[]) = 0 or kind = any (@kinds)) and (at < @since) is not true and (at >= @until) is not true
		and (@from_at::timestamptz is null or (at, source, business_id, number) %[3]s (@from_at, @from_source, @from_id, @from_number))
	order by at %[4]s, source %[4]s, business_id %[4]s, number %[4]s limit @limit`

const (
	// inSpan selects the user's lines that are part of a moment from @since up to @until. The index
	// has the past ones by their time, and the open rows all together.
	inSpan = `(uid = @uid and past_at >= coalesce(@since::timestamptz, '-infinity') and past_at < coalesce(@until::timestamptz, 'infinity')
		or uid = @uid and past_at is null and (@until is null or settled_at < @until) and (@since is null or settled_at >= @since or ` + rowEnd + ` between @since and @now))`
	rowEnd = `least(ends_at, (@ends::timestamptz[])[array_position(@ending::bigint[], item_id)])`
	// besideOrder selects the user's lines that have the time of one of the order's, or of a draw on it.
	besideOrder = `uid = @uid and settled_at = any (array(select distinct settled_at from grantworker.ledger
		where uid = @uid and ((source, business_id) = (@source, @id) or (drawn_source, drawn_id) = (@source, @id))))`
)

// readUserMoments is [readMoments] for a user, who may have any number of lines. It reads
// the span of time that has the nearest few, and a longer one for as long as the page is not full.
func readUserMoments(t *pg.Tx, q TimelineQuery) (moments []Moment, err error) {
	if q.From != nil && q.Newer && q.From.At.After(q.Since) {
		q.Since = q.From.At
	} else if q.From != nil && !q.Newer && (q.Until.IsZero() || q.From.At.Before(q.Until)) {
		q.Until = q.From.At.Add(time.Microsecond)
	}
	for lines := 4 * q.Limit; ; lines *= 16 {
		edge, err := readEdge(t, q, lines)
		span := q
		if err != nil {
			return nil, err
		} else if !edge.IsZero() && q.Newer {
			span.Until = edge.Add(time.Microsecond)
		} else if !edge.IsZero() {
			span.Since = edge
		}
		if moments, err = readMoments(t, span, nil); err != nil || edge.IsZero() || len(moments) > q.Limit {
			return moments, err
		}
	}
}

// readEdge returns the time of the user's line that lies so many into the query's span, or zero if it has fewer.
func readEdge(t *pg.Tx, q TimelineQuery, lines int) (edge time.Time, err error) {
	direction := "desc"
	if q.Newer {
		direction = "asc"
	}
	t.QueueRows(fmt.Sprintf(`
		select at from (
			(select past_at at from grantworker.ledger where uid = $1 and past_at >= %[1]s and past_at < %[2]s order by 1 %[3]s limit $4::bigint + 1)
			union all
			(select settled_at from grantworker.ledger where uid = $1 and past_at is null and settled_at >= %[1]s and settled_at < %[2]s order by 1 %[3]s limit $4 + 1)) near
		order by 1 %[3]s offset $4 limit 1`, `coalesce($2::timestamptz, '-infinity')`, `coalesce($3::timestamptz, 'infinity')`, direction),
		[]any{q.UID, pg.Time(q.Since), pg.Time(q.Until), lines}, []any{&edge}, nil)
	err = t.Flush()
	return edge, err
}

// readMoments reads one more than the limit, the nearest first. order is the entry of the order that is asked about.
func readMoments(t *pg.Tx, q TimelineQuery, order *decide.Entry) (moments []Moment, err error) {
	order, from := cmp.Or(order, new(decide.Entry)), cmp.Or(q.From, new(Position))
	ending, ends := itemEnds(t.Rules)
	args := pgx.NamedArgs{
		"uid": cmp.Or(q.UID, order.UID), "source": order.Source, "source_name": q.Source, "id": q.ID,
		"item": q.ItemID, "kinds": pg.Column(q.Kinds, func(k MomentKind) string { return string(k) }), "since": pg.Time(q.Since), "until": pg.Time(q.Until),
		"from_at": pg.Time(from.At), "from_source": from.Source, "from_id": from.BusinessID, "from_number": from.Number,
		"limit": q.Limit + 1, "ending": ending, "ends": ends, "now": t.Now,
	}
	lines, events, comparison, direction := inSpan, `uid = @uid`, "<", "desc"
	if q.UID == "" {
		lines, events = besideOrder, `business_id = @id and source = @source_name`
	}
	if args["uid"] == "" { // A refund that comes before its order may name no user.
		lines = `business_id = @id and source = @source`
	}
	if q.Newer {
		comparison, direction = ">", "asc"
	}
	stored, err := readStoredEvents(t, events, args)
	if err != nil {
		return nil, err
	}
	args["naming"] = stored.naming(t, q.ItemID)
	var (
		m            Moment
		items, units []int64
		own          []bool
	)
	t.QueueRows(fmt.Sprintf(momentsQuery, lines, events, comparison, direction), []any{args},
		[]any{&m.At, &m.Source, &m.BusinessID, &m.Number, &m.Kind, &items, &units, &own}, func() error {
			m.Changes, m.Own, m.Event = nil, nil, ParkedEvent{}
			for i, item := range items {
				line := grants.Line{ItemID: item, Quantity: units[i]}
				if m.Changes = append(m.Changes, line); own[i] {
					m.Own = append(m.Own, line)
				}
			}
			if m.Changes, m.Own = net(m.Changes), net(m.Own); m.Source == 0 {
				m.Event = stored[m.Number]
			}
			moments = append(moments, m)
			return nil
		})
	if err := t.Flush(); err != nil {
		return nil, err
	}
	queueMomentActions(t, moments)
	return moments, t.Flush()
}

func net(lines grants.Lines) grants.Lines {
	return slices.DeleteFunc(grants.Sum(lines), func(l grants.Line) bool { return l.Quantity == 0 })
}

// storedEvents are parked and dismissed events by their ids, each with the start of its payload.
type storedEvents map[int64]ParkedEvent

func readStoredEvents(t *pg.Tx, where string, args pgx.NamedArgs) (storedEvents, error) {
	var p ParkedEvent
	stored := storedEvents{}
	for _, table := range []string{`grantworker.parked_events`, `(select coalesce(parked_id, 0) id, null::timestamptz due_at, * from grantworker.dismissed_events) d`} {
		t.QueueRows(`select `+parkedColumns+`, substring(payload for 8192) from `+table+` where `+where,
			[]any{args}, append(p.fields(), &p.Payload), func() error { stored[p.ID] = p; return nil })
	}
	return stored, t.Flush()
}

// naming returns the events that ask for an item, by itself or in a bundle. Only their payloads tell.
func (stored storedEvents) naming(t *pg.Tx, itemID int64) (ids []int64) {
	for id, p := range stored {
		e := grants.Decode(p.Type, p.Payload)
		if named := t.Rules.Resolve(t.Rules.Offered(&e)); named.Of(itemID) > 0 || t.Rules.Expand(named).Of(itemID) > 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// queueMomentActions finds who acted. An action has the time of the lines that it wrote,
// but a whole campaign is revoked some time after the one action that asked for that.
func queueMomentActions(t *pg.Tx, moments []Moment) {
	var (
		n int
		a action.Record
	)
	t.QueueRows(`
		select m.n, acted_at, acted_by, note, action, summary, a.source, business_id, campaign
		from unnest($1::timestamptz[], $2::text[], $3::text[], $4::text[], $5::bigint[]) with ordinality m (at, kind, source, id, number, n), lateral (
			select * from grantworker.actions where m.kind = 'acted' and id = m.number
			union all
			select * from grantworker.actions where m.kind <> 'ended' and business_id = m.id and source = m.source and acted_at = m.at
			union all
			select * from grantworker.actions where m.kind = 'amended' and m.source = 'campaign'
				and campaign = split_part(m.id, ':', 1) and action = 'revoke' and acted_at <= m.at
			limit 1) a`,
		[]any{
			pg.Column(moments, func(m Moment) pgtype.Timestamptz { return pg.Time(m.At) }), pg.Column(moments, func(m Moment) string { return string(m.Kind) }),
			pg.Column(moments, func(m Moment) string { return t.Rules.SourceName(m.Source) }), pg.Column(moments, func(m Moment) string { return m.BusinessID }),
			pg.Column(moments, func(m Moment) int64 { return m.Number }),
		},
		[]any{
			&n, &a.At, &a.By.Name, &a.By.Note, &a.Verb, &a.Summary,
			(*zeronull.Text)(&a.Source), (*zeronull.Text)(&a.BusinessID), (*zeronull.Text)(&a.Campaign),
		},
		func() error { moments[n-1].Action = a; return nil })
}
