-- +goose Up

-- The key of all hashes of erased ids, and the highest version and the count of the rows below.
-- Replicas keep those rows in memory, and tell by these whether they are up to date.
alter table grantworker.rules
    add erasure_key bytea not null default uuid_send(gen_random_uuid()),
    add erasure_version bigint not null default 0,
    add erasure_count bigint not null default 0;

-- All that remains of erased users. Rows are added under the rules' lock, and never deleted.
create table grantworker.erasures (
    -- The time in microseconds, so that none is used again after a restore from backup.
    version    bigint primary key,
    -- The hash is not a uid's, but that of an order's or a message's id, which no other user may have.
    contested  boolean not null,
    -- The user's records may still hold the uid.
    unfinished boolean not null,
    hash       bytea not null,
    unique (hash, contested)
);
create index erasures_unfinished on grantworker.erasures (version) where unfinished;

-- What stands for an erased id. Package erasure computes the same.
create function grantworker.pseudonym(key bytea, id text) returns text language sql stable parallel safe
return case when id ~ '^erased-[0-9a-f]{32}$' then id
    else 'erased-' || encode(substring(sha256(key || convert_to(id, 'UTF8')) for 16), 'hex') end;

-- What becomes of a business id when its user is erased. Source 0 stands for the table of messages.
-- The uid goes into the hash of an id that nobody will look up again, and of one whose
-- plain hash is taken, as it is if an erased user's order with that id was refused.
-- +goose StatementBegin
create function grantworker.hidden_id(key bytea, of_source integer, id text, of_user text) returns text language plpgsql stable as $$
declare
    -- A campaign keeps its name, and a request that of its token.
    kept   constant text := case when of_source in (4, 5, 7) then split_part(id, ':', 1) || ':' else '' end;
    hidden text collate "C";
begin
    if id is null or id ~ '^([^:]*:)?erased-[0-9a-f]{32}$' or kept = '' and strpos(id, of_user) = 0 then
        return id;
    end if;
    hidden := kept || grantworker.pseudonym(key, substr(id, length(kept) + 1));
    if of_source in (5, 7) or of_source = 0 and exists (select from grantworker.messages where message_id = hidden)
        or exists (select from grantworker.ledger where business_id = hidden and source = of_source) then
        return kept || grantworker.pseudonym(key, of_user || E'\n' || id);
    end if;
    return hidden;
end
$$;
-- +goose StatementEnd

-- Workers need them, also where new functions are closed by default. Without the key they tell nothing.
grant execute on function grantworker.pseudonym, grantworker.hidden_id to public;

-- The records that may name a user who is not in their column uid. Erasure reads them all.
create index parked_events_loose on grantworker.parked_events (parked_at) where uid is null or type = 'like' or reason = 'conflict';
create index dismissed_events_loose on grantworker.dismissed_events (dismissed_at) where uid is null or type = 'like' or reason = 'conflict';
create index actions_loose on grantworker.actions (id) where uid is null and (note <> '' or business_id is not null);

select grantworker.copy_rights('grantworker.rules', 'grantworker.erasures');
