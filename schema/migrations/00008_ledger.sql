-- +goose Up

-- Moves receipts, backpack rows, spends and stored answers into one ledger. It is
-- one transaction, so an upgrade that fails or is killed leaves everything as it was.

set local statement_timeout = 0;
set local work_mem = '32MB';
set local jit = off;

-- A running worker asks for the rules lock five times a second, whatever its role
-- or pooler. So while this holds the lock, any worker shows up as waiting for it.
-- +goose StatementBegin
do $$ begin
    perform pg_advisory_xact_lock(7454127460279872370);
    for look in 1..(select case when exists (select from grantworker.catalogs) then 200 else 0 end) loop
        if exists (select from pg_locks where locktype = 'advisory' and not granted and pg_backend_pid() = any (pg_blocking_pids(pid))) then
            raise object_in_use using message = 'workers of the earlier release are still running, and this upgrade needs them stopped; '
                || 'stop them all, and then run `grantworker migrate` (events wait in the stream meanwhile)';
        end if;
        perform pg_sleep(0.01);
    end loop;
end $$;
-- +goose StatementEnd

lock grantworker.rules, grantworker.receipts, grantworker.user_backpack, grantworker.spends, grantworker.requests;

-- Tries the last step first and undoes it, so that an obstacle is met before the long copy.
-- +goose StatementBegin
do $$
declare
    dependents text;
begin
    drop table grantworker.receipts, grantworker.user_backpack, grantworker.spends, grantworker.requests;
    raise no_data_found;
exception
    when no_data_found then null;
    when dependent_objects_still_exist then
        get stacked diagnostics dependents = pg_exception_detail;
        raise dependent_objects_still_exist using message = 'this upgrade replaces tables that objects of your own depend on ('
            || replace(dependents, E'\n', '; ') || '); drop those, upgrade, and create them again';
end $$;
-- +goose StatementEnd

-- Everything that changes a backpack is a line here. The lines that share a source
-- and a business id are an entry: an order with its refund, or an API request. A line is
--
--   a backpack row, if it has `remaining`: it gave `quantity` units;
--   a draw, if it has a `purpose`: it took `quantity` units from a backpack row;
--   or neither, if it is only there to be a receipt.
--
-- Line 0 is also the entry's receipt, so the usual order is one line. A null takes
-- no space, so it stands for the usual value. Wide columns come first to avoid padding.
create table grantworker.ledger (
    settled_at      timestamptz not null,
    -- 0 on a line that concerns no item.
    item_id         bigint not null,
    quantity        bigint not null,
    remaining       bigint,
    revoked         bigint,
    -- Receipt: when the stream took the event, and when it was refunded.
    received_at     timestamptz,
    refunded_at     timestamptz,
    -- A request's receipt: a hash of what was asked, and the balance that was answered.
    fingerprint     bigint,
    balance         bigint,
    source          integer not null,
    line            integer not null,
    -- Receipt: the number of the entry's last line, if that is not 0.
    last_line       integer,
    catalog_version integer,
    -- Draw: with drawn_id and item_id, the backpack row that it took from.
    drawn_source    integer,
    -- Receipt: rises with each change, so that a writer can tell that it was overtaken.
    revision        smallint not null default 1,
    imported        boolean not null default false,
    -- Indexed in place of `remaining`, so that most spends change no index entry of their row.
    is_open         boolean not null generated always as (coalesce(remaining > 0, false)) stored,
    -- For a request, <token name>:<Idempotency-Key>.
    business_id     text collate "C" not null,
    -- Empty while a refund that named no user waits for its order.
    uid             text collate "C" not null,
    -- use, rename, import or refund.
    purpose         text collate "C",
    -- Receipt: why the event was refused, or the request denied.
    reason          text collate "C",
    -- An event's receipt: what it asked for, such as 1:2,10:500 (item:quantity).
    -- Null if that is exactly what this line gave.
    asked           text collate "C",
    drawn_id        text collate "C",
    constraint within_quantity check (remaining >= 0 and remaining + coalesce(revoked, 0) <= quantity)
);

-- Only for the copy, which finds each request's spends.
create index on grantworker.spends (caller collate "C", request_key collate "C") where purpose <> 'import';

-- The copy goes a few thousand pages at a time, which bounds its memory.
-- +goose StatementBegin
do $$
declare
    step     constant bigint := 2000;
    receipts constant bigint := pg_relation_size('grantworker.receipts') / current_setting('block_size')::bigint;
    requests constant bigint := pg_relation_size('grantworker.requests') / current_setting('block_size')::bigint;
    from_page tid;
    to_page   tid;
    copied    record;
begin
    for page in 0..receipts - 1 by step loop
        raise info 'copying grants: % %%', 100 * page::bigint / receipts;
        from_page := format('(%s,0)', page);
        to_page := format('(%s,0)', page + step);
        with part as materialized (select * from grantworker.receipts where ctid >= from_page and ctid < to_page),
        held as materialized (
            select r.source, r.business_id, r.settled_at, r.refunded_at, b.*
            from (select *, string_to_table(given, ',') pair from part) r, lateral (
                select * from grantworker.user_backpack
                where idempotent = split_part(r.pair, ':', 1) || '_' || r.source || '_' || r.business_id offset 0) b),
        -- A row can share a line with its receipt only if they have the same time, which an import's may not.
        lines (source, business_id, place, settled_at, item_id, quantity, remaining, revoked, purpose) as (
            select source, business_id, case when created_at = settled_at then 0 else 1 end, created_at,
                item_id, quantity, remaining, nullif(revoked_quantity, 0), null from held
            union all
            select source, business_id, 0, settled_at, 0, 0, null, null, null from part r
            where not exists (select from held h where (h.source, h.business_id, h.created_at) = (r.source, r.business_id, r.settled_at))
            union all
            select source, business_id, 2, s.spent_at, item_id, s.quantity, null, null, 'import' from held h, lateral (
                select spent_at, quantity from grantworker.spends where idempotent = h.idempotent and purpose = 'import' offset 0) s
            union all
            select source, business_id, 3, refunded_at, item_id, revoked_quantity, null, null, 'refund' from held where refunded_at is not null)
        insert into grantworker.ledger (source, business_id, line, uid, settled_at, item_id, quantity, remaining, revoked, purpose,
            drawn_source, drawn_id, last_line, received_at, refunded_at, catalog_version, imported, reason, asked)
        select source, business_id, line, uid, l.settled_at, item_id, quantity, remaining, revoked, purpose,
            case when purpose is not null then source end, case when purpose is not null then business_id end,
            case when line = 0 then nullif(last_line, 0) end, case when line = 0 then received_at end,
            case when line = 0 then refunded_at end, case when line = 0 then catalog_version end, line = 0 and imported,
            case when line = 0 then reason end, case when line = 0 then nullif(asked, item_id || ':' || quantity) end
        from (select *, row_number() over entry - 1 line, count(*) over entry - 1 last_line from lines
            window entry as (partition by source, business_id order by place, item_id, settled_at
                rows between unbounded preceding and unbounded following)) l
        join part using (source, business_id);
    end loop;

    -- Requests have the source number 7. The release did not record whose request it denied.
    for page in 0..requests - 1 by step loop
        raise info 'copying spends: % %%', 100 * page::bigint / requests;
        from_page := format('(%s,0)', page);
        to_page := format('(%s,0)', page + step);
        insert into grantworker.ledger (source, business_id, line, uid, settled_at, item_id, quantity, purpose,
            drawn_source, drawn_id, last_line, reason, fingerprint, balance)
        select 7, r.caller || ':' || r.request_key, coalesce(s.line, 0), coalesce(s.uid, ''), coalesce(s.spent_at, r.answered_at),
            (answer ->> 'item_id')::bigint, coalesce(s.quantity, 0),
            coalesce(s.purpose, case when answer ->> 'denial' ~ 'name' then 'rename' else 'use' end),
            split_part(s.idempotent, '_', 2)::integer, substring(s.idempotent from '^\d+_\d+_(.*)$'),
            case when s.line = 0 then nullif(s.last_line, 0) end, answer ->> 'denial',
            case when coalesce(s.line, 0) = 0 then ('x' || encode(substring(fingerprint for 8), 'hex'))::bit(64)::bigint end,
            case when coalesce(s.line, 0) = 0 then (answer ->> 'remaining')::bigint end
        from grantworker.requests r left join lateral (
            select *, row_number() over entry - 1 line, count(*) over entry - 1 last_line from grantworker.spends
            where caller collate "C" = r.caller and request_key collate "C" = r.request_key and purpose <> 'import'
            window entry as (order by id rows between unbounded preceding and unbounded following)) s on true
        where r.ctid >= from_page and r.ctid < to_page;
    end loop;

    select (select count(*) from grantworker.user_backpack) - count(remaining) rows_left,
        (select count(*) from grantworker.spends) - count(*) filter (where purpose <> 'refund' and drawn_id is not null) spends_left
    into copied from grantworker.ledger;
    if copied.rows_left <> 0 or copied.spends_left <> 0 then
        raise data_corrupted using message = format('%s backpack rows are on no receipt, and %s spends on no request or backpack row, '
            || 'so nothing was upgraded; the earlier release''s `grantworker audit` lists the rows; restore what was deleted, or delete the rest too',
            copied.rows_left, copied.spends_left);
    end if;

    if receipts > 0 then
        raise info 'building the index of entries';
    end if;
    alter table grantworker.ledger add primary key (source, business_id, line);
    if receipts > 0 then
        raise info 'building the index of users';
    end if;
    -- Few entries are equal, so looking for them before each page split is wasted.
    create index ledger_by_user on grantworker.ledger (uid, is_open, settled_at) with (deduplicate_items = off);
    if receipts > 0 then
        analyze grantworker.ledger;
    end if;
end $$;
-- +goose StatementEnd

-- Views take the place of the two documented tables, and whoever had rights on the old tables keeps them.
-- +goose StatementBegin
do $$
declare
    rights text;
begin
    select string_agg(format('grant %s on grantworker.%I to %s', privilege_type, heir,
        case grantee when 0 then 'public' else grantee::regrole::text end), '; ')
    into rights
    from (values ('receipts', 'receipts'), ('user_backpack', 'user_backpack'), ('spends', 'ledger')) tables (old, heir)
    join pg_class on oid = ('grantworker.' || old)::regclass, aclexplode(coalesce(relacl, acldefault('r', relowner)));

    drop table grantworker.receipts, grantworker.user_backpack, grantworker.spends, grantworker.requests;

    create view grantworker.user_backpack as
    select item_id, quantity, remaining, coalesce(revoked, 0) revoked_quantity, settled_at created_at,
        item_id || '_' || source || '_' || business_id idempotent, uid, source, business_id
    from grantworker.ledger where remaining is not null;

    create view grantworker.receipts as
    select settled_at, received_at, source, catalog_version, imported, business_id, uid,
        case when reason is not null then 'refused' when refunded_at is not null then 'revoked' else 'granted' end collate "C" outcome,
        reason, coalesce(asked, item_id || ':' || quantity) asked,
        (select coalesce(string_agg(item_id || ':' || quantity, ',' order by item_id), '') from grantworker.ledger
            where (source, business_id) = (r.source, r.business_id) and remaining is not null) collate "C" given,
        refunded_at
    from grantworker.ledger r where line = 0 and purpose is null;

    execute rights;
end $$;
-- +goose StatementEnd

-- Every transaction of the earlier release reads this column by its old name. So a
-- worker of that release that starts later fails before it can ack anything.
alter table grantworker.rules rename version to rules_version;
