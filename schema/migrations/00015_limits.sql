-- +goose Up

-- A cap that resets has a row for each period. The period is empty for one that does not.
alter table grantworker.item_config add per text;
alter table grantworker.holdings add period text collate "C" not null default '',
    drop constraint holdings_pkey, add primary key (uid, item_id, period);
alter table grantworker.recount_changes add counts_at timestamptz;

-- Names the period that a time lies in, as the worker does.
create function grantworker.period(per text, zone text, counts_at timestamptz) returns text language sql stable
return case when per is null then '' else to_char(date_trunc(per, counts_at at time zone zone), 'YYYY-MM-DD') || ' ' || per || ' ' || zone end;
grant execute on function grantworker.period to public;

-- How often each user's pass has changed, so that a writer can tell that it was overtaken.
-- The pass itself is in the ledger.
create table grantworker.passes (
    item_id bigint not null,
    changes bigint not null,
    uid     text collate "C" not null,
    primary key (uid, item_id)
);

-- While this holds any event, batches look here for those that wait for their orders. A query
-- with a plain condition on the reason might scan that column's index instead.
create index parked_events_waiting on grantworker.parked_events (business_id) where array_position('{waiting}', reason) is not null;

select grantworker.copy_rights('grantworker.holdings', 'grantworker.passes');

-- The console's forms that were sent lately, so that each acts once on whichever replica.
create table grantworker.console_forms (
    key     text collate "C" primary key,
    sent_at timestamptz not null,
    -- Null while the form is being acted on.
    outcome jsonb
);

-- These tell what became of an event that is no longer parked.
create index dismissed_events_by_parked_id on grantworker.dismissed_events (parked_id);
create index actions_on_parked on grantworker.actions (summary) where action in ('retry', 'correct', 'discard');

select grantworker.copy_rights('grantworker.parked_events', 'grantworker.console_forms');
