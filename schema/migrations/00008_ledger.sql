-- +goose Up

-- Moves receipts, backpack rows, spends and stored answers into one ledger. It is
-- one transaction, so an upgrade that fails or is killed leaves everything as it was.
-- An error with the code GW000 is a whole sentence for the operator.

-- Under a stricter default, the copy would miss what commits while it waits for its locks.
set transaction isolation level read committed;

-- The copy may take any time, but its locks must not outlive its client.
-- +goose StatementBegin
do $$ begin
    perform set_config(name, value, true)
    from (values ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),
        ('idle_in_transaction_session_timeout', '1min'), ('work_mem', '32MB'), ('jit', 'off')) wanted (name, value)
    join pg_settings using (name);
    begin
        set local client_connection_check_interval = '1s';
    exception
        when invalid_parameter_value then null; -- Not every operating system can do this.
    end;
end $$;
-- +goose StatementEnd

-- An earlier try may still be ending. Its locks must not be taken for a worker's.
select pg_advisory_xact_lock(hashtext('grantworker'), 8);

-- These obstacles can be found while the workers still run, so they come first. Dropping
-- a table would fail on a view or a foreign key, and silently drop the other kinds.
-- +goose StatementBegin
do $$
declare
    replaced constant regclass[] := '{grantworker.receipts, grantworker.user_backpack, grantworker.spends, grantworker.requests}';
    owner text := (select min(pg_get_userbyid(relowner)) from pg_class where oid = any (replaced) and not pg_has_role(relowner, 'usage'));
    dependents text;
    taken text;
begin
    if owner is not null then
        raise sqlstate 'GW000' using message = 'only the owner of the tables may upgrade them; run `grantworker migrate` as ' || owner;
    end if;
    -- The latest catalog has every source that was ever declared.
    select string_agg(source ->> 'name', ', ') into taken
    from (select document from grantworker.catalogs order by version desc limit 1) latest, jsonb_path_query(document, '$.sources[*]') source
    where lower(source ->> 'name') in ('refund_reversal', 'exchange', 'adjustment');
    if taken is not null then
        raise sqlstate 'GW000' using message = 'the catalog declares or has retired a source whose name is now built in (' || taken
            || '); no command can rename a source, so follow "A source with a new built-in name" in docs/upgrading.md, and then upgrade';
    end if;
    select string_agg(distinct dependent, '; ' order by dependent) into dependents
    from pg_class t
    join pg_depend on (refclassid, refobjid) in (('pg_class'::regclass, t.oid), ('pg_type'::regclass, t.reltype))
    left join pg_rewrite rule on (classid, objid, rulename) = ('pg_rewrite'::regclass, rule.oid, '_RETURN'),
        coalesce(pg_describe_object('pg_class'::regclass, ev_class, 0), pg_describe_object(classid, objid, objsubid)) dependent
    where t.oid = any (replaced) and (deptype = 'n' or classid = any ('{pg_trigger, pg_policy, pg_publication_rel}'::regclass[]))
        and not exists (select from pg_constraint c where (classid, objid) = ('pg_constraint'::regclass, c.oid) and conrelid = any (replaced));
    if dependents is not null then
        raise sqlstate 'GW000' using message = 'this upgrade replaces tables that objects of your own depend on (' || dependents
            || '); drop those, upgrade, and then see docs/upgrading.md for what can be made again';
    end if;
end $$;
-- +goose StatementEnd

-- A running worker takes the rules' lock five times a second, whatever its role or
-- pooler. So it either holds the lock now, or soon shows up as waiting for it. This
-- never queues for the lock and gives it up at once, which spares such a worker.
-- +goose StatementBegin
do $$
declare
    running boolean := not pg_try_advisory_xact_lock(7454127460279872370);
    -- Without a catalog there is nothing to settle.
    deadline constant timestamptz := (select clock_timestamp() + interval '2 seconds' from grantworker.catalogs limit 1);
begin
    while not running and clock_timestamp() < deadline loop
        perform pg_sleep(0.005);
        running := exists (select from pg_locks where locktype = 'advisory' and not granted
            and classid::bigint << 32 | objid::bigint = 7454127460279872370 and pg_backend_pid() = any (pg_blocking_pids(pid)));
    end loop;
    if running then
        raise sqlstate 'GW000' using message = 'workers or commands of the earlier release are still running, and this upgrade needs them stopped; '
            || 'stop them all, and then run `grantworker migrate` (events wait in the stream meanwhile)';
    end if;
end $$;
-- +goose StatementEnd

-- An audit, a backup or a report may be reading the tables.
-- +goose StatementBegin
do $$
declare
    readers text := (select string_agg(distinct pid::text, ', ') from pg_locks join pg_database d on d.oid = database
        where datname = current_database() and pid <> pg_backend_pid() and relation = any (
            '{grantworker.receipts, grantworker.user_backpack, grantworker.spends, grantworker.requests}'::regclass[]));
begin
    if readers is not null then
        raise info 'waiting for the sessions that use the tables to end their transactions (pid %)', readers;
    end if;
    lock grantworker.rules, grantworker.receipts, grantworker.user_backpack, grantworker.spends, grantworker.requests;
end $$;
-- +goose StatementEnd

-- Everything that changes a backpack is a line here. The lines that share a source and a
-- business id are an entry: an order with its refunds and reversals, or an API request. A line is
--
--   a backpack row, if it has `remaining`: it gave `quantity` units;
--   a draw, if it has a `drawn_id`: it took `quantity` units from a backpack row, or put them back;
--   an amendment, if it has an `act`: a refund or a reversal, which may be its own first draw;
--   or none of those, if it is only there to be a receipt.
--
-- Line 0 is also the entry's receipt, so the usual order is one line. A null takes
-- no space, so it stands for the usual value. Wide columns come first to avoid padding.
create table grantworker.ledger (
    settled_at      timestamptz not null,
    -- Null on a backpack row with units left, and otherwise the same as settled_at. It is
    -- indexed in place of `remaining`, so that most spends change no index entry of their row.
    past_at         timestamptz,
    -- On a refusal, the item that caused it. 0 on a line that concerns no item.
    item_id         bigint not null default 0,
    quantity        bigint not null default 0,
    -- Row: its quantity less all draws. That is what has expired if the row has ended.
    remaining       bigint,
    -- Row: what was taken back in its name, what a draw has closed as ended, and what stands refunded.
    revoked         bigint,
    expired         bigint,
    refunded        bigint,
    -- Row: its own end. On a receipt without a row, the end that the event asked for.
    ends_at         timestamptz,
    -- Microseconds: what one unit of a pass was worth, and what the row stands for or the draw took.
    lasts           bigint,
    pass_time       bigint,
    -- Row and receipt: the time that chooses a limit's period. Null means received_at, or else settled_at.
    counts_at       timestamptz,
    -- Receipt: when the stream took the event, and the latest refund, while any stands.
    received_at     timestamptz,
    refunded_at     timestamptz,
    -- A request's receipt: a hash of what was asked, and the balance that was answered.
    fingerprint     bigint,
    balance         bigint,
    source          integer not null,
    line            integer not null default 0,
    -- Receipt: the number of the entry's last line, and how often the entry has changed, if those are not 0.
    last_line       integer,
    changes         integer,
    catalog_version integer,
    -- Draw: with drawn_id and item_id, the backpack row that it took from.
    drawn_source    integer,
    imported        boolean not null default false,
    -- Receipt: only a part of the order stands refunded.
    partly          boolean not null default false,
    -- For a request, <token name>:<Idempotency-Key>.
    business_id     text collate "C" not null,
    -- Empty while a refund that named no user waits for its order.
    uid             text collate "C" not null default '',
    -- use, rename, import, buy, refund, take or expiry.
    purpose         text collate "C",
    -- Receipt: why the event was refused, or the request denied.
    reason          text collate "C",
    -- An event's receipt or a partial refund: what it named, such as 1:2,10:500 (item:quantity).
    -- Null if that is exactly what this line gave.
    asked           text collate "C",
    -- Receipt: the bundles that were granted, each with how many count against its limits.
    bundles         text collate "C",
    drawn_id        text collate "C",
    act             text collate "C",
    refund_id       text collate "C",
    -- Receipt: a sentence on a limit, or a spend's reason.
    detail          text,
    constraint within_quantity check (remaining >= 0 and remaining + coalesce(revoked, 0) + coalesce(expired, 0) <= quantity
        and (past_at is null) = coalesce(remaining > 0, false))
);

-- The time that everything goes by. Tests replace this function to move it.
create function grantworker.now() returns timestamptz language sql stable parallel safe return statement_timestamp();
-- Whoever may read the views needs it, also where new functions are closed by default.
grant execute on function grantworker.now to public;

alter table grantworker.item_config add valid_until timestamptz;

-- The copy goes a few thousand pages at a time, to show its progress. Each look-up is a
-- lateral subquery, which pins its plan to an index probe whatever the statistics say.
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
        raise info 'copying grants: %', 100 * page::bigint / receipts || '%';
        from_page := format('(%s,0)', page);
        to_page := format('(%s,0)', page + step);
        -- Most entries are one line, and those are copied much faster by themselves.
        insert into grantworker.ledger (source, business_id, line, uid, settled_at, item_id, quantity, remaining, revoked,
            past_at, received_at, catalog_version, changes, reason, asked, bundles)
        select source, business_id, 0, uid, settled_at, coalesce(item_id, 0), coalesce(quantity, 0), remaining, nullif(revoked_quantity, 0),
            case when coalesce(remaining, 0) = 0 then settled_at end, received_at, catalog_version, nullif(revision - 1, 0), reason,
            nullif(asked, item_id || ':' || quantity), case when given not in ('', asked) then nullif(asked, '') end
        from grantworker.receipts r left join lateral (
            select item_id, quantity, remaining, revoked_quantity, created_at, uid holder from grantworker.user_backpack
            where idempotent = split_part(given, ':', 1) || '_' || source::text || '_' || business_id offset 0) b
            on holder = uid and created_at = settled_at
        where r.ctid >= from_page and r.ctid < to_page and not (imported or refunded_at is not null or given like '%,%');

        insert into grantworker.ledger (source, business_id, line, uid, settled_at, item_id, quantity, remaining, revoked, purpose,
            past_at, refunded, counts_at, drawn_source, drawn_id, act,
            last_line, received_at, refunded_at, catalog_version, changes, imported, reason, asked, bundles)
        select source, business_id, line, uid, l.settled_at, item_id, quantity, remaining, revoked, purpose,
            case when coalesce(remaining, 0) = 0 then l.settled_at end,
            case when remaining is not null and refunded_at is not null then quantity end,
            case when remaining is not null and line > 0 and not imported then received_at end,
            case when purpose is not null and item_id > 0 then source end, case when purpose is not null and item_id > 0 then business_id end,
            -- Only the record of operators' actions tells a revocation from an upstream's refund.
            case when place <> 3 then null
                when source = 4 or exists (select from grantworker.actions a where a.business_id = r.business_id and action = 'revoke'
                    and acted_at between refunded_at - interval '1 minute' and refunded_at + interval '1 minute' offset 0) then 'revocation'
                else 'unnamed refund' end,
            case when line = 0 then nullif(last_line, 0) end, case when line = 0 then received_at end,
            case when line = 0 then refunded_at end, case when line = 0 then catalog_version end,
            case when line = 0 then nullif(revision - 1, 0) end, line = 0 and imported,
            case when line = 0 then reason end, case when line = 0 then nullif(asked, item_id || ':' || quantity) end,
            -- The catalog will tell which of these are bundles. A refund that got everything back has freed them.
            case when line > 0 or given in ('', asked) or asked = '' then null
                when all_back then regexp_replace(asked, ':\d+', ':0', 'g') else asked end
        from grantworker.receipts r, lateral (
            with held as materialized (
                select b.* from string_to_table(given, ',') pair, lateral (
                    select * from grantworker.user_backpack
                    where idempotent = split_part(pair, ':', 1) || '_' || source::text || '_' || business_id offset 0) b
                where b.uid = r.uid),
            -- A row can share a line with its receipt only if they have the same time, which an import's may not.
            lines (place, settled_at, item_id, quantity, remaining, revoked, purpose) as (
                select case when created_at = r.settled_at then 0 else 1 end, created_at, item_id, quantity, remaining, nullif(revoked_quantity, 0), null
                from held
                union all
                select 0, r.settled_at, 0, 0, null, null, null where not exists (select from held where created_at = r.settled_at)
                union all
                select 2, spent_at, item_id, s.quantity, null, null, 'import' from held h, lateral (
                    select spent_at, quantity from grantworker.spends where idempotent = h.idempotent and purpose = 'import' offset 0) s
                union all
                select 3, refunded_at, 0, 0, null, null, 'refund' where refunded_at is not null
                union all
                select 4, refunded_at, item_id, revoked_quantity, null, null, 'refund' from held where refunded_at is not null and revoked_quantity > 0)
            select *, row_number() over entry - 1 line, count(*) over entry - 1 last_line,
                bool_and(remaining is null or revoked is not distinct from quantity) over entry all_back
            from lines window entry as (order by place, item_id, settled_at rows between unbounded preceding and unbounded following)) l
        where r.ctid >= from_page and r.ctid < to_page and (imported or refunded_at is not null or given like '%,%');
    end loop;

    if requests > 0 then
        raise info 'sorting spends';
    end if;
    create index on grantworker.spends (request_key collate "C") where purpose <> 'import';
    -- Requests have the source number 7. The release did not record whose request it denied.
    for page in 0..requests - 1 by step loop
        raise info 'copying spends: %', 100 * page::bigint / requests || '%';
        from_page := format('(%s,0)', page);
        to_page := format('(%s,0)', page + step);
        insert into grantworker.ledger (source, business_id, line, uid, settled_at, item_id, quantity, purpose,
            drawn_source, drawn_id, last_line, reason, fingerprint, balance, past_at)
        select 7, r.caller || ':' || r.request_key, coalesce(s.line, 0), coalesce(s.uid, ''), coalesce(s.spent_at, r.answered_at),
            (answer ->> 'item_id')::bigint, coalesce(s.quantity, 0),
            coalesce(s.purpose, case when answer ->> 'denial' ~ 'name' then 'rename' else 'use' end),
            split_part(s.idempotent, '_', 2)::integer,
            substr(s.idempotent, length(s.item_id::text) + length(split_part(s.idempotent, '_', 2)) + 3),
            case when s.line = 0 then nullif(s.last_line, 0) end, answer ->> 'denial',
            case when coalesce(s.line, 0) = 0 then ('x' || encode(substring(fingerprint for 8), 'hex'))::bit(64)::bigint end,
            case when coalesce(s.line, 0) = 0 then nullif((answer ->> 'remaining')::bigint, 0) end,
            coalesce(s.spent_at, r.answered_at)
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
        raise sqlstate 'GW000' using message = format('nothing was upgraded, because %s backpack rows are on no receipt of their user, '
            || 'and %s spends have no request or backpack row; something else has changed the tables, so undo that, from a backup if need be '
            || '(the earlier release''s `grantworker audit` names the rows)', copied.rows_left, copied.spends_left);
    end if;

    if receipts > 0 then
        raise info 'building the index of entries';
    end if;
    -- With the id first, a descent compares one column, and a list of ids is always probed one by one.
    alter table grantworker.ledger add primary key (business_id, source, line);
    if receipts > 0 then
        raise info 'building the index of users';
    end if;
    -- A user's open rows share one key, which Postgres stores once. That keeps the index small.
    create index ledger_by_user on grantworker.ledger (uid, past_at);
    if receipts > 0 then
        analyze grantworker.ledger;
    end if;
end $$;
-- +goose StatementEnd

-- Views take the place of the two documented tables, with the same owner and the same rights.
-- The ledger shows all that three tables did, so only those who could read all three get rights on it.
-- +goose StatementBegin
do $$
declare
    replaced constant regclass[] := '{grantworker.receipts, grantworker.user_backpack, grantworker.spends}';
    handover text;
begin
    select string_agg(format('grant %s %s on grantworker.%I to %s %s;', privilege_type, '(' || quote_ident(attname) || ')', heir,
        quote_ident(role), case when is_grantable then 'with grant option' end), ' ')
    into handover
    from pg_class t,
        lateral (select null::name, coalesce(relacl, acldefault('r', relowner))
            union all select attname, attacl from pg_attribute where attrelid = t.oid and not attisdropped) rights (attname, acl),
        aclexplode(acl), coalesce(case grantee when 0 then 'public' end, pg_get_userbyid(grantee)) role, unnest(array[relname, 'ledger']) heir
    where t.oid = any (replaced) and case heir
        when 'ledger' then attname is null and (select bool_and(has_table_privilege(role, old, 'select')) from unnest(replaced) old)
        else heir <> 'spends' and attname is distinct from 'revision' end;

    select string_agg(format('alter table grantworker.%I owner to %s;', heir, relowner::regrole), ' ') || handover into handover
    from pg_class, unnest(array['ledger', 'receipts', 'user_backpack']) heir where oid = 'grantworker.receipts'::regclass;

    drop table grantworker.receipts, grantworker.user_backpack, grantworker.spends, grantworker.requests;

    create view grantworker.user_backpack as
    select item_id, quantity, case when least(ends_at, i.valid_until) <= grantworker.now() then 0 else remaining end remaining,
        coalesce(revoked, 0) revoked_quantity, settled_at created_at, item_id || '_' || source || '_' || business_id idempotent, uid, source, business_id,
        least(ends_at, i.valid_until) valid_until,
        coalesce(expired, 0) + case when least(ends_at, i.valid_until) <= grantworker.now() then remaining else 0 end expired_quantity
    from grantworker.ledger left join grantworker.item_config i on i.id = item_id where remaining is not null;

    create view grantworker.receipts as
    select settled_at, received_at, source, catalog_version, imported, business_id, uid,
        case when reason is not null then 'refused' when partly then 'partly_revoked' when refunded_at is not null then 'revoked'
            when asked = '' and not imported and source not in (1, 2) then 'reinstated' else 'granted' end collate "C" outcome,
        reason, coalesce(asked, item_id || ':' || quantity) asked,
        (select coalesce(string_agg(item_id || ':' || quantity, ',' order by item_id), '') from grantworker.ledger
            where (source, business_id) = (r.source, r.business_id) and remaining is not null) collate "C" given,
        refunded_at, coalesce(changes, 0) + 1 revision, detail
    from grantworker.ledger r where line = 0 and purpose is null;

    execute handover;
end $$;
-- +goose StatementEnd

-- The earlier release kept one refund of each order. This time tells its others from new ones.
alter table grantworker.rules add upgraded_at timestamptz;
update grantworker.rules set upgraded_at = clock_timestamp() where exists (select from grantworker.ledger);

-- Every transaction of the earlier release reads this column by its old name. So a
-- worker of that release that starts later fails before it can ack anything.
alter table grantworker.rules rename version to rules_version;
