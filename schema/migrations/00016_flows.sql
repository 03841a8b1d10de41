-- +goose Up

set transaction isolation level read committed;
-- Counting reads the whole ledger, which may take any time.
select set_config(name, '0', true) from pg_settings where name in ('statement_timeout', 'lock_timeout', 'transaction_timeout');

-- A flow is how many units of one source and item were granted, taken back, spent and expired
-- at one time. Reports add flows up, so that they never read the ledger. Units that will
-- end have their expiry dated ahead, and whatever takes them before then lowers it again.
--
-- Each transaction adds one row here, with an element for each of its flows, and so waits for no other.
create table grantworker.new_flows (
    id         bigint generated always as identity (cache 64) primary key,
    at         timestamptz[] not null,
    source     integer[] not null,
    item_id    bigint[] not null,
    granted    bigint[] not null,
    taken_back bigint[] not null,
    spent      bigint[] not null,
    expired    bigint[] not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000, vacuum_truncate = false);
-- Compressing would cost the transaction more than these short-lived rows are worth.
alter table grantworker.new_flows alter at set storage external, alter source set storage external, alter item_id set storage external,
    alter granted set storage external, alter taken_back set storage external, alter spent set storage external, alter expired set storage external;

-- What has happened is here twice: by the quarter of an hour, since every zone's days begin on
-- one, and by the month in UTC, for what was outstanding before. What lies ahead keeps its instant.
create table grantworker.flows (
    at         timestamptz not null,
    item_id    bigint not null,
    source     integer not null,
    span       text collate "C" not null check (span in ('instant', 'quarter', 'month')),
    granted    numeric not null,
    taken_back numeric not null,
    spent      numeric not null,
    expired    numeric not null,
    primary key (span, at, source, item_id)
) with (fillfactor = 90);

create view grantworker.all_flows as
select span, at, source, item_id, granted, taken_back, spent, expired from grantworker.flows
union all
select 'instant', f.* from grantworker.new_flows n, unnest(n.at, n.source, n.item_id, n.granted, n.taken_back, n.spent, n.expired) f;

-- Where a campaign's receipts stand is the sum of its rows here. A transaction takes any
-- row that is free, so that none waits for another.
create table grantworker.campaign_counts (
    slot     bigint generated always as identity,
    first_at timestamptz not null,
    last_at  timestamptz not null,
    granted  bigint not null,
    refused  bigint not null,
    revoked  bigint not null,
    name     text collate "C" not null,
    primary key (name, slot)
) with (fillfactor = 70);

-- +goose StatementBegin
-- Merges up to so many new flows, and as many instants that have come. It returns whether more may be left.
create function grantworker.merge_flows(most integer) returns boolean language plpgsql as $$
declare
    more boolean;
begin
    -- Two at once would only wait for each other's rows.
    if not pg_try_advisory_xact_lock(hashtext('grantworker'), hashtext('flows')) then
        return false;
    end if;
    with fresh as (
        delete from grantworker.new_flows where id = any (array(
            select id from (
                select id, sum(cardinality(at)) over (order by id rows unbounded preceding) - cardinality(at) earlier
                from (select id, at from grantworker.new_flows order by id limit most) oldest) counted
            where earlier < most::bigint * 10))
        returning *),
    due as (
        delete from grantworker.flows where ctid = any (array(
            select ctid from grantworker.flows where span = 'instant' and at <= grantworker.now() order by span, at limit most))
        returning at, source, item_id, granted, taken_back, spent, expired),
    merged as (
        insert into grantworker.flows as kept (span, at, source, item_id, granted, taken_back, spent, expired)
        select span, start, source, item_id, sum(granted), sum(taken_back), sum(spent), sum(expired)
        from (table due union all select f.* from fresh n, unnest(n.at, n.source, n.item_id, n.granted, n.taken_back, n.spent, n.expired) f) f,
            lateral (values ('instant', at), ('quarter', date_bin('15 minutes', at, '2000-01-01Z')), ('month', date_trunc('month', at, 'UTC'))) s (span, start)
        where (span = 'instant') = (at > grantworker.now()) group by 1, 2, 3, 4
        on conflict (span, at, source, item_id) do update set granted = kept.granted + excluded.granted,
            taken_back = kept.taken_back + excluded.taken_back, spent = kept.spent + excluded.spent, expired = kept.expired + excluded.expired)
    select (select count(*) = most or coalesce(sum(cardinality(at)), 0) >= most::bigint * 10 from fresh) or (select count(*) = most from due) into more;
    return more;
end
$$;

-- Counts the flows and the campaigns anew from the ledger. Settling waits meanwhile.
create function grantworker.recount_figures() returns void language plpgsql set work_mem = '32MB' set jit = off as $$
begin
    perform pg_advisory_xact_lock(hashtext('grantworker'), hashtext('flows'));
    lock grantworker.new_flows, grantworker.campaign_counts in exclusive mode;
    delete from grantworker.new_flows;
    delete from grantworker.flows;
    delete from grantworker.campaign_counts;

    -- An imported row has the time of its file. It counts from the first import that can have
    -- brought it: one that ran under its receipt's catalog, and after the row was made. The
    -- line that closes an ended row may be any entry's, and goes by the row's receipt.
    with quarters as (
        select date_bin('15 minutes', l.settled_at, '2000-01-01Z') at, case when l.ends_at > l.settled_at and l.remaining > 0 then l.ends_at end ends_at,
            l.remaining > 0 and l.ends_at <= l.settled_at born_ended, l.source, l.drawn_source, l.purpose, l.item_id,
            case when l.purpose = 'expiry' then closed.catalog_version when l.imported then l.catalog_version else r.catalog_version end imported_under,
            date_bin('15 minutes', case when l.purpose = 'expiry' then closed.settled_at when l.imported then l.settled_at else r.settled_at end,
                '2000-01-01Z') made_at,
            sum(l.quantity) units, sum(l.remaining) remaining
        from grantworker.ledger l left join grantworker.ledger r
            on (r.source, r.business_id) = (l.source, l.business_id) and r.imported and r.last_line is not null
        left join grantworker.ledger closed on (closed.source, closed.business_id) = (l.drawn_source, l.drawn_id)
            and closed.imported and (closed.expired > 0 or closed.last_line is not null)
        where l.quantity <> 0 group by 1, 2, 3, 4, 5, 6, 7, 8, 9),
    dated as materialized (
        select *, least(grantworker.now(), case when made_at is null then at else greatest(at, (
            select min(acted_at) from grantworker.actions where action = 'import' and summary not like 'ran an import of names%'
                and acted_at >= greatest(made_at, (select applied_at from grantworker.catalogs where version = imported_under)))) end) counts_at
        from quarters)
    insert into grantworker.flows (span, at, source, item_id, granted, taken_back, spent, expired)
    select 'instant', f.at, f.source, item_id, sum(granted), sum(taken_back), sum(spent), sum(expired)
    from dated d, lateral (
        select counts_at, d.source, units, 0, 0, 0 where purpose is null
        union all select greatest(ends_at, counts_at), d.source, 0, 0, 0, remaining where ends_at is not null or born_ended
        union all select counts_at, drawn_source, 0, 0, units, 0 where purpose not in ('take', 'expiry')
        union all select counts_at, drawn_source, 0, units, 0, 0 where purpose = 'take'
        union all select counts_at, drawn_source, 0, 0, 0, units where purpose = 'expiry'
        -- What a refund takes from another row is spent of that one, and makes good what was spent of its own.
        union all select counts_at, d.source, 0, units, -units, 0 where purpose = 'refund') f (at, source, granted, taken_back, spent, expired)
    group by 2, 3, 4;
    perform grantworker.merge_flows(2147483647);

    insert into grantworker.campaign_counts (name, first_at, last_at, granted, refused, revoked)
    select split_part(business_id, ':', 1), min(settled_at), max(greatest(settled_at, refunded_at)), count(*) filter (where outcome in ('granted', 'partly_revoked')),
        count(*) filter (where outcome = 'refused'), count(*) filter (where outcome = 'revoked')
    from grantworker.receipts where source = 4 and business_id like '%:%' and (asked <> '' or imported or reason is not null) group by 1;
end
$$;

do $$ begin
    if exists (select from grantworker.ledger) then
        raise info 'counting the figures for reports';
        perform grantworker.recount_figures();
    end if;
end $$;
-- +goose StatementEnd

-- Every change to a backpack, for people who write their own SQL.
create view grantworker.movements as
with sources (source, source_name) as (
    select n::integer, name from unnest('{registration, like, purchase, campaign, exchange, adjustment}'::text[]) with ordinality built_in (name, n)
    union all
    select number, name from jsonb_to_recordset((select document -> 'sources' from grantworker.catalogs order by version desc limit 1)) declared (number integer, name text))
select at, uid, item_id, kind, units, source, source_name, business_id, purpose, cause_source, cause_id
from (
    select settled_at at, uid, item_id,
        case when purpose is null then 'granted' when purpose in ('refund', 'take') then 'taken_back' when purpose = 'expiry' then 'expired' else 'spent' end kind,
        case when purpose is null then quantity else -quantity end units, coalesce(drawn_source, source) source, coalesce(drawn_id, business_id) business_id,
        purpose, case when purpose <> 'expiry' then source end cause_source, case when purpose <> 'expiry' then business_id end cause_id
    from grantworker.ledger where quantity <> 0
    union all
    select greatest(least(ends_at, i.valid_until), settled_at), uid, item_id, 'expired', -remaining, source, business_id, 'expiry', null, null
    from grantworker.ledger left join grantworker.item_config i on i.id = item_id where remaining > 0 and least(ends_at, i.valid_until) <= grantworker.now()
) m left join sources using (source);

select grantworker.copy_rights('grantworker.ledger',
    'grantworker.new_flows', 'grantworker.flows', 'grantworker.all_flows', 'grantworker.campaign_counts', 'grantworker.movements');
