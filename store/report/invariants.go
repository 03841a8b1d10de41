package report

import "github.com/grantworker/grantworker/store/internal/ledger"

// auditProblems words each check that auditQueries can fail.
var auditProblems = map[string]string{
	"row_missing":       "An entry of the ledger lacks some of its lines",
	"receipt_missing":   "Lines of the ledger have no receipt",
	"row_differs":       "A line of the ledger does not agree with its receipt",
	"refund_incomplete": "Something remains of what stands refunded of an order",
	"revoked_unasked":   "Units count as refunded of an order that has no refund, or more than it gave",
	"receipt_outcome":   "A receipt's outcome contradicts its items or its refund",
	"doubled":           "A key that must be unique is there more than once",
	"negative":          "A backpack row has a negative amount, or a quantity of 0",
	"balance":           "A backpack row's quantity is not what remains, was revoked, has expired and was spent",
	"spend_without_row": "A spend drew on no backpack row of that user and item",
	"unknown_item":      "The backpack holds an item that the catalog does not have as a badge, a pass or a consumable",
	"oversold":          "More of an item is out than its stock",
	"stock_count":       "An item's running count differs from the backpack",
	"over_cap":          "A user holds more of an item than its cap, or a badge twice",
	"holding_count":     "A user's running count of a capped item differs from the backpack",
	"pass_broken":       "The orders of a pass overlap, or leave a gap",
	"exchange_half":     "A buy took its price and gave nothing, or the other way round, or more was returned than it took",
	"badge_not_held":    "A user wears a badge that they do not hold",
	"flow_count":        "The figures of reports differ from the ledger",
	"like_count":        "A message's count of likers differs from its likes",
	"parked_count":      "The running count of parked events differs from the events",
	"erasure_stalled":   "An erasure began over an hour ago and has not finished; repeat `grantworker user erase`",
	"guard_missing":     "A unique index or a check that the guarantees rest on is missing or invalid",
	"not_durable":       "A crash of the server can lose commits, and so grants that were acked",
}

// auditQueries each return a check's name and an example, for every case that
// fails it. They join by hashing or merging whole tables; none looks rows up one by one.
var auditQueries = []string{
	// A revoked buy keeps the units that come back to it, if their price was not returned.
	`select kind, format('%s_%s: %s', source, business_id, example)
	from (
		select source, business_id, count(*) lines, min(line) first_line, coalesce(max(last_line), 0) + 1 expected,
			min(nullif(uid, '')) uid, max(uid) other_uid, count(remaining) backpack_rows, sum(remaining) remaining, sum(refunded) revoked,
			bool_or(remaining > 0 and refunded > coalesce(revoked, 0) + coalesce(expired, 0)) uncovered, bool_or(partly) partly,
			bool_or(refunded > quantity) overdone,
			count(act) acts, count(*) filter (where act in ('reversal', 'reinstatement')) undone,
			max(reason) reason, count(refunded_at) > 0 refunded, bool_or(asked = '' and not imported) unasked
		from grantworker.ledger group by 1, 2) e,
	lateral (values
		('receipt_missing', first_line > 0, format('%s lines for user %s', lines, uid)),
		('row_missing', first_line = 0 and lines < expected, format('%s of %s lines for user %s', lines, expected, uid)),
		('row_differs', first_line = 0 and lines > expected, format('%s lines, but the receipt knows of %s', lines, expected)),
		('row_differs', uid <> other_uid, format('lines for user %s and for user %s', uid, other_uid)),
		('refund_incomplete', source <> 5 and (refunded and not partly and remaining > 0 or uncovered), format('user %s, remaining %s', uid, remaining)),
		('revoked_unasked', first_line = 0 and not refunded and revoked <> 0, format('user %s, revoked %s', uid, revoked)),
		('revoked_unasked', overdone, format('user %s, refunded %s', uid, revoked)),
		('receipt_outcome', partly and not refunded, 'partly revoked, with no refund'),
		('receipt_outcome', reason is not null and backpack_rows > 0, format('refused (%s), with %s backpack rows', reason, backpack_rows)),
		('receipt_outcome', first_line = 0 and acts > 0 and undone = 0 and not refunded, 'granted, although it has a refund'),
		('receipt_outcome', source <> 7 and reason is null and backpack_rows = 0 and lines = expected and (acts > 0 and unasked or source = 6 and refunded) is not true,
			'granted, with no backpack row')) found (kind, broken, example)
	where broken and (first_line > 0 or lines <> expected or uid <> other_uid or refunded or partly or acts > 0 or revoked <> 0 or reason is not null or backpack_rows = 0)`,

	`select 'doubled', format('line %s of %s_%s: %s times', line, source, business_id, count(*))
	from grantworker.ledger group by source, business_id, line having count(*) > 1
	union all
	select 'doubled', format('backpack row %s: %s times', idempotent, count(*))
	from grantworker.user_backpack group by idempotent having count(*) > 1
	union all
	select 'doubled', format('%s %L of %s_%s: %s times', act, coalesce(refund_id, ''), source, business_id, count(*))
	from grantworker.ledger where act in ('refund', 'reversal') group by source, business_id, act, refund_id having count(*) > 1`,

	// A refund's draw lowers the row that it took from, and counts as revoked on its own order's row.
	`select case when b.uid is null then 'spend_without_row' when negative then 'negative' else 'balance' end,
		case when b.uid is null then format('%s_%s: user %s drew %s of item %s', d.source, d.business_id, d.uid, d.drawn, d.item_id)
			else format('%s_%s_%s: quantity %s, remaining %s, revoked %s, spent %s, expired %s', b.item_id, b.source, b.business_id, b.quantity,
				b.remaining, coalesce(b.revoked, 0), coalesce(d.drawn - d.revoked - d.expired, 0), coalesce(b.expired, 0)) end
	from (select * from grantworker.ledger where remaining is not null) b
	full join (
		select e.source, e.business_id, item_id, uid, sum(e.drawn) drawn, sum(e.revoked) revoked, sum(e.expired) expired
		from grantworker.ledger l, lateral (
			select drawn_source, drawn_id, quantity, quantity * (purpose = 'take')::integer, quantity * (purpose = 'expiry')::integer
			union all
			select l.source, l.business_id, 0, quantity, 0 where purpose = 'refund') e (source, business_id, drawn, revoked, expired)
		where drawn_id is not null group by 1, 2, 3, 4) d
		on (d.source, d.business_id, d.item_id, d.uid) = (b.source, b.business_id, b.item_id, b.uid),
		lateral (select b.quantity <= 0 or least(b.remaining, b.revoked, b.expired, b.refunded) < 0 negative) n
	where b.uid is null or negative or b.quantity <> b.remaining + coalesce(d.drawn, 0)
		or (coalesce(b.revoked, 0), coalesce(b.expired, 0)) <> (coalesce(d.revoked, 0), coalesce(d.expired, 0))`,

	`select case when unknown then 'unknown_item' when taken > stock then 'oversold' else 'stock_count' end,
		case when unknown then format('item %s: %s rows', b.item_id, b.entries)
			else format('item %s: %s out of a stock of %s, and counted as %s', i.id, taken, stock, granted) end
	from (select item_id, count(*) entries, sum(units::numeric) net from (` + ledger.Counted + `) c group by 1) b
	full join grantworker.item_config i on i.id = b.item_id,
		lateral (select coalesce(net, 0) taken, i.id is null "unknown") t
	where unknown or stock is not null and (taken > stock or taken <> granted)
	union all
	select 'unknown_item', format('item %s: %s rows', item_id, count(*)) from grantworker.ledger
	where remaining is not null and item_id in (select id from grantworker.item_config where kind = 'bundle') group by item_id`,

	// The holdings of an item that has lost its cap, or changed its periods, mean nothing, and are deleted a
	// moment later. A cap that resets may be lowered below what a user has had.
	`with caps as (
		select id item_id, case when kind = 'badge' then 1 else max_per_user end cap, kind = 'badge' badge, per,
			(select coalesce(document ->> 'timezone', 'UTC') from grantworker.catalogs order by version desc limit 1) "zone"
		from grantworker.item_config where kind = 'badge' or max_per_user is not null),
	shares as (
		select uid, item_id, grantworker.period(per, zone, counts_at) collate "C" period, cap, badge, per, sum(units::numeric) held
		from (` + ledger.Counted + `) c join caps using (item_id) group by 1, 2, 3, 4, 5, 6)
	select case when s.held > s.cap and per is null then 'over_cap' else 'holding_count' end,
		format('user %s, item %s%s: holds %s, and is counted as %s; the cap is %s', uid, item_id, ', ' || nullif(period, ''),
			coalesce(s.held, 0), coalesce(h.held, 0), coalesce(s.cap, h.cap))
	from shares s full join (
		select h.* from grantworker.holdings h join caps using (item_id)
		where substr(period, 11) = substr(grantworker.period(per, zone, now()), 11)) h using (uid, item_id, period)
	where s.held > s.cap and per is null or coalesce(s.held, 0) <> coalesce(h.held, 0)
	union all
	select 'badge_not_held', format('user %s, item %s', uid, item_id)
	from grantworker.worn_badges full join (select uid, item_id, held from shares where badge and held > 0) s using (uid, item_id)
	where coalesce(s.held, 0) = 0`,

	`select 'pass_broken', format('user %s, item %s: %s_%s begins at %s, and the order before ends at %s', uid, item_id, source, business_id, begins, before)
	from (
		select *, ends_at - pass_time * interval '1 microsecond' begins, lag(ends_at) over (partition by uid, item_id order by ends_at, pass_time desc) "before"
		from grantworker.ledger where lasts is not null and remaining > 0 and ends_at > grantworker.now()) p
	where abs(extract(epoch from begins - coalesce(before, least(begins, grantworker.now())))) > 0.001`,

	`select 'exchange_half', format('%s: user %s', business_id, min(uid)) from grantworker.ledger
	where source = 5 and remaining is not null or purpose = 'buy' and quantity <> 0
	group by business_id having count(remaining) = 0 or max(source) = 5 or sum(quantity) filter (where purpose = 'buy') < 0`,

	flowsAudit,

	`select 'like_count', format('message %s: counted as %s, with %s likes', message_id, coalesce(m.likers, 0), coalesce(l.likers, 0))
	from grantworker.messages m full join (select message_id, count(*) likers from grantworker.likes group by 1) l using (message_id)
	where coalesce(m.likers, 0) <> coalesce(l.likers, 0)`,

	`select 'parked_count', format('%s: counted as %s, with %s events', reason, coalesce(c.events, 0), coalesce(p.events, 0))
	from (select reason, sum(events) events from grantworker.parked_counts group by 1) c
	full join (select reason, count(*) events from grantworker.parked_events group by 1) p using (reason)
	where coalesce(c.events, 0) <> coalesce(p.events, 0)`,

	`select 'erasure_stalled', format('user erased-%s, since %s', encode(hash, 'hex'), date_trunc('second', to_timestamp(version / 1e6)))
	from grantworker.erasures where unfinished and to_timestamp(version / 1e6) < now() - interval '1 hour'`,

	// An index counts by its columns, so one that was rebuilt under another name will do.
	`select 'guard_missing', format('%s: unique (%s)', name, array_to_string(columns, ', '))
	from (values ('ledger', '{business_id,line,source}'::text[]), ('holdings', '{item_id,period,uid}'), ('passes', '{item_id,uid}'),
		('messages', '{message_id}'), ('likes', '{liker_uid,message_id}'), ('parked_events', '{digest}'),
		('users', '{uid}'), ('users', '{name_key}')) guard (name, columns)
	where not exists (
		select from pg_index i
		where indrelid = to_regclass('grantworker.' || name) and indisunique and indisvalid and indimmediate and indpred is null and indexprs is null
			and columns = array(select attname::text from pg_attribute where attrelid = indrelid and attnum = any (indkey) order by attname))
	union all
	select 'guard_missing', format('%s: check %s', name, rule)
	from (values ('ledger', 'within_quantity'), ('item_config', 'within_stock'), ('holdings', 'within_cap')) guard (name, rule)
	where not exists (select from pg_constraint where conrelid = to_regclass('grantworker.' || name) and conname = rule and convalidated)`,

	`select 'not_durable', 'fsync is off' where not current_setting('fsync')::boolean
	union all
	select 'not_durable', format('the table %s is unlogged', relname)
	from pg_class where relnamespace = 'grantworker'::regnamespace and relkind = 'r' and relpersistence = 'u'`,
}
