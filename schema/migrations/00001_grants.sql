-- +goose Up

-- Ids are opaque, so they compare as bytes; that is also much the fastest.
-- The tables on the grant path have no foreign keys, which would cost a fifth
-- of the speed. `grantworker audit` checks those relations instead.

-- One row. Whatever changes the rules raises the version, under a lock that
-- every settling transaction shares.
create table grantworker.rules (
    only_row boolean primary key default true check (only_row),
    version  bigint not null
);
insert into grantworker.rules (version) values (0);

create table grantworker.catalogs (
    version    integer primary key,
    document   jsonb not null,
    applied_at timestamptz not null default now(),
    applied_by text not null
);

-- The current catalog's items. `granted` is kept only for items with a stock.
create table grantworker.item_config (
    id           bigint primary key,
    name         text not null,
    kind         text not null,
    max_per_user bigint,
    retired      boolean not null default false,
    stock        bigint,
    granted      bigint not null default 0,
    constraint within_stock check (granted <= stock)
) with (fillfactor = 20);

create table grantworker.pauses (
    source    integer unique,
    item_id   bigint unique,
    paused_at timestamptz not null default now(),
    paused_by text not null,
    check (num_nonnulls(source, item_id) = 1)
);

create table grantworker.closed_campaigns (
    name      text collate "C" primary key,
    closed_at timestamptz not null default now()
);

-- `asked` and `given` are lists such as 1:2,10:500 (item:quantity). `given`
-- has one entry for each backpack row, and stays as it is after a refund.
create table grantworker.receipts (
    settled_at      timestamptz not null default now(),
    -- When the stream took the event, if it came from there.
    received_at     timestamptz,
    source          integer not null,
    catalog_version integer not null,
    revision        smallint not null default 1,
    imported        boolean not null default false,
    business_id     text collate "C" not null,
    -- Empty only while a refund that named no user waits for its order.
    uid             text collate "C" not null,
    outcome         text collate "C" not null,
    reason          text collate "C",
    asked           text collate "C" not null,
    given           text collate "C" not null,
    refunded_at     timestamptz,
    primary key (source, business_id)
);
-- A user's other receipts are found through the keys of their backpack rows.
create index receipts_without_rows on grantworker.receipts (uid) where given = '';

create table grantworker.user_backpack (
    item_id          bigint not null,
    quantity         bigint not null,
    remaining        bigint not null,
    revoked_quantity bigint not null default 0,
    created_at       timestamptz not null default now(),
    idempotent       text collate "C" primary key,
    uid              text collate "C" not null,
    constraint within_quantity check (remaining >= 0 and remaining + revoked_quantity <= quantity)
);
-- Few entries are equal, so looking for them before each page split is wasted.
create index user_backpack_by_user on grantworker.user_backpack (uid, created_at) with (deduplicate_items = off);

-- One row for each backpack row that a spend drew on, so that for every
-- backpack row: quantity = remaining + revoked_quantity + what is here.
create table grantworker.spends (
    id          bigint generated always as identity primary key,
    spent_at    timestamptz not null default now(),
    item_id     bigint not null,
    quantity    bigint not null check (quantity > 0),
    uid         text collate "C" not null,
    idempotent  text collate "C" not null,
    -- use, rename or import
    purpose     text not null,
    -- The API token's name and the Idempotency-Key; empty for an import.
    caller      text not null,
    request_key text not null
);
create index spends_by_user on grantworker.spends (uid, spent_at);

-- quantity - revoked_quantity for each user, kept only for badges and capped items.
create table grantworker.holdings (
    item_id bigint not null,
    held    bigint not null,
    cap     bigint not null,
    uid     text collate "C" not null,
    primary key (uid, item_id),
    constraint within_cap check (held <= cap)
);

create table grantworker.messages (
    likers     bigint not null,
    like_count bigint not null,
    message_id text collate "C" primary key,
    author_uid text collate "C" not null
) with (fillfactor = 70);

create table grantworker.likes (
    message_id text collate "C" not null,
    liker_uid  text collate "C" not null,
    primary key (message_id, liker_uid)
);

-- Only users who have a name are here.
create table grantworker.users (
    uid      text collate "C" primary key,
    name     text not null,
    name_key text collate "C" not null unique
);

create table grantworker.worn_badges (
    uid     text collate "C" primary key,
    item_id bigint not null
);

create table grantworker.parked_events (
    id            bigserial primary key,
    parked_at     timestamptz not null default now(),
    received_at   timestamptz,
    -- The event is tried again at due_at, and when the rules pass rules_version.
    -- With neither it waits for a person.
    due_at        timestamptz,
    rules_version bigint,
    digest        bytea not null unique,
    type          text collate "C" not null,
    -- The name of the source, which for a refund is not its type.
    source        text collate "C" not null,
    business_id   text collate "C",
    uid           text collate "C",
    reason        text collate "C" not null,
    detail        text not null,
    payload       bytea not null
) with (autovacuum_vacuum_scale_factor = 0.02);
create index parked_events_due on grantworker.parked_events (due_at, id) where due_at is not null;
create index parked_events_by_rules on grantworker.parked_events (rules_version, id) where rules_version is not null;
create index parked_events_by_boundary on grantworker.parked_events (business_id) where business_id is not null;
create index parked_events_by_user on grantworker.parked_events (uid) where uid is not null;

-- Parked events that a person discarded or corrected. Later copies are duplicates.
create table grantworker.dismissed_events (
    digest       bytea primary key,
    dismissed_at timestamptz not null default now(),
    type         text collate "C" not null,
    source       text collate "C" not null,
    business_id  text collate "C",
    uid          text collate "C",
    reason       text collate "C" not null,
    detail       text not null,
    payload      bytea not null
);
-- A malformed event parks whenever it comes, and is recognised then. Only the
-- others oblige every batch to look here.
create index dismissed_events_sound on grantworker.dismissed_events (digest) where reason <> 'malformed';

-- Results on their way to the stream, one row for each message.
create table grantworker.outbox (
    id         bigint generated always as identity primary key,
    created_at timestamptz not null default now(),
    results    integer not null,
    outcome    text not null,
    source     text not null,
    -- The users whose backpacks changed, one to a line.
    uids       text not null,
    -- The message, compressed with MinLZ.
    body       bytea not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false);
alter table grantworker.outbox alter body set storage external, alter uids set storage external;

-- What became of the events of a publisher run, a few rows for each batch.
-- Duplicates are not counted, since a redelivery would count twice.
create table grantworker.run_outcomes (
    created_at timestamptz not null default now(),
    events     integer not null,
    run        text collate "C" not null,
    outcome    text not null,
    reason     text not null,
    examples   text[] not null
);
create index run_outcomes_by_run on grantworker.run_outcomes (run);

-- How far each lane of the stream has been trimmed, so that a gap can be told from a trim.
create table grantworker.stream_trims (
    stream_created timestamptz not null,
    lane           text not null,
    up_to          bigint not null,
    trimmed_at     timestamptz not null default now(),
    primary key (stream_created, lane)
);

-- Lets a pipelined transaction fail, before its COMMIT, when a conditional
-- write missed a row. The error is the one that asks for a retry.
-- +goose StatementBegin
create function grantworker.expect_rows(written bigint, expected bigint) returns void
language plpgsql as $$
begin
    if written <> expected then
        raise serialization_failure using message = 'a row changed after it was read';
    end if;
end
$$;
-- +goose StatementEnd
