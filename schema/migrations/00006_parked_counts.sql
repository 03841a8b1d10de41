-- +goose Up

create index parked_events_by_reason on grantworker.parked_events (reason, id);
create index parked_events_by_type on grantworker.parked_events (type);
create index parked_events_by_source on grantworker.parked_events (source);

-- How many events are parked for a reason is the sum of its rows here. A
-- transaction takes any row that is free, so that none waits for another.
create table grantworker.parked_counts (
    slot   bigint generated always as identity,
    events bigint not null,
    reason text collate "C" not null,
    primary key (reason, slot)
) with (fillfactor = 20);

-- +goose StatementBegin
create function grantworker.add_parked(why text, change bigint) returns void
language plpgsql as $$
begin
    update grantworker.parked_counts set events = events + change
    where reason = why and slot = (select slot from grantworker.parked_counts where reason = why limit 1 for update skip locked);
    if not found then
        insert into grantworker.parked_counts (reason, events) values (why, change);
    end if;
end
$$;

create function grantworker.count_parked() returns trigger
language plpgsql as $$
begin
    if tg_op = 'UPDATE' then
        perform grantworker.add_parked(old.reason, -1), grantworker.add_parked(new.reason, 1);
    else
        perform grantworker.add_parked(reason, case tg_op when 'INSERT' then count(*) else -count(*) end) from changed group by reason;
    end if;
    return null;
end
$$;
-- +goose StatementEnd

create trigger count_inserted after insert on grantworker.parked_events
    referencing new table as changed execute function grantworker.count_parked();
create trigger count_deleted after delete on grantworker.parked_events
    referencing old table as changed execute function grantworker.count_parked();
create trigger count_moved after update of reason on grantworker.parked_events
    for each row when (old.reason <> new.reason) execute function grantworker.count_parked();

insert into grantworker.parked_counts (reason, events) select reason, count(*) from grantworker.parked_events group by 1;
